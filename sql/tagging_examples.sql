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
\i sql/include/end.sql
