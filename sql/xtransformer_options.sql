-- Each option of xtransformer changes its scores. A digest would differ for one that is merely stored.
\i sql/include/begin.sql
SET client_min_messages = warning;
SELECT mlc_import_pretrained('bert', :'checkpoints' || '/bert');

-- Labels that share their rows at random give the label embeddings something to disagree on.
CREATE TABLE docs AS
SELECT id, body, ARRAY[labels[1], word('any' || get_byte(sha256(int4send(id)), 0) % 40)] AS labels
FROM generated WHERE id <= 240;
CREATE FUNCTION scores(options jsonb, at_call jsonb = NULL) RETURNS text LANGUAGE sql AS $$
    SELECT mlc_train('m', 'SELECT body, labels FROM docs', 'xtransformer', options =>
        '{"pretrained": "bert", "tuned_layers": 1, "epochs": 1, "min_steps": 0, "threads": 1, "validation": 0,
          "max_tokens": 16, "min_clusters": 8, "beam": 2, "matcher_weight": 1}' || options);
    SELECT string_agg(s::text, ' ' ORDER BY id) FROM docs, mlc_scores(body, 1, 'm', at_call) AS s;
$$;
CREATE TABLE plain AS SELECT scores('{}');

SELECT change, scores(change) <> plain.scores AS differs
FROM plain, unnest(ARRAY['{}', '{"pooling": "summary"}', '{"label_embedding": "pifa"}',
    '{"label_embedding": "pifa_neural"}', '{"label_embedding": "text"}', '{"alpha": 0.1}',
    '{"label_text_weight": 0}', '{"centre": false}', '{"label_rows": false}', '{"warm_start": false}',
    '{"negatives": "teacher"}', '{"negatives": "matcher"}', '{"cost": 0.1}', '{"tolerance": 0.001}',
    '{"max_passes": 1}', '{"min_weight": 0.3}', '{"beam": 8}', '{"max_tokens": 4}', '{"tuned_layers": 2}',
    '{"embedding_weight": 0}', '{"leaf_size": 4}', '{"min_clusters": 4}', '{"pair_weight": 0}',
    '{"prefix_weight": 0}', '{"leading_weight": 0}', '{"prefix_chars": 1}', '{"leading_words": 2}',
    '{"precision": "f32"}', '{"vote": false}',
    '{"min_word_rows": 3}', '{"min_pair_rows": 1}']::jsonb[]) AS change;
SELECT scores('{"candidates": 8, "beam": 1}', '{"beam": 8}') <> scores('{"candidates": 8, "beam": 1}') AS the_calls_beam_counts;

-- mlc_embed is the mean state, whatever the pooling.
SELECT scores('{"pooling": "summary", "tuned_layers": 0, "precision": "f32"}') IS NOT NULL AS is_trained;
SELECT mlc_embed('rye loaf', 'm') = mlc_embed('rye loaf', 'bert') AS is_the_mean;

-- The two kinds of k-means differ only where labels crowd together.
TRUNCATE docs;
INSERT INTO docs SELECT id, string_agg(word('near' || sqrt(id + get_byte(sha256(int4send(id)), i) / 8)::int), ' '), ARRAY[id]
FROM generate_series(1, 300) AS id, generate_series(1, 3) AS i GROUP BY id ORDER BY id;
SELECT count(DISTINCT scores(jsonb_build_object('label_embedding', 'pifa', 'clustering', kind)))
FROM unnest('{spherical,plain}'::text[]) AS kind;

\i sql/include/end.sql
