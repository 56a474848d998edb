-- The option "learn": people's tags become examples, and only theirs.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- A help desk, from a few answered tickets to a retrained model.
CREATE TABLE categories (id int PRIMARY KEY, name text);
INSERT INTO categories VALUES (1, 'billing'), (2, 'login'), (3, 'delivery'), (4, 'privacy');
CREATE TABLE tickets (id serial PRIMARY KEY, body text, category_id int REFERENCES categories);
INSERT INTO tickets (body, category_id)
SELECT opening || ' ' || problem, id
FROM (VALUES (1, 'my invoice is wrong'), (1, 'refund the invoice'), (1, 'charged twice on the invoice'),
             (2, 'my password fails'), (2, 'reset the password'), (2, 'locked out by the password'),
             (3, 'my parcel is late'), (3, 'track the parcel'), (3, 'broken box in the parcel')) AS p (id, problem),
     unnest('{hello,urgent,please,again,today}'::text[]) AS opening;
SELECT rows, labels FROM train('desk', 'SELECT body, category_id FROM tickets');
SELECT FROM mlc_auto_tag('tickets', 'body', 'category_id', 'desk', '{"learn": true, "min_precision": 0.9}');
CREATE VIEW examples AS SELECT body, labels FROM mlc_examples ORDER BY body COLLATE "C";
INSERT INTO tickets VALUES (101, 'where is my parcel'), (102, 'erase all data about me') RETURNING *;
TABLE examples;
UPDATE tickets SET category_id = 4 WHERE id = 102;
INSERT INTO tickets VALUES (103, 'Erase all data about me!') RETURNING category_id, mlc_is_auto(tickets, 'category_id');
UPDATE tickets SET category_id = 1 WHERE id = 101;
TABLE examples;
SELECT tagged, corrected, error FROM mlc_taggers;
SELECT FROM train('desk', 'SELECT body, category_id FROM tickets', '{"promote": "always"}');
SELECT labels_of('desk'), mlc_predict('where is my parcel', 1, 'desk');
DROP TABLE tickets;
SELECT count(mlc_forget('desk', body)) FROM examples;

SELECT FROM train('m', 'TABLE t');
CREATE TABLE docs (id int PRIMARY KEY, title text, body text, lang text DEFAULT 'en', tags text[]);
SELECT FROM mlc_auto_tag('docs', '{title,body}'::name[], 'tags', 'm', $${"learn": true, "k": 1, "when": "lang = 'en'"}$$);
CREATE OR REPLACE VIEW examples AS
SELECT replace(body, E'\n', '/') AS body, labels FROM mlc_examples ORDER BY 1;

-- Inserted, changed, emptied and confirmed. Not the tagger's, a row without words, or another language.
INSERT INTO docs (id, title, body, tags) VALUES
    (1, 'one', '<p>rye</p>', '{mine}'), (2, NULL, 'rye two', NULL), (3, NULL, 'rye three', NULL),
    (4, NULL, 'rye four', NULL), (5, NULL, 'rye five', NULL), (6, NULL, NULL, '{mine}'), (7, NULL, '?', '{mine}');
INSERT INTO docs VALUES (8, NULL, 'Roggen', 'de', '{mine}');
UPDATE docs SET tags = '{garden,new}' WHERE id = 2;
UPDATE docs SET tags = '{}' WHERE id = 3;
SELECT mlc_confirm(docs, 'tags') FROM docs WHERE id = 4;
TABLE examples;

-- A save of the same values learns nothing, for anyone's tags.
CREATE TABLE before AS TABLE mlcseq.examples;
UPDATE docs SET title = title, body = body, tags = tags;
UPDATE docs SET tags = '{new,garden}', id = 20 WHERE id = 2;
SELECT count(*) FROM (TABLE mlcseq.examples EXCEPT TABLE before) AS written;

-- Nor does a row that is not written.
INSERT INTO docs (id, body, tags) VALUES (5, 'dropped', '{no}'), (5, 'rye five', '{no}') ON CONFLICT DO NOTHING;
BEGIN;
SAVEPOINT s;
UPDATE docs SET tags = '{no}' WHERE id = 5;
SELECT mlc_predict('rye five', 1, 'm');
ROLLBACK TO s;
COMMIT;
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.body := NEW.body || CASE WHEN NEW.id = 11 THEN ' changed' ELSE '' END;
    NEW.tags := CASE WHEN NEW.id = 5 THEN OLD.tags ELSE NEW.tags END;
    RETURN CASE WHEN NEW.id <> 10 THEN NEW END;
END$$;
CREATE TRIGGER zzz BEFORE INSERT OR UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION meddle();
INSERT INTO docs (id, body, tags) VALUES (10, 'cancelled', '{no}'), (11, 'rye', NULL);
UPDATE docs SET tags = '{no}' WHERE id = 5;
DROP TRIGGER zzz ON docs;
SELECT count(*) FROM (TABLE mlcseq.examples EXCEPT TABLE before) AS written;

-- An upsert learns the row that it leaves. An example follows its text, and goes with the tags or the row.
INSERT INTO docs (id, body, tags) VALUES (5, 'proposed', '{upserted}') ON CONFLICT (id) DO UPDATE SET tags = excluded.tags;
UPDATE docs SET title = 'uno' WHERE id = 1;
UPDATE docs SET tags = NULL WHERE id = 4;
DELETE FROM docs WHERE id = 3;
TABLE examples;

-- What happens to the tagger's row leaves a person's example of the same text alone.
INSERT INTO docs (id, body) VALUES (12, 'rye five'), (13, 'rye five') RETURNING tags;
UPDATE docs SET body = 'roses' WHERE id = 12;
DELETE FROM docs WHERE id = 13;
CALL mlc_backfill('docs', 'tags');
SELECT count(*) FROM examples;

-- Replacing a person's tags forgets them, and so does TRUNCATE. Other examples stay.
BEGIN;
SELECT mlc_learn('m', 'given directly', '{garden}');
TRUNCATE docs;
TABLE examples;
ROLLBACK;
CALL mlc_backfill('docs', 'tags', '{"overwrite": true}');
TABLE examples;

-- Without the option, and once it is stopped, nothing is learnt and no trigger is left.
SELECT FROM mlc_auto_tag('docs', 'body', 'tags', 'm');
INSERT INTO docs (id, body, tags) VALUES (14, 'unlearnt', '{no}');
SELECT FROM mlc_auto_tag('docs', 'body', 'tags', 'm', '{"learn": true}');
SELECT FROM mlc_stop_tagging('docs', 'tags');
SELECT (SELECT count(*) FROM examples), count(*) FROM pg_trigger WHERE tgrelid = 'docs'::regclass;

-- A row that moves to another partition takes its example along.
CREATE TABLE parts (id int PRIMARY KEY, body text, tags jsonb) PARTITION BY LIST (id);
CREATE TABLE part_1 PARTITION OF parts FOR VALUES IN (1);
SELECT FROM mlc_auto_tag('parts', 'body', 'tags', 'm', '{"learn": true, "mode": "queued"}');
CREATE TABLE part_2 PARTITION OF parts FOR VALUES IN (2);
INSERT INTO parts VALUES (1, 'first', '["a", "b"]');
UPDATE parts SET id = 2, body = 'second';
TABLE examples;
TRUNCATE parts;
TABLE examples;

-- A string is read as training reads it. One that joins labels in another way is not learnt.
BEGIN;
CREATE TABLE cells (body text, tag text);
SELECT FROM mlc_auto_tag('cells', 'body', 'tag', 'm', '{"learn": true}');
INSERT INTO cells VALUES ('annif', '<urn:x:a> <urn:x:b>'), ('array', '{baking,garden}'), ('json', '["baking", "new"]'),
    ('python', $$['baking', 'garden']$$), ('none', '[]'), ('blank', ' '), ('one', 'salt, coarse'), ('joined', 'baking; garden');
TABLE examples;
SELECT FROM train('m', 'TABLE t', '{"label_separator": ";"}');
UPDATE cells SET tag = 'garden; new' WHERE body = 'joined';
UPDATE cells SET tag = '' WHERE body = 'one';
SELECT * FROM examples WHERE body IN ('joined', 'one');

-- NULL withdraws a correction, whose example must not answer for the row.
SAVEPOINT s;
INSERT INTO cells VALUES ('prune the roses', 'cycling'), ('rye loaf', 'cycling');
UPDATE cells SET tag = NULL WHERE tag = 'cycling' RETURNING *;
ROLLBACK TO s;

-- A notice tells when rows stop taking their examples with them.
SET LOCAL client_min_messages = notice;
SELECT FROM mlc_auto_tag('cells', 'body', 'tag', 'm', '{"learn": true, "k": 1}');
SAVEPOINT s;
SELECT FROM mlc_auto_tag('cells', 'body', 'tag', 'm');
ROLLBACK TO s;
SELECT FROM mlc_auto_tag('cells', 'body', 'tag', 'desk', '{"learn": true}');
ROLLBACK TO s;
SELECT FROM mlc_stop_tagging('cells', 'tag');
SELECT mlc_forget(name, body) FROM mlc_examples WHERE name = 'm';
ROLLBACK;

-- The table's owner must own the model. A writer needs no right to it.
CREATE ROLE regress_mlc_owner;
CREATE ROLE regress_mlc_clerk;
GRANT ALL ON SCHEMA test TO regress_mlc_owner, regress_mlc_clerk;
GRANT ALL ON docs TO regress_mlc_clerk;
SELECT FROM mlc_grant('m', 'regress_mlc_owner'), mlc_auto_tag('docs', 'body', 'tags', 'm', '{"learn": true}') AS tagger;
SET ROLE regress_mlc_clerk;
INSERT INTO docs (id, body, tags) VALUES (15, 'by a clerk', '{mine}');
RESET ROLE;
ALTER TABLE docs OWNER TO regress_mlc_owner;
SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', '{"learn": true}');
INSERT INTO docs (id, body, tags) VALUES (16, 'not learnt', '{mine}');
SELECT error FROM mlc_taggers WHERE tbl = 'docs'::regclass;
ALTER TABLE docs OWNER TO CURRENT_USER;
SELECT FROM mlc_auto_tag('docs', 'body', 'tags', 'm', '{"learn": true, "on_error": "fail"}');
ALTER TABLE docs OWNER TO regress_mlc_owner;
SELECT outcome($$INSERT INTO docs (id, body, tags) VALUES (17, 'not stored', '{mine}')$$);
TABLE examples;
DROP OWNED BY regress_mlc_owner, regress_mlc_clerk;
DROP ROLE regress_mlc_owner, regress_mlc_clerk;

\i sql/include/end.sql
