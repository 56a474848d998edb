-- Training and evaluation never take a tagger's tags for labels, however a query derives them.
\i sql/include/begin.sql
SET client_min_messages = warning;
SELECT FROM train('topics', 'TABLE t');

-- Rows 1 and 2 have a person's tags, and 3 to 5 the tagger's.
CREATE TABLE po (id int PRIMARY KEY, body text, own text, tags text[]);
SELECT FROM mlc_auto_tag('po', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO po VALUES (1, 'rye loaf', 'a', '{baking}'), (2, 'roses', 'a', '{garden}'),
                      (3, 'brake pads', 'b', NULL), (4, 'sour starter', 'b', NULL), (5, 'tyre', 'b', NULL);
CREATE VIEW shown AS TABLE po;
CREATE TABLE cat AS SELECT name, upper(name) AS code FROM unnest('{baking,cycling,garden}'::text[]) AS name;
CREATE TABLE texts AS SELECT id, body, own AS gold FROM po;

SELECT id, mlc_is_auto(tagged_row => po, tag_column => 'tags') FROM po ORDER BY id;
SELECT mlc_confirm(tagged_row => po, tag_column => 'tags') FROM po WHERE id = 1;

-- The rows that training learns from, and those that it gets without labels.
CREATE FUNCTION learn(queries text[]) RETURNS TABLE (query text, rows bigint, skipped bigint) LANGUAGE sql AS $$
    SELECT query, rows, skipped FROM unnest(queries) AS query, train('echo', query, '{"promote": "always"}')
$$;

-- The column itself is read as NULL.
SELECT * FROM learn(ARRAY[
    'SELECT body, tags FROM po',
    'SELECT body, tags FROM shown',
    'SELECT t.body, tags FROM texts AS t LEFT JOIN shown USING (id)',
    'SELECT body, (SELECT tags FROM po WHERE po.id = texts.id) FROM texts',
    'SELECT body, coalesce(tags, tags) FROM po',
    'SELECT body, CASE WHEN id > 0 THEN tags END FROM po']);

-- Anything that is made from it leaves the rows out.
SELECT * FROM learn(ARRAY[
    'SELECT body, c.name FROM po JOIN cat AS c ON c.name = ANY (po.tags)',
    'SELECT body, c.name FROM shown, cat AS c WHERE c.name = tags[1] AND id > 0',
    'SELECT body, c.name FROM po, unnest(tags) AS t JOIN cat AS c ON c.name = t',
    'SELECT body, d.name FROM po JOIN cat AS c ON c.name = tags[1] JOIN cat AS d USING (code)',
    'SELECT body, ARRAY[own, code] FROM po JOIN cat ON name = tags[1]',
    'SELECT body, code FROM (SELECT body, tags[1] AS name FROM po) AS s FULL JOIN cat USING (name) WHERE body > ''''',
    'SELECT body, name FROM po, LATERAL (SELECT name FROM cat WHERE name = ANY (tags)) AS c',
    'SELECT body, name FROM texts, cat WHERE EXISTS (SELECT FROM po WHERE id = texts.id AND name = tags[1])',
    'SELECT body, ARRAY(SELECT name FROM cat WHERE name = ANY (tags)) FROM po',
    'SELECT body, (SELECT name FROM cat ORDER BY name = tags[1] DESC LIMIT 1) FROM po',
    $$SELECT body, to_jsonb(po) -> 'tags' FROM po$$,
    $$SELECT body, to_jsonb(shown) -> 'tags' FROM shown$$,
    'SELECT (r).body, (r).tags FROM (SELECT po AS r FROM po) AS s',
    'SELECT body, (j).tags FROM (po JOIN (VALUES (1)) AS v (x) ON true) AS j',
    'SELECT body, ARRAY[tags[1]] FROM po',
    'SELECT body, array_agg(t) FROM po LEFT JOIN unnest(tags) AS t ON true GROUP BY id',
    $$SELECT body, CASE WHEN 'baking' = ANY (tags) THEN 'yes' ELSE 'no' END FROM po$$,
    $$SELECT body, coalesce(tags, '{}') FROM po GROUP BY id$$,
    'SELECT body, tags FROM po GROUP BY body, tags',
    $$SELECT t.body, coalesce(tags, '{}') FROM texts AS t LEFT JOIN po USING (id)$$,
    $$SELECT t.body, coalesce(tags, '{}') FROM texts AS t LEFT JOIN shown USING (id)$$,
    $$SELECT body, 'yes' FROM po WHERE tags = '{baking}' UNION ALL SELECT body, 'no' FROM po WHERE tags <> '{baking}'$$,
    'WITH RECURSIVE r AS (SELECT body, tags, 1 AS n FROM po UNION ALL SELECT body, ARRAY[tags[1]], 2 FROM r WHERE n = 1)'
    ' SELECT body, tags FROM r WHERE n = 2']);

-- A subquery that loses all its rows gives no labels, and not an empty list. Row 6 has the
-- tagger's empty tags, and row 7 a person's.
BEGIN;
SELECT FROM mlc_auto_tag('po', 'body', 'tags', 'topics', '{"min_score": 1}');
INSERT INTO po VALUES (6, 'saddle', 'b', NULL), (7, 'weather', 'a', '{}');
SELECT id, tags, mlc_is_auto(po, 'tags') FROM po WHERE id > 5 ORDER BY id;
SELECT * FROM learn(ARRAY[
    'SELECT body, ARRAY(SELECT unnest(tags) FROM po AS p WHERE p.id = po.id) FROM po',
    'SELECT body, ARRAY(SELECT unnest(tags) FROM shown WHERE id = po.id ORDER BY 1 LIMIT 9) FROM po',
    'SELECT body, ARRAY(SELECT t FROM po AS p, unnest(tags) AS t WHERE p.id = po.id) FROM po',
    $$SELECT body, (SELECT coalesce(array_agg(t), '{}') FROM po AS p, unnest(tags) AS t WHERE p.id = po.id) FROM po$$,
    $$SELECT body, coalesce((SELECT tags FROM po AS p WHERE p.id = po.id), '{}') FROM po$$,
    $$SELECT body, ARRAY(SELECT unnest(tags) FROM po AS p WHERE p.id = po.id) || '{x}' FROM po GROUP BY id$$,
    'SELECT body, l[1:9] FROM (SELECT body, ARRAY(SELECT unnest(tags) FROM po AS p WHERE p.id = po.id) AS l FROM po) AS s']);
-- One that had no row to lose, or keeps a person's, gives an example.
SELECT * FROM learn(ARRAY[
    'SELECT body, ARRAY(SELECT unnest(tags) FROM po AS p WHERE p.id = po.id AND p.id < 3) FROM po',
    'SELECT body, ARRAY(SELECT unnest(tags) FROM po AS p WHERE p.id <= po.id) FROM po']);
ROLLBACK;

-- Tags that are only text, or only pick rows, cost no row.
SELECT * FROM learn(ARRAY[
    'SELECT body || tags::text, own FROM po',
    'SELECT body, own FROM shown WHERE cardinality(tags) = 1',
    'SELECT body || code, own FROM po JOIN cat ON name = tags[1]',
    'SELECT t.body || code, gold FROM texts AS t JOIN po USING (id) JOIN cat ON name = tags[1]',
    'SELECT t.body, gold FROM texts AS t JOIN po ON po.id = t.id AND gold <> ALL (tags)',
    'SELECT body, gold FROM texts WHERE id IN (SELECT id FROM po WHERE tags IS NOT NULL)',
    'SELECT (r).body, (r).own FROM (SELECT po AS r FROM po) AS s',
    'SELECT body, coalesce(ARRAY[own], tags) FROM po']);

-- A tagger on a partition or a child counts when its parent is read.
CREATE TABLE parts (id int, body text, tags text[]) PARTITION BY LIST (id);
CREATE TABLE tagged_part (tags text[], body text, id int);
ALTER TABLE parts ATTACH PARTITION tagged_part DEFAULT;
CREATE TABLE plain_part PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parent (body text, tags text[]);
CREATE TABLE child (id int) INHERITS (parent);
SELECT FROM mlc_auto_tag('tagged_part', 'body', 'tags', 'topics'), mlc_auto_tag('child', 'body', 'tags', 'topics') AS other;
INSERT INTO parts SELECT id, body, CASE WHEN id < 3 THEN tags END FROM po;
INSERT INTO child SELECT body, CASE WHEN id < 3 THEN tags END, id FROM po;
SELECT * FROM learn(ARRAY[
    'SELECT body, tags FROM parts',
    'SELECT body, tags FROM parent',
    'SELECT t.body, ARRAY[tags[1]] FROM texts AS t LEFT JOIN parts USING (id)']);
SELECT mlcseq_internal.lacks_labels_at(tableoid, ctid, 'tags') FROM child;

SELECT label, support
FROM mlc_evaluate_labels('topics', 'SELECT body, name FROM po JOIN cat ON name = ANY (tags)') WHERE support > 0 ORDER BY 1;

\i sql/include/end.sql
