-- Imported checkpoints: what they answer, what they refuse, and who may have them.
\i sql/include/begin.sql
\set bert :checkpoints '/bert'
\set roberta :checkpoints '/roberta'

SELECT mlc_import_pretrained('tiny', :'bert');
SELECT name, method, version, is_default, labels, metrics FROM mlc_models;
SELECT (SELECT count(*) FROM mlc_labels) AS labels, recipe FROM mlc_versions;
SELECT mlc_tokens('Rye, 2!', 'tiny'), cardinality(mlc_embed('Rye, 2!', 'tiny')), mlc_prewarm('tiny') > 0 AS warm;
SELECT body, cardinality(mlc_embed(body, 'tiny', '{}')) FROM unnest(ARRAY['', '?!', U&'\+01F35E', NULL]) AS body;
SELECT cardinality(mlc_embed(repeat('rye loaf ', 2000000), 'tiny'));

-- The portable kernels agree.
CREATE TABLE embedded AS SELECT mlc_embed('rye loaf', 'tiny') AS vector;
SET mlcseq.simd = off;
SELECT max(abs(a - b)) < 1e-4 AS agree FROM embedded, unnest(vector, mlc_embed('rye loaf', 'tiny')) AS u (a, b);
RESET mlcseq.simd;

-- It has no labels, and never becomes the default.
SELECT mlc_predict('loaf', 1, 'tiny');
SELECT call, outcome('SELECT ' || call) FROM unnest(ARRAY[
    $$mlc_scores('loaf', 1, 'tiny', '{"under": "a"}')$$, $$mlc_tags('loaf', 'tiny')$$,
    $$mlc_predict_paths('loaf', 1, 'tiny')$$, $$mlc_generate('loaf', 1, 'tiny')$$,
    $$mlc_rank_clusters('loaf', 1, 'tiny')$$, $$mlc_explain('loaf', 'a', 1, 'tiny')$$,
    $$mlc_evaluate('tiny', 'TABLE t LIMIT 0')$$, $$mlc_auto_tag('t', 'body', 'tags', 'tiny')$$,
    $$mlc_set_default('tiny')$$, $$mlc_predict('loaf')$$]) AS call;
SELECT version FROM train('m', 'TABLE t', '{"validation": 0}');
SELECT name FROM mlc_models WHERE is_default;

-- A name holds checkpoints or trained versions, never both.
SELECT mlc_train('tiny');
SELECT outcome($$SELECT mlc_train('tiny', 'TABLE t')$$), outcome($$SELECT mlc_train_async('tiny', 'TABLE t')$$),
       outcome($$SELECT mlc_import('tiny', 'SELECT * FROM mlc_export(''m'')')$$);
SELECT mlc_import_pretrained('m', :'bert');
SELECT outcome($$SELECT mlc_import('m', 'SELECT * FROM mlc_export(''tiny'')')$$);
SELECT mlc_train('other', 'TABLE t', 'pretrained');
SELECT outcome($$SELECT mlc_train('other', 'TABLE t', options => '{"members": [{"method": "pretrained"}]}')$$);

-- Versions, export and import.
SELECT mlc_import_pretrained('tiny', :'roberta');
SELECT mlc_tokens('Rye 2', 'tiny'), mlc_tokens('Rye 2', 'tiny@1');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('tiny@1')$$);
SELECT method, labels, mlc_embed('rye loaf', name) = (TABLE embedded) AS same FROM mlc_models WHERE name = 'copy';

-- Bad paths.
SELECT mlc_import_pretrained('bad', 'sentence-transformers/all-MiniLM-L6-v2');
SELECT outcome(format('SELECT mlc_import_pretrained(%L, %L)', name, path))
FROM (VALUES ('bad', NULL), (NULL, :'bert'), ('a/b', :'bert'), ('bad', ''), ('bad', '/' || repeat('x', 5000)),
             ('bad', :'bert' || '/absent'), ('bad', :'checkpoints')) AS given (name, path);

-- Importing takes both rights, and using takes a grant.
CREATE ROLE regress_mlcseq_importer;
GRANT USAGE ON SCHEMA test TO regress_mlcseq_importer;
CREATE VIEW outcomes AS
SELECT outcome(format($$SELECT mlc_import_pretrained('theirs', %L)$$, :'bert')) AS import,
       outcome($$SELECT mlc_embed('loaf', 'tiny')$$) AS embed;
GRANT SELECT ON outcomes TO regress_mlcseq_importer;
GRANT pg_read_server_files TO regress_mlcseq_importer;
SET ROLE regress_mlcseq_importer;
TABLE outcomes;
RESET ROLE;
REVOKE pg_read_server_files FROM regress_mlcseq_importer;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlcseq_importer;
SELECT mlc_grant('tiny', 'regress_mlcseq_importer');
SET ROLE regress_mlcseq_importer;
TABLE outcomes;
RESET ROLE;
GRANT pg_read_server_files TO regress_mlcseq_importer;
SET ROLE regress_mlcseq_importer;
TABLE outcomes;
RESET ROLE;

SELECT count(mlc_drop(name)) FROM mlc_models;
TABLE stored_rows;
DROP OWNED BY regress_mlcseq_importer;
DROP ROLE regress_mlcseq_importer;
\i sql/include/end.sql
