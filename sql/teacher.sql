-- The option "teacher": a stored model labels the rows with NULL labels.
\i sql/include/begin.sql

CREATE VIEW taught AS SELECT body, labels FROM generated WHERE id <= 1200 AND NOT held_out;
CREATE VIEW fresh AS SELECT body, labels FROM generated WHERE id BETWEEN 1201 AND 1350 AND NOT held_out;
CREATE VIEW unlabelled AS SELECT body, NULL::text[] AS labels FROM generated WHERE id > 1350 AND NOT held_out;
CREATE VIEW tests AS SELECT body, labels FROM generated WHERE held_out;
SELECT version FROM train('wise', 'TABLE taught', '{"effort": "fast"}');
CREATE FUNCTION study(model text, query text, options jsonb = '{}')
RETURNS TABLE (rows bigint, unlabelled jsonb, skipped bigint, labels int, measured_on text, measured jsonb)
LANGUAGE sql AS $$
SELECT rows, metrics->'unlabelled_rows', skipped, labels, metrics->>'measured_on', metrics->'rows'
FROM mlc_train(model, query, options => '{"teacher": "wise", "effort": "fast", "threads": 2}' || options)$$;
CREATE FUNCTION has_learnt_well(model text) RETURNS boolean LANGUAGE sql AS
$$SELECT value > 0.9 FROM mlc_evaluate(model, 'TABLE tests') WHERE metric = 'r@3'$$;

-- No labelled row is needed. The teacher's rows are not "learnt", so an evaluation takes them all.
SELECT * FROM study('student', 'TABLE unlabelled');
SELECT has_learnt_well('student');
SELECT value AS rows FROM mlc_evaluate('student', 'SELECT body, labels FROM generated WHERE id > 1350')
WHERE metric = 'rows';

-- A teacher with one label a row does not force one on a text that it would not tag.
SET client_min_messages = warning;
SELECT FROM train('strict', 'SELECT body, labels[1] FROM taught WHERE labels[1] < ''topic2''');
SELECT mlc_predict('the and', 1, 'strict') <> '{}' AS has_guess, mlc_tags('the and', 'strict');
SELECT skipped FROM study('wary', $$SELECT body, NULL FROM taught WHERE mlc_tags(body, 'strict') <> '{}'
                                    UNION ALL SELECT 'the and', NULL$$, '{"teacher": "strict"}');
SELECT FROM mlc_drop('wary');
SELECT FROM mlc_drop('strict');

-- The sample depends on the seed, and not on the rows' order, their repeats or the threads.
SET client_min_messages = warning;
SELECT * FROM study('a', 'TABLE unlabelled ORDER BY body', '{"max_unlabelled": 50}');
SELECT * FROM study('b', 'TABLE unlabelled UNION ALL TABLE unlabelled ORDER BY body DESC', '{"max_unlabelled": 50, "threads": 1}');
SELECT FROM study('c', 'TABLE unlabelled', '{"max_unlabelled": 50, "seed": 1}');
SELECT digest('a') = digest('b') AS same_model, labels_of('a') = labels_of('c') AS same_sample;
RESET client_min_messages;

-- Only true labels are measured, and only those that are new to the teacher.
SELECT * FROM study('m', 'TABLE fresh UNION ALL TABLE unlabelled');
SELECT * FROM study('m', 'TABLE fresh UNION ALL TABLE unlabelled UNION ALL (TABLE taught LIMIT 200)');
SELECT * FROM study('m', 'TABLE unlabelled UNION ALL (TABLE taught LIMIT 200)');
SELECT bool_and(mlc_tags(body, 'm', '{"min_precision": 0.99}') = mlc_tags(body, 'm', '{"min_score": 0.99}')) FROM tests;
SELECT * FROM study('m', $$SELECT *, 'train' AS split FROM unlabelled UNION ALL SELECT *, 'validation' FROM fresh$$);
SELECT * FROM study('m', $$SELECT *, 'train' AS split FROM unlabelled UNION ALL SELECT *, 'test' FROM fresh
                           UNION ALL (SELECT *, 'test' FROM taught LIMIT 10)$$);

-- A single-label teacher gives its best guess, unless it knows no word. A filter may give no label.
SET client_min_messages = warning;
SELECT FROM train('single', 'SELECT body, labels[1] FROM t');
SELECT FROM train('filter', $$SELECT body, array_remove(array_remove(labels, 'cycling'), 'garden') FROM t$$);
CREATE TABLE notes (body text, label text);
INSERT INTO notes VALUES ('bake a rye loaf', NULL), ('oil the brake', ' '), ('prune the chain', NULL), ('qqq', NULL);
SELECT * FROM study('of_single', 'TABLE notes', '{"teacher": "single"}');
SELECT * FROM study('of_filter', 'TABLE notes', '{"teacher": "filter"}');
SELECT name, sum(support) FROM mlc_labels WHERE name LIKE 'of%' GROUP BY name ORDER BY name;

-- A tagger's own tags count as none. Any method can learn, and teach.
CREATE TABLE posts (id serial PRIMARY KEY, body text);
SELECT mlc_auto_tag('posts', 'body', 'tags', 'single');
INSERT INTO posts (body) SELECT body FROM t;
SELECT rows, metrics->'unlabelled_rows' AS unlabelled FROM mlc_train('neural', 'SELECT body, tags FROM posts', 'sgm',
    options => '{"teacher": "single", "preset": "paper",
                 "epochs": 1, "min_steps": 0, "embedding_size": 4, "encoder_size": 4, "decoder_size": 4}');
DROP TABLE posts;
SELECT unlabelled FROM study('of_neural', 'SELECT body, NULL FROM t', '{"teacher": "neural"}');
RESET client_min_messages;

-- What cannot teach.
SELECT * FROM study('idle', 'TABLE fresh', '{"validation": 0}');
SELECT * FROM study('bad', $$VALUES ('qqq', NULL)$$, '{"teacher": "single"}');
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT * FROM study('bad', 'TABLE unlabelled', '{"teacher": "tiny"}');
SELECT teacher, outcome(format($$SELECT study('bad', 'TABLE t', %L)$$, options)) AS at_once,
       outcome(format($$SELECT mlc_train_async('bad', 'TABLE t', options => %L)$$, options)) AS in_a_job
FROM unnest('{absent,wise@2,no name,tiny}'::text[]) AS teacher, jsonb_build_object('teacher', teacher) AS options;

-- A grant is enough, and a rerun has the rights of the model's owner.
SET client_min_messages = warning;
CREATE ROLE regress_mlcseq_pupil;
GRANT USAGE ON SCHEMA test TO regress_mlcseq_pupil;
GRANT SELECT ON notes TO regress_mlcseq_pupil;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlcseq_pupil;
SET ROLE regress_mlcseq_pupil;
SELECT unlabelled FROM study('theirs', 'TABLE notes', '{"teacher": "single"}');
RESET ROLE;
SELECT mlc_grant('single', 'regress_mlcseq_pupil');
SET ROLE regress_mlcseq_pupil;
SELECT unlabelled FROM study('theirs', 'TABLE notes', '{"teacher": "single"}');
RESET ROLE;
SELECT version FROM mlc_train('theirs');
SELECT mlc_revoke('single', 'regress_mlcseq_pupil');
SELECT version FROM mlc_train('theirs');

DROP OWNED BY regress_mlcseq_pupil;
DROP ROLE regress_mlcseq_pupil;
-- A teacher follows its examples and relabellings.
SET client_min_messages = warning;
SELECT version FROM train('taught', 'SELECT body, labels[1] FROM t');
SELECT mlc_learn('taught', 'prune the roses in spring', '{roses}'), mlc_relabel('taught', 'baking', 'bread');
SELECT version FROM train('pupil', 'SELECT body, NULL::text[] FROM t', '{"teacher": "taught"}');
SELECT labels_of('pupil');

\i sql/include/end.sql
