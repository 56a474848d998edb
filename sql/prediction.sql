-- The arguments of the prediction calls.
\i sql/include/begin.sql

SELECT * FROM train('base', 'TABLE t');

-- k.
SELECT k, cardinality(mlc_predict('rye loaf', k)) AS labels,
       (SELECT count(*) FROM mlc_scores('rye loaf', k)) AS scores
FROM unnest('{0,1,2,10,2147483647,9223372036854775807}'::bigint[]) AS k;
SELECT mlc_predict('rye loaf', 0), (SELECT count(*) FROM mlc_rank_clusters('rye loaf', 0));
SELECT mlc_predict('rye loaf', -1);
SELECT mlc_predict('rye loaf', NULL);
SELECT outcome($$SELECT mlc_scores('rye loaf', -1)$$), outcome($$SELECT mlc_rank_clusters('a', -1)$$);
SELECT (SELECT count(*) FROM mlc_predict_paths('rye loaf', 0)) AS no_paths,
       (SELECT count(*) FROM mlc_predict_paths('rye loaf', 9223372036854775807)) AS all_paths,
       outcome($$SELECT mlc_predict_paths('rye loaf', -1)$$);

-- The array is built by hand, so compare it with one that the server builds, byte for byte.
SELECT ROW(mlc_predict('rye loaf'))::record *= ROW(array_agg(label))::record AS identical
FROM mlc_scores('rye loaf');

-- Filters.
SELECT options, ARRAY(SELECT unnest(mlc_predict('rye loaf', 5, NULL, options)) ORDER BY 1) AS labels
FROM unnest(ARRAY['{}', '{"allow": ["garden"]}', '{"deny": ["baking"]}', '{"min_score": 1}',
                  '{"allow": ["garden", "baking"], "deny": ["garden"]}']::jsonb[]) AS options;
SELECT options, outcome(format('SELECT mlc_predict(''loaf'', options => %L)', options))
FROM unnest(ARRAY['{"beem": 1}', '{"beam": -1}', '{"min_score": 2}', '{"allow": {}}', '[]',
                  '{"beam": 1}']) AS options;

-- The commonest label is not the answer to everything.
SELECT * FROM train('invoices', $$
    SELECT 'invoice from ' || firm, firm
    FROM (VALUES ('acme', 60), ('borel', 20), ('cato', 20)) AS f(firm, n), generate_series(1, n)$$);
SELECT body, mlc_predict(body, 5, 'invoices', '{"min_score": 0.8}'),
       mlc_tags(body, 'invoices', '{"min_score": 0.8}')
FROM unnest(ARRAY['invoice from dunmore', 'invoice from cato']) AS body;

-- The model and the options can change with every row, with more values than are remembered.
CREATE TABLE docs AS SELECT * FROM generated;
SELECT * FROM train('tree', 'SELECT body, labels FROM docs', '{"leaf_size": 8, "trees": 1}');
SELECT bool_and(mlc_predict(body, 5, 'tree', jsonb_build_object('allow', labels[1:1])) = labels[1:1])
FROM docs;
SELECT model, mlc_predict('loaf from cato', 1, model, '{"beam": 5}')
FROM unnest('{base,invoices,NULL,invoices@1,base}'::text[]) AS model;

-- Every label can be reached, and lies in exactly one cluster.
SELECT cardinality(mlc_predict(body, 100, 'tree', '{"beam": 100}')) FROM docs WHERE id = 1;
SELECT count(DISTINCT cluster) > 1 AS several, count(*) AS labels, count(DISTINCT label) AS distinct
FROM docs, mlc_rank_clusters(body, 100, 'tree', '{"beam": 100}') AS c, unnest(c.labels) AS label
WHERE id = 1;
SELECT avg((c.labels && d.labels)::int) > 0.9 AS best_cluster_holds_a_label
FROM docs AS d, mlc_rank_clusters(body, 1, 'tree') AS c;

-- Filters apply to a cluster's labels, and min_score to its score.
SELECT c.labels FROM docs, mlc_rank_clusters(body, 100, 'tree', '{"allow": "topic30"}') AS c WHERE id = 1;
SELECT count(*) FROM docs, mlc_rank_clusters(body, 100, 'tree', '{"beam": 100, "deny": "topic1"}') AS c, unnest(c.labels)
WHERE id = 1;
SELECT count(*) BETWEEN 1 AND 2 AS few, min(score) >= 0.3 AS high
FROM docs, mlc_rank_clusters(body, 100, 'tree', '{"beam": 100, "min_score": 0.3}') WHERE id = 1;

-- A beam of one misses some best labels, and a call's beam replaces the model's.
SELECT version FROM (VALUES ('narrow', 1), ('wide', 60)) AS v (name, beam),
     train(name, 'SELECT body, labels FROM docs',
           jsonb_build_object('beam', beam, 'leaf_size', 10, 'candidates', 8, 'branching', 2, 'rescore', false, 'validation', 0));
SELECT bool_or(mlc_predict(body, 2, 'narrow') <> mlc_predict(body, 2, 'wide')) AS beam_counts,
       bool_and(mlc_predict(body, 1, 'narrow', '{"beam": 60}') = mlc_predict(body, 1, 'wide')) AS widens,
       bool_and(mlc_predict(body, 1, 'wide', '{"beam": 1}') = mlc_predict(body, 1, 'narrow')) AS narrows
FROM docs;

-- The portable kernels agree, also in a model that is already open.
CREATE TABLE with_simd AS SELECT id, s.* FROM docs, mlc_scores(body, 2, 'tree') AS s;
SET mlcseq.simd = off;
SELECT count(*), max(abs(s.score - w.score)) < 1e-4 AS same_scores
FROM docs, mlc_scores(body, 2, 'tree') AS s, with_simd AS w
WHERE w.id = docs.id AND w.label = s.label;
RESET mlcseq.simd;

-- The planner expects k rows.
CREATE FUNCTION expected_rows(call text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) SELECT * FROM ' || call INTO plan;
    RETURN plan -> 0 -> 'Plan' -> 'Plan Rows';
END
$$;
SELECT call, expected_rows(call) FROM unnest(ARRAY[
    $$mlc_scores('a')$$, $$mlc_scores('a', 12)$$, $$mlc_scores(k => 3, body => 'a')$$,
    $$mlc_scores('a', 2147483647)$$, $$mlc_scores('a', NULL)$$, $$mlc_scores('a', (random() * 9)::int)$$,
    $$mlc_rank_clusters('a', 2)$$, $$mlc_predict_paths('a', 4)$$, $$mlc_explain('a', 'b')$$,
    $$mlc_explain('a', 'b', 3)$$]) AS call;

\i sql/include/end.sql
