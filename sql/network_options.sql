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
                    ('{"embedding_rate_factor": 0}'), ('{"vocabulary_size": 2}')) AS changes (change)
GROUP BY change ORDER BY change::text COLLATE "C";

SELECT change, last_loss(method, change) <> loss AS changes_the_loss
FROM plain, (VALUES ('{"global_embedding": false}'::jsonb), ('{"mask": false}'), ('{"max_labels": 1}')) AS changes (change)
WHERE method = 'sgm';
SELECT max(cardinality(labels)) AS longest FROM mlc_generate('deliver a loaf by bike', 20, 'sgm');

\i sql/include/end.sql
