-- mlc_evaluate and mlc_evaluate_labels, against calculations by hand.
\i sql/include/begin.sql

SET client_min_messages = warning;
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

-- The hit is the commoner of two true labels, with 3 of the 6 training rows against 1.
SELECT abs(value - (1 + (ln(6) - 1) * (2.5 / 4.5) ^ 0.55) / ln(6)) < 1e-6 AS agrees
FROM mlc_evaluate('base', $$VALUES ('rye loaf', '{baking,garden}'::text[])$$) WHERE metric = 'psp@1';

-- A hit, a miss, a text with nothing to read, and two rows that do not count.
SELECT * FROM measure($$VALUES ('rye loaf', 'baking'), ('roses', 'cycling'), ('?', 'garden'),
                               (NULL, 'garden'), ('roses', NULL)$$, '{"k": [1]}')
WHERE metric <> 'psp@1';

-- With no rows, every ratio is undefined.
SELECT * FROM mlc_evaluate('base', 'TABLE t LIMIT 0', '{"k": [1]}');
SELECT * FROM mlc_evaluate_labels('base', 'TABLE t LIMIT 0');

-- Three tags, of which two are among the five true labels. Micro F1 is 2 * 2 / (3 + 5), macro F1
-- is (2/3 + 0 + 1 + 0) / 4, and 4 of the 3 * 4 decisions are wrong.
CREATE TABLE judged (body text, labels text[]);
INSERT INTO judged VALUES ('rye loaf', '{baking,sailing}'), ('sour rye loaf', '{cycling}'),
                          ('prune the roses', '{garden,sailing}');
SELECT body, mlc_tags(body) FROM judged;
SELECT metric, round(value::numeric, 4) AS value FROM mlc_evaluate('base', 'TABLE judged')
WHERE metric !~ '@|calibration';
SELECT label, support, precision, recall, round(f1::numeric, 4) AS f1
FROM mlc_evaluate_labels('base', 'TABLE judged');
SELECT label, precision, recall
FROM mlc_evaluate_labels('base', $$VALUES ('rye loaf', 'garden; baking'), ('roses', 'baking')$$,
                         '{"label_separator": ";", "deny": ["garden"]}');
SELECT * FROM mlc_evaluate_labels('base', $$VALUES ('rye loaf', '{}'::text[])$$);

-- With baking and cycling under hobby, the tags gain hobby twice and so do the true labels, which
-- makes 2 * (2 + 2) / (5 + 7).
SELECT labels FROM mlc_train('tree', 'TABLE t', taxonomy => $$
    SELECT unnest('{baking,cycling}'::text[]) AS label, 'hobby' AS parent$$);
SELECT metric, round(value::numeric, 4) AS value FROM mlc_evaluate('tree', 'TABLE judged')
WHERE metric IN ('micro_f1', 'hierarchical_f1');

-- The calibration error sums, over ten bins, how far the scores are from the hits.
WITH bins AS (
    SELECT abs(sum(score - (label = ANY (labels))::int)) AS gap, count(*) AS scores
    FROM judged, mlc_scores(body, 5) GROUP BY least(floor(score * 10), 9))
SELECT abs(value - (SELECT sum(gap) / sum(scores) FROM bins)) < 1e-6 AS agrees
FROM mlc_evaluate('base', 'TABLE judged') WHERE metric = 'calibration_error';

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
SELECT count(*) AS predictors FROM pg_backend_memory_contexts WHERE name = 'mlcseq predictor' \gset
SELECT outcome($$SELECT measure('SELECT body, 1 / (cardinality(labels) - 2) FROM t')$$) AS in_query,
       outcome($$SELECT measure('SELECT labels, body FROM t')$$) AS swapped,
       outcome($$SELECT measure('DELETE FROM t RETURNING *')$$) AS writes,
       outcome($$SELECT measure(NULL)$$) AS no_query,
       outcome($$SELECT measure('TABLE t', '{"k": [0]}')$$) AS bad_k,
       outcome($$SELECT mlc_evaluate('absent', 'TABLE t')$$) AS no_model,
       outcome($$SELECT mlc_evaluate_labels('base', NULL)$$) AS labels_no_query;
SELECT count(*) FILTER (WHERE name = 'mlcseq evaluation') AS left_behind,
       count(*) FILTER (WHERE name = 'mlcseq predictor') <= :predictors AS bounded
FROM pg_backend_memory_contexts;
SELECT mlc_predict('rye loaf', 1);

\i sql/include/end.sql
