-- Six rows in, and every call and view on the result.
\i sql/include/begin.sql

SELECT mlc_predict('rye loaf');

SELECT name, version, active, rows, skipped, labels, metrics,
       seconds BETWEEN 0 AND extract(epoch FROM clock_timestamp() - statement_timestamp()) + 0.001 AS timed
FROM mlc_train('topics', 'SELECT body, labels FROM t');

SELECT mlc_predict('rye loaf', 1), mlc_predict('roses', 1), mlc_predict('brake pads', 1);
SELECT mlc_tokens('Rye, LOAF!');

-- The scores come in the order of the labels, and lie between 0 and 1.
SELECT array_agg(label ORDER BY n) = mlc_predict('rye loaf') AS same_labels,
       array_agg(score ORDER BY n) = array_agg(score ORDER BY score DESC) AS descending,
       bool_and(score BETWEEN 0 AND 1) AS in_range
FROM mlc_scores('rye loaf') WITH ORDINALITY AS s(label, score, n);
SELECT (mlc_scores('roses', 1)).label;

SELECT mlc_tags('rye loaf'), mlc_tags('zzqx') AS unknown, mlc_tags(NULL) AS null;
SELECT mlc_tags('a loaf by bike', options => o) = mlc_predict('a loaf by bike', 9, options => o) AS same
FROM (VALUES ('{"min_score": 0.01}'::jsonb)) AS given (o);
SELECT 'garden' = ANY (labels) AS has_garden, score BETWEEN 0 AND 1 AS in_range
FROM mlc_rank_clusters('roses', 1);

SELECT name, owner = current_user::text::regrole AS mine, method, version, is_default, labels,
       bytes > 0 AS has_bytes, metrics
FROM mlc_models;
SELECT name, version, active, trained_at BETWEEN now() - interval '10 minutes' AND now() AS recent,
       jsonb_pretty(recipe) AS recipe
FROM mlc_versions;
SELECT * FROM mlc_labels ORDER BY label;

-- The size and the digest are those of the chunks.
SELECT v.bytes = length(image) AS same_size, v.digest = encode(sha256(image), 'hex') AS same_digest
FROM mlc_versions AS v,
     (SELECT string_agg(chunk, '' ORDER BY n) AS image FROM mlcseq.chunks) AS c;

\i sql/include/end.sql
