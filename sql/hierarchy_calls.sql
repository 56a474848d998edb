-- Paths and the per-call options, on a hierarchy of 60 topics in 12 groups in 3 areas.
\i sql/include/begin.sql

CREATE TABLE docs AS SELECT * FROM generated;
CREATE TABLE tree AS
SELECT 'topic' || i AS label, 'group' || i % 12 AS parent FROM generate_series(0, 59) AS i
UNION ALL SELECT 'group' || i, 'area' || i % 3 FROM generate_series(0, 11) AS i
UNION ALL SELECT 'area' || i, NULL FROM generate_series(0, 2) AS i;
CREATE TABLE sample AS SELECT * FROM docs WHERE held_out ORDER BY id LIMIT 100;
CREATE FUNCTION with_ancestors(labels text[]) RETURNS text[] LANGUAGE sql AS $$
    WITH RECURSIVE up (label) AS (
        SELECT unnest(labels)
        UNION SELECT parent FROM tree JOIN up USING (label) WHERE parent IS NOT NULL)
    SELECT ARRAY(TABLE up)
$$;

-- The rows of one model have only topics, and those of the other their ancestors too.
SELECT labels FROM mlc_train('leaves', 'SELECT body, labels FROM docs WHERE NOT held_out',
                             taxonomy => 'TABLE tree', options => '{"leaf_size": 8}');
SELECT labels FROM mlc_train('full', 'SELECT body, with_ancestors(labels) FROM docs WHERE NOT held_out',
                             taxonomy => 'TABLE tree', options => '{"leaf_size": 8}');
CREATE VIEW cases AS SELECT * FROM sample, unnest('{leaves,full}'::text[]) AS model;

-- Paths start at a root, follow links, and come best first.
CREATE TABLE paths AS
SELECT model, id, labels, p.*,
       lag(score, 1, 1::float8) OVER (PARTITION BY model, id ORDER BY rank) AS score_before
FROM cases, mlc_predict_paths(body, 5, model) WITH ORDINALITY AS p (path, score, rank);
SELECT model, count(DISTINCT id) AS texts, max(rank) <= 5 AS at_most_k,
       bool_and(score BETWEEN 0 AND score_before) AS in_order,
       avg((path[3] = ANY (labels) IS TRUE)::int) FILTER (WHERE rank = 1) > 0.8 AS mostly_right
FROM paths GROUP BY model ORDER BY model;
SELECT count(*) AS broken_links FROM paths, generate_subscripts(path, 1) AS i
WHERE NOT EXISTS (SELECT FROM tree WHERE label = path[i] AND parent IS NOT DISTINCT FROM path[i - 1]);

-- With ancestors, each label has its parent before it.
WITH ranked AS MATERIALIZED (
    SELECT model, id, s.*
    FROM cases, mlc_scores(body, 20, model, '{"ancestors": "add"}') WITH ORDINALITY AS s)
SELECT c.model, bool_and((p.score >= c.score AND p.ordinality < c.ordinality) IS TRUE) AS parents_lead
FROM ranked AS c JOIN tree ON tree.label = c.label AND tree.parent IS NOT NULL
LEFT JOIN ranked AS p ON (p.model, p.id, p.label) = (c.model, c.id, tree.parent)
GROUP BY 1 ORDER BY 1;

-- ancestors: auto does as the training rows did.
SELECT model, ancestors,
       avg((tags @> with_ancestors(tags))::int) > 0.95 AS with_ancestors,
       avg((tags::text !~ 'group|area')::int) > 0.8 AS mostly_topics_alone
FROM cases, unnest('{add,auto,none}'::text[]) AS ancestors,
     mlc_tags(body, model, jsonb_build_object('ancestors', ancestors)) AS tags
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(*) AS with_own_parent
FROM cases, mlc_predict(body, 5, model, '{"ancestors": "none"}') AS best
JOIN tree ON ARRAY[label, parent] <@ best;

-- under gives k labels of the subtree, however little the text has to do with it, or all it has.
SELECT under, k, min(cardinality(best)) AS fewest, max(cardinality(best)) AS most,
       bool_and(NOT EXISTS (SELECT FROM unnest(best) AS label
                            WHERE NOT with_ancestors(ARRAY[label]) && under)) AS inside
FROM cases, (VALUES ('{group7}'::text[], 5), ('{group7}', 50), ('{area1}', 20),
                    ('{group0,topic5}', 50)) AS v (under, k),
     mlc_predict(body, k, model, jsonb_build_object('under', under)) AS best
WHERE id < 100 GROUP BY 1, 2 ORDER BY 1, 2;
SELECT count(DISTINCT id) AS texts, bool_and(path[1:2] = '{area1,group7}') AS inside
FROM cases, mlc_predict_paths(body, 3, model, '{"under": ["group7"]}');
SELECT mlc_predict('zzqx', 5, 'leaves', '{"under": ["group7"]}') AS nothing_known;
SELECT mlc_predict('a', 5, 'leaves', '{"under": ["group77"]}');

-- allow and deny narrow it further, and pass over labels that the model lacks.
SELECT DISTINCT ARRAY(SELECT unnest(mlc_predict(body, 9, model, '{
    "under": ["group7"], "allow": ["topic7", "topic19", "topic31", "topic0", "absent"],
    "deny": ["topic19", "missing"]}')) ORDER BY 1) AS labels
FROM cases;
SELECT count(*) AS denied_ends
FROM cases, mlc_predict_paths(body, 5, model, jsonb_build_object('deny', labels))
WHERE path[cardinality(path)] = ANY (labels);

-- min_score cuts the list, and changes nothing else.
SELECT bool_and(ARRAY(SELECT label FROM mlc_scores(body, 20, model) WHERE score >= 0.5) =
                mlc_predict(body, 20, model, '{"min_score": 0.5}')) AS same_labels
FROM cases;
SELECT min(score) >= 0.5 AS paths_reach_it
FROM cases, mlc_predict_paths(body, 20, model, '{"min_score": 0.5}');

-- A tagger takes the same options, in a statement and in a batch.
CREATE TABLE inbox (id int PRIMARY KEY, body text);
INSERT INTO inbox SELECT id, body FROM sample WHERE id % 2 = 0;
\set options '{"under": ["area1"], "ancestors": "add", "min_precision": 0.9}'
SET client_min_messages = warning;
SELECT FROM mlc_auto_tag('inbox', 'body', 'tags', 'leaves', :'options');
INSERT INTO inbox SELECT id, body FROM sample WHERE id % 2 = 1;
SELECT mlc_tag_batch('inbox', 'tags') > 0 AS tagged_old_rows;
SELECT count(*), bool_and(tags = mlc_tags(body, 'leaves', :'options')) AS as_mlc_tags,
       bool_or('area1' = ANY (tags)) AS adds, bool_or(tags && '{area0,area2}') AS strays
FROM inbox;
SELECT outcome($$SELECT mlc_auto_tag('inbox', 'body', 'tags', 'leaves', '{"under": ["area9"]}')$$);

-- A later version may lack the label, which does not stop an insert.
SELECT version FROM mlc_train('leaves', 'TABLE t');
INSERT INTO inbox VALUES (0, 'rye loaf') RETURNING tags;

\i sql/include/end.sql
