# Queued tagging with a real worker and no preloading.
use strict;
use warnings;

use Test::More;

use MlcseqTest;

my $node = start_node();
train($node, 'topics', 'TABLE t');

# The condition holds the worker, and nobody else, between reading a row and writing it.
sql($node, q{
    CREATE ROLE regress_ann;
    GRANT CREATE ON SCHEMA public TO regress_ann;
    SELECT mlc_grant('topics', 'regress_ann');
    SET ROLE regress_ann;
    CREATE FUNCTION gate() RETURNS boolean LANGUAGE sql AS $$
        SELECT pg_advisory_xact_lock_shared(1) WHERE current_setting('application_name') = '';
        SELECT true
    $$;
    CREATE TABLE docs (id int PRIMARY KEY, body text);
    SELECT mlc_auto_tag('docs', 'body', 'tags', NULL, '{"k": 1, "mode": "queued", "when": "gate()"}');
    CREATE TABLE parts (region text, id int, body text, PRIMARY KEY (region, id))
        PARTITION BY LIST (region);
    CREATE TABLE north PARTITION OF parts FOR VALUES IN ('north');
    CREATE TABLE south (body text, id int NOT NULL, region text NOT NULL);
    ALTER TABLE parts ATTACH PARTITION south DEFAULT;
    SELECT mlc_auto_tag('parts', 'body', 'tags', NULL, '{"k": 1, "mode": "queued"}');
});
my $session = open_session($node);
my $worker = "FROM pg_stat_activity WHERE backend_type = 'mlcseq tagging'";

sub drain
{
    wait_until($node, 'sum(backlog) = 0 FROM mlc_taggers');
    return;
}

sub tags_of
{
    my ($rows) = @_;
    drain();
    return sql($node, "SELECT string_agg(coalesce(tags::text, '-'), ' ' ORDER BY id) FROM $rows");
}

# Runs $change while the worker has read the row that $write queued, but has not yet written it.
sub while_worker_is_held
{
    my ($write, $change) = @_;
    $session->query_safe("SELECT pg_advisory_lock(1); $write");
    wait_until($node, "count(*) = 1 $worker AND pg_blocking_pids(pid) = '{$session->{pid}}'");
    $session->query_safe("$change; SELECT pg_advisory_unlock(1)");
    return;
}

is(sql($node, "INSERT INTO docs VALUES (1, 'rye loaf') RETURNING tags IS NULL"),
    't', 'the statement does not predict');
is(tags_of('docs'), '{baking}', 'a worker does');
sql($node, "UPDATE docs SET body = 'roses'");
is(tags_of('docs'), '{garden}', 'and again for a new text');
wait_until($node, "count(*) = 0 $worker");
pass('it exits when the queue is empty');

sql($node, "COPY parts (region, id, body) FROM stdin;\n"
      . join('', map { ($_ % 2 ? 'north' : 'south') . "\t$_\trye loaf\n" } 1 .. 1000) . "\\.\n");
sql($node, "UPDATE parts SET region = 'south', body = 'roses' WHERE id = 1");
is(tags_of("parts WHERE tags IS DISTINCT FROM '{baking}'"),
    '{garden}', 'COPY into partitions, and a row that moves between them');

sql($node, q{
    CREATE TABLE history (id int, body text, tags text[], writer name);
    GRANT INSERT ON history TO regress_ann;
    CREATE FUNCTION record() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO history VALUES (NEW.id, NEW.body, NEW.tags, current_user); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER record AFTER UPDATE ON docs INITIALLY DEFERRED
        FOR EACH ROW WHEN (new.tags IS NOT NULL) EXECUTE FUNCTION record();
});
while_worker_is_held("INSERT INTO docs VALUES (2, 'rye loaf')",
    "UPDATE docs SET body = 'brake pads' WHERE id = 2");
drain();
is(sql($node, 'SELECT DISTINCT body, tags, writer FROM history'),
    'brake pads|{cycling}|regress_ann', 'tags for an older text are never written, and the owner writes');

while_worker_is_held("INSERT INTO docs VALUES (3, 'rye loaf')",
    "UPDATE docs SET tags = '{mine}' WHERE id = 3");
is(tags_of('docs WHERE id = 3'), '{mine}', "a person's tags that arrive first are kept");

while_worker_is_held(
    "INSERT INTO docs VALUES (4, 'rye loaf'), (5, 'roses'), (6, 'roses')",
    'UPDATE docs SET id = 7 WHERE id = 4; DELETE FROM docs WHERE id = 5');
is(tags_of('docs WHERE id > 3'), '{garden} {baking}', 'a row may change its key or go');

while_worker_is_held(
    "INSERT INTO docs VALUES (8, 'rye loaf'), (9, 'roses')",
    'BEGIN; SELECT FROM docs WHERE id = 8 FOR UPDATE');
wait_until($node, 'tags IS NOT NULL FROM docs WHERE id = 9');
is(sql($node, 'SELECT sum(backlog), sum(failed) FROM mlc_taggers'),
    '1|0', 'a locked row waits, and holds up no other');
$session->query_safe('LOCK docs');
sql($node, "INSERT INTO parts VALUES ('north', 0, 'roses')");
wait_until($node, 'tags IS NOT NULL FROM parts WHERE id = 0');
pass('nor does a locked table');
$session->query_safe('COMMIT');
is(tags_of('docs WHERE id = 8'), '{baking}', 'the row is tagged once it is free');

while_worker_is_held("INSERT INTO docs VALUES (10, 'roses')",
    "SELECT pg_terminate_backend(pid, 60000) $worker");
sql($node, "INSERT INTO docs VALUES (11, 'roses')");
is(tags_of('docs WHERE id >= 10'), '{garden} {garden}', 'the next worker takes over from one ended');

sql($node, q{
    CREATE SEQUENCE attempts;
    GRANT USAGE ON SEQUENCE attempts TO regress_ann;
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
        $$BEGIN RAISE 'refused at attempt %', nextval('attempts'); END$$;
    CREATE TRIGGER picky AFTER UPDATE ON parts FOR EACH ROW
        WHEN (new.id < -1 AND new.tags = '{garden}') EXECUTE FUNCTION refuse();
    INSERT INTO parts SELECT 'north', id, 'roses' FROM generate_series(2001, 2100) AS id
    UNION ALL VALUES ('north', -2, 'roses'), ('north', -3, 'roses');
});
my $failures = "SELECT failed, error FROM mlc_taggers WHERE tbl = 'parts'::regclass";
is(tags_of('parts WHERE tags IS NULL'), '- -', 'bad rows do not block the rest');
like(sql($node, $failures), qr/^2\|.*refused at attempt/, 'they are given up');
my $attempts = sql($node, 'SELECT last_value FROM attempts');
sql($node, "UPDATE parts SET body = 'rye loaf' WHERE id = -2");
is(tags_of('parts WHERE id < 0'), '- {baking}', 'a new text is a new start');
is(sql($node, 'SELECT last_value FROM attempts'), $attempts, 'and the other is not tried again');
like(sql($node, $failures), qr/^1\|/, 'so one failure is left');
sql($node, "DROP TRIGGER picky ON parts; CALL mlc_backfill('parts', 'tags')");
is(tags_of('parts WHERE id < 0') . sql($node, $failures),
    '{garden} {baking}0|', 'which mlc_backfill clears');

sql($node, "SELECT mlc_revoke('topics', 'regress_ann'); INSERT INTO parts VALUES ('north', -4, 'roses')");
drain();
like(sql($node, $failures), qr/^1\|permission denied for model/, "the worker has the owner's rights");
sql($node, "SELECT mlc_grant('topics', 'regress_ann')");

sql($node, q{
    BEGIN;
    INSERT INTO docs VALUES (12, 'roses');
    ALTER TABLE docs RENAME TO papers;
    ALTER TABLE papers RENAME body TO "The Text";
    ALTER TABLE papers RENAME id TO "The Key";
    DROP TRIGGER record ON papers;
    INSERT INTO parts VALUES ('north', -5, 'roses');
    DROP TABLE parts;
    COMMIT;
});
is(tags_of('papers AS p (id) WHERE id = 12'), '{garden}', 'tables may be renamed or dropped meanwhile');
sql($node, "SELECT mlc_stop_tagging('papers', 'tags')");
is(sql($node, 'SELECT count(*) FROM mlcseq.tag_queue'), 0, "and a dropped table's entries go");

# One worker serves the tables of two owners, which need not be able to log in.
sql($node, q{
    CREATE ROLE regress_bob;
    SELECT mlc_grant('topics', 'public');
    CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        NEW.writer = session_user;
        IF NEW.id = 2 THEN CREATE TEMPORARY TABLE leftover (); END IF;
        RETURN NEW;
    END $$});
sql($node, qq{
    CREATE TABLE of_$_ (id int PRIMARY KEY, body text, writer name);
    ALTER TABLE of_$_ OWNER TO regress_$_;
    CREATE TRIGGER sign BEFORE UPDATE ON of_$_ FOR EACH ROW EXECUTE FUNCTION sign();
    SELECT mlc_auto_tag('of_$_', 'body', 'tags', NULL, '{"mode": "queued"}')}) for qw(ann bob);
sql($node, "BEGIN; INSERT INTO of_ann VALUES (1, 'loaf'), (2, 'loaf');
    INSERT INTO of_bob VALUES (1, 'loaf'); COMMIT");
drain();
is(sql($node, 'SELECT a.writer, b.writer FROM of_ann AS a JOIN of_bob AS b USING (id)'),
    'regress_ann|regress_bob', "the worker's session_user is the table's owner");
like(sql($node, 'SELECT max(error) FROM mlc_taggers'),
    qr/security-restricted/, 'who can leave nothing in its session for the next');

sql($node, "CREATE TABLE prompt (body text); SELECT mlc_auto_tag('prompt', 'body', 'tags')");
$session->query_safe('BEGIN; LOCK mlcseq.models');
like(sql_error($node, "SET lock_timeout = 10; INSERT INTO prompt VALUES ('loaf')"),
    qr/ERROR: .*lock timeout/, 'a lock timeout is not the fault of a row');

$session->quit;
done_testing();
