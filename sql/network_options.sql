-- The options that the neural methods share, and SGM's ablations, reach the network.
\i sql/include/begin.sql
CREATE TABLE methods (method text, options jsonb);
INSERT INTO methods VALUES ('sgm', '{"embedding_size": 8, "encoder_size": 8, "decoder_size": 8}'),
    ('xtransformer', '{"width": 32, "layers": 1}'), ('hia_t5', '{"width": 32, "layers": 1}');
SET client_min_messages = warning;

CREATE FUNCTION last_loss(method text, change jsonb) RETURNS jsonb LANGUAGE sql AS $$
SELECT metrics #> '{epochs,-1,loss}'
FROM methods, mlc_train($1, 'TABLE t', $1, options => options || '{"epochs": 4, "min_steps": 0, "batch_size": 2,
                        "learning_rate": 0.01, "threads": 1, "validation": 0}' || change)
WHERE methods.method = $1
$$;
CREATE TABLE plain AS SELECT method, last_loss(method, '{}') AS loss FROM methods;

SELECT change, array_agg(method ORDER BY method) FILTER (WHERE last_loss(method, change) <> loss) AS changes_the_loss_of
FROM plain, (VALUES ('{}'::jsonb), ('{"schedule": "halving"}'), ('{"clip_norm": 1e-9}'),
                    ('{"embedding_rate_factor": 0}'), ('{"vocabulary_size": 2}'), ('{"dropout": 0.5}'),
                    ('{"max_tokens": 4}'), ('{"seed": 1}'), ('{"warmup": 0.5}'), ('{"weight_decay": 5}'),
                    ('{"batch_size": 3}'), ('{"learning_rate": 0.02}')) AS changes (change)
GROUP BY change ORDER BY change::text COLLATE "C";

SELECT change, last_loss(method, change) <> loss AS changes_the_loss
FROM plain, (VALUES ('{"global_embedding": false}'::jsonb), ('{"mask": false}'), ('{"embedding_size": 4}'),
                    ('{"encoder_size": 4}'), ('{"decoder_size": 4}'), ('{"encoder_layers": 2}'), ('{"decoder_layers": 2}'),
                    ('{"attention": "bilinear"}'), ('{"word_dropout": 0}'), ('{"max_labels": 1}')) AS changes (change)
WHERE method = 'sgm';
SELECT max(cardinality(labels)) AS longest FROM mlc_generate('deliver a loaf by bike', 20, 'sgm');

SELECT method, last_loss(method, '{"layers": 2}') <> loss AS layers_count, last_loss(method, '{"width": 64}') <> loss AS width_counts
FROM plain WHERE method <> 'sgm' ORDER BY 1;

-- Six rows have too few pairs of labels to be sure of a shuffle.
SELECT count(DISTINCT metrics #> '{epochs,-1,loss}') AS losses
FROM methods, unnest('{common_first,rare_first,shuffled}'::text[]) AS label_order,
     mlc_train('m', $$SELECT body, labels || '{all}' FROM generated WHERE id <= 60$$, method, options => options ||
               jsonb_build_object('label_order', label_order, 'epochs', 1, 'min_steps', 0, 'threads', 1, 'validation', 0))
WHERE method = 'sgm';

-- A row's weight reaches each network.
SELECT method, count(DISTINCT metrics #> '{epochs,-1,loss}') AS losses
FROM methods, unnest('{1,length(body)}'::text[]) AS weight,
     mlc_train(method, format('SELECT *, %s AS weight FROM t', weight), method,
               options => options || '{"epochs": 2, "min_steps": 0, "threads": 1, "validation": 0}')
GROUP BY 1 ORDER BY 1;

-- The trained beam is that of a call which gives none.
CREATE FUNCTION scores(method text, change jsonb, at_call jsonb = NULL) RETURNS text LANGUAGE sql AS $$
    SELECT last_loss(method, change);
    SELECT string_agg(s::text, ' ') FROM t, mlc_scores(body, 3, method, at_call) AS s;
$$;
SELECT method, scores(method, '{"beam": 1}') <> scores(method, '{"beam": 8}') AS beam_counts,
       scores(method, '{"beam": 1}', '{"beam": 8}') = scores(method, '{"beam": 8}') AS is_replaced
FROM methods WHERE method <> 'xtransformer' ORDER BY 1;

-- The preset "paper" has these values, so giving them too changes nothing.
SELECT method, scores(method, '{"preset": "paper"}') = scores(method, spelt || '{"preset": "paper"}') AS as_published,
       scores(method, '{"preset": "paper"}') <> scores(method, '{}') AS differs
FROM (VALUES
    ('sgm', '{"encoder_layers": 2, "decoder_layers": 2, "word_dropout": 0, "embedding_rate_factor": 1, "schedule": "cosine",
              "warmup": 0, "weight_decay": 0, "clip_norm": 10, "dropout": 0.5}'::jsonb),
    ('hia_t5', '{"full_softmax": true, "constrained": false, "embedding_rate_factor": 1, "warmup": 0, "weight_decay": 0}'),
    ('xtransformer', '{"pooling": "summary", "min_clusters": 2, "embedding_rate_factor": 1, "weight_decay": 0, "pair_weight": 0,
                       "prefix_weight": 0, "leading_weight": 0, "embedding_weight": 1, "centre": false, "tolerance": 0.1,
                       "max_passes": 100, "min_weight": 0.01}')) AS v (method, spelt);

\i sql/include/end.sql
