-- What the trigger does in immediate mode.
\i sql/include/begin.sql

SELECT version FROM train('topics', 'TABLE t');
SELECT mlc_set_default('topics');
CREATE TABLE docs (id int PRIMARY KEY, body text, views int);
INSERT INTO docs VALUES (0, 'rye loaf');
SELECT mlc_auto_tag(tbl => 'docs', text_column => 'body', tag_column => 'tags', options => '{"k": 1}');
SELECT * FROM mlc_taggers;

-- New rows are tagged unless they bring tags. A text with nothing to read is no error.
INSERT INTO docs (id, body, tags) VALUES
    (1, 'rye loaf', NULL), (2, 'roses', '{mine}'), (3, 'roses', '{}'), (4, NULL, NULL),
    (5, '', NULL), (6, '   ', NULL), (7, '?!', NULL), (8, 'zzqx vlorp', NULL);
COPY docs (id, body) FROM stdin;
9	brake pads
10	prune the roses
\.
SELECT id, body, tags FROM docs ORDER BY id;
INSERT INTO docs VALUES (11, repeat('rye loaf ', 2000000)), (12, repeat('x', 20000000))
RETURNING tags;

-- An update that leaves the text alone changes nothing, unless it asks for tags.
UPDATE docs SET views = 1, body = body || '' WHERE id IN (0, 1, 2, 11) RETURNING id, tags;
UPDATE docs SET tags = NULL WHERE id = 9 RETURNING tags;

-- A new text replaces the tagger's tags, unless the statement gives some.
UPDATE docs SET body = 'brake pads' WHERE id IN (0, 1) RETURNING tags;
UPDATE docs SET body = 'rye loaf', tags = '{mine}' WHERE id IN (1, 2) RETURNING tags;
UPDATE docs SET body = 'brake pads', tags = NULL WHERE id = 2 RETURNING tags;
UPDATE docs SET body = NULL WHERE id = 2 RETURNING tags;
INSERT INTO docs VALUES (10, 'rye loaf'), (13, 'roses')
ON CONFLICT (id) DO UPDATE SET body = excluded.body RETURNING id, tags;
INSERT INTO docs VALUES (1, 'roses') ON CONFLICT (id) DO UPDATE SET views = 2 RETURNING tags;
MERGE INTO docs USING (VALUES (13, 'brake pads'), (14, 'rye loaf')) AS v (id, body) ON docs.id = v.id
WHEN MATCHED THEN UPDATE SET body = v.body WHEN NOT MATCHED THEN INSERT VALUES (v.id, v.body);
SELECT id, tags FROM docs WHERE id >= 13 ORDER BY id;

-- A person's tags stay unless overwrite is asked for.
CREATE TABLE notes (body text, tags text[]);
SELECT mlc_auto_tag('notes', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO notes VALUES ('roses', '{mine}'), (NULL, NULL);
UPDATE notes SET body = 'rye loaf' RETURNING tags;
SELECT mlc_auto_tag('notes', 'body', 'tags', 'topics', '{"k": 1, "overwrite": true}');
UPDATE notes SET body = 'brake pads' RETURNING tags;

-- It sees a text that another trigger has written.
CREATE FUNCTION set_body() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN NEW.body = 'roses'; RETURN NEW; END$$;
CREATE TRIGGER update_body BEFORE UPDATE OF views ON docs FOR EACH ROW EXECUTE FUNCTION set_body();
UPDATE docs SET views = 3 WHERE id = 14 RETURNING body, tags;

-- Several columns, the per-call options, and no k.
CREATE TABLE posts (title varchar(40), body text, status text);
SELECT mlc_auto_tag('posts', ARRAY['title', 'body'], 'fitting'),
       mlc_auto_tag('posts', ARRAY['title', 'body'], 'others', NULL, '{"k": 9, "deny": "garden"}');
INSERT INTO posts VALUES ('rye', 'loaf'), (NULL, 'brake pads'), ('roses', NULL), (NULL, NULL);
SELECT title, body, fitting = mlc_tags(concat_ws(E'\n', title, body)) AS as_mlc_tags,
       others = mlc_predict(concat_ws(E'\n', title, body), 9, NULL, '{"deny": "garden"}') AS as_mlc_predict
FROM posts;

-- The commonest label is not given to a text that does not earn it.
SELECT version FROM train('senders', $$
    SELECT 'invoice from ' || name, name
    FROM (VALUES ('acme', 60), ('borel', 20), ('cato', 20)) AS v (name, n), generate_series(1, n)$$);
CREATE TABLE invoices (body text);
SELECT mlc_auto_tag('invoices', 'body', 'sender', 'senders', '{"min_score": 0.8}');
INSERT INTO invoices VALUES ('invoice from dunmore'), ('invoice from cato') RETURNING *;

-- A condition.
SELECT mlc_auto_tag('posts', 'body', 'public', NULL,
    '{"k": 1, "when": "status = ''live'' OR posts.status = ''top'' OR NEW.title = ''x'' -- why"}');
INSERT INTO posts (title, body, status) VALUES
    ('a', 'roses', 'live'), ('a', 'roses', 'top'), ('x', 'roses', 'draft'), ('a', 'roses', 'draft'),
    ('a', 'roses', NULL)
RETURNING title, status, public;

-- Other types. Where the column has a default or is NOT NULL, an empty list is no tags.
SELECT version FROM train('numbers', 'SELECT body, length(labels[1]) + cardinality(labels) FROM t');
CREATE TYPE topic AS ENUM ('baking', 'cycling');
CREATE DOMAIN short_tags AS text[] NOT NULL DEFAULT '{}' CHECK (length(VALUE[1]) < 7);
CREATE TABLE typed (body text, j jsonb, e topic[], v varchar(6)[], d short_tags,
                    filled text[] DEFAULT '{}', required jsonb NOT NULL, i int[]);
SELECT count(mlc_auto_tag('typed', 'body', c, 'topics', '{"k": 1}'))
FROM unnest('{j,e,v,d,filled,required}'::name[]) AS c;
SELECT mlc_auto_tag('typed', 'body', 'i', 'numbers', '{"k": 1}');
INSERT INTO typed (body, j) VALUES ('rye starter', 'null'), ('zzqx', NULL), (NULL, '[]') RETURNING *;

-- A label that does not fit gives way, which is no error.
INSERT INTO typed (body) VALUES ('roses'), ('brake pads'), ('rye starter') RETURNING body, e, v, d;
SELECT mlc_auto_tag('typed', 'body', 'e', 'topics', '{"k": 1, "on_error": "fail"}');
INSERT INTO typed (body) VALUES ('roses');

-- Where not even an empty list fits, the row stays untagged, or with on_error, the statement fails.
CREATE TABLE noisy (body text, tags text[] CHECK (tags IS NULL));
SELECT mlc_auto_tag('noisy', 'body', 'tags', 'topics', '{"on_error": "fail"}');
INSERT INTO noisy VALUES ('roses');
SELECT mlc_auto_tag('noisy', 'body', 'tags', 'topics', '{"k": 1}');
\set VERBOSITY sqlstate
INSERT INTO noisy SELECT 'roses' FROM generate_series(1, 100);
\set VERBOSITY default

-- A statement's memory does not grow with its rows, even if they fail.
CREATE FUNCTION used_bytes() RETURNS numeric LANGUAGE sql AS
'SELECT sum(total_bytes) FROM pg_backend_memory_contexts';
CREATE TABLE many (n int, body text, bytes numeric);
SELECT mlc_auto_tag('many', 'body', 'plain'),
       mlc_auto_tag('many', 'body', 'failing', NULL, '{"when": "1 / (n % 2) > 0"}');
SET client_min_messages = error;
INSERT INTO many SELECT n, 'rye loaf', CASE WHEN n IN (100, 20000) THEN used_bytes() END
FROM generate_series(1, 20000) AS n;
RESET client_min_messages;
SELECT count(plain), count(failing), max(bytes) - min(bytes) < 200000 AS is_flat FROM many;

-- Awkward labels arrive byte for byte.
CREATE VIEW awkward AS SELECT 'word' || n AS body, label
FROM unnest(ARRAY['New York', 'salt, coarse', '12" pan', 'cook''s tip', 'NULL', '{x}', 'a\b',
                  '组织关系-裁员']) WITH ORDINALITY AS u (label, n);
SELECT labels FROM train('awkward', 'SELECT body, ARRAY[label] FROM awkward');
CREATE TABLE spelt (body text, label text, a text[], v varchar[], j jsonb);
INSERT INTO spelt TABLE awkward;
SELECT count(mlc_auto_tag('spelt', 'body', c, 'awkward', '{"k": 1}'))
FROM unnest('{a,v,j}'::name[]) AS c;
SELECT sum(mlc_tag_batch('spelt', c)) FROM unnest('{a,v,j}'::name[]) AS c;
INSERT INTO spelt TABLE awkward;
SELECT count(*) FROM spelt WHERE a = ARRAY[label] AND v::text[] = a AND j = to_jsonb(a);

-- A tagger follows the active version, unless it names one, and not the default model.
SELECT version FROM train('moving', $$SELECT body, 'first' FROM t$$);
CREATE TABLE followers (body text);
SET mlcseq.model = 'moving';
SELECT mlc_auto_tag('followers', 'body', 'active', NULL, '{"k": 1}'),
       mlc_auto_tag('followers', 'body', 'pinned', 'moving@1', '{"k": 1}');
RESET mlcseq.model;
SELECT version FROM train('moving', $$SELECT body, 'second' FROM t$$);
INSERT INTO followers VALUES ('loaf') RETURNING *;

-- A model in use cannot be dropped.
SELECT mlc_drop('moving@1');
SELECT mlc_stop_tagging('followers', 'pinned'), mlc_drop('moving@1');
SELECT mlc_drop('moving');
INSERT INTO followers VALUES ('loaf') RETURNING *;
DROP TABLE followers;
SELECT mlc_drop('moving');

-- With overwrite off, the tagger's own tags stay too.
CREATE TABLE kept (body text);
SELECT mlc_auto_tag('kept', 'body', 'tags', 'topics', '{"k": 1, "overwrite": false}');
INSERT INTO kept VALUES ('roses');
UPDATE kept SET body = 'rye loaf' RETURNING tags;

\i sql/include/end.sql
