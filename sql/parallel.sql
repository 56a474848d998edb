-- Prediction in parallel workers.
\i sql/include/begin.sql

CREATE TABLE docs WITH (parallel_workers = 2) AS SELECT * FROM generated;
SELECT * FROM train('base', 'TABLE t');
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET parallel_leader_participation = off;

-- The workers are the first to open this model, which is not yet committed nor the default.
BEGIN;
SELECT * FROM train('topics', 'SELECT body, labels FROM docs');
SET LOCAL mlcseq.model = 'topics';
EXPLAIN (COSTS OFF) SELECT id, mlc_predict(body, 2) FROM docs;
CREATE TABLE by_workers AS SELECT id, mlc_predict(body, 2) AS labels FROM docs;
EXPLAIN (COSTS OFF) SELECT count(*) FROM docs, mlc_scores(body, 2);
SELECT count(*) FROM docs, mlc_scores(body, 2);
COMMIT;

SET max_parallel_workers_per_gather = 0;
SELECT count(*), bool_and(w.labels = mlc_predict(body, 2, 'topics')) AS same
FROM docs JOIN by_workers AS w USING (id);

-- A session's settings hold when the library first loads inside a parallel plan.
CREATE FUNCTION topic(body text) RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE COST 200000
AS 'BEGIN RETURN (public.mlc_predict(body, 1))[1]; END';
\c
SET mlcseq.model = 'topics';
SET mlcseq.max_threads = 2;
SET mlcseq.simd = off;
EXPLAIN (COSTS OFF) SELECT test.topic(body) FROM test.docs;
CREATE TABLE test.answers AS SELECT test.topic(body) FROM test.docs;
SELECT bool_and(topic LIKE 'topic%') AS by_that_model, current_setting('mlcseq.model') AS model,
       current_setting('mlcseq.max_threads') AS max_threads, current_setting('mlcseq.simd') AS simd
FROM test.answers;

\i sql/include/end.sql
