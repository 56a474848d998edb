-- mlc_backfill and mlc_tag_batch, and the queue as far as one transaction can see it.
\i sql/include/begin.sql

SELECT version FROM train('topics', 'TABLE t');
CREATE TABLE docs (n int, body text, padding char(500) DEFAULT '', tags text[]);
INSERT INTO docs (n, body, tags)
SELECT n, (ARRAY['rye loaf', 'roses', 'zzqx', NULL])[1 + n % 4], CASE WHEN n % 10 = 0 THEN '{mine}'::text[] END
FROM generate_series(1, 2000) AS n;
CREATE VIEW summary AS SELECT body, tags, count(*) FROM docs GROUP BY 1, 2 ORDER BY 1, 2;
SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1, "overwrite": true}');

-- A batch is as large as asked for while there are rows, even after a rollback.
SELECT mlc_tag_batch('docs', 'tags', 0), mlc_tag_batch('docs', 'tags', 7);
BEGIN;
SELECT mlc_tag_batch('docs', 'tags');
ROLLBACK;
SELECT mlc_tag_batch('docs', 'tags', 600) FROM generate_series(1, 4);
TABLE summary;

-- mlc_backfill commits each batch, and leaves people's tags alone unless told otherwise.
ALTER TABLE docs DISABLE TRIGGER ALL;
UPDATE docs SET tags = NULL WHERE tags <> '{mine}';
ALTER TABLE docs ENABLE TRIGGER ALL;
VACUUM FULL docs;
CALL mlc_backfill('docs', 'tags', '{"batch_size": 100}');
TABLE summary;
SELECT count(DISTINCT xmin::text) >= 13 AS in_batches FROM docs WHERE tags <> '{mine}';
SET mlcseq.progress_interval = '1h';
CALL mlc_backfill('docs', 'tags');
CALL mlc_backfill('docs', 'tags', '{"overwrite": true}');
TABLE summary;

CREATE TABLE few AS SELECT 'rye loaf' AS body FROM generate_series(1, 3);
SELECT mlc_auto_tag('few', 'body', 'tags');
SET mlcseq.progress_interval = 0;
DO $$BEGIN CALL mlc_backfill('few', 'tags', '{"batch_size": 2}'); END$$;
SET mlcseq.progress_interval = -1;

-- A bad row does not hold up the others, even if only a deferred trigger objects.
CREATE TABLE picky (n int, body text, tags text[] CHECK (n <> 2 OR tags IS NULL));
INSERT INTO picky SELECT n, 'rye loaf' FROM generate_series(1, 6) AS n;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE 'not this one'; END$$;
SELECT mlc_auto_tag('picky', 'body', 'tags', NULL, '{"k": 1, "when": "1 / (n - 3) < 9"}');
SELECT mlc_tag_batch('picky', 'tags', 2);
CREATE CONSTRAINT TRIGGER refuse AFTER UPDATE ON picky INITIALLY DEFERRED
FOR EACH ROW WHEN (new.n = 5) EXECUTE FUNCTION refuse();
CALL mlc_backfill('picky', 'tags');
SELECT n, tags FROM picky ORDER BY n;
SELECT failed, error FROM mlc_taggers WHERE tbl = 'picky'::regclass;

-- With on_error, it stops at a bad row. What it has committed stays, and a later call goes on.
TRUNCATE picky;
SELECT mlc_stop_tagging('picky', 'tags');
INSERT INTO picky VALUES (1, 'roses'), (5, 'roses'), (6, 'roses');
SELECT mlc_auto_tag('picky', 'body', 'tags', NULL, '{"k": 1, "on_error": "fail"}');
CALL mlc_backfill('picky', 'tags', '{"batch_size": 1}');
SELECT n, tags FROM picky ORDER BY n;
DROP TRIGGER refuse ON picky;
CALL mlc_backfill('picky', 'tags');
SELECT n, tags FROM picky ORDER BY n;
SELECT failed FROM mlc_taggers WHERE tbl = 'picky'::regclass;

-- A row is examined once, however often a bad row has the write tried again, and not at all
-- once it is up to date.
CREATE SEQUENCE examined;
CREATE TABLE counted (n int PRIMARY KEY, body text, tags text[] CHECK (n % 25 <> 0 OR tags IS NULL));
INSERT INTO counted SELECT n, 'rye loaf' FROM generate_series(1, 100) AS n;
SELECT mlc_auto_tag('counted', 'body', 'tags', NULL, '{"k": 1, "when": "nextval(''examined'') > 0"}');
SET client_min_messages = error;
CALL mlc_backfill('counted', 'tags', '{"overwrite": true}');
RESET client_min_messages;
SELECT last_value, (SELECT count(tags) FROM counted), failed FROM examined, mlc_taggers WHERE tbl = 'counted'::regclass;
ALTER TABLE counted DROP CONSTRAINT counted_check;
SELECT mlc_tag_batch('counted', 'tags');
CALL mlc_backfill('counted', 'tags');
SELECT last_value, failed FROM examined, mlc_taggers WHERE tbl = 'counted'::regclass;

-- A trigger that swallows the update does not make the row vanish.
CREATE TABLE swallowed AS SELECT n, 'rye loaf' AS body FROM generate_series(1, 3) AS n;
CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RETURN NULL; END$$;
CREATE TRIGGER zzz BEFORE UPDATE ON swallowed FOR EACH ROW WHEN (new.n = 2) EXECUTE FUNCTION swallow();
SELECT mlc_auto_tag('swallowed', 'body', 'tags', NULL, '{"k": 1}');
SELECT mlc_tag_batch('swallowed', 'tags');
SELECT failed, error FROM mlc_taggers WHERE tbl = 'swallowed'::regclass;

-- A backfill knows its own tags even where the trigger does not fire.
ALTER TABLE swallowed DISABLE TRIGGER ALL;
CALL mlc_backfill('swallowed', 'tags');
SELECT *, mlc_is_auto(swallowed, 'tags') FROM swallowed ORDER BY n;

-- Where an empty list means untagged, a row that gets no label is not counted again and again.
CREATE TABLE required (body text, tags jsonb NOT NULL DEFAULT '[]');
INSERT INTO required VALUES ('zzqx'), ('zzqx'), ('roses');
CREATE TABLE heir () INHERITS (required);
INSERT INTO heir VALUES ('roses');
SELECT mlc_auto_tag('required', 'body', 'tags', NULL, '{"k": 1}');
SELECT mlc_tag_batch('required', 'tags', 1) FROM generate_series(1, 4);
SELECT tableoid::regclass, * FROM required;

BEGIN;
CALL mlc_backfill('docs', 'tags');
ROLLBACK;
CALL mlc_backfill('docs', 'tags', '{"batch": 5}');
CALL mlc_backfill('docs', 'body');
SELECT mlc_tag_batch('docs', 'tags', -1);
BEGIN READ ONLY;
SELECT mlc_tag_batch('docs', 'tags');
ROLLBACK;

-- The queue. No worker sees it before a commit, so mlc_tag_batch takes its part.
BEGIN;
CREATE TABLE queued (day date, ratio float8, body text, PRIMARY KEY (day, ratio));
SELECT mlc_auto_tag('queued', 'body', 'tags', NULL, '{"k": 1, "mode": "queued"}');
CREATE VIEW backlog AS SELECT mode, backlog, failed FROM mlc_taggers WHERE tbl = 'queued'::regclass;
SET LOCAL DateStyle = 'SQL, DMY';
SET LOCAL extra_float_digits = -10;
INSERT INTO queued SELECT '2020-03-04', n / 7.0, 'rye loaf' FROM generate_series(1, 5) AS n;
INSERT INTO queued VALUES ('2020-03-04', 1, NULL, NULL), ('2020-03-04', 2, 'roses', '{mine}');
SET LOCAL DateStyle = 'SQL, MDY';
UPDATE queued SET body = 'roses' WHERE ratio < 0.2;
TABLE backlog;
SELECT count(*) AS entries_that_name_a_row FROM mlcseq.tag_queue AS q
JOIN queued ON day = q.key[1]::date AND ratio = q.key[2]::float8;
UPDATE queued SET tags = '{mine}' WHERE ratio BETWEEN 0.2 AND 0.3;
UPDATE queued SET ratio = 3 WHERE ratio BETWEEN 0.4 AND 0.5;
DELETE FROM queued WHERE ratio BETWEEN 0.5 AND 0.6;
SELECT mlc_tag_batch('queued', 'tags');
SELECT ratio, body, tags FROM queued ORDER BY ratio;
TABLE backlog;

-- A new text takes the old tags away at once.
UPDATE queued SET body = 'brake pads' WHERE ratio = 3 RETURNING tags;
TABLE backlog;
ALTER TABLE queued DROP CONSTRAINT queued_pkey;
INSERT INTO queued VALUES ('2020-01-01', 4, 'roses');
TABLE backlog;
SELECT mlc_stop_tagging('queued', 'tags');
SELECT count(*) AS kept_for_the_next_tagger FROM mlcseq.tag_queue;
ROLLBACK;

-- Queued rows are found again after any change of key, and no others. Each batch is of one row,
-- so it is the queue that gives it, and not the walk over the table that would follow.
CREATE FUNCTION tagged_after(change text) RETURNS TABLE (backlog bigint, tagged text) LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE rekeyed (id int PRIMARY KEY, other int NOT NULL, body text);
    INSERT INTO rekeyed VALUES (1, 2, 'never queued');
    PERFORM mlc_auto_tag('rekeyed', 'body', 'tags', NULL, '{"k": 1, "mode": "queued"}');
    INSERT INTO rekeyed VALUES (2, 3, 'rye loaf'), (3, 1, 'roses');
    EXECUTE 'ALTER TABLE rekeyed ' || change;
    PERFORM mlc_tag_batch('rekeyed', 'tags', 1) FROM generate_series(1, 2);
    RETURN QUERY SELECT t.backlog + t.failed, (SELECT string_agg(body, ', ' ORDER BY body) FROM rekeyed WHERE tags IS NOT NULL)
                 FROM mlc_taggers AS t WHERE tbl = 'rekeyed'::text::regclass;
    DROP TABLE rekeyed;
END$$;
SELECT change, t.* FROM unnest(ARRAY[
    'DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (other)',
    'DROP CONSTRAINT rekeyed_pkey, ADD PRIMARY KEY (other, id)',
    'ALTER id TYPE bigint USING id + 1', 'ALTER id TYPE uuid USING md5(id::text)::uuid']) AS change,
    tagged_after(change) AS t;

-- A partition's bounds do not depend on how the session prints them.
SET TimeZone = 'Asia/Shanghai';
CREATE TABLE events (at timestamptz, body text) PARTITION BY RANGE (at);
CREATE TABLE new_year PARTITION OF events FOR VALUES FROM ('2024-01-01') TO ('2024-01-02');
INSERT INTO events SELECT '2024-01-01'::timestamptz + h * interval '1 hour', 'rye loaf' FROM generate_series(0, 23) AS h;
SELECT mlc_auto_tag('events', 'body', 'tags', 'topics');
CREATE TRIGGER on_parent AFTER UPDATE ON events EXECUTE FUNCTION swallow();
SET DateStyle = 'SQL, DMY';
SELECT mlc_tag_batch('events', 'tags');
RESET DateStyle;
RESET TimeZone;

\i sql/include/end.sql
