-- Taggers follow examples and relabellings.
\i sql/include/begin.sql
SELECT version FROM train('m', 'SELECT body, labels FROM t', '{"validation": 0}');
CREATE TABLE docs (id int, body text, tags text[], "it's" text, list jsonb);
SELECT FROM mlc_auto_tag('docs', 'body', 'tags', 'm', '{"k": 1, "deny": ["garden"]}');
SELECT FROM mlc_auto_tag('docs', 'body', 'it''s', 'm', '{"k": 1}');
SELECT FROM mlc_auto_tag('docs', 'body', 'list', 'm', '{"k": 1}');
INSERT INTO docs VALUES (1, 'rye loaf'), (2, 'brake pads');
INSERT INTO docs VALUES (3, 'by hand', '{baking,cycling}', 'baking', '["baking", "cycling"]');

SELECT FROM mlc_learn('m', 'brake pads', '{a_part}');
INSERT INTO docs VALUES (4, 'brake pads') RETURNING tags;
CALL mlc_backfill('docs', 'tags');
SELECT id, tags FROM docs ORDER BY id;

-- A statement's rows get one state, though a function in it predicts with a later one.
CREATE FUNCTION teach(i int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mlc_learn('m', 'brake pads', ARRAY['step' || i]);
    PERFORM mlc_predict('brake pads', 1, 'm');
    RETURN 'brake pads';
END $$;
BEGIN;
INSERT INTO docs SELECT i, teach(i) FROM generate_series(5, 7) AS i RETURNING tags;
ROLLBACK;

-- These are the statements of the hint.
SELECT FROM mlc_relabel('m', 'baking', 'cycling');
UPDATE ONLY test.docs AS t SET tags = array_replace(array_remove(tags, 'cycling'), 'baking', 'cycling') WHERE 'baking' = ANY (tags) AND NOT mlc_is_auto(t.*, 'tags');
UPDATE ONLY test.docs AS t SET "it's" = 'cycling' WHERE "it's" = 'baking' AND NOT mlc_is_auto(t.*, 'it''s');
UPDATE ONLY test.docs AS t SET list = (list - 'baking' - 'cycling') || jsonb_build_array('cycling') WHERE list ? 'baking' AND NOT mlc_is_auto(t.*, 'list');
CALL mlc_backfill('docs', 'tags');
SELECT * FROM docs ORDER BY id;

-- A row that has links to both labels of a merge keeps one.
CREATE TABLE notes (id int PRIMARY KEY, body text);
CREATE TABLE links (note int REFERENCES notes, tag text, PRIMARY KEY (note, tag));
SELECT version FROM train('linked', 'TABLE t');
SELECT FROM mlc_auto_tag('notes', 'body', 'tag', 'linked', '{"into": "links"}');
INSERT INTO notes VALUES (1), (2);
INSERT INTO links VALUES (1, 'baking'), (1, 'garden'), (2, 'baking');
SELECT FROM mlc_relabel('linked', 'baking', 'garden');
DELETE FROM ONLY test.links AS t WHERE tag = 'baking' AND EXISTS (SELECT FROM ONLY test.links AS o WHERE tag = 'garden' AND note = t.note) AND NOT mlc_is_auto(t.*, 'tag');
UPDATE ONLY test.links AS t SET tag = 'garden' WHERE tag = 'baking' AND NOT mlc_is_auto(t.*, 'tag');
SELECT * FROM links ORDER BY note;

-- The hint splits a string as training does.
CREATE TABLE cells (body text, tags text);
INSERT INTO cells VALUES ('rye loaf', 'bread; old'), ('bike chain', 'bike');
SELECT version FROM train('joined', 'TABLE cells', '{"label_separator": ";"}');
SELECT FROM mlc_auto_tag('cells', 'body', 'tags', 'joined');
SELECT FROM mlc_relabel('joined', 'bread', 'loaf');
UPDATE ONLY test.cells AS t SET tags = nullif(array_to_string(array_replace(array_remove(ARRAY(SELECT trim(string_to_table(tags, ';'))), 'loaf'), 'bread', 'loaf'), ';'), '') WHERE 'bread' = ANY (ARRAY(SELECT trim(string_to_table(tags, ';')))) AND NOT mlc_is_auto(t.*, 'tags');
SELECT * FROM cells ORDER BY body;

-- An example without labels does not follow a new text.
CREATE TABLE kinds (name text PRIMARY KEY);
INSERT INTO kinds VALUES ('baking'), ('cycling'), ('garden');
CREATE TABLE posts (id int PRIMARY KEY, body text);
CREATE TABLE post_kinds (post int REFERENCES posts, kind text REFERENCES kinds, UNIQUE (post, kind));
SELECT version FROM train('kinds', 'TABLE t');
SELECT FROM mlc_auto_tag('posts', 'body', 'kind', 'kinds', '{"into": "post_kinds", "learn": true, "k": 1}');
CREATE VIEW learnt AS SELECT body, labels FROM mlc_examples WHERE name = 'kinds' ORDER BY body;
INSERT INTO posts VALUES (1, 'brake pads');
DELETE FROM post_kinds;
TABLE learnt;
UPDATE posts SET body = 'rye loaf';
TABLE learnt;

-- A deleted label leaves the examples, and takes along one that had no other.
INSERT INTO posts VALUES (2, 'chain oil');
INSERT INTO post_kinds VALUES (1, 'garden');
UPDATE post_kinds SET kind = 'garden' WHERE post = 2;
TABLE learnt;
BEGIN;
DELETE FROM post_kinds WHERE kind = 'garden';
DELETE FROM kinds WHERE name = 'garden';
COMMIT;
TABLE learnt;
ALTER TABLE post_kinds DROP CONSTRAINT post_kinds_kind_fkey, ADD FOREIGN KEY (kind) REFERENCES kinds ON DELETE CASCADE;
DELETE FROM kinds WHERE name = 'baking';
TABLE learnt;
\i sql/include/end.sql
