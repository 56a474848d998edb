-- A tagger works with the rights of its table's owner, and lends them to nobody.
\i sql/include/begin.sql

CREATE ROLE regress_mlc_owner;
CREATE ROLE regress_mlc_writer;
GRANT ALL ON SCHEMA test TO PUBLIC;
SELECT version FROM train('topics', 'TABLE t');
CREATE TABLE secret AS SELECT true AS fact;

-- The owner needs the model, whoever installs the tagger.
SET ROLE regress_mlc_owner;
CREATE TABLE docs (id int PRIMARY KEY, body text, tags text[]);
GRANT ALL ON docs TO regress_mlc_writer;
SELECT outcome($$SELECT mlc_auto_tag('docs', 'body', 'tags')$$);
RESET ROLE;
\set VERBOSITY terse
SELECT mlc_auto_tag('docs', 'body', 'tags');
SELECT mlc_grant('topics', 'regress_mlc_owner');
SET ROLE regress_mlc_owner;
SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1}');
SELECT tbl FROM mlc_taggers;

-- A writer does not, and even with every privilege on the table has no say in its taggers.
SET ROLE regress_mlc_writer;
INSERT INTO docs VALUES (1, 'rye loaf') RETURNING tags;
SELECT tbl FROM mlc_taggers;
SELECT statement, outcome(statement) FROM unnest(ARRAY[
    $$SELECT mlc_predict('rye loaf')$$, $$SELECT mlc_auto_tag('docs', 'body', 'more')$$,
    $$SELECT mlc_stop_tagging('docs', 'tags')$$, $$SELECT mlc_tag_batch('docs', 'tags')$$,
    $$TABLE mlcseq.tag_queue$$,
    $$CREATE TRIGGER t BEFORE INSERT ON docs EXECUTE FUNCTION mlcseq_internal.tag_row()$$]) AS statement;
CALL mlc_backfill('docs', 'tags');

-- After a revoke, not even a superuser's rows are tagged.
RESET ROLE;
SELECT mlc_revoke('topics', 'regress_mlc_owner');
INSERT INTO docs VALUES (2, 'rye loaf'), (3, 'roses') RETURNING tags;
SELECT mlc_tag_batch('docs', 'tags');
SELECT mlc_grant('topics', 'regress_mlc_owner');

-- The condition, a domain's check and the triggers of a backfill all run as the owner.
SET ROLE regress_mlc_owner;
CREATE FUNCTION show_role(place text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS
$$BEGIN RAISE NOTICE '% runs as %', place, current_user; RETURN true; END$$;
CREATE FUNCTION show_trigger() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN PERFORM show_role('a trigger'); RETURN NULL; END$$;
CREATE TRIGGER show AFTER UPDATE ON docs EXECUTE FUNCTION show_trigger();
SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1, "when": "show_role(''when'')"}');
CREATE DOMAIN checked AS text CHECK (show_role('a check of ' || VALUE));
CREATE TABLE typed (body text, tags checked[]);
SELECT mlc_auto_tag('typed', 'body', 'tags', NULL, '{"k": 1}');
RESET ROLE;
INSERT INTO docs VALUES (4, 'roses') RETURNING tags;
INSERT INTO typed VALUES ('roses'), ('rye loaf') RETURNING tags;
CALL mlc_backfill('docs', 'tags');
DROP TRIGGER show ON docs;

-- So a superuser's statement does not let a condition read or become more than the owner can.
SET ROLE regress_mlc_owner;
CREATE FUNCTION peek() RETURNS boolean LANGUAGE sql AS 'TABLE secret';
SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1, "when": "peek()"}'),
       mlc_auto_tag('docs', 'body', 'more', NULL, '{"when": "set_config(''role'', ''none'', false) > ''''"}');
RESET ROLE;
INSERT INTO docs VALUES (5, 'roses') RETURNING tags, more;
SELECT mlc_tag_batch('docs', 'tags');
SET ROLE regress_mlc_owner;
UPDATE docs SET body = 'rye loaf' WHERE id = 5 RETURNING tags, more;
SELECT mlc_stop_tagging('docs', 'more');

-- A writer's search path and temporary tables do not reach the owner's code.
CREATE TABLE switch AS SELECT true AS is_on;
CREATE FUNCTION is_on() RETURNS boolean LANGUAGE sql AS 'TABLE switch';
SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1, "when": "is_on()"}');
SET ROLE regress_mlc_writer;
CREATE TEMP TABLE switch AS SELECT false AS is_on;
GRANT SELECT ON switch TO PUBLIC;
SET search_path = pg_temp;
INSERT INTO test.docs VALUES (6, 'roses') RETURNING tags;
SHOW search_path;
DROP TABLE switch;
SET search_path = test, public;

-- Policies that bind the owner bind its tagger, and a writer's policies see the tags.
SET ROLE regress_mlc_owner;
ALTER TABLE docs DISABLE TRIGGER USER;
UPDATE docs SET tags = NULL;
ALTER TABLE docs ENABLE TRIGGER USER;
ALTER TABLE docs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY reads ON docs FOR SELECT USING (id <> 1);
CREATE POLICY changes ON docs FOR UPDATE USING (id <> 2);
CREATE POLICY adds ON docs FOR INSERT WITH CHECK (tags <> '{garden}');
RESET ROLE;
CALL mlc_backfill('docs', 'tags');
SELECT failed, error FROM mlc_taggers WHERE tbl = 'docs'::regclass;
SET ROLE regress_mlc_writer;
INSERT INTO docs VALUES (7, 'rye loaf');
INSERT INTO docs VALUES (8, 'roses');
RESET ROLE;
SELECT id, tags FROM docs ORDER BY id;

-- A made-up row tells nothing of one that a policy hides, and confirming takes the right to update.
CREATE TABLE keyed (id int PRIMARY KEY, body text);
CREATE TABLE keyless (id int, body text);
SELECT mlc_auto_tag(tbl, 'body', 'tags', NULL, '{"k": 1}') FROM unnest('{keyed,keyless}'::regclass[]) AS tbl;
INSERT INTO keyed SELECT id, 'roses' FROM generate_series(1, 3) AS id;
INSERT INTO keyless SELECT id, body FROM keyed;
CREATE VIEW examples AS SELECT body, tags FROM keyed UNION ALL TABLE t;
GRANT SELECT ON examples TO regress_mlc_writer;
SELECT mlc_grant('topics', 'regress_mlc_writer');
SET ROLE regress_mlc_writer;
SELECT outcome($$SELECT mlc_is_auto((1, 'roses', '{garden}')::keyed, 'tags')$$),
       outcome($$SELECT mlcseq_internal.lacks_labels((1, 'roses', '{garden}')::keyed, 'tags')$$);
SELECT sum(support) FROM mlc_evaluate_labels('topics', 'TABLE examples');
RESET ROLE;
GRANT SELECT ON keyed, keyless TO regress_mlc_writer;
SET ROLE regress_mlc_writer;
SELECT outcome($$SELECT mlc_confirm(keyed, 'tags') FROM keyed$$),
       outcome($$SELECT mlcseq_internal.record_author(keyed, 'tags', '{body}') FROM keyed$$);
RESET ROLE;
GRANT INSERT, UPDATE (tags) ON keyed, keyless TO regress_mlc_writer;
ALTER TABLE keyed ENABLE ROW LEVEL SECURITY;
ALTER TABLE keyless ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON keyed USING (id <> 1);
CREATE POLICY reads ON keyless USING (id <> 1);
CREATE POLICY changes ON keyed AS RESTRICTIVE FOR UPDATE USING (id <> 2);
CREATE POLICY changes ON keyless AS RESTRICTIVE FOR UPDATE USING (id <> 2);
SET ROLE regress_mlc_writer;
SELECT id, mlc_is_auto(a, 'tags'), mlc_is_auto(b, 'tags'), mlc_confirm(a, 'tags'), mlc_confirm(b, 'tags')
FROM generate_series(1, 3) AS id,
     LATERAL (SELECT (id, 'roses', '{garden}')::keyed AS a, (id, 'roses', '{garden}')::keyless AS b) AS made_up;
INSERT INTO keyed VALUES (4, 'roses') RETURNING mlc_is_auto(keyed, 'tags');
RESET ROLE;
SELECT id, mlc_is_auto(keyed, 'tags'), mlc_is_auto(keyless, 'tags') FROM keyed JOIN keyless USING (id) ORDER BY id;

-- A tagger keeps a model from being dropped only while its owner may use that model.
SELECT version FROM train('lent', 'TABLE t');
SELECT mlc_grant('lent', 'regress_mlc_owner'), mlc_auto_tag('docs', 'body', 'borrowed', 'lent');
SELECT outcome($$SELECT mlc_drop('lent')$$);
SELECT mlc_revoke('lent', 'regress_mlc_owner'), mlc_drop('lent');

-- Nobody can take over the id of another role's tagger, even of one that is stopped.
SELECT format($$CREATE TRIGGER t BEFORE INSERT OR UPDATE ON mine FOR EACH ROW WHEN (true OR ROW(new.tags, new.body) IS NULL)
                EXECUTE FUNCTION mlcseq_internal.tag_row('topics', 'immediate', '{}', %L, 'public')$$, id) AS forgery
FROM mlcseq_internal.taggers() WHERE tbl = 'keyed'::regclass \gset
SELECT mlc_stop_tagging('keyed', 'tags');
SET ROLE regress_mlc_writer;
CREATE TABLE mine (body text, tags text[]);
SELECT outcome(:'forgery');
RESET ROLE;

-- An owner can add partitions, and a partition's own owner does not count.
SET ROLE regress_mlc_owner;
CREATE TABLE parts (body text) PARTITION BY LIST (body);
SELECT mlc_auto_tag('parts', 'body', 'tags', NULL, '{"k": 1}');
CREATE TABLE part PARTITION OF parts DEFAULT;
RESET ROLE;
ALTER TABLE part OWNER TO regress_mlc_writer;
INSERT INTO part VALUES ('roses') RETURNING tags;

\i sql/include/end.sql
DROP ROLE regress_mlc_owner, regress_mlc_writer;
