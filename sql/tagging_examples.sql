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
\i sql/include/end.sql
