\i sql/include/begin.sql
SELECT * FROM train('m', 'SELECT body, labels FROM t');
ALTER FUNCTION train SET client_min_messages = warning;
CREATE VIEW examples AS SELECT name, body, labels FROM mlc_examples ORDER BY name, body COLLATE "C";
CREATE FUNCTION best(body text, model text = 'm') RETURNS text LANGUAGE sql STABLE PARALLEL SAFE
RETURN (mlc_predict(body, 1, model))[1];

-- An example holds for its own words at once, and may bring a label that similar texts get too.
SELECT mlc_learn('m', 'Oil the chain of the hedge saw', '{garden}');
SELECT mlc_learn('m', 'tune the violin strings', ARRAY[' music ', NULL, 'music']);
SELECT best('oil the chain of the HEDGE saw!'), best('new violin strings'),
       mlc_tags('tune the violin strings', 'm');
SELECT labels_of('m'), labels FROM mlc_models;
SELECT value FROM mlc_evaluate('m', $$SELECT 'tune the violin strings', 'music'$$) WHERE metric = 'p@1';
SELECT count(*) > 0 AS explained FROM mlc_explain('new violin strings', 'music', model => 'm');

-- The same words replace it, and the text leaves the table. No label is an answer too.
SELECT mlc_learn(NULL, 'oil the chain of the hedge saw.', '{}');
SELECT mlc_tags('oil the chain of the hedge saw', 'm');
TABLE examples;
SELECT mlc_forget('m', 'OIL the chain of the hedge saw'), mlc_forget('m', 'never given'),
       mlc_forget('m', NULL), mlc_forget('m', '?');
SELECT count(*) FROM mlcseq.examples WHERE position('hedge' IN body) > 0;
SELECT best('oil the chain of the hedge saw');

-- Bad input.
SELECT mlc_learn('m', NULL, '{a}');
SELECT mlc_learn('m', 'text', NULL);
SELECT mlc_learn('m', '...', '{a}');
SELECT mlc_learn('m', repeat('long ', 200001), '{a}');
SELECT outcome($$SELECT mlc_learn('m', 'text', ARRAY[repeat('x', 1001)])$$);
SELECT mlc_learn('m@1', 'text', '{a}');
SELECT mlc_learn('missing', 'text', '{a}');
SELECT mlc_relabel('m', NULL, 'a');
SELECT mlc_relabel('m', 'missing', 'a');
BEGIN READ ONLY;
SELECT mlc_forget('m', 'text');
ROLLBACK;

-- Rollbacks and savepoints.
BEGIN;
SELECT mlc_learn('m', 'sharpen the shears', '{tools}');
SAVEPOINT s;
SELECT mlc_learn('m', 'sharpen the shears', '{knives}');
SELECT mlc_forget('m', 'tune the violin strings');
SELECT best('sharpen the shears'), labels_of('m');
ROLLBACK TO s;
SELECT best('sharpen the shears'), labels_of('m');
ROLLBACK;
SELECT labels_of('m');

-- One statement sees one state, also where a function in it sees a later one, and so does a cursor.
CREATE FUNCTION best_now(body text) RETURNS text LANGUAGE plpgsql VOLATILE
AS 'BEGIN RETURN best(body); END';
BEGIN;
DECLARE early CURSOR FOR SELECT best('tune the violin strings') FROM generate_series(1, 2);
FETCH early;
SELECT mlc_learn('m', 'tune the violin strings', ARRAY['step' || i]),
       best('tune the violin strings'), best_now('tune the violin strings')
FROM generate_series(1, 3) AS i;
FETCH early;
SELECT best('tune the violin strings');
ROLLBACK;

-- Parallel workers see the leader's own examples.
BEGIN;
CREATE TABLE many WITH (parallel_workers = 2) AS
SELECT 'sharpen the shears' AS body FROM generate_series(1, 50);
SELECT mlc_learn('m', 'sharpen the shears', '{tools}');
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL parallel_leader_participation = off;
SELECT best(body), count(*) FROM many GROUP BY 1;
ROLLBACK;

-- Options that name labels are bound again when the labels change.
SELECT mlc_predict('roses', 5, 'm', '{"allow": ["garden"]}');
SELECT mlc_learn('m', 'an aardvark', '{animals}');
SELECT mlc_predict('roses', 5, 'm', '{"allow": ["garden"]}');
SELECT mlc_forget('m', 'an aardvark');

-- A model with the same image has examples of its own, and so has a later one of the same name.
SELECT * FROM train('twin', 'SELECT body, labels FROM t');
SELECT digest('twin') = digest('m'), labels_of('twin');
SELECT mlc_learn('twin', 'feed the cat', '{pets}');
SELECT labels_of('twin'), labels_of('m');
SELECT mlc_drop('twin');
SELECT * FROM train('twin', 'SELECT body, labels FROM t');
SELECT labels_of('twin');

-- A rerun learns the examples, and keeps no trace of one that has been forgotten.
SELECT * FROM train('m', NULL);
SELECT digest('twin') = digest('m'), labels_of('m');
SELECT mlc_forget('m', 'tune the violin strings');
SELECT * FROM train('m', NULL);
SELECT digest('twin') = digest('m');

-- Examples can be a rerun's only labelled rows.
SELECT version, labels FROM mlc_train('names', taxonomy => $$SELECT unnest('{bread,bike}'::text[]) AS label$$);
SELECT count(mlc_learn('names', body, ARRAY[CASE labels[1] WHEN 'baking' THEN 'bread' ELSE 'bike' END]))
FROM t;
SELECT version, active, rows FROM mlc_train('names');
SELECT mlc_drop('names');

-- Renaming, merging and retiring reach every version, the examples and the query's rows.
SELECT mlc_learn('m', 'weed the path', '{garden,cycling}');
SELECT mlc_relabel('m', 'baking', 'bread');
SELECT best('bake the loaf'), best('bake the loaf', 'm@1');
SELECT mlc_relabel('m', 'cycling', 'bread');
SELECT mlc_relabel('m', 'garden', NULL);
TABLE examples;
SELECT labels_of('m'), labels FROM mlc_models WHERE name = 'm';
SELECT mlc_learn('m', 'mow the lawn', '{garden}');
SELECT version, active, labels FROM mlc_train('m');
BEGIN;
SELECT mlc_relabel('m', 'garden', 'garden');
TABLE examples;
ROLLBACK;
TABLE examples;

-- An export takes both along. An import adds them to the model's own.
CREATE TABLE saved AS SELECT * FROM mlc_export('m@1');
SELECT (SELECT get_byte(chunk, 8) FROM saved WHERE n = 0) AS format,
       (SELECT get_byte(chunk, 8) FROM mlc_export('twin') WHERE n = 0) AS format_without;
SELECT mlc_learn('twin', 'feed the cat', '{pets}'), mlc_relabel('twin', 'baking', 'pastry');
SELECT mlc_import('twin', 'TABLE saved'), mlc_import('twin', 'TABLE saved');
TABLE examples;
SELECT labels_of('twin'), count(DISTINCT learnt_at) FROM mlc_examples WHERE body = 'weed the path';
SELECT mlc_learn('twin', 'weed the path', '{later}'), mlc_import('twin', 'TABLE saved');
SELECT best('weed the path', 'twin');
SELECT mlc_import('copy', 'SELECT * FROM saved WHERE n < (SELECT max(n) FROM saved)');
SELECT mlc_drop('twin');

-- The hierarchy follows.
SELECT * FROM train('tree', $$SELECT body, 'home/' || labels[1] FROM t$$, '{"path_separator": "/"}');
SELECT mlc_relabel('tree', 'home', 'house'), mlc_learn('tree', 'tune the violin', '{art/music}');
SELECT label, parent FROM mlc_hierarchy WHERE name = 'tree' ORDER BY label COLLATE "C";
SELECT path FROM mlc_predict_paths('tune the violin', 1, 'tree');
SELECT mlc_drop('tree');

-- A label that the taxonomy replaced is not its replacement, and no other label can take its name.
SELECT labels FROM mlc_train('old', 'TABLE t', taxonomy => $$
    SELECT * FROM (VALUES ('baking', 'food'), ('hobby', '{cycling,garden}')) AS t (label, replaced_by)$$);
SELECT mlc_relabel('old', 'cycling', 'hobby');
SELECT mlc_relabel('old', 'cycling', 'baking');
SELECT mlc_relabel('old', 'baking', 'baking');
BEGIN;
SELECT mlc_relabel('old', 'baking', NULL);
SELECT labels_of('old');
SELECT mlc_relabel('old', 'baking', 'baking');
SELECT labels_of('old');
ROLLBACK;
SELECT mlc_relabel('old', 'food', 'baking'), mlc_relabel('old', 'hobby', 'garden');
SELECT labels_of('old'), mlc_predict('roses', 5, 'old', '{"under": "hobby"}');
SELECT version, labels FROM train('old', NULL);
SELECT labels_of('old'), best('rye loaf', 'old');

-- A model can lose every label, and get one back.
SET client_min_messages = warning;
SELECT count(mlc_relabel('old', label, NULL)) FROM unnest(labels_of('old')) AS label;
SELECT mlc_predict('rye loaf', 1, 'old'), mlc_tags('rye loaf', 'old');
SELECT mlc_relabel('old', 'garden', 'garden');
SELECT labels_of('old');
SELECT mlc_drop('old');

-- Examples are encoded again for a version that becomes active. Until then it goes by their words.
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
\set encoder '''{"pretrained": "tiny", "effort": "best", "embedding_weight": 0.4}'''
SELECT FROM train('dense', 'TABLE t', :encoder) AS with_encoder, train('dense', 'TABLE t') AS without;
CREATE VIEW encoded AS SELECT number, length(encoding) > 0 AS is_encoded, best('tune new violin strings', 'dense@1')
FROM mlcseq.examples WHERE name = 'dense' ORDER BY number;
SELECT mlc_learn('dense', 'tune the violin strings', '{music}');
TABLE encoded;
SELECT mlc_promote('dense@1');
TABLE encoded;
CREATE TABLE promoted AS SELECT * FROM mlc_scores('tune new violin strings', 5, 'dense');
SELECT mlc_learn('dense', 'tune the violin strings', '{music}');
SELECT * FROM mlc_scores('tune new violin strings', 5, 'dense') EXCEPT TABLE promoted;
SELECT mlc_promote('dense@2');
SELECT mlc_learn('dense', 'tune the violin strings', '{music}');
SELECT mlc_import('dense', $$SELECT * FROM mlc_export('dense@1')$$);
SELECT count(*) FROM encoded WHERE is_encoded;
SELECT mlc_drop('dense'), mlc_drop('tiny');

-- A connection that follows a model's retraining does not keep its examples for every version.
CREATE VIEW predictors AS SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'mlcseq predictor';
CREATE FUNCTION retrain(seed int) RETURNS text LANGUAGE sql AS $$
    SELECT FROM train('often', 'TABLE t', jsonb_build_object('name_weight', seed));
    SELECT mlc_learn('often', 'feed the cat', '{pets}');
    SELECT best('feed the cat', 'often')$$;
SELECT retrain(1);
SELECT count AS before FROM predictors \gset
SELECT retrain(2), retrain(3), retrain(4);
SELECT count - :before AS more FROM predictors;
SELECT mlc_drop('often');
RESET client_min_messages;

-- Only the owner changes or sees examples, but a grantee's predictions follow them.
CREATE ROLE regress_learner;
CREATE ROLE regress_heir;
GRANT USAGE ON SCHEMA test TO regress_learner, regress_heir;
SELECT mlc_grant('m', 'regress_learner'), mlc_learn('m', 'feed the cat', '{pets}');
SET ROLE regress_learner;
SELECT best('feed the cat'), (SELECT count(*) FROM mlc_examples) AS seen;
SELECT outcome($$SELECT mlc_learn('m', 'a', '{a}')$$), outcome($$SELECT mlc_forget('m', 'a')$$),
       outcome($$SELECT mlc_relabel('m', 'pets', 'a')$$), outcome($$SELECT mlc_export('m')$$);
RESET ROLE;
UPDATE mlcseq.models SET owner = 'regress_learner';
REASSIGN OWNED BY regress_learner TO regress_heir;
SET ROLE regress_heir;
SELECT count(*) FROM mlc_examples;
RESET ROLE;
DROP OWNED BY regress_learner, regress_heir;
DROP ROLE regress_learner, regress_heir;
SELECT count(*) FROM mlcseq.examples;

-- Replaced examples do not pile up, and a backend that has missed their tombstones still agrees.
SELECT * FROM train('m', 'SELECT body, labels FROM t');
SELECT mlc_learn('m', 'feed the cat', '{pets}');
SELECT best('feed the cat');
SELECT mlc_forget('m', 'feed the cat');
SELECT count(mlc_learn('m', 'text ' || word((i % 10)::text), ARRAY['round' || i / 1000]))
FROM generate_series(1, 2100) AS i;
SELECT count(*) < 100 AS are_few, labels_of('m') FROM mlcseq.examples;

-- A damaged example stops predictions until it is forgotten.
UPDATE mlcseq.examples SET labels = '\xff' WHERE body = convert_to('text ' || word('1'), 'UTF8');
SELECT best('loaf');
UPDATE mlcseq.examples SET labels = '\x00' WHERE body = convert_to('text ' || word('1'), 'UTF8');
SELECT best('loaf'); -- a grantee would get this error too, so it must not quote the text
SELECT mlc_forget('m', 'text ' || word('1'));
SELECT best('loaf');

-- The limit.
INSERT INTO mlcseq.examples
SELECT 'm', i, i, false, 0, 0, now(), '', '', '' FROM generate_series(3000, 210000) AS i;
SELECT mlc_learn('m', 'one too many', '{}');
SELECT mlc_drop('m');

-- keep_versions spares the active version, and those that a tagger or a recipe names.
SELECT count(*) FROM generate_series(1, 4) AS i, train('m', 'SELECT body, labels FROM t -- ' || i);
SELECT version FROM train('student', 'SELECT body, NULL::text[] FROM t', '{"teacher": "m@1"}');
CREATE TABLE tagged (body text, tags text[]);
SELECT FROM mlc_auto_tag('tagged', 'body', 'tags', 'm@2');
SELECT version FROM train('m', NULL, '{"keep_versions": 1, "promote": "never"}');
SELECT array_agg(version ORDER BY version) FROM mlc_versions WHERE name = 'm';
\i sql/include/end.sql
