-- The method xtransformer, through every call. Nothing shown depends on the last digits of a float.
\i sql/include/begin.sql
\set tiny '{"pretrained": "bert", "tuned_layers": 1, "epochs": 2, "min_steps": 0, "threads": 1, "validation": 0, "precision": "f32"}'
SELECT type, mlc_import_pretrained(type, :'checkpoints' || '/' || type)
FROM unnest('{bert,distilbert,roberta,xlnet}'::text[]) AS type;

SELECT version, rows, labels, jsonb_array_length(metrics -> 'epochs') AS epochs
FROM mlc_train('m', 'TABLE t', 'xtransformer', options => :'tiny');
SELECT method, labels, is_default FROM mlc_models WHERE name = 'm';

SELECT body, mlc_predict(body, 1) <@ labels AS best_is_right,
       mlc_tags(body) @> labels AND mlc_tags(body) <@ labels AS tags_are_right
FROM t;
SELECT label, score > 0.35 AS is_likely FROM mlc_scores('deliver a loaf by bike') ORDER BY 1;
SELECT path FROM mlc_predict_paths('prune the roses in spring', 1);
SELECT count(*) > 0 AND bool_and(weight > 0 AND term IN ('prune', 'the', 'roses', 'in', 'spring')) AS sound
FROM mlc_explain('prune the roses in spring', 'garden');
SELECT mlc_tokens('Rye, 2!') = mlc_tokens('Rye, 2!', 'bert') AS same_tokens, cardinality(mlc_embed('rye loaf')),
       mlc_embed('rye loaf') <> mlc_embed('rye loaf', 'bert') AS is_tuned;
SELECT * FROM mlc_evaluate('m', 'TABLE t') WHERE metric IN ('p@1', 'micro_f1', 'rows');
SELECT * FROM mlc_evaluate_labels('m', 'TABLE t');
SELECT * FROM mlc_generate('rye loaf');

-- With few labels, each is a cluster of its own.
SELECT labels, score BETWEEN 0 AND 1 AS is_score FROM mlc_rank_clusters('rye loaf', 9) ORDER BY 1;
SELECT labels FROM mlc_rank_clusters('rye loaf', 1, options => '{"allow": "garden"}');

-- Nothing to read, other spellings, huge texts and any k.
SELECT body, mlc_predict(body), mlc_tags(body), (SELECT count(*) FROM mlc_rank_clusters(body)) AS clusters
FROM unnest(ARRAY['', '   ', '?!', '面包', NULL]) AS body;
SELECT count(DISTINCT ARRAY(SELECT mlc_scores(body)::text)) AS answers
FROM unnest(ARRAY['rye loaf', E'Rye\r\nLOAF\n', U&'rye\00A0loaf']) AS body;
SELECT cardinality(mlc_predict(repeat('rye loaf ', 2000000))), mlc_predict(repeat('x', 20000000));
SELECT k, cardinality(mlc_predict('rye loaf', k)) FROM unnest('{0,10,2147483647}'::int[]) AS k;

-- The portable kernels agree.
CREATE TABLE scores AS SELECT body, s.* FROM t, mlc_scores(body) AS s;
SET mlcseq.simd = off;
SELECT count(*), max(abs(a.score - b.score)) < 1e-3 AS agree
FROM scores AS a, mlc_scores(a.body) AS b WHERE a.label = b.label;
RESET mlcseq.simd;

-- A rerun and an export give the same model.
SELECT version FROM mlc_train('m');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m')$$);
SELECT count(*), count(DISTINCT digest) AS digests FROM mlc_versions WHERE name IN ('m', 'copy');

-- Tagging is queued, and a batch gives what single calls give.
CREATE TABLE docs (body text, id serial PRIMARY KEY);
INSERT INTO docs SELECT body || repeat(' and', n) FROM t, generate_series(1, 12) AS n;
SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', '{"k": 2}');
SELECT mode FROM mlc_taggers;
SELECT mlc_tag_batch('docs', 'tags');
SELECT bool_and(tags = mlc_predict(body, 2)) FROM docs;
SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', '{"k": 1, "mode": "immediate"}');
INSERT INTO docs (body) VALUES ('prune the roses in spring') RETURNING tags;
SELECT mlc_stop_tagging('docs', 'tags');

-- A trained model's encoder can be used again, frozen, at either precision.
SELECT precision, labels
FROM unnest('{f32,int8}'::text[]) AS precision,
     mlc_train(precision, 'TABLE t', 'xtransformer', options => :'tiny'::jsonb ||
               jsonb_build_object('pretrained', 'm', 'tuned_layers', 0, 'precision', precision));
SELECT bool_and(tuned = f32) AS same, max(abs(tuned - int8)) BETWEEN 1e-6 AND 0.2 AS near
FROM unnest(mlc_embed('rye loaf'), mlc_embed('rye loaf', 'f32'), mlc_embed('rye loaf', 'int8')) AS u (tuned, f32, int8);
SELECT bool_and(mlc_predict(body, 1, 'int8') <@ labels) FROM t;

-- With no weight on the embedding or the matcher, the encoder has no say in the scores.
CREATE FUNCTION best_score(model text) RETURNS float8 LANGUAGE sql VOLATILE AS
$$SELECT score FROM mlc_scores('rye loaf', 1, model)$$;
SELECT weight, count(DISTINCT round(score::numeric, 4)) AS scores_of_two_encoders
FROM unnest('{0,1}'::int[]) AS weight, unnest('{bert,distilbert}'::text[]) AS encoder,
     mlc_train(encoder || weight, 'TABLE t', 'xtransformer', options => :'tiny'::jsonb ||
               jsonb_build_object('pretrained', encoder, 'embedding_weight', weight, 'matcher_weight', 0)) AS trained,
     best_score(trained.name) AS score
GROUP BY 1 ORDER BY 1;

-- The paper's ensemble, over encoders and label embeddings, and its settings.
CREATE VIEW topics AS SELECT body, labels FROM generated WHERE id <= 480;
SELECT labels, jsonb_array_length(metrics -> 'epochs') AS epochs
FROM mlc_train('three', 'TABLE topics', 'xtransformer', options => :'tiny'::jsonb ||
    '{"preset": "paper", "leaf_size": 6, "max_tokens": 16, "combine": "rank", "members": [
        {"pretrained": "distilbert", "label_embedding": "pifa"},
        {"pretrained": "roberta", "label_embedding": "pifa_neural", "matcher_weight": 1},
        {"pretrained": "xlnet", "label_embedding": "text", "negatives": "matcher"}]}');
SELECT value > 0.9 AS has_learnt FROM mlc_evaluate('three', 'TABLE topics') WHERE metric = 'p@1';
SELECT count(*) AS clusters, sum(cardinality(labels)) AS labels FROM mlc_rank_clusters(word('1/1'), 99, 'three');
SELECT cardinality(mlc_embed('rye loaf', 'three'));

-- Held-out rows calibrate it and cost no label. Filters reach past the beam.
SELECT labels, metrics ->> 'measured_on' AS measured_on, (metrics -> 'p@1')::float8 > 0.8 AS has_learnt,
       metrics ? 'max_precision' AS is_calibrated, metrics #> '{epochs,0,validation_score}' <> 'null' AS was_validated
FROM mlc_train('held', $$SELECT body, labels || CASE WHEN id <= 20 THEN 'once' || id END FROM generated$$,
               'xtransformer', options => :'tiny'::jsonb || '{"validation": 0.25, "max_tokens": 16, "min_clusters": 8}');
SELECT min(support) FROM mlc_labels WHERE name = 'held';
SELECT bool_and(mlc_predict(word('1/1'), 3, 'held', jsonb_build_object('allow', label, 'beam', 1)) = ARRAY[label])
FROM mlc_labels WHERE name = 'held';

-- Without a checkpoint, and with no time to tune.
\set fresh '{"width": 32, "layers": 1, "min_steps": 0, "validation": 0, "threads": 1}'
SELECT labels FROM mlc_train('fresh', $$TABLE t UNION ALL VALUES ('Café パン, cafe パン', '{baking}'::text[])$$,
                             'xtransformer', options => :'fresh');
SELECT mlc_tokens('The CAFÉ loaf パン rye', 'fresh'), mlc_predict('rye loaf', 1, 'fresh'), mlc_predict('zzqx vlorp', 1, 'fresh');
SELECT labels FROM mlc_train('one', $$SELECT 'loaf', 'note'$$, 'xtransformer', options => :'fresh');
SELECT mlc_predict('loaf', 5, 'one');
SELECT labels FROM mlc_train('alike', $$SELECT 'loaf', 'note'$$, 'xtransformer', options => :'tiny'::jsonb || '{"label_rows": false}');
SELECT mlc_tags('loaf', 'alike');
SELECT labels FROM mlc_train('hurried', 'TABLE t', 'xtransformer', options => :'tiny'::jsonb || '{"max_seconds": 1e-9}');
SELECT mlc_embed('rye loaf', 'hurried') = mlc_embed('rye loaf', 'bert') AS is_frozen,
       mlc_predict('prune the roses in spring', 1, 'hurried');

-- A word that the encoder lacks is no filler.
SELECT metrics ? 'max_precision' AS is_calibrated
FROM mlc_train('shop', $$SELECT 'the ' || word('of' || i % 3) || ' sku' || i, i % 3 FROM generate_series(1, 1200) AS i$$,
               'xtransformer', $$SELECT 'warranty' AS label$$, :'fresh'::jsonb || '{"epochs": 1, "validation": 0.2}');
SELECT mlc_tokens('warranty', 'shop'), label, round(score::numeric, 2) FROM mlc_scores('warranty', 99, 'shop') WHERE label = 'warranty';
SELECT max(score) < 0.11 AS is_filler FROM mlc_scores('the the', 3, 'shop');

-- The rankers read past the encoder's last token, and so does an explanation.
SELECT labels FROM mlc_train('short', 'TABLE t', 'xtransformer', options => :'tiny'::jsonb || '{"max_tokens": 4}');
SELECT term FROM mlc_explain('qqqq wwww zzzz roses', 'garden', 1, 'short');

-- Bad options store nothing.
SELECT mlc_train('bad', 'TABLE t', options => '{"tuned_layers": 1}');
SELECT version FROM train('flat', 'TABLE t', '{"validation": 0}');
SELECT options, outcome(format($$SELECT mlc_train('bad', 'TABLE t', 'xtransformer', options => %L)$$,
                               :'tiny'::jsonb || options))
FROM unnest('{"{\"pretrained\": \"absent\"}", "{\"pretrained\": \"flat\"}", "{\"label_embedding\": \"neural\"}",
              "{\"max_tokens\": 0}", "{\"tuned_layers\": -1}", "{\"trees\": 2}",
              "{\"min_word_rows\": 99, \"min_pair_rows\": 99}"}'::jsonb[]) AS options;
SET mlcseq.max_training_memory = '16MB';
SELECT outcome($$SELECT mlc_train('bad', 'TABLE t', 'xtransformer', options => '{"width": 1024}')$$);
RESET mlcseq.max_training_memory;
SELECT count(*) FROM mlc_models WHERE name = 'bad';

\i sql/include/end.sql
