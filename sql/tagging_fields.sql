-- Taggers whose model has fields.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE TYPE condition AS ENUM ('new', 'used');
CREATE TYPE size AS (width int, depth int);
CREATE TABLE items (id int PRIMARY KEY, name varchar, price numeric, state condition, colours text[],
                    size size, extra json, added timestamptz, kind text);
INSERT INTO items
SELECT id, word('name' || id % 7), price, state, ARRAY['colour' || id % 5], ROW(id % 9, 2)::size, '{"a": true}',
       timestamptz '2024-01-01 00:00Z' + abs(hashint4(id + 999)) % 999 * interval '1 hour',
       CASE WHEN state = 'used' THEN 'bargain' WHEN price > 500 THEN 'luxury' ELSE 'basic' END
FROM generate_series(1, 400) AS id,
     LATERAL (SELECT abs(hashint4(id)) % 1000 AS price,
                     CASE hashint4(-id) % 3 WHEN 0 THEN 'used' ELSE 'new' END::condition AS state) AS more;
SELECT FROM train('m', $$SELECT to_jsonb(i) - 'kind', kind FROM items AS i$$);
RESET client_min_messages;
\set columns '''{name,price,state,colours,size,extra,added}''::name[]'

-- The columns are read as to_jsonb gives them, and a change of any type renews the tag.
ALTER TABLE items ADD score real;
SELECT FROM mlc_auto_tag('items', :columns, 'kind', 'm', '{"learn": true, "score_column": "score"}');
INSERT INTO items (id, name, price, state, colours, size, extra, added)
SELECT 1000, name, 900, 'new', colours, size, extra, added FROM items WHERE id = 1;
SELECT kind, items.score = s.score::real AS as_a_call, mlc_is_auto(items, 'kind')
FROM items, mlc_scores(to_jsonb(items), 1, 'm') AS s WHERE id = 1000;
UPDATE items SET price = 20 WHERE id = 1000 RETURNING kind;
UPDATE items SET state = 'used', size = '(1,1)', extra = '{}' WHERE id = 1000 RETURNING kind, mlc_is_auto(items, 'kind');
INSERT INTO items (id, price, state) VALUES (1001, 950, 'new'), (1002, NULL, NULL) RETURNING kind;

-- A person's tag is an example with fields, whatever the time zone.
SET timezone = 'UTC';
UPDATE items SET kind = 'antique' WHERE id = 1000;
SELECT body, labels FROM mlc_examples;
SET timezone = 'Asia/Tokyo';
UPDATE items SET kind = NULL WHERE id = 1000;
SELECT count(*) FROM mlc_examples;
UPDATE items SET kind = 'rare' WHERE id = 1000;
SELECT mlc_forget('m', to_jsonb(items) - '{id,kind,score}'::text[]) FROM items WHERE id = 1000;
RESET timezone;

-- A stopped tagger's tags stay its own.
SELECT FROM mlc_stop_tagging('items', 'kind');
SELECT mlc_is_auto(items, 'kind') FROM items WHERE id = 1001;

-- Queued, and backfilled.
SELECT FROM mlc_auto_tag('items', :columns, 'tags', 'm', '{"mode": "queued", "k": 1}');
CALL mlc_backfill('items', 'tags');
SELECT count(tags), bool_and(tags = mlc_predict(to_jsonb(items), 1, 'm')) FROM items;
BEGIN;
UPDATE items SET price = 10, extra = '{"a": false}' WHERE id = 1001;
SELECT mlc_tag_batch('items', 'tags');
SELECT tags FROM items WHERE id = 1001;
ROLLBACK;
SELECT FROM mlc_stop_tagging('items', 'tags');

-- A junction table.
CREATE TABLE item_kinds (item_id int REFERENCES items, kind text, PRIMARY KEY (item_id, kind));
SELECT FROM mlc_auto_tag('items', :columns, 'kind', 'm', '{"into": "item_kinds", "k": 1, "learn": true}');
INSERT INTO items (id, price, state) VALUES (1003, 800, 'new');
TABLE item_kinds;
UPDATE items SET state = 'used' WHERE id = 1003;
TABLE item_kinds;
UPDATE item_kinds SET kind = 'antique';
SELECT jsonb_strip_nulls(body::jsonb), labels FROM mlc_examples;
DROP TABLE item_kinds, items;

-- Rows that differ only inside a composite value are told apart, also after its type has grown.
CREATE TABLE boxes (size size, spares size[], kind text);
SET client_min_messages = warning;
SELECT FROM train('box', $$SELECT jsonb_build_object('size', (i, 1)::size, 'spares', NULL), CASE WHEN i > 20 THEN 'big' ELSE 'small' END
                           FROM generate_series(1, 40) AS i$$);
RESET client_min_messages;
SELECT FROM mlc_auto_tag('boxes', '{size,spares}'::name[], 'kind', 'box');
INSERT INTO boxes VALUES ('(3,1)', '{"(1,1)"}', NULL), ('(4,1)', '{"(1,1)"}', 'small'), ('(3,1)', '{"(1,2)"}', 'small');
ALTER TYPE size ADD ATTRIBUTE height int;
SELECT *, mlc_is_auto(boxes, 'kind') FROM boxes;
SELECT FROM mlc_auto_tag('boxes', '{size,kind}'::name[], 'kind', 'box');
DROP TABLE boxes;

-- A JSON column that is no field brings its own keys.
CREATE TABLE docs (doc jsonb, "Price" float8, state text, cost int);
SELECT FROM mlc_auto_tag('docs', 'doc', 'tags', 'm', '{"k": 1}');
\set VERBOSITY terse
INSERT INTO docs (doc) VALUES ('{"price": 900, "state": "new"}'), ('{"cost": 1}');
SELECT doc, tags FROM docs;
SELECT FROM mlc_stop_tagging('docs', 'tags');

-- Columns that do not fit the model.
SELECT FROM train('m', $$SELECT jsonb_build_object('price', i * 7 % 50 + 0.5, 'state', 'new'), i * 7 % 50 > 20
                         FROM generate_series(1, 50) AS i$$, '{"promote": "always"}');
SELECT FROM mlc_auto_tag('docs', '{cost,state}'::name[], 'tags', 'm');
SELECT FROM mlc_auto_tag('docs', 'state', 'tags', 'm');
SELECT FROM mlc_auto_tag('docs', '{Price,state,cost}'::name[], 'tags', 'm', '{"k": 1}');
INSERT INTO docs ("Price", state) VALUES (45, 'new'), ('NaN', NULL) RETURNING tags;
ALTER TABLE docs RENAME "Price" TO amount;
INSERT INTO docs (amount, state) VALUES (45, 'new');
SELECT FROM train('plain', 'TABLE t');
SELECT FROM mlc_auto_tag('docs', 'doc', 'tags', 'plain');
\set VERBOSITY default

\i sql/include/end.sql
