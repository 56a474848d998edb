-- Damaged rows are refused, and the backend lives.
\i sql/include/begin.sql

-- No cache file can hide the damage: no other test has this image, and it is opened whole only last.
SELECT * FROM train('m', $$SELECT body || ' damage', labels FROM generated$$);
SELECT * FROM train('sound', 'TABLE t');

-- Does some damage, tries the model, and undoes the damage.
CREATE FUNCTION after(damage text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    EXECUTE damage;
    PERFORM mlc_predict('the', 1, 'm');
    RAISE EXCEPTION 'the damage went unnoticed';
EXCEPTION WHEN data_corrupted THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN SQLERRM || ': ' || split_part(detail, ':', 1);
END
$$;

\pset format unaligned
\pset tuples_only on
SELECT after('UPDATE mlcseq.chunks SET chunk = set_byte(chunk, 99, get_byte(chunk, 99) # 1) WHERE n = 1');
SELECT after('DELETE FROM mlcseq.chunks WHERE n = 1');
SELECT after('DELETE FROM mlcseq.chunks WHERE n > 0');
SELECT after('DELETE FROM mlcseq.chunks');
SELECT after('UPDATE mlcseq.chunks SET chunk = substr(chunk, 2) WHERE n = 0');
SELECT after($$UPDATE mlcseq.chunks SET chunk = chunk || '\x00' WHERE n = 0$$);
SELECT after('UPDATE mlcseq.chunks SET n = -1 WHERE n = 1');
SELECT after('UPDATE mlcseq.versions SET bytes = ' || bytes)
FROM unnest('{1,0,-1,9223372036854775807}'::text[]) AS bytes;
SELECT after($$UPDATE mlcseq.versions SET digest = '\x00'$$);
SELECT after('ALTER TABLE mlcseq.chunks DROP chunk');
SELECT after('ALTER TABLE mlcseq.chunks ALTER chunk DROP NOT NULL; UPDATE mlcseq.chunks SET chunk = NULL');

-- A matching digest does not vouch for the structure.
CREATE FUNCTION sealed(damage text) RETURNS text LANGUAGE sql RETURN damage || $$;
    UPDATE mlcseq.versions SET (bytes, digest) = (
        SELECT length(image), sha256(image)
        FROM (SELECT string_agg(chunk, '' ORDER BY n) AS image FROM mlcseq.chunks WHERE name = 'm') AS c)
    WHERE name = 'm'$$;
SELECT after(sealed('DELETE FROM mlcseq.chunks WHERE n > 0'));
SELECT after(sealed($$UPDATE mlcseq.chunks SET chunk = decode(repeat('ff', length(chunk)), 'hex') WHERE n > 0$$));
\pset format aligned
\pset tuples_only off

-- A filter on the name keeps mlc_labels from opening other models, and a damaged one can be dropped.
BEGIN;
DELETE FROM mlcseq.chunks WHERE name = 'm';
SELECT count(*) FROM mlc_labels WHERE name = 'sound';
SELECT count(*) FROM mlc_labels WHERE upper(name) LIKE 'S%';
SELECT outcome('SELECT count(*) FROM mlc_labels');
SELECT outcome($$SELECT mlc_promote('m@1')$$), outcome($$SELECT mlc_export('m')$$);
SELECT mlc_drop('m');
ROLLBACK;

SELECT cardinality(mlc_predict('the', 1, 'm'));

-- A library that is older than the extension's SQL, as in a session that outlived an upgrade.
SELECT DISTINCT probin FROM pg_proc WHERE proname = 'mlc_scores' \gset
CREATE FUNCTION wider(text, bigint, text, jsonb) RETURNS TABLE (label text, score float8, added text)
LANGUAGE c AS :'probin', 'mlcseq_scores';
SELECT * FROM wider('rye loaf', 1, 'sound', NULL);

\i sql/include/end.sql
