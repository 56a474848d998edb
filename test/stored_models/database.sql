-- A database with one of everything that a dump of the extension holds, for 061_stored_dumps.pl.
CREATE EXTENSION mlcseq;
CREATE ROLE regress_ann LOGIN;
CREATE ROLE regress_bob;
GRANT CREATE ON DATABASE dumped TO regress_ann;
GRANT CREATE ON SCHEMA public TO regress_ann;
SET ROLE regress_ann;

CREATE TABLE examples (body text, labels text[]);
INSERT INTO examples VALUES ('rye loaf', '{baking}'), ('oven loaf', '{baking}'),
                            ('tyre chain', '{cycling}'), ('chain bike', '{cycling}');
SELECT mlc_train('topics', 'TABLE examples', 'linear', $$SELECT 'baking' AS label, 'food' AS parent$$,
                 '{"effort": "fast", "validation": 0}');
SELECT mlc_grant('topics', 'regress_bob');

CREATE TABLE immediate (id int, title text, body text);
SELECT mlc_auto_tag('immediate', ARRAY['title', 'body'], 'tags', 'topics', '{"k": 1, "when": "id > 1"}');

-- No worker can start, so the row stays in the queue.
CREATE TABLE queued (id int PRIMARY KEY, body text, tags jsonb);
SELECT mlc_auto_tag('queued', 'body', 'tags', 'topics', '{"k": 1, "mode": "queued"}');
INSERT INTO queued VALUES (1, 'tyre');

RESET ROLE;
SELECT mlc_set_default('topics');
