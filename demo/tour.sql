-- Trains on "docs", predicts, and measures. The statements that matter are echoed as they run.

ANALYZE docs;

\echo '\n1. Train, leaving some rows out for the test below.\n'
\set train 'SELECT body, tags FROM docs WHERE NOT held_out'
\echo 'CREATE EXTENSION mlcseq;'
\echo 'SELECT * FROM mlc_train(''topics'',' :'train'');'

CREATE EXTENSION mlcseq;
SELECT * FROM mlc_train('topics', :'train') \gset
SELECT :rows AS rows, :labels AS labels, round(:seconds, 2) AS seconds;

\echo '2. Predict labels for new text.\n'
\set ECHO queries
SELECT body, mlc_predict(body, 3) FROM questions;
\set ECHO none

\echo '3. Measure on the rows left out, beside always guessing the most frequent labels.\n'
\set test 'SELECT body, tags FROM docs WHERE held_out'
\echo 'SELECT * FROM mlc_evaluate(''topics'',' :'test'');'

WITH measured AS MATERIALIZED (
    SELECT * FROM mlc_evaluate('topics', :'test')
), frequent AS MATERIALIZED (
    SELECT tag, row_number() OVER (ORDER BY count(*) DESC, tag) AS rank
    FROM docs, unnest(tags) AS tag
    WHERE NOT held_out
    GROUP BY tag
    ORDER BY rank
    LIMIT 5
), shown (metric, k, meaning) AS (
    VALUES ('p@1', 1, 'the best label is right'),
           ('p@3', 3, 'share of the 3 best that are right'),
           ('r@5', 5, 'share of true labels among the 5 best')
), guessed AS (
    SELECT metric, avg(hits::float8 / CASE WHEN metric LIKE 'p@%' THEN k ELSE cardinality(tags) END)
    FROM shown, docs,
         LATERAL (SELECT count(*) FROM frequent WHERE rank <= k AND tag = ANY (tags)) AS _ (hits)
    WHERE held_out
    GROUP BY metric
)
SELECT metric, meaning,
       to_char(100 * measured.value, '990.0%') AS mlcseq,
       to_char(100 * guessed.avg, '990.0%') AS guessing
FROM shown JOIN measured USING (metric) JOIN guessed USING (metric)
ORDER BY k;

\echo '4. Correct a mistake. It takes effect at once, with no training.\n'
SELECT body AS mistaken, tags AS truth FROM docs
WHERE held_out AND cardinality(tags) > 0 AND NOT mlc_predict(body, 1) <@ tags
ORDER BY length(body), body LIMIT 1 \gset
SELECT left(:'mistaken', 50) AS body, mlc_predict(:'mistaken', 1) AS before;
\echo 'SELECT mlc_learn(''topics'', body,' :'truth'');'
SELECT mlc_learn('topics', :'mistaken', :'truth') \gset
SELECT left(:'mistaken', 50) AS body, mlc_predict(:'mistaken', 1) AS after;
