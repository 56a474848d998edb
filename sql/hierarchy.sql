-- The ways to give a hierarchy, and the ways in which one can be wrong.
\i sql/include/begin.sql

CREATE FUNCTION fit(query text, taxonomy text = NULL, options jsonb = '{}') RETURNS int
LANGUAGE sql AS
$$SELECT labels FROM mlc_train('m', query, NULL, taxonomy, '{"validation": 0}' || options)$$;
CREATE VIEW links AS
SELECT label, parent FROM mlc_hierarchy JOIN mlc_models USING (name, version)
ORDER BY label COLLATE "C", parent COLLATE "C";

-- The same name twice is two nodes. Branches differ in depth, and some rows stop at a parent.
CREATE TABLE shop (body text, label text);
INSERT INTO shop VALUES
    ('bell and mudguard', 'bikes/accessories'), ('charger and case', 'phones/accessories'),
    ('win cash now', 'spam'), ('rye loaf', 'food/bread'), ('sour loaf', 'food/bread'),
    ('aged cheddar', 'food/cheese'), ('soft brie', 'food/cheese'),
    ('dinner tonight', 'food'), ('dinner menu', 'food');
SELECT fit('TABLE shop', options => '{"path_separator": "/"}');
TABLE links;
SELECT body, path
FROM unnest(ARRAY['mudguard', 'charger', 'win cash', 'rye loaf', 'dinner', 'zzqx', NULL]) AS body
LEFT JOIN LATERAL mlc_predict_paths(body, 1) ON true;
SELECT mlc_predict('win cash', 1);
SELECT count(*) AS pairs, bool_and(child.score <= parent.score) AS none_outscores_its_parent
FROM shop, links, mlc_scores(body, 99, NULL, '{"ancestors": "add"}') AS child,
     mlc_scores(body, 99, NULL, '{"ancestors": "add"}') AS parent
WHERE child.label = links.label AND parent.label = links.parent;
SELECT bool_and(abs(p.score - s.score) < 1e-6) AS a_path_scores_as_its_end
FROM shop, mlc_predict_paths(body, 99) AS p, mlc_scores(body, 99, NULL, '{"ancestors": "add"}') AS s
WHERE s.label = path[cardinality(path)];

-- A node that no row uses does no harm.
SELECT fit('TABLE shop', $$SELECT 'food/bread/bagel' AS label$$, '{"path_separator": "/"}');
SELECT mlc_predict('rye loaf', 1), (SELECT path FROM mlc_predict_paths('rye loaf', 1));
SELECT support, parent FROM mlc_labels JOIN mlc_hierarchy USING (name, version, label)
WHERE label = 'food/bread/bagel';

-- A label with two parents has two paths, of one score.
CREATE TABLE topics (label text, parent text);
INSERT INTO topics VALUES ('home', NULL), ('outdoors', NULL), ('baking', 'home'),
                          ('cycling', 'outdoors'), ('garden', 'home'), ('garden', 'outdoors');
SELECT fit('TABLE t', 'TABLE topics');
TABLE links;
SELECT path, score = max(score) OVER () AS is_best FROM mlc_predict_paths('roses', 2) ORDER BY path;

-- The parents may be a list, and links may repeat. A blank parent is none.
CREATE FUNCTION digest_with(taxonomy text) RETURNS text LANGUAGE sql AS
$$SELECT fit('TABLE t', taxonomy); SELECT digest('m')$$;
SELECT count(DISTINCT digest_with(taxonomy)) FROM unnest(ARRAY[
    'TABLE topics', 'TABLE topics UNION ALL TABLE topics',
    'SELECT label, array_agg(parent) AS parent FROM topics GROUP BY label',
    'SELECT jsonb_agg(parent) AS parent, label FROM topics GROUP BY label',
    $$SELECT label, coalesce(parent, ' ') AS parent FROM topics$$]) AS taxonomy;

-- A row's label, or a parent, that the taxonomy does not list becomes a root.
SELECT fit('TABLE t', $$SELECT * FROM topics WHERE label <> 'cycling'$$);
SELECT * FROM links WHERE label = 'cycling';
SELECT fit('TABLE t', $$SELECT * FROM topics WHERE label <> 'home'$$);
SELECT * FROM links WHERE label = 'home';

-- A flat model has no links, and paths of one label.
SELECT fit('TABLE t', 'SELECT label, NULL AS parent FROM topics');
SELECT (SELECT count(*) FROM links), path FROM mlc_predict_paths('roses', 1);

-- Keys need not be text.
SELECT fit($$VALUES ('loaf', 11), ('roses', 12)$$,
           'SELECT * FROM (VALUES (1, NULL), (11, 1), (12, 1)) AS v (label, parent)');
SELECT path FROM mlc_predict_paths('roses', 1);

-- Labels of type ltree need no option, under any domain or array.
CREATE EXTENSION ltree SCHEMA test;
CREATE DOMAIN topic AS ltree;
CREATE DOMAIN topic_list AS topic[];
CREATE FUNCTION best_path(labels text, options jsonb = '{}') RETURNS text[] LANGUAGE sql AS $$
    SELECT fit(format('SELECT body, %s FROM shop, replace(label, ''/'', ''.'') AS dotted', labels),
               NULL, options);
    SELECT path FROM mlc_predict_paths('rye loaf', 1);
$$;
SELECT labels, best_path(labels) FROM unnest(ARRAY[
    'dotted', 'dotted::ltree', 'dotted::topic', 'ARRAY[dotted::ltree]',
    'ARRAY[dotted::topic]::topic_list']) AS labels;
SELECT best_path('dotted::ltree', '{"path_separator": "/"}') AS the_option_wins;
SELECT fit($$VALUES ('loaf', 'food.bread')$$, $$SELECT 'food.cheese'::ltree AS label$$);
TABLE links;

-- A cycle is refused, and its members are named.
SELECT mlc_drop('m');
SELECT fit('TABLE t', $$TABLE topics UNION ALL VALUES ('home', 'oven'), ('oven', 'baking')$$);
SELECT fit('TABLE t', $$TABLE topics UNION ALL VALUES ('home', 'home')$$);
SELECT fit('TABLE t', $$SELECT 'baking' AS label, '{"id": 1}'::jsonb AS parent$$);

-- A path has at most 64 labels.
CREATE FUNCTION chain(depth int) RETURNS text LANGUAGE sql RETURN
format('SELECT i AS label, nullif(i - 1, 0) AS parent FROM generate_series(1, %s) AS i', depth);
SELECT fit($$VALUES ('loaf', 65)$$, chain(65));
SELECT outcome($$SELECT fit('VALUES (''loaf'', 1)', chain(100000))$$);
SELECT * FROM stored_rows;
SELECT fit($$VALUES ('loaf', 64)$$, chain(64));
SELECT cardinality(path), path[1] AS root, path[64] AS leaf FROM mlc_predict_paths('loaf');

\i sql/include/end.sql
