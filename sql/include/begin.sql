\set ECHO none
-- What every test starts from. Its objects go in the schema test, which end.sql drops.
CREATE EXTENSION mlcseq;
CREATE SCHEMA test;
SET search_path = test, public;
SET mlcseq.progress_interval = -1;
\set SHOW_CONTEXT never
\pset null '(null)'

-- A folder on the server, with a tiny checkpoint of each model type in it.
\getenv checkpoints MLCSEQ_CHECKPOINTS

CREATE TABLE t (body text, labels text[]);
INSERT INTO t VALUES
    ('knead the dough and bake the loaf', '{baking}'),
    ('rye loaf with a sour starter', '{baking}'),
    ('patch the tyre and oil the chain', '{cycling}'),
    ('new chain and brake pads', '{cycling}'),
    ('prune the roses in spring', '{garden}'),
    ('deliver a loaf by bike', '{baking,cycling}');

CREATE FUNCTION word(seed text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate(left(md5(seed), 8), '0123456789', 'ghijklmnop');

-- A task that any sound setting can learn. Each row has two of 60 labels, two of the six words of
-- each, and three words of noise.
CREATE VIEW generated AS
SELECT id,
       concat_ws(' ', 'the', word('noise' || id % 41), word(a || '/' || id % 7 % 6),
                 word(a || '/' || id % 11 % 6), 'and', word('noise' || id % 43),
                 word(b || '/' || id % 13 % 6), word(b || '/' || id % 17 % 6),
                 word('noise' || id % 47)) AS body,
       ARRAY['topic' || a, 'topic' || b] AS labels,
       id % 19 < 3 AS held_out
FROM generate_series(1, 2400) AS id,
     LATERAL (SELECT id % 60 AS a, (id % 60 + 1 + id / 60) % 60 AS b) AS topics;

-- Trains, and shows what does not vary from run to run.
CREATE FUNCTION train(model text, query text, options jsonb = NULL)
RETURNS TABLE (version int, rows bigint, skipped bigint, labels int) LANGUAGE sql AS
'SELECT version, rows, skipped, labels FROM mlc_train(model, query, options => options)';

CREATE FUNCTION digest(model text) RETURNS text LANGUAGE sql AS
'SELECT digest FROM mlc_versions WHERE name = model AND active';

CREATE FUNCTION labels_of(model text) RETURNS text[] LANGUAGE sql AS
'SELECT array_agg(label ORDER BY label COLLATE "C")
 FROM mlc_labels JOIN mlc_models USING (name, version) WHERE name = model';

-- The SQLSTATE of a statement, or "ok".
CREATE FUNCTION outcome(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
END
$$;

CREATE VIEW stored_rows AS
SELECT (SELECT count(*) FROM mlcseq.models) + (SELECT count(*) FROM mlcseq.versions) +
       (SELECT count(*) FROM mlcseq.chunks) + (SELECT count(*) FROM mlcseq.hierarchy) +
       (SELECT count(*) FROM mlcseq.default_model) AS count;
\set ECHO all
