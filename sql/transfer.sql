-- Export and import.
\i sql/include/begin.sql

SELECT * FROM train('m', 'SELECT body, labels FROM generated');
SELECT * FROM train('m', 'TABLE t');
CREATE TABLE saved AS SELECT * FROM mlc_export('m@1');
CREATE TABLE whole AS SELECT string_agg(chunk, '' ORDER BY n) AS bytes FROM saved;

-- The rows may come in any order, and be cut anywhere.
SELECT mlc_import('copy', 'SELECT n, chunk FROM saved ORDER BY n DESC');
SELECT mlc_import('copy', $$SELECT i::bigint, substr(bytes, 1 + i * 37, 37)
                            FROM (SELECT bytes || '' AS bytes FROM whole OFFSET 0) AS w,
                                 generate_series(0, length(bytes) / 37 + 2) AS i$$);
SELECT c.version, c.active, c.recipe, (c.digest, c.metrics, c.bytes) = (m.digest, m.metrics, m.bytes) AS same
FROM mlc_versions AS c, mlc_versions AS m
WHERE c.name = 'copy' AND m.name = 'm' AND m.version = 1 ORDER BY c.version;
SELECT method, labels FROM mlc_models WHERE name = 'copy';
SELECT bool_and(mlc_predict(body, 5, 'copy') = mlc_predict(body, 5, 'm@1')) FROM generated;
SELECT mlc_train('copy');

-- NULL means the default model.
SELECT mlc_import('copy', 'SELECT * FROM mlc_export(NULL)');
SELECT digest('copy') = digest('m');

CREATE FUNCTION refusal(bytes bytea) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    detail text;
BEGIN
    PERFORM mlc_import('bad', format('SELECT 0, %L::bytea', bytes));
    RETURN 'accepted';
EXCEPTION WHEN data_corrupted THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RETURN split_part(detail, ':', 1);
WHEN feature_not_supported THEN
    RETURN 'unsupported: ' || SQLERRM;
END
$$;
UPDATE whole SET bytes = (SELECT string_agg(chunk, '' ORDER BY n) FROM mlc_export('m'));

SELECT mlc_import('bad', 'TABLE saved LIMIT 0');
SELECT refusal('') AS empty, refusal(substr(bytes, 1, length(bytes) / 2)) AS half,
       refusal(bytes || '\x00') AS longer, refusal(NULL) AS null,
       refusal(convert_to(repeat('text', 100), 'UTF8')) AS other,
       refusal(set_byte(bytes, 8, 3)) AS newer
FROM whole \gx

-- Every byte of the preamble, and a sample of the rest.
SELECT count(*) > 200 AS many, count(*) FILTER (WHERE result = 'accepted') AS accepted
FROM whole, generate_series(0, length(bytes) - 1) AS i,
     LATERAL (SELECT refusal(set_byte(bytes, i, get_byte(bytes, i) # 128)) AS result
              WHERE i < 200 OR i % 97 = 0) AS r;

-- Matching digests do not vouch for the contents.
CREATE FUNCTION little_endian(number bigint, bytes int) RETURNS bytea LANGUAGE sql AS
$$SELECT string_agg(substr(int8send(number), 8 - i, 1), '' ORDER BY i)
  FROM generate_series(0, bytes - 1) AS i$$;
CREATE FUNCTION sealed(image bytea, metrics bytea = '{}') RETURNS bytea LANGUAGE sql AS
$$SELECT preamble || sha256(preamble) || image
  FROM (SELECT 'mlcseqex'::bytea || little_endian(1, 4) || little_endian(length(metrics), 4) ||
               little_endian(length(image), 8) || sha256(image) || metrics AS preamble) AS p$$;
SELECT refusal(sealed('')) AS no_image, refusal(sealed(substr(chunk, 1, 512))) AS cut_image,
       refusal(sealed(chunk, '[]')) AS odd_metrics,
       outcome(format('SELECT refusal(%L)', sealed(chunk, '\xff'))) AS invalid_text
FROM mlc_export('m') WHERE n = 1 \gx
SELECT count(*) FROM mlc_models WHERE name = 'bad';
SELECT refusal(sealed(chunk)) AS sound FROM mlc_export('m') WHERE n = 1;

SELECT mlc_import('bad', 'SELECT chunk, n FROM saved');
SELECT outcome($$SELECT mlc_import('bad', NULL)$$), outcome($$SELECT mlc_import('m@1', 'TABLE saved')$$),
       outcome($$SELECT mlc_export('none')$$);
SET mlcseq.max_training_memory = '1MB';
SELECT mlc_import('bad', $$SELECT i, ''::bytea FROM generate_series(1, 100000) AS i$$);

\i sql/include/end.sql
