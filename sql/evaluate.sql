-- mlc_evaluate, against calculations by hand.
\i sql/include/begin.sql

SELECT * FROM train('base', 'TABLE t');
CREATE FUNCTION measure(query text, options jsonb = NULL)
RETURNS TABLE (metric text, value numeric) LANGUAGE sql AS $$
    SELECT metric, round(value::numeric, 4) FROM mlc_evaluate('base', query, options)
    WHERE metric ~ '^(p|r|ndcg|psp)@|^rows$|^unseen_labels$' ORDER BY metric COLLATE "C"
$$;

-- One row whose one label ranks first: p@k is 1/k, and the rest are 1.
SELECT * FROM measure($$VALUES ('rye loaf', '{baking}'::text[])$$);

-- A label that the model never saw is a miss: recall is 1/2, and ndcg@2 is 1 / (1 + 1 / log2(3)).
SELECT * FROM measure($$VALUES ('rye loaf', 'baking; sailing')$$, '{"k": [2], "label_separator": ";"}')
WHERE metric <> 'psp@2';

-- A hit, a miss, a text with nothing to read, and two rows that do not count.
SELECT * FROM measure($$VALUES ('rye loaf', 'baking'), ('roses', 'cycling'), ('?', 'garden'),
                               (NULL, 'garden'), ('roses', NULL)$$, '{"k": [1]}')
WHERE metric <> 'psp@1';

-- With no rows, every ratio is undefined.
SELECT * FROM measure('TABLE t LIMIT 0', '{"k": [1]}');

-- The options of prediction apply.
SELECT * FROM measure($$VALUES ('rye loaf', 'baking')$$, '{"k": [1], "deny": ["baking"]}')
WHERE metric = 'p@1';

-- It agrees with mlc_predict, and sees a model that the same statement trains.
SELECT value = (SELECT avg((mlc_predict(body, 1) <@ labels)::int) FROM t) AS agrees
FROM mlc_evaluate(NULL, 'TABLE t') WHERE metric = 'p@1';
SELECT value FROM mlc_train('new', 'TABLE t') AS m, mlc_evaluate(m.name, 'TABLE t')
WHERE metric = 'rows';

-- The query may predict with the same model, and may catch errors from doing so.
SELECT * FROM measure($$SELECT body, mlc_predict(body, 1, 'base') FROM t
                        WHERE outcome('SELECT mlc_predict(''a'', 1, ''base'', ''[]'')') <> 'ok'$$)
WHERE metric IN ('p@1', 'rows');

-- It may also open more models than a backend keeps open.
SELECT count(*) FROM generate_series(1, 40) AS i,
                     train('m' || i, format('SELECT body, ''own%s'' FROM t', i));
SELECT * FROM measure($$SELECT 'rye loaf', 'baking' FROM generate_series(0, 79) AS i
                        WHERE mlc_predict('loaf', 1, 'm' || i % 40 + 1) = ARRAY['own' || i % 40 + 1]$$)
WHERE metric IN ('p@1', 'rows');

-- Errors leave no memory behind, and the model still answers.
SELECT outcome($$SELECT measure('SELECT body, 1 / (cardinality(labels) - 2) FROM t')$$) AS in_query,
       outcome($$SELECT measure('SELECT labels, body FROM t')$$) AS swapped,
       outcome($$SELECT measure('DELETE FROM t RETURNING *')$$) AS writes,
       outcome($$SELECT measure(NULL)$$) AS no_query,
       outcome($$SELECT measure('TABLE t', '{"k": [0]}')$$) AS bad_k,
       outcome($$SELECT mlc_evaluate('absent', 'TABLE t')$$) AS no_model;
SELECT count(*) FILTER (WHERE name = 'mlcseq evaluation') AS left_behind,
       count(*) FILTER (WHERE name = 'mlcseq predictor') <= 32 AS bounded
FROM pg_backend_memory_contexts;
SELECT mlc_predict('rye loaf', 1);

\i sql/include/end.sql
