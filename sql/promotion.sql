-- By default, a rerun that is clearly worse is stored but does not become active.
\i sql/include/begin.sql
SET client_min_messages = error;

CREATE TABLE original AS
SELECT id, 'word' || id % 20 || ' item' || id AS body, 'label' || id % 20 AS label
FROM generate_series(1, 1400) AS id;
CREATE TABLE docs AS TABLE original;
CREATE VIEW unsplit AS SELECT body, label FROM docs ORDER BY id;
CREATE VIEW split AS SELECT body, label, CASE WHEN id % 7 = 0 THEN 'test' END AS split FROM docs ORDER BY id;

-- Trains a model, changes the rows, and tells what becomes of a rerun.
CREATE FUNCTION rerun_after(change text, query text, options jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mlc_drop(name) FROM mlc_models;
    DELETE FROM docs;
    INSERT INTO docs TABLE original;
    PERFORM mlc_train('m', query, options => options);
    EXECUTE change;
    RETURN (SELECT concat_ws(': ', active::text, regexp_replace(metrics ->> 'not_promoted', '\d\.\d+', 'N', 'g'))
            FROM mlc_train('m'));
END
$$;

CREATE TABLE changes (what text, change text);
INSERT INTO changes VALUES
    ('the same rows', 'SELECT'),
    ('a few wrong labels', $$UPDATE docs SET label = 'label0' WHERE id % 47 = 0$$),
    ('a third of the rows gone', 'DELETE FROM docs WHERE id % 3 = 0'),
    ('renamed labels', 'UPDATE docs SET label = upper(label)'),
    ('most rows gone', 'UPDATE docs SET label = NULL WHERE id > 600'),
    ('most labels gone', $$UPDATE docs SET label = 'label' || id % 20 % 9$$),
    ('garbled training rows', $$UPDATE docs SET label = 'label' || get_byte(sha256(body::bytea), 0) % 20 WHERE id % 7 <> 0$$),
    ('all rows garbled', $$UPDATE docs SET label = 'label' || get_byte(sha256(body::bytea), 0) % 20$$);
SELECT what, rerun_after(change, 'TABLE split') FROM changes;
SELECT what, rerun_after(change, 'TABLE unsplit') FROM changes;

-- Harder test rows are no fault of the new version.
SELECT rerun_after($$UPDATE docs SET body = 'item' WHERE id % 21 = 0$$, 'TABLE split');

-- The option is inherited.
SELECT promote, rerun_after('DELETE FROM docs WHERE id > 100', 'TABLE split', jsonb_build_object('promote', promote))
FROM unnest('{always,never,if_better,unless_worse}'::text[]) AS promote;

-- The result, the job and the views say why.
RESET client_min_messages;
SELECT version, active FROM mlc_train('m', options => '{"validation": 0}');
SELECT FROM mlc_train_async('m');
CALL mlc_wait('m');
SELECT state, version, not_promoted FROM mlc_jobs;
SELECT version, not_promoted FROM mlc_models;
SELECT mlc_promote('m@4');
SELECT version, not_promoted FROM mlc_models;
SELECT version, active, not_promoted FROM mlc_versions ORDER BY version;
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m@3')$$);
SELECT metrics ? 'not_promoted' FROM mlc_models WHERE name = 'copy';

-- A new query is judged only on request.
SET client_min_messages = error;
SELECT active FROM mlc_train('m', 'TABLE t', options => '{"promote": "unless_worse"}');
SELECT active FROM mlc_train('m', 'TABLE t');

-- A damaged version is no bar to the rerun that replaces it.
SELECT FROM mlc_train('damaged', 'TABLE t LIMIT 5');
DELETE FROM mlcseq.chunks WHERE name = 'damaged';
SELECT active FROM mlc_train('damaged');

\i sql/include/end.sql
