-- Taggers and the tables that they are on: names, changes, partitions, and bad arguments.
\i sql/include/begin.sql

SELECT version FROM train('topics', 'TABLE t');
CREATE VIEW taggers AS
SELECT tbl, tag_column, text_columns, mode FROM mlc_taggers ORDER BY tbl::text, tag_column;

-- Names are never read as SQL, and a tagger follows them when they change.
CREATE TABLE "My ""Docs""; --" (gone int, "the Text" text, "select" text);
INSERT INTO "My ""Docs""; --" VALUES (1, 'roses', 'yes');
SELECT mlc_auto_tag('"My ""Docs""; --"', 'the Text', 'a''b"; $1', NULL,
                    '{"k": 1, "when": "\"select\" = ''yes''"}');
SELECT mlc_tag_batch('"My ""Docs""; --"', 'a''b"; $1');
TABLE taggers;
ALTER TABLE "My ""Docs""; --" RENAME TO docs;
ALTER TABLE docs RENAME "the Text" TO body;
ALTER TABLE docs RENAME "a'b""; $1" TO tags;
ALTER TABLE docs RENAME "select" TO wanted;
ALTER TABLE docs DROP gone;
INSERT INTO docs VALUES ('rye loaf', 'yes'), ('rye loaf', 'no');
TABLE docs;
TABLE taggers;

-- A column that a tagger needs is dropped only together with it.
SELECT outcome(format('ALTER TABLE docs DROP %I', c)) FROM unnest('{body,tags,wanted}'::text[]) AS c;
SET client_min_messages = warning;
ALTER TABLE docs DROP tags CASCADE;
RESET client_min_messages;
INSERT INTO docs VALUES ('rye loaf', 'yes') RETURNING *;
TABLE taggers;

-- A second call changes the tagger, which goes on knowing whose tags they are.
SELECT mlc_auto_tag('docs', 'body', 'tags');
SELECT mlc_auto_tag('docs', 'wanted', 'tags', NULL, '{"k": 1}');
UPDATE docs SET wanted = 'roses' WHERE wanted = 'no';
SELECT mlc_auto_tag('docs', ARRAY['wanted', 'body'], 'tags', NULL, '{"k": 1}');
UPDATE docs SET wanted = 'brake pads', body = NULL WHERE wanted = 'roses' RETURNING *;
TABLE taggers;
SELECT mlc_stop_tagging('docs', 'tags');
INSERT INTO docs VALUES ('rye loaf', 'roses') RETURNING *;

-- Partitions, with other column numbers, at two levels, added before and after.
CREATE TABLE parts (id int PRIMARY KEY, body text, tags text[]) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
CREATE TABLE low_0 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE low_1 PARTITION OF low FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts SELECT id, 'rye loaf' FROM generate_series(1, 4) AS id;
SELECT mlc_auto_tag('parts', 'body', 'tags', NULL, '{"k": 1, "overwrite": true, "when": "id <> 13"}');
CREATE TABLE high (gone int, tags text[], body text, id int NOT NULL);
ALTER TABLE high DROP gone;
INSERT INTO high (id, body) VALUES (10, 'brake pads');
ALTER TABLE parts ATTACH PARTITION high DEFAULT;
INSERT INTO parts VALUES (5, 'roses'), (11, 'roses'), (13, 'roses');
INSERT INTO high (id, body) VALUES (12, 'rye loaf');
UPDATE parts SET id = 14, body = 'brake pads' WHERE id = 5;
UPDATE parts SET body = 'rye loaf', tags = tags WHERE id = 11;
SELECT mlc_tag_batch('parts', 'tags');
SELECT * FROM parts ORDER BY id;
TABLE taggers;
SELECT mlc_stop_tagging('low_0', 'tags');
SELECT mlc_auto_tag('parts', 'body', 'tags', NULL, '{"k": 1, "allow": "garden"}');
INSERT INTO parts VALUES (6, 'rye loaf'), (16, 'rye loaf') RETURNING *;
ALTER TABLE parts DETACH PARTITION high;
INSERT INTO high (id, body) VALUES (17, 'rye loaf') RETURNING tags;
SELECT mlc_stop_tagging('parts', 'tags');
SELECT count(*) FROM pg_trigger WHERE tgfoid = 'mlcseq_internal.tag_row'::regproc;

-- Bad arguments. None leaves a column or a trigger behind.
CREATE TABLE plain (id int, body text, upper text GENERATED ALWAYS AS (upper(body)) STORED,
                    words text[] GENERATED ALWAYS AS (string_to_array(body, ' ')) STORED);
CREATE TEMP TABLE fleeting (id int PRIMARY KEY, body text);
SELECT mlc_auto_tag('plain', 'Body', 'tags');
SELECT mlc_auto_tag('plain', '{body,title}', 'tags');
SELECT mlc_auto_tag('plain', 'id', 'tags');
SELECT mlc_auto_tag('plain', 'body', 'id');
SELECT mlc_auto_tag('plain', 'upper', 'tags');
SELECT mlc_auto_tag('plain', 'body', 'tags', NULL, '{"overwite": true}');
SELECT mlc_auto_tag('plain', 'body', 'tags', NULL, '{"mode": "queue"}');
SELECT mlc_auto_tag('plain', 'body', 'tags', NULL, '{"mode": "queued"}');
SELECT mlc_auto_tag('plain', 'body', 'tags', NULL, '{"when": "id = 1 AND stat = 2"}');
SELECT mlc_stop_tagging('plain', 'body');
SELECT arguments, outcome(format('SELECT mlc_auto_tag(%s)', arguments)) FROM unnest(ARRAY[
    $$NULL, 'body', 'tags'$$, $$'plain', NULL::name, 'tags'$$, $$'plain', 'body', NULL$$,
    $$'plain', 'body', ''$$, $$0, 'body', 'tags'$$, $$'generated', 'body', 'tags'$$,
    $$'plain', 'ctid', 'tags'$$, $$'plain', 'body', 'ctid'$$, $$'plain', 'body', 'words'$$,
    $$'plain', '{}'::name[], 'tags'$$, $$'plain', '{body,NULL}'::name[], 'tags'$$,
    $$'plain', array_fill('body'::name, '{33}'), 'tags'$$, $$'plain', 'body', 'tags', 'none'$$,
    $$'plain', 'body', 'tags', 'topics@2'$$, $$'plain', 'body', 'tags', NULL, '[1]'$$,
    $$'plain', 'body', 'tags', NULL, '{"k": 0}'$$,
    $$'fleeting', 'body', 'tags', NULL, '{"mode": "queued"}'$$]) AS arguments;
SELECT condition, outcome(format($$SELECT mlc_auto_tag('plain', 'body', 'tags', NULL, %L)$$,
                                 jsonb_build_object('when', condition)))
FROM unnest(ARRAY['id', ' ', 'true, true', 'true FROM t', 'true; DROP TABLE t', 'true) OR (true',
                  'id IN (SELECT 1)', 'count(*) > 0', 'old.id = 1', 'id = $1']) AS condition;
SELECT * FROM plain;
TABLE taggers;

-- A trigger that was written by hand gives an error, and gets in the way of nothing else.
CREATE TABLE forged (n int, body text, tags text[]);
CREATE FUNCTION forge(definition text, arguments text) RETURNS text LANGUAGE sql AS $f$
    SELECT outcome(format('CREATE OR REPLACE TRIGGER forged %s EXECUTE FUNCTION mlcseq_internal.tag_row(%s);
                           TABLE mlc_taggers; INSERT INTO forged VALUES (1, $$loaf$$)',
                          definition, arguments))
$f$;
SELECT $$'topics', 'immediate', '{}', '1', 'added', 'public'$$ AS sound,
       'BEFORE INSERT OR UPDATE ON forged FOR EACH ROW ' AS before \gset
SELECT forge(:'before', '') AS no_arguments, forge(:'before', :'sound') AS no_columns,
       forge('AFTER INSERT ON forged', :'sound') AS after,
       forge(:'before' || 'WHEN (new.n = 1)', :'sound') AS other_clause,
       forge(:'before' || 'WHEN (true OR ROW(new.tags, new) IS NULL)', :'sound') AS whole_row,
       forge(:'before' || 'WHEN (true OR ROW(new.tags, new.body) IS NULL OR new.n IS NULL)', :'sound') AS bad_score,
       forge(:'before' || 'WHEN (true OR ROW(new.tags, new.body) IS NULL)',
             replace(:'sound', '{}', '{"k": -1}')) AS bad_options;

-- Without its model, as after the restore of one table, a tagger warns once for each statement.
SELECT forge(:'before' || 'WHEN (true OR ROW(new.tags, new.body) IS NULL)',
             replace(:'sound', 'topics', 'absent'));
INSERT INTO forged VALUES (2, 'loaf'), (3, 'loaf') RETURNING *;
SELECT mlcseq_internal.tag_row();

DROP TABLE fleeting;
\i sql/include/end.sql
