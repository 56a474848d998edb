-- The option "pretrained": what it may name, and for whom. The method xtransformer stands for all.
\i sql/include/begin.sql

SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/roberta');
CREATE FUNCTION tune(model text, pretrained text) RETURNS int LANGUAGE sql AS $$
SELECT version FROM mlc_train(model, 'TABLE t', 'xtransformer', options => jsonb_build_object(
    'pretrained', pretrained, 'epochs', 1, 'min_steps', 0, 'validation', 0, 'threads', 1))$$;
SELECT tune('tuned', 'tiny'), tune('again', 'tuned');
SELECT version FROM train('flat', 'TABLE t', '{"validation": 0}');
SELECT tune('bad', 'flat');
SELECT pretrained, outcome(format($$SELECT tune('bad', %L)$$, pretrained)) AS at_once,
       outcome(format($$SELECT mlc_train_async('bad', 'TABLE t', 'xtransformer', options => %L)$$,
                      jsonb_build_object('pretrained', pretrained))) AS in_a_job
FROM unnest('{absent,tiny@2,google-bert/bert-base-uncased}'::text[]) AS pretrained;

-- A rerun looks the name up again, and each member has its own.
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT version FROM mlc_train('tuned');
SELECT mlc_tokens('rye', 'tuned@1') = mlc_tokens('rye', 'tiny@1'), mlc_tokens('rye', 'tuned') = mlc_tokens('rye', 'tiny');
SELECT jsonb_path_query_array(metrics, '$.epochs[*].member') AS members
FROM mlc_train('pair', 'TABLE t', 'xtransformer', options => '{"pretrained": "tiny", "epochs": 1, "min_steps": 0,
               "validation": 0, "members": [{"pretrained": "tiny@1"}, {}]}');
SELECT mlc_tokens('rye', 'pair') = mlc_tokens('rye', 'tiny@1');

-- A title, and a tagger's columns, are joined by a newline, which this tokenizer tells from a space.
SELECT FROM (VALUES ('titled', $$body, labels, 'note' AS title$$), ('lined', $$E'note\n' || body, labels$$),
                    ('spaced', $$'note ' || body, labels$$)) AS v (model, columns),
     mlc_train(model, format('SELECT %s FROM t', columns), 'xtransformer', options =>
               '{"pretrained": "tiny@1", "tuned_layers": 0, "validation": 0, "embedding_weight": 10}');
SELECT digest('titled') = digest('lined') AS lined, digest('titled') = digest('spaced') AS spaced;
CREATE TABLE posts (title text, body text);
SELECT mlc_auto_tag('posts', ARRAY['title', 'body'], 'tags', 'lined', '{"k": 3, "mode": "immediate"}');
INSERT INTO posts SELECT word('a' || i), word('b' || i) FROM generate_series(1, 100) AS i;
SELECT bool_and(tags = mlc_predict(title || E'\n' || body, 3, 'lined')) AS lined,
       bool_and(tags = mlc_predict(title || ' ' || body, 3, 'lined')) AS spaced
FROM posts;
DROP TABLE posts;

-- A grant is enough to train from a checkpoint, but not from a trained model.
CREATE ROLE regress_mlcseq_tuner;
GRANT USAGE ON SCHEMA test TO regress_mlcseq_tuner;
GRANT SELECT ON t TO regress_mlcseq_tuner;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlcseq_tuner;
SET ROLE regress_mlcseq_tuner;
SELECT tune('theirs', 'tiny');
RESET ROLE;
SELECT count(mlc_grant(name, 'regress_mlcseq_tuner')) FROM unnest('{tiny,tuned}'::text[]) AS name;
SET ROLE regress_mlcseq_tuner;
SELECT tune('theirs', 'tuned');
SELECT tune('theirs', 'tiny');
RESET ROLE;

-- A rerun has the rights of the model's owner, not of whoever starts it.
SELECT mlc_revoke('tiny', 'regress_mlcseq_tuner');
SELECT mlc_train('theirs');

-- The model needs its checkpoint no more.
SELECT mlc_drop('tiny');
SELECT cardinality(mlc_predict('rye loaf', 5, 'tuned')), cardinality(mlc_embed('rye loaf', 'tuned'));

-- Explanations are whole words, though the model reads pieces.
SELECT count(*) > 0 AND bool_and(term IN ('Rye', 'loaf', 'with', 'starter')) AS are_words
FROM mlc_explain('Rye loaf, with starter', 'baking', 10, 'tuned@1');

-- A transformer's tagger is queued, in an ensemble too. Rows that are tagged together get what each would alone.
SELECT version FROM mlc_train('mixed', 'TABLE t', options => '{"validation": 0, "members": [{},
    {"method": "xtransformer", "pretrained": "tuned", "epochs": 1, "min_steps": 0}]}');
CREATE TABLE docs AS SELECT row_number() OVER () AS id, body || ' ' || i AS body FROM t, generate_series(1, 12) AS i;
ALTER TABLE docs ADD PRIMARY KEY (id);
SELECT mlc_auto_tag('docs', 'body', 'tags', 'mixed', '{"k": 1, "when": "id % 5 > 0"}');
SELECT mode FROM mlc_taggers;
CALL mlc_backfill('docs', 'tags');
SELECT count(tags), bool_and(tags = mlc_predict(body, 1, 'mixed')) FROM docs;

DROP OWNED BY regress_mlcseq_tuner;
DROP ROLE regress_mlcseq_tuner;
\i sql/include/end.sql
