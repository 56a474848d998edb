-- A tag column that holds one label: of any type, under constraints, and with a score beside it.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- The model ranks 1, 2, 3 for "rye", and knows nothing of "moon".
CREATE TABLE examples (body text, id int, name text);
INSERT INTO examples VALUES ('rye loaf', 1, 'baking'), ('rye', 1, 'baking'), ('rye field', 2, 'farm'),
                            ('roses', 3, 'garden'), ('field', 2, 'farm');
SELECT FROM train('ids', 'SELECT body, id FROM examples', '{"validation": 0}'),
            train('names', 'SELECT body, name FROM examples', '{"validation": 0}') AS other;
SELECT mlc_predict('rye', 3, 'ids');

-- What "rye" gets in a column of each kind, in the statement and in a batch.
CREATE FUNCTION tag_in(definition text, model text = 'names', options jsonb = '{"k": 1}',
                       OUT inserted text, OUT batch text, OUT is_auto boolean)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TABLE one (id int, body text, tag %s)', definition);
    INSERT INTO one VALUES (1, 'rye');
    PERFORM mlc_auto_tag('one', 'body', 'tag', model, options || '{"on_error": "fail"}');
    INSERT INTO one VALUES (2, 'rye');
    PERFORM mlc_tag_batch('one', 'tag');
    EXECUTE $q$SELECT max(tag::text) FILTER (WHERE id = 2), max(tag::text) FILTER (WHERE id = 1),
                      bool_and(mlc_is_auto(one, 'tag')) FROM one$q$ INTO inserted, batch, is_auto;
    DROP TABLE one;
END
$$;
CREATE TYPE kind AS ENUM ('baking', 'farm', 'garden');
CREATE TYPE outdoor AS ENUM ('farm', 'garden');
CREATE DOMAIN not_baking AS text CHECK (VALUE <> 'baking');
CREATE DOMAIN short_list AS text[] CHECK (cardinality(VALUE) < 2);
SELECT definition, t.* FROM unnest(ARRAY[
    'text', 'varchar(10)', 'char(8)', 'name', 'kind', $$text NOT NULL DEFAULT 'new'$$,
    $$kind DEFAULT 'garden'$$, 'varchar(4)', 'outdoor', 'not_baking', $$text CHECK (tag <> 'baking')$$,
    $$text CHECK (tag <> 'baking' OR id = 1)$$, $$text CHECK (tag = 'other')$$,
    $$text CHECK (tag::int > 0)$$]) AS definition, tag_in(definition) AS t;
SELECT definition, t.* FROM unnest(ARRAY['smallint', 'bigint', 'numeric(3, 1)', 'float8', 'json', 'int CHECK (tag > 1)'])
    AS definition, tag_in(definition, 'ids') AS t;
SELECT definition, t.* FROM unnest(ARRAY[
    'outdoor[]', 'varchar(4)[]', 'not_baking[]', 'short_list', $$text[] CHECK (tag <@ '{farm,garden}')$$,
    $$jsonb CHECK (NOT tag ? 'baking')$$]) AS definition, tag_in(definition, options => '{"k": 2}') AS t;
SELECT FROM train('uuids', 'SELECT body, md5(name)::uuid FROM examples', '{"validation": 0}'),
            train('ranges', 'SELECT body, int4range(id, id + 1) FROM examples', '{"validation": 0}') AS other;
SELECT * FROM tag_in('uuid', 'uuids') UNION ALL SELECT * FROM tag_in('int4range', 'ranges');

CREATE EXTENSION ltree SCHEMA test;
SELECT FROM train('paths', $$SELECT body, ('top.' || name)::ltree FROM examples$$, '{"validation": 0}');
SELECT * FROM tag_in('ltree', 'paths', '{}');
DROP EXTENSION ltree;

-- The next label must pass the cut-off too.
SELECT * FROM tag_in('outdoor', options => '{"min_score": 1e-8}')
UNION ALL SELECT * FROM tag_in('outdoor', options => '{"min_score": 0.5}')
UNION ALL SELECT * FROM tag_in('outdoor', options => '{"min_score": 0.5, "fallback": "garden"}')
UNION ALL SELECT * FROM tag_in($$text NOT NULL DEFAULT 'new'$$, options => '{"min_score": 1}');

-- In a hierarchy, the most specific label that is sure and fits.
SELECT FROM mlc_train('tree', 'SELECT body, name FROM examples', options => '{"validation": 0}',
    taxonomy => $$SELECT * FROM (VALUES ('baking', 'food'), ('farm', 'food')) AS t (label, parent)$$);
SELECT label, round(score::numeric, 1) FROM mlc_scores('rye', 3, 'tree', '{"ancestors": "add"}');
SELECT * FROM tag_in('text', 'tree', '{}')
UNION ALL SELECT * FROM tag_in('text', 'tree')
UNION ALL SELECT * FROM tag_in('not_baking', 'tree', '{"min_score": 0.5}')
UNION ALL SELECT * FROM tag_in('text', 'tree', jsonb_build_object('min_score',
    (SELECT score - 0.001 FROM mlc_scores('rye', 1, 'tree', '{"ancestors": "add"}'))));

-- A help desk.
CREATE TABLE categories (id int PRIMARY KEY);
INSERT INTO categories VALUES (1), (2), (3), (9);
CREATE TABLE tickets (id int PRIMARY KEY, body text,
                      category_id int REFERENCES categories ON DELETE SET NULL ON UPDATE CASCADE);
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'ids', '{"k": 1, "score_column": "score"}');
CREATE VIEW shown AS
SELECT id, body, category_id, score > 0 AS scored, mlc_is_auto(tickets, 'category_id') FROM tickets ORDER BY id;
INSERT INTO tickets VALUES (1, 'rye', NULL), (2, 'rye', 3), (3, 'moon', NULL), (4, 'roses', NULL), (5, 'field', NULL);
TABLE shown;
SELECT score = (SELECT score::real FROM mlc_scores('rye', 1, 'ids')) FROM tickets WHERE id = 1;

-- An ORM saves its stale NULLs, or the same tag. A correction clears the score.
UPDATE tickets SET body = body, category_id = NULL, score = NULL WHERE id IN (1, 3);
UPDATE tickets SET body = body, category_id = 3, score = NULL WHERE id = 4;
UPDATE tickets SET category_id = 9 WHERE id = 5;
TABLE shown;
SELECT * FROM train('echo', 'SELECT body, category_id FROM tickets');
SELECT tagged, corrected FROM mlc_taggers;

-- A row that got no tag is not predicted again, until the model changes.
SELECT mlc_tag_batch('tickets', 'category_id');
INSERT INTO examples VALUES ('moon', 9, 'other');
SELECT FROM train('ids', 'SELECT body, id FROM examples', '{"validation": 0, "promote": "always"}');
SELECT mlc_tag_batch('tickets', 'category_id'), mlc_tag_batch('tickets', 'category_id');

-- A renumbered category keeps its authors, and a deleted one gives way, also in a new row.
UPDATE categories SET id = 30 WHERE id = 3;
DELETE FROM categories WHERE id = 1;
INSERT INTO tickets VALUES (6, 'rye');
TABLE shown;

-- The counts keep confirmed and corrected rows through other changes, and lose deleted ones.
SELECT mlc_confirm(tickets, 'category_id') FROM tickets WHERE id = 6;
UPDATE tickets SET body = 'a field', id = 50 WHERE id = 5;
SELECT tagged, corrected FROM mlc_taggers;
BEGIN;
UPDATE tickets SET category_id = 9 WHERE id IN (2, 6);
SELECT tagged, corrected FROM mlc_taggers;
ROLLBACK;
DELETE FROM tickets WHERE id = 1;
SELECT tagged, corrected FROM mlc_taggers;
CALL mlc_backfill('tickets', 'category_id');
SELECT FROM mlc_stop_tagging('tickets', 'category_id');
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'ids', '{"k": 1, "score_column": "score"}');
SELECT tagged, corrected FROM mlc_taggers;
ALTER TABLE tickets RENAME score TO confidence;
INSERT INTO tickets VALUES (7, 'field') RETURNING category_id, confidence > 0;
DROP TABLE tickets CASCADE;

-- Django defers the key, and sets the column to NULL itself before it deletes a category.
INSERT INTO categories VALUES (1), (3);
CREATE TABLE tickets (id int PRIMARY KEY, body text,
                      category_id bigint REFERENCES categories DEFERRABLE INITIALLY DEFERRED);
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'ids', '{"k": 1}');
INSERT INTO tickets VALUES (1, 'rye', NULL), (2, 'roses', 1), (3, 'roses', NULL);
BEGIN;
UPDATE tickets SET category_id = NULL WHERE category_id IN (1);
DELETE FROM categories WHERE id IN (1);
COMMIT;
TABLE tickets ORDER BY id;
DROP TABLE tickets;

-- NOT NULL takes a fallback, or its default. The writer needs no right to the categories.
CREATE TABLE tickets (id int PRIMARY KEY, body text, category_id int NOT NULL REFERENCES categories,
                      other_id int NOT NULL DEFAULT 9 REFERENCES categories ON DELETE SET DEFAULT);
SELECT mlc_auto_tag('tickets', 'body', 'category_id', 'ids');
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'ids', '{"fallback": 30, "overwrite": false}'),
            mlc_auto_tag('tickets', 'body', 'other_id', 'ids', '{"k": 1}') AS other;
CREATE ROLE regress_mlc_clerk;
GRANT USAGE ON SCHEMA test TO regress_mlc_clerk;
GRANT ALL ON tickets TO regress_mlc_clerk;
SET ROLE regress_mlc_clerk;
INSERT INTO tickets (id, body) VALUES (1, 'unheard'), (2, 'unheard') RETURNING *;
UPDATE tickets SET category_id = NULL, other_id = NULL WHERE id = 1 RETURNING *;
UPDATE tickets SET body = 'roses' WHERE id = 2 RETURNING *;
RESET ROLE;
UPDATE tickets SET category_id = 9 WHERE id = 2;
DELETE FROM categories WHERE id = 3;
SELECT other_id <> 3, mlc_is_auto(tickets, 'other_id') FROM tickets WHERE id = 2;
DROP TABLE tickets;
DROP OWNED BY regress_mlc_clerk;
DROP ROLE regress_mlc_clerk;

-- A composite key, to a partitioned table. Each tenant has categories of its own.
CREATE TABLE offered (tenant int, id int, PRIMARY KEY (tenant, id)) PARTITION BY LIST (tenant);
CREATE TABLE offered_1 PARTITION OF offered FOR VALUES IN (1);
CREATE TABLE offered_2 PARTITION OF offered FOR VALUES IN (2);
INSERT INTO offered VALUES (1, 1), (1, 2), (2, 2);
CREATE TABLE tickets (id int PRIMARY KEY, tenant int, body text, category_id int,
                      FOREIGN KEY (tenant, category_id) REFERENCES offered);
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'ids', '{"k": 1}');
INSERT INTO tickets VALUES (1, 1, 'rye'), (2, 2, 'rye'), (3, NULL, 'rye') RETURNING *;
UPDATE tickets SET tenant = CASE id WHEN 1 THEN 2 ELSE 1 END RETURNING *;
DROP TABLE tickets;

-- A renamed enum value gives way. Without a key, two taggers do not disturb each other.
CREATE TABLE notes (body text, a kind, b varchar(9) NOT NULL);
SELECT FROM mlc_auto_tag('notes', 'body', 'a', 'names', '{"k": 1}'),
            mlc_auto_tag('notes', 'body', 'b', 'names', '{"k": 1, "score_column": "score"}') AS other;
ALTER TYPE kind RENAME VALUE 'baking' TO 'bread';
INSERT INTO notes VALUES ('rye', NULL, ''), ('unheard', NULL, NULL);
SELECT body, a, b, mlc_is_auto(notes, 'a'), mlc_is_auto(notes, 'b') FROM notes;

-- The check runs once for a write, and once more for a prediction. Saving NULL again makes none.
CREATE SEQUENCE checks;
CREATE TABLE unsure (body text, tag text CHECK (nextval('checks') > 0 OR tag IS NULL));
SELECT FROM mlc_auto_tag('unsure', 'body', 'tag', 'names');
INSERT INTO unsure VALUES ('unheard') RETURNING currval('checks');
UPDATE unsure SET body = body, tag = NULL RETURNING currval('checks');
CALL mlc_backfill('unsure', 'tag');
UPDATE unsure SET body = 'unseen', tag = NULL RETURNING currval('checks');
UPDATE unsure SET tag = 'mine' RETURNING mlc_is_auto(unsure, 'tag');
SELECT tagged, corrected FROM mlc_taggers WHERE tbl = 'unsure'::regclass;

-- What is refused.
CREATE TABLE bad (id text PRIMARY KEY, body text, tag text, list text[], number int, made text DEFAULT now(),
                  needed real NOT NULL, narrow numeric(2, 2));
SELECT mlc_auto_tag('bad', 'body', 'id', 'names');
SELECT mlc_auto_tag('bad', 'body', 'body', 'names');
SELECT mlc_auto_tag('bad', 'body', 'number', 'names');
SELECT mlc_auto_tag('bad', 'body', 'made', 'names');
CREATE TABLE split (body text, tag text) PARTITION BY LIST (tag);
SELECT mlc_auto_tag('split', 'body', 'tag', 'names');
SELECT mlc_auto_tag('notes', 'body', 'a', 'names', '{"score_column": "score"}');
SELECT mlc_auto_tag('bad', 'body', 'tag', 'names', '{"k": 2}');
SELECT mlc_auto_tag('bad', 'body', 'number', 'ids', '{"fallback": "other"}');
SELECT mlc_auto_tag('bad', 'body', 'tag', 'names', '{"fallback": ["a", "b"]}');
SELECT mlc_auto_tag('bad', 'body', 'list', 'names', '{"fallback": "other"}');
SELECT mlc_auto_tag('bad', 'body', 'tag', 'names', '{"score_column": "number"}');
SELECT mlc_auto_tag('bad', 'body', 'tag', 'names', '{"score_column": "needed"}');
SELECT mlc_auto_tag('bad', 'body', 'tag', 'names', '{"score_column": "narrow"}');

\i sql/include/end.sql
