-- Whose tags they are.
\i sql/include/begin.sql
SET client_min_messages = warning;

SELECT version FROM train('topics', 'TABLE t');
SELECT version FROM train('topics', 'SELECT body, upper(labels[1]) FROM t', '{"promote": "never"}');

-- Row 1 has the tagger's tags, row 2 a person's, and row 3 a person's that are the same as row 1's.
-- Returns their tags after the statements, with a star on the tagger's. It leaves nothing behind,
-- so no worker sees a queue, and mlc_tag_batch takes its part.
CREATE FUNCTION run(statements text, layout text, options jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE CASE layout
        WHEN 'key' THEN 'CREATE TABLE d (id int PRIMARY KEY, n int, body text, tags text[])'
        WHEN 'no key' THEN 'CREATE TABLE d (id int UNIQUE, n int, body text, tags text[])'
        ELSE 'CREATE TABLE d (id int PRIMARY KEY, n int, body text, tags text[]) PARTITION BY RANGE (id);
              CREATE TABLE low PARTITION OF d FOR VALUES FROM (0) TO (10);
              CREATE TABLE high (tags text[], body text, n int, id int NOT NULL);
              ALTER TABLE d ATTACH PARTITION high DEFAULT' END;
    INSERT INTO d VALUES (3, 0, 'rye loaf', '{baking}');
    PERFORM mlc_auto_tag('d'::text::regclass, 'body', 'tags', 'topics', '{"k": 1}' || options);
    INSERT INTO d VALUES (1, 0, 'rye loaf', NULL), (2, 0, 'rye loaf', '{mine}');
    PERFORM mlc_tag_batch('d'::text::regclass, 'tags');
    EXECUTE statements;
    WHILE (SELECT backlog > 0 FROM mlc_taggers WHERE tbl = 'd'::text::regclass) LOOP
        PERFORM mlc_tag_batch('d'::text::regclass, 'tags', 1);
    END LOOP;
    EXECUTE $q$SELECT string_agg(coalesce(tags::text, '-') || CASE WHEN mlc_is_auto(d, 'tags') THEN '*' ELSE '' END,
                                 ' ' ORDER BY id) FROM d$q$ INTO result;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
    RETURN result;
END$$;

-- One line if every kind of table and both modes agree.
CREATE FUNCTION after(statements text, options jsonb = '{}') RETURNS SETOF text LANGUAGE sql AS $$
    SELECT DISTINCT run(statements, layout, options || jsonb_build_object('mode', mode))
    FROM (VALUES ('key', 'immediate'), ('no key', 'immediate'), ('partitions', 'immediate'),
                 ('key', 'queued'), ('partitions', 'queued')) AS v (layout, mode)
$$;

CREATE TABLE events (event text, statements text);
INSERT INTO events VALUES
    ('nothing', 'SELECT'),
    ('another column', 'UPDATE d SET n = 1'),
    ('a new text', $$UPDATE d SET body = 'roses'$$),
    ('no text', 'UPDATE d SET body = NULL'),
    ('the same tags back', $$UPDATE d SET body = 'roses', tags = tags::text::text[]$$),
    ('other tags', $$UPDATE d SET tags = '{}'; UPDATE d SET body = 'roses'$$),
    ('and back again', $$UPDATE d SET tags = '{x}'; UPDATE d SET tags = '{baking}'$$),
    ('NULL', 'UPDATE d SET tags = NULL'),
    ('confirmed', $$SELECT mlc_confirm(d, 'tags') FROM d; UPDATE d SET body = 'roses'$$),
    ('confirmed, then NULL', $$SELECT mlc_confirm(d, 'tags') FROM d; UPDATE d SET tags = NULL$$),
    ('a new key', $$UPDATE d SET id = id + 10; UPDATE d SET body = 'roses', id = id + 1 WHERE id = 13$$),
    ('a new key and text', $$UPDATE d SET id = id + 10, body = 'roses'$$),
    ('upsert, excluded', $$INSERT INTO d SELECT id, 0, 'roses' FROM d
        ON CONFLICT (id) DO UPDATE SET body = excluded.body, tags = excluded.tags$$),
    ('upsert, same text', $$INSERT INTO d SELECT id, n, body FROM d
        ON CONFLICT (id) DO UPDATE SET tags = coalesce(excluded.tags, d.tags)$$),
    ('upsert, text not set', $$INSERT INTO d SELECT id, 0, 'roses' FROM d
        ON CONFLICT (id) DO UPDATE SET tags = excluded.tags$$),
    ('upsert, same tags', $$INSERT INTO d TABLE d ON CONFLICT (id) DO UPDATE SET tags = excluded.tags$$),
    ('upsert, other tags', $$INSERT INTO d SELECT id, 0, 'roses', '{garden}' FROM d
        ON CONFLICT (id) DO UPDATE SET body = excluded.body, tags = excluded.tags$$),
    ('upsert, nothing', 'INSERT INTO d SELECT id, n, body FROM d ON CONFLICT DO NOTHING'),
    ('merge', $$MERGE INTO d USING (VALUES (0), (1), (2), (3)) AS v (id) ON d.id = v.id
        WHEN NOT MATCHED THEN INSERT VALUES (v.id, 0, 'roses')
        WHEN MATCHED AND d.id = 3 THEN UPDATE SET tags = '{other}'
        WHEN MATCHED THEN UPDATE SET body = 'brake pads'$$),
    ('merge, as predicted', $$MERGE INTO d USING (VALUES (0), (1)) AS v (id) ON d.id = v.id
        WHEN NOT MATCHED THEN INSERT VALUES (v.id, 0, 'roses')
        WHEN MATCHED THEN UPDATE SET body = 'roses', tags = '{garden}'$$),
    ('deleted and given', $$DELETE FROM d; INSERT INTO d VALUES (1, 0, 'rye loaf', '{baking}')$$),
    ('a new version', $$SELECT mlc_promote('topics@2'), mlc_tag_batch('d', 'tags')$$),
    ('stopped', $$SELECT mlc_stop_tagging('d', 'tags')$$),
    ('started again', $$SELECT mlc_stop_tagging('d', 'tags'); ALTER TABLE d RENAME body TO words;
        SELECT mlc_auto_tag('d', 'words', 'tags', 'topics', '{"k": 1}'); UPDATE d SET words = 'roses'$$),
    ('edited while stopped', $$SELECT mlc_stop_tagging('d', 'tags'); UPDATE d SET body = 'roses';
        INSERT INTO d VALUES (4, 0, 'roses', '{baking}');
        SELECT mlc_auto_tag('d', 'body', 'tags', 'topics', '{"k": 1}'), mlc_tag_batch('d', 'tags')$$),
    ('a copy, nothing', 'INSERT INTO d TABLE d ON CONFLICT DO NOTHING'),
    ('confirmed for other texts', $$ALTER TABLE d ADD title text; UPDATE d SET title = 'rye';
        SELECT mlc_auto_tag('d', '{title,body}'::name[], 'tags', 'topics', '{"k": 1}');
        SELECT mlc_confirm(d, 'tags') FROM d;
        SELECT mlc_auto_tag('d', 'body', 'tags', 'topics', '{"k": 1}'); UPDATE d SET body = 'roses'$$),
    ('renamed', $$ALTER TABLE d RENAME id TO x; ALTER TABLE d RENAME tags TO y; UPDATE d SET body = 'roses';
        ALTER TABLE d RENAME x TO id; ALTER TABLE d RENAME y TO tags$$);
SELECT event, after(statements) FROM events;

-- An explicit overwrite replaces anyone's tags for a new text, or nobody's.
SELECT event, after(statements, '{"overwrite": true}') AS "true", after(statements, '{"overwrite": false}') AS "false"
FROM events WHERE event IN ('a new text', 'no text', 'NULL', 'upsert, excluded', 'a new version');

-- A row that no longer meets the condition loses the tags of its old text. So does a prediction
-- that fails, but never a person's.
SELECT after($$UPDATE d SET n = 1, body = 'roses'$$, '{"when": "n = 0"}');
SET client_min_messages = error;
SELECT run($$SELECT mlc_auto_tag('d', 'body', 'tags', 'topics', '{"k": 1, "overwrite": true}');
             UPDATE mlcseq.models SET active_version = 9; UPDATE d SET body = 'roses'$$, 'key', '{}');
SET client_min_messages = warning;

-- After a change of key or of columns, rows go by their text and tags, and a person's count first.
SELECT change, run('UPDATE d SET tags = ''{x}'' WHERE id = 3; ALTER TABLE d ' || change, layout, '{}') AS alone,
       run('UPDATE d SET n = 1, id = 4 WHERE id = 3; ALTER TABLE d ' || change, layout, '{}') AS with_twin
FROM (VALUES ('key', 'ALTER id TYPE bigint'), ('key', 'ALTER id TYPE text'),
             ('key', 'DROP CONSTRAINT d_pkey'), ('key', 'DROP CONSTRAINT d_pkey, ADD PRIMARY KEY (n, id)'),
             ('no key', 'ADD PRIMARY KEY (id)'), ('no key', 'ADD more int DEFAULT 7'),
             ('no key', 'DROP n')) AS v (layout, change);

-- A confirmation outlasts the layout in which it was made, with a person's twin or without.
SELECT change, twin, run(format($$UPDATE d SET tags = %L WHERE id = 3; ALTER TABLE d %s;
    SELECT mlc_confirm(d, 'tags') FROM d WHERE id = 1; ALTER TABLE d %s; UPDATE d SET body = 'roses'$$,
    twin, change, undo), layout, '{}')
FROM (VALUES ('key', 'DROP CONSTRAINT d_pkey', 'ADD PRIMARY KEY (id)'),
             ('no key', 'ADD more int', 'DROP more')) AS v (layout, change, undo),
     unnest(ARRAY['{x}', '{baking}']) AS twin;

-- Dropping a column before the key loses nothing, and a later default takes nobody's tags.
CREATE TABLE shifted (junk int, id int PRIMARY KEY, body text, tags text[]);
INSERT INTO shifted VALUES (0, 1, 'rye loaf', '{baking}'), (0, 3, 'rye loaf', '{cycling}');
SELECT mlc_auto_tag('shifted', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO shifted VALUES (0, 2, 'rye loaf');
ALTER TABLE shifted DROP junk, ALTER tags SET DEFAULT '{cycling}';
UPDATE shifted SET body = 'roses' WHERE id < 3;
CALL mlc_backfill('shifted', 'tags');
SELECT *, mlc_is_auto(shifted, 'tags') FROM shifted ORDER BY id;

-- The tags in an upsert are carried only if it reads them from excluded.
INSERT INTO shifted VALUES (3, 'rye loaf') ON CONFLICT (id) DO UPDATE SET tags = excluded.tags RETURNING tags;
INSERT INTO shifted VALUES (3, 'rye loaf') ON CONFLICT (id) DO UPDATE SET (body, tags) = (SELECT excluded.body, excluded.tags) RETURNING tags;
INSERT INTO shifted VALUES (3, 'rye loaf') ON CONFLICT (id) DO UPDATE SET tags = '{baking}'
RETURNING tags, mlc_is_auto(shifted, 'tags');
DROP TABLE shifted;

-- Rows that differ only in a column that is not hashed all keep a person's tags.
CREATE TABLE hidden (meta jsonb, body text, tags text[]);
SELECT mlc_auto_tag('hidden', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO hidden VALUES ('1', 'rye loaf', NULL), ('2', 'rye loaf', '{baking}'), ('3', 'brake pads', NULL);
UPDATE hidden SET body = 'roses' RETURNING *;
DROP TABLE hidden;

-- A stopped tagger's records follow a new text or key, unless a new row could be taken for the old.
CREATE TABLE paused (id int PRIMARY KEY, body text, tags text[] DEFAULT '{}');
CREATE TABLE bare (body text, tags text[]);
SELECT mlc_auto_tag(t, 'body', 'tags', 'topics', '{"k": 1}') FROM unnest('{paused,bare}'::regclass[]) AS t;
INSERT INTO paused VALUES (1, 'rye loaf'), (2, 'roses');
UPDATE paused SET tags = '{}' WHERE id = 2;
INSERT INTO bare VALUES ('rye loaf'), ('roses'), ('brake pads');
DELETE FROM bare WHERE body = 'brake pads';
SELECT mlc_stop_tagging('paused', 'tags'), mlc_stop_tagging('bare', 'tags');
ALTER TABLE paused ALTER id TYPE bigint USING id + 1000;
UPDATE bare SET body = body || ' again';
INSERT INTO bare VALUES ('tulips', '{garden}'), ('saddle', '{cycling}');
SELECT *, mlc_is_auto(bare, 'tags') FROM bare ORDER BY body;
SELECT mlc_auto_tag('paused', 'body', 'tags', 'topics', '{"k": 1}');
SELECT mlc_stop_tagging('paused', 'tags');
UPDATE paused SET body = 'brake pads';
SELECT mlc_auto_tag('paused', 'body', 'tags', 'topics', '{"k": 1}');
CALL mlc_backfill('paused', 'tags');
SELECT *, mlc_is_auto(paused, 'tags') FROM paused ORDER BY id;
DROP TABLE paused, bare;

-- A trigger that sorts the tags, before the tagger or after it, does not make them a person's.
CREATE FUNCTION sort_tags() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN new.tags = (SELECT array_agg(tag ORDER BY tag DESC) FROM unnest(new.tags) AS tag); RETURN new; END$$;
SELECT name, run(format($$CREATE TRIGGER %I BEFORE INSERT OR UPDATE ON d FOR EACH ROW EXECUTE FUNCTION sort_tags();
    SELECT mlc_auto_tag('d', 'body', 'tags', 'topics', '{"k": 3}');
    UPDATE d SET body = 'rye loaf dough'; UPDATE d SET n = 1$$, name), 'key', '{}')
FROM unnest(ARRAY['early', 'zzz']) AS name;

-- A move that another trigger cancels leaves the row as it was, and has no say about the next one.
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT event, given, run(format($$CREATE TRIGGER refuse BEFORE %s FOR EACH ROW EXECUTE FUNCTION refuse();
    MERGE INTO d USING (VALUES (1), (4)) AS v (id) ON d.id = v.id
    WHEN MATCHED THEN UPDATE SET id = 11
    WHEN NOT MATCHED THEN INSERT VALUES (4, 0, 'rye loaf', %L)$$, event, given), 'partitions', '{}')
FROM (VALUES ('DELETE ON d', '{mine}'), ('DELETE ON d', '{baking}'), ('INSERT ON high', '{mine}')) AS v (event, given);

-- A parent's rows go by the tagger of their partition.
CREATE TABLE parent (id int, body text, tags text[]) PARTITION BY LIST (id);
CREATE TABLE with_tagger (tags text[], body text, id int);
ALTER TABLE parent ATTACH PARTITION with_tagger FOR VALUES IN (1, 2);
CREATE TABLE without_tagger PARTITION OF parent DEFAULT;
SELECT mlc_auto_tag('with_tagger', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO parent VALUES (1, 'roses', NULL), (2, 'roses', NULL), (3, 'roses', '{garden}');
SELECT id, mlc_confirm(parent, 'tags') FROM parent WHERE id > 1 ORDER BY id;
SELECT *, mlc_is_auto(tagged_row => parent, tag_column => 'tags') FROM parent ORDER BY id;
DROP TABLE parent;

-- A visible row's key does not vouch for the text of a hidden one.
CREATE ROLE regress_reader;
GRANT USAGE ON SCHEMA test TO regress_reader;
CREATE TABLE secrets (id int PRIMARY KEY, body text, tags text[]);
SELECT mlc_auto_tag('secrets', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO secrets VALUES (1, 'roses'), (2, 'rye loaf');
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY, ALTER id TYPE text;
CREATE POLICY first ON secrets USING (id = '1');
GRANT SELECT, UPDATE ON secrets TO regress_reader;
SET ROLE regress_reader;
SELECT mlc_is_auto(secrets, 'tags') AS own, mlc_is_auto(guess, 'tags'), mlc_confirm(guess, 'tags')
FROM secrets, (SELECT ROW('1', 'rye loaf', '{baking}')::secrets AS guess) AS g;
RESET ROLE;

-- Another role cannot take the id of a stopped tagger.
SELECT id FROM mlcseq_internal.tagger_ids() WHERE tbl = 'secrets'::regclass \gset
SELECT mlc_stop_tagging('secrets', 'tags');
CREATE TABLE theirs (id int PRIMARY KEY, body text, tags text[]);
ALTER TABLE theirs OWNER TO regress_reader;
SET ROLE regress_reader;
SELECT format($$CREATE TRIGGER t BEFORE INSERT OR UPDATE ON theirs FOR EACH ROW WHEN (true OR ROW(new.tags, new.body) IS NULL)
    EXECUTE FUNCTION mlcseq_internal.tag_row('topics', 'immediate', '{}', %L, 'pg_temp')$$, :id) AS statement \gset
:statement;
RESET ROLE;

-- A table that only has the name of one of Citus's is not used.
SELECT mlc_auto_tag('secrets', 'body', 'tags', 'topics', '{"k": 1}');
SELECT outcome(format($$CREATE TABLE mlc_provenance_%s (LIKE mlcseq.tag_provenance INCLUDING ALL, shard_key int)
    PARTITION BY HASH (tagger) %s$$, :id, CASE WHEN current_setting('server_version_num')::int >= 170000 THEN 'USING heap' END));
INSERT INTO secrets VALUES (3, 'roses') RETURNING tags, mlc_is_auto(secrets, 'tags');
DROP TABLE secrets, theirs;
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;

-- A person's row from before the tagger also counts first after a change of key.
CREATE TABLE twins (id int PRIMARY KEY, body text, tags text[]);
INSERT INTO twins VALUES (1, 'rye loaf', '{baking}'), (2, 'rye loaf', NULL), (3, 'roses', NULL);
SELECT mlc_auto_tag('twins', 'body', 'tags', 'topics', '{"k": 1}');
CALL mlc_backfill('twins', 'tags');
ALTER TABLE twins ALTER id TYPE text;
SELECT *, mlc_is_auto(twins, 'tags') FROM twins ORDER BY id;
DROP TABLE twins;

-- The tags may change their type while the tagger is stopped.
SELECT run($$SELECT mlc_stop_tagging('d', 'tags'); ALTER TABLE d ALTER tags TYPE jsonb USING to_jsonb(tags);
             SELECT mlc_auto_tag('d', 'body', 'tags', 'topics', '{"k": 1}'); UPDATE d SET body = 'roses'$$, 'key', '{}');

-- An upsert is known by any unique index.
CREATE TABLE pages (id serial PRIMARY KEY, url text, site text, body text, tags text[],
                    slug text GENERATED ALWAYS AS (reverse(site)) STORED UNIQUE);
CREATE UNIQUE INDEX ON pages (lower(url)) WHERE url <> '';
SELECT mlc_auto_tag('pages', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO pages (url, site, body, tags) VALUES ('a', 'one', 'roses', '{mine}');
INSERT INTO pages (url, body) VALUES ('A', 'rye loaf')
ON CONFLICT (lower(url)) WHERE url <> '' DO UPDATE SET body = excluded.body, tags = excluded.tags RETURNING body, tags;
INSERT INTO pages (site, body) VALUES ('one', 'brake pads')
ON CONFLICT (slug) DO UPDATE SET body = excluded.body, tags = excluded.tags RETURNING body, tags;

-- A column's default is nobody's, until a person writes or confirms it.
CREATE TABLE defaults (id int PRIMARY KEY, body text, tags text[] NOT NULL DEFAULT '{new}') PARTITION BY HASH (id);
CREATE TABLE defaults_0 PARTITION OF defaults FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE defaults_1 PARTITION OF defaults FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO defaults VALUES (1, 'roses'), (2, 'roses');
SELECT mlc_auto_tag('defaults', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO defaults SELECT id, 'roses' FROM generate_series(3, 5) AS id RETURNING tags, mlc_is_auto(defaults, 'tags');
INSERT INTO defaults VALUES (6, 'roses', '{}') RETURNING tags;
DELETE FROM defaults WHERE id = 6;
SELECT mlc_confirm(defaults, 'tags'), mlc_confirm(defaults, 'tags') FROM defaults WHERE id = 2;
UPDATE defaults SET tags = CASE id WHEN 4 THEN '{new}' ELSE '{}'::text[] END WHERE id >= 4;
UPDATE defaults SET id = id + 10, body = 'rye loaf' WHERE id >= 2;
UPDATE defaults SET id = id + 11 WHERE id >= 2;
CALL mlc_backfill('defaults', 'tags');
SELECT *, mlc_is_auto(defaults, 'tags') FROM defaults ORDER BY id;

-- Rows that are alike in every column are counted, so a person's stay as many as they were.
CREATE TABLE alike (body text, tags text[]);
INSERT INTO alike VALUES ('roses', '{garden}'), ('roses', '{garden}');
SELECT mlc_auto_tag('alike', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO alike SELECT unnest(array_fill('roses'::text, '{3}') || array_fill('rye loaf'::text, '{50}'));
UPDATE alike SET body = 'brake pads' WHERE body = 'roses';
SELECT mlc_promote('topics@2');
CALL mlc_backfill('alike', 'tags');
SELECT body, tags, mlc_is_auto(alike, 'tags'), count(*) FROM alike GROUP BY 1, 2, 3 ORDER BY 1, 2;

-- A backfill renews only what is out of date, and writes a row only if its tags change.
CREATE TABLE docs (id int PRIMARY KEY, body text);
SELECT mlc_auto_tag('docs', 'body', 'tags', 'topics', '{"k": 1}');
INSERT INTO docs VALUES (1, 'rye loaf', NULL), (2, 'rye loaf', '{mine}'), (3, 'roses', NULL);
CREATE TABLE before AS SELECT id, xmin::text AS written_by FROM docs;
CREATE VIEW changes AS SELECT id, tags, mlc_is_auto(docs, 'tags'), docs.xmin::text <> written_by AS is_written
FROM docs JOIN before USING (id) ORDER BY id;
SELECT mlc_tag_batch('docs', 'tags');
SELECT version FROM train('topics', $$SELECT body, replace(upper(labels[1]), 'GARDEN', 'YARD') FROM t$$, '{"promote": "always"}');
CALL mlc_backfill('docs', 'tags', '{"overwrite": false}');
TABLE changes;
SELECT mlc_tag_batch('docs', 'tags'), mlc_tag_batch('docs', 'tags');
TABLE changes;
CALL mlc_backfill('docs', 'tags', '{"overwrite": true}');
TABLE changes;

-- The records of deleted rows, dropped tables and dropped columns go, and hold no text.
CREATE VIEW records AS
SELECT count(*) FROM mlcseq.tag_provenance WHERE tagger IN (SELECT id FROM mlcseq_internal.taggers() WHERE tbl::text IN ('docs', 'alike'));
TABLE records;
DELETE FROM docs WHERE id > 1;
DELETE FROM alike WHERE ctid NOT IN (SELECT min(ctid) FROM alike GROUP BY body, tags);
CALL mlc_backfill('docs', 'tags');
CALL mlc_backfill('alike', 'tags');
TABLE records;
SELECT body, tags, mlc_is_auto(alike, 'tags') FROM alike ORDER BY 1, 2;
SELECT mlc_stop_tagging('alike', 'tags');
ALTER TABLE alike DROP tags;
DROP TABLE pages, defaults;
SELECT mlc_auto_tag('docs', 'body', 'tags', 'topics@1', '{"k": 1}');
SELECT (SELECT count(*) FROM mlcseq.tag_provenance) AS records, (SELECT count(*) FROM mlcseq.stopped_taggers) AS stopped;

-- Training and evaluation read a tagger's tags as NULL, wherever the labels pass through. Of the
-- four rows, one is a person's.
CREATE TABLE notes (id int PRIMARY KEY, body text, own text[]);
SELECT mlc_auto_tag('notes', 'body', 'tags', 'topics@1', '{"k": 1}');
INSERT INTO notes VALUES (1, 'rye loaf', NULL, NULL), (2, 'roses', '{kept}', NULL), (3, 'roses', NULL, NULL),
                         (4, 'brake pads', NULL, '{mine}');
CREATE VIEW renamed AS SELECT tags AS labels, body FROM notes;
SELECT query, rows, labels
FROM unnest(ARRAY[
    'SELECT body, tags FROM notes',
    'SELECT body, tags FROM notes WHERE tags IS NOT NULL ORDER BY tags',
    'SELECT body, labels[1] FROM renamed',
    'SELECT body, tag FROM notes, unnest(tags) AS tag',
    'SELECT body, array_agg(tag) FROM notes, unnest(tags) AS tag GROUP BY id',
    'SELECT body, tags[1] FROM notes GROUP BY body, tags',
    'SELECT DISTINCT body, tags FROM notes',
    'SELECT body, ARRAY(SELECT lower(unnest(tags))) FROM notes',
    $$SELECT body, coalesce(labels, '{}') FROM renamed$$,
    'WITH n AS (TABLE notes) SELECT body, ARRAY(SELECT unnest(tags)) FROM n',
    'SELECT body, (SELECT n.tags FROM notes AS n WHERE n.id = notes.id) FROM notes',
    'SELECT body, tags FROM notes FULL JOIN notes AS n USING (body, tags) WHERE n.id = notes.id',
    'SELECT t.body, n.tags FROM t LEFT JOIN notes AS n ON t.body LIKE ''%'' || n.body',
    'SELECT body, to_jsonb(tags) FROM notes UNION ALL SELECT body, to_jsonb(labels) FROM renamed',
    'SELECT body, coalesce(own, tags) FROM notes',
    $$SELECT body, body FROM notes WHERE tags = '{garden}'$$]) AS query,
    train('echo', query, '{"promote": "always"}');
RESET client_min_messages;
SELECT label, support FROM mlc_evaluate_labels('topics@1', 'SELECT body, tags FROM notes') WHERE support > 0;
SELECT mlc_confirm(notes, 'tags') FROM notes WHERE id = 1;
SELECT mlc_stop_tagging('notes', 'tags');
SELECT label, support FROM mlc_evaluate_labels('topics@1', 'SELECT body, tags FROM notes') WHERE support > 0;

-- A column that never had a tagger has no tags of one.
SELECT mlc_is_auto(notes, 'own'), mlc_confirm(notes, 'own'), mlc_is_auto(NULL::notes, 'tags') FROM notes WHERE id = 2;
SELECT mlc_is_auto(notes, 'Tags') FROM notes;
SELECT mlc_is_auto(renamed, 'labels') FROM renamed;
SELECT outcome($$SELECT mlc_is_auto(n, 'tags') FROM (SELECT tags FROM notes) AS n$$),
       outcome($$SELECT mlc_is_auto(id, 'tags') FROM notes$$), outcome($$SELECT mlc_is_auto(notes, 'ctid') FROM notes$$);
BEGIN READ ONLY;
SELECT mlc_confirm(notes, 'tags') FROM notes;
ROLLBACK;

-- A person's empty list in a row that was dropped or deleted does not claim a later placeholder.
CREATE TABLE waiting (id int PRIMARY KEY, body text, tags text[] NOT NULL DEFAULT '{new}');
SELECT FROM train('waiting', 'TABLE t');
SELECT FROM mlc_auto_tag('waiting', 'body', 'tags', 'waiting', '{"mode": "queued", "k": 1}');
BEGIN;
INSERT INTO waiting VALUES (1, 'rye', '{mine}'), (2, 'rye', '{}'), (3, 'rye', '{}');
INSERT INTO waiting VALUES (1, 'rye', '{}') ON CONFLICT DO NOTHING;
UPDATE waiting SET tags = NULL WHERE id = 1;
DELETE FROM waiting WHERE id = 2;
INSERT INTO waiting VALUES (2, 'rye', NULL), (3, 'rye', NULL) ON CONFLICT DO NOTHING;
SELECT mlc_tag_batch('waiting', 'tags');
TABLE waiting ORDER BY id;
ROLLBACK;

\i sql/include/end.sql
