-- The per-call options that choose among tags: min_precision, k and tags_only.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- Eight labels are certain, and "maybe" is right in two rows of three.
CREATE TABLE docs AS
SELECT id, concat_ws(' ', word('a' || id % 4), word('b' || id / 4 % 4), word('c' || id % 23),
                     CASE WHEN id % 5 = 0 THEN 'perhaps' END, word('d' || id % 29)) AS body,
       array_remove(ARRAY['a' || id % 4, 'b' || id / 4 % 4,
                          CASE WHEN id % 5 = 0 AND md5(id::text) < 'aa' THEN 'maybe' END], NULL) AS labels
FROM generate_series(1, 2000) AS id;
SELECT FROM mlc_train('m', 'SELECT body, labels FROM docs WHERE id <= 1500');
CREATE VIEW new AS SELECT * FROM docs WHERE id > 1500;

-- Sure tags make up for unsure ones only where they are given too.
SELECT options, count(tag) > 0 AS has_tags, coalesce(avg((tag = ANY (labels))::int), 1) >= 0.88 AS holds
FROM unnest('{"{}", "{\"deny\": [\"a0\", \"a1\", \"a2\", \"a3\"]}", "{\"k\": 1}"}'::jsonb[]) AS options
     CROSS JOIN new LEFT JOIN unnest(mlc_tags(body, 'm', options || '{"min_precision": 0.9}')) AS tag ON true
GROUP BY options ORDER BY options::text COLLATE "C";
SELECT count(*) FILTER (WHERE mlc_tags(body, 'm', '{"allow": "maybe"}') <> '{}') > 50 AS by_default,
       count(*) FILTER (WHERE mlc_tags(body, 'm', '{"allow": "maybe", "min_precision": 0.9}') <> '{}') < 10 AS seldom_when_strict
FROM new;

-- No precision, however low, adds a tag.
SELECT bool_and(mlc_tags(body) @> mlc_tags(body, options => jsonb_build_object('min_precision', precision)))
FROM new, unnest('{0.05,0.5,0.9,0.99}'::float8[]) AS precision;

-- k caps the tags, and tags_only and min_precision keep a ranking to them.
SELECT bool_and(mlc_tags(body, options => '{"k": 1}') = (mlc_tags(body))[:1]) AS capped,
       bool_and(ARRAY(SELECT label FROM mlc_scores(body, 9, options => '{"tags_only": true}')) = mlc_tags(body)) AS only_tags,
       bool_and(mlc_predict(body, 2, options => '{"tags_only": true}') = (mlc_tags(body))[:2]) AS both,
       bool_and(mlc_predict(body, 9, options => '{"min_precision": 0.99}') =
                mlc_tags(body, options => '{"min_precision": 0.99}')) AS precise
FROM new;
SELECT mlc_tags('x', options => '{"k": 0}');

-- The rankings that an evaluation measures stay whole.
SELECT strict.value = usual.value AS same
FROM mlc_evaluate('m', 'SELECT body, labels FROM new', '{"min_precision": 0.99}') AS strict
     JOIN mlc_evaluate('m', 'SELECT body, labels FROM new') AS usual USING (metric)
WHERE metric = 'r@5';

-- A tagger honours both of k and min_precision.
CREATE TABLE inbox (id int PRIMARY KEY, body text, tags text[]);
SELECT FROM mlc_auto_tag('inbox', 'body', 'tags', 'm', '{"k": 5, "min_precision": 0.9}');
INSERT INTO inbox SELECT id, body FROM new WHERE id = 1501;
SELECT ARRAY(SELECT unnest(tags) ORDER BY 1) FROM inbox;

-- One that could give no tag says so.
SELECT FROM mlc_train('unsure', $$SELECT body, labels && '{maybe}' FROM docs WHERE id % 5 = 0$$);
\set VERBOSITY sqlstate
SELECT FROM mlc_auto_tag('inbox', 'body', 'tags', 'unsure', '{"min_precision": 0.99}');
-- A backfill then keeps the tags that an earlier model gave.
CALL mlc_backfill('inbox', 'tags');
CALL mlc_backfill('inbox', 'tags', '{"overwrite": true}');
\set VERBOSITY default
SELECT ARRAY(SELECT unnest(tags) ORDER BY 1) FROM inbox;
SELECT error ~ 'above the model.s max_precision of 0' AS tells FROM mlc_taggers;

\i sql/include/end.sql
