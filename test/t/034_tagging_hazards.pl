# No row falls out of the queue or a backfill, and nothing makes either cost more than its rows.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
$node->append_conf('postgresql.conf', 'autovacuum = off');
$node->restart;
train($node, 'topics', 'TABLE t');
my ($session, $other) = map { open_session($node) } 1, 2;
my $workers = "FROM pg_stat_activity WHERE backend_type = 'mlcseq tagging'";

sub queued_table
{
    my ($name, $options) = @_;
    $options = $options ? ", $options" : '';
    return "CREATE TABLE $name (id int PRIMARY KEY, n int, body text);
        SELECT mlc_auto_tag('$name', 'body', 'tags', 'topics', '{\"k\": 1, \"mode\": \"queued\"$options}');";
}

sub fill { return "INSERT INTO $_[0] (id, body) SELECT id, 'rye loaf' FROM generate_series($_[1], $_[2]) AS id;" }
sub counts { return sql($node, "SELECT backlog, failed, error FROM mlc_taggers WHERE tbl = '$_[0]'::regclass") }
sub wait_for_tags { return wait_until($node, "count(*) = 0 FROM $_[0] AND tags IS NULL") }
sub wait_for_exit { return wait_until($node, "count(*) = 0 $workers") }

# Triggers that hold their worker while the session has advisory lock 1, on more tables than there
# are seats.
my @slow = map { "slow_$_" } 1 .. 4;
sql($node, q{CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS
    $$BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END$$;} . queued_table('quick'));
sql($node, queued_table($_) . "CREATE TRIGGER hold BEFORE UPDATE ON $_ FOR EACH ROW EXECUTE FUNCTION hold()") for @slow;
$session->query_safe('SELECT pg_advisory_lock(1)');
sql($node, join '', 'BEGIN;', (map { fill($_, 1, 3) } @slow), fill('quick', 1, 3), 'COMMIT');
wait_for_tags('quick WHERE true');
wait_until($node, "count(*) = 4 $workers AND wait_event = 'advisory'");
sql($node, fill('quick', 4, 6));
wait_for_tags('quick WHERE true');
is(counts('slow_1'), '3|0|', "slow triggers hold up their own tables' rows and no others");

sql($node, "SELECT pg_terminate_backend(pid, 60000) $workers");
$session->query_safe('SELECT pg_advisory_unlock(1)');
wait_for_tags("$_ WHERE true") for @slow;
pass('workers that are terminated come back by themselves');
wait_for_exit();

sql($node, q{
    CREATE TABLE parts (id int PRIMARY KEY, body text) PARTITION BY LIST (id);
    CREATE TABLE first PARTITION OF parts FOR VALUES IN (1);
    CREATE TABLE rest PARTITION OF parts DEFAULT;
    SELECT mlc_auto_tag('parts', 'body', 'tags', 'topics', '{"k": 1, "mode": "queued"}')});
$session->query_safe(fill('parts', 1, 5) =~ s/^/BEGIN; /r . 'COMMIT AND CHAIN; LOCK first');
sql($node, fill('rest', 6, 9));
wait_for_tags('rest WHERE true');
$session->query_safe('COMMIT');
wait_for_tags('parts WHERE true');
pass('a locked partition holds up no other');
wait_for_exit();

# The worker waits in the condition of a first row until the others are locked.
sql($node, q{
    CREATE SEQUENCE examined;
    CREATE FUNCTION examine(id int) RETURNS boolean LANGUAGE sql AS $$
        SELECT pg_advisory_xact_lock_shared(1) WHERE id = 0 AND current_setting('application_name') = '';
        SELECT nextval('examined') WHERE id > 0 AND current_setting('application_name') = '';
        SELECT true
    $$;} . queued_table('locked', '"when": "examine(id)"'));
$session->query_safe('SELECT pg_advisory_lock(1);' . fill('locked', 0, 0));
wait_until($node, "count(*) = 1 $workers AND wait_event = 'advisory'");
$session->query_safe(fill('locked', 1, 300) . 'BEGIN; UPDATE locked SET n = 1 WHERE id > 0; SELECT pg_advisory_unlock(1)');
my $entries = "SELECT string_agg(xmin || ' ' || xmax, ' ' ORDER BY key) FROM mlcseq.tag_queue WHERE key[1]::int BETWEEN 1 AND 300";
my $before = sql($node, $entries);
for my $id (301 .. 303)
{
    sql($node, fill('locked', $id, $id));
    wait_for_tags("locked WHERE id = $id");
}
is(sql($node, $entries), $before, 'the entries of locked rows are not written while the worker passes them');
is(sql($node, 'SELECT last_value FROM examined') . ' ' . counts('locked'), '3 300|0|', 'nor are the rows predicted');
# After a commit, a row that the worker had just read would rightly be read again.
$session->query_safe('ROLLBACK');
wait_for_tags('locked WHERE true');
is(sql($node, 'SELECT last_value FROM examined'), 303, 'until they are free, and then once');

sql($node, q{
    CREATE ROLE regress_ann;
    SELECT mlc_grant('topics', 'regress_ann');} . queued_table('tenants') . q{
    ALTER TABLE tenants OWNER TO regress_ann, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON tenants USING (n::text = current_setting('app.tenant', true));
    INSERT INTO tenants VALUES (1, 1, 'roses'), (2, 2, 'roses')});
wait_until($node, 'sum(backlog) = 0 FROM mlc_taggers');
like(counts('tenants'), qr/^0\|2\|row-level security hides/, 'rows that a policy hides are counted');
sql($node, "SET app.tenant = 1; CALL mlc_backfill('tenants', 'tags')");
like(counts('tenants') . sql($node, 'SELECT id FROM tenants WHERE tags IS NULL'),
    qr/^0\|1\|row-level.*"2$/, 'until a backfill that can see them');

sql($node, queued_table('rekeyed') . 'BEGIN;' . fill('rekeyed', 1, 200)
      . 'UPDATE rekeyed SET n = 201 - id; ALTER TABLE rekeyed DROP id, ADD PRIMARY KEY (n); COMMIT');
wait_for_tags('rekeyed WHERE true');
sql($node, "BEGIN; INSERT INTO rekeyed VALUES (0, 'roses'); ALTER TABLE rekeyed DROP CONSTRAINT rekeyed_pkey; COMMIT");
wait_until($node, 'sum(backlog) = 0 FROM mlc_taggers');
like(counts('rekeyed'), qr/^0\|1\|.*no primary key/, 'rows follow a new key, and are counted if there is none');

# A row on the last page moves to the first while the backfill is between the two.
sql($node, q{
    CREATE TABLE moving (id int, n int, body text, padding text);
    ALTER TABLE moving ALTER padding SET STORAGE PLAIN;
    INSERT INTO moving SELECT id, 0, 'roses', repeat('x', 5000) FROM generate_series(-9, 100) AS id;
    DELETE FROM moving WHERE id < 0;
    CREATE FUNCTION pause(id int) RETURNS boolean LANGUAGE sql AS $$
        SELECT pg_advisory_xact_lock_shared(1) WHERE id = 0;
        SELECT id > 0
    $$;
    SELECT mlc_auto_tag('moving', 'body', 'tags', 'topics', '{"k": 1, "when": "pause(id)"}')});
sql($node, 'VACUUM moving');
my $waiting = "count(*) = 1 FROM pg_locks WHERE pid = $other->{pid} AND NOT granted";
$session->query_safe('SELECT pg_advisory_lock(1)');
send_sql($other, "CALL mlc_backfill('moving', 'tags', '{\"batch_size\": 1}');");
wait_until($node, $waiting);
my $move = 'UPDATE moving SET n = n + 1 WHERE id = 100 RETURNING (ctid::text::point)[0] < 9';
is(sql($node, $move), 't', 'a row moves to a page that a backfill has passed');
send_sql($session, "SELECT pg_advisory_unlock(1); SELECT pg_advisory_lock(1);");
finish_sql($session);
wait_until($node, $waiting);
sql($node, $move);
$session->query_safe('SELECT pg_advisory_unlock(1)');
is(finish_sql($other) . sql($node, 'SELECT id FROM moving WHERE tags IS NULL'), 0, 'and again, and is tagged all the same');

sub index_entries_read
{
    wait_for_exit();
    return sql($node, "SELECT idx_tup_read FROM pg_stat_all_indexes WHERE indexrelname = 'tag_queue_pkey'");
}
sql($node, queued_table('long'));
$session->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT');
my $read = index_entries_read();
sql($node, fill('long', 1, 20000));
cmp_ok(index_entries_read() - $read, '<', 10 * 20000, 'an old snapshot does not have the queue read again for each batch');
$session->query_safe('COMMIT');
is(sql($node, 'SELECT count(tags) FROM long'), 20000, 'and it is worked off');

is( sql($node, q{
        CREATE TABLE hashed (id int, body text) PARTITION BY HASH (id);
        DO $$BEGIN FOR i IN 0 .. 19 LOOP
            EXECUTE format('CREATE TABLE hashed_%s PARTITION OF hashed FOR VALUES WITH (MODULUS 20, REMAINDER %1$s)', i);
        END LOOP; END$$;
        INSERT INTO hashed SELECT id, 'roses' FROM generate_series(1, 400) AS id;
        SELECT FROM mlc_auto_tag('hashed', 'body', 'tags', 'topics');
        BEGIN;
        SELECT FROM mlc_tag_batch('hashed', 'tags', 3);
        SELECT count(DISTINCT relation) FROM pg_locks WHERE pid = pg_backend_pid() AND relation::regclass::text LIKE 'hashed\_%';
        COMMIT}),
    1, "a batch opens its own hash partition, and not all the others");

sql($node, q{
    CREATE TABLE churn (id serial PRIMARY KEY, body text);
    SELECT mlc_auto_tag('churn', 'body', 'tags', 'topics')});
my $records = "SELECT count(*) FROM mlcseq.tag_provenance JOIN mlcseq_internal.taggers() ON id = tagger WHERE tbl = 'churn'::regclass";
sql($node, "TRUNCATE churn; INSERT INTO churn (body) SELECT 'roses' FROM generate_series(1, 1000)") for 1 .. 40;
wait_until($node, "($records) < 20000");
is(sql($node, "SELECT bool_and(mlc_is_auto(churn, 'tags')) FROM churn"), 't', 'the records of deleted rows go by themselves, and no others');

sql($node, "INSERT INTO churn (body) SELECT 'roses' FROM generate_series(1, 10000); DELETE FROM churn WHERE id % 2 = 0");
# A backfill leaves the sweep to a worker that is at it, whose snapshot may be from before the delete.
wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'mlcseq upkeep'");
$session->query_safe('BEGIN; SELECT FROM churn LIMIT 1');
sql($node, "BEGIN; LOCK churn IN SHARE MODE; COMMIT; CALL mlc_backfill('churn', 'tags')");
$session->query_safe('COMMIT');
wait_until($node, "($records) = (SELECT count(*) FROM churn)");
pass('a large table is swept beside other locks');

# The second insert waits for the first one's row to go.
for my $key ('PRIMARY KEY', 'UNIQUE')
{
    sql($node, "DROP TABLE IF EXISTS raced; CREATE TABLE raced (id int $key, body text);" . q{
        SELECT mlc_auto_tag('raced', 'body', 'tags', 'topics', '{"k": 1}');} . fill('raced', 1, 1));
    my $tags = sql($node, 'SELECT tags FROM raced');
    $session->query_safe('BEGIN; DELETE FROM raced');
    send_sql($other, "INSERT INTO raced VALUES (1, 'rye loaf', '$tags');");
    wait_until($node, $waiting);
    $session->query_safe('COMMIT');
    finish_sql($other);
    is(sql($node, "SELECT tags, mlc_is_auto(raced, 'tags') FROM raced"), "$tags|f", "$key: tags given for a row that is being deleted are a person's");
}

# Returns how often the statements search the records, and how many index entries that reads.
sub provenance_reads
{
    my $index = "'mlcseq.tag_provenance_pkey'::regclass";
    my $output = sql($node, "BEGIN; $_[0]\nSELECT pg_stat_get_xact_numscans($index), pg_stat_get_xact_tuples_returned($index); ROLLBACK");
    return $output =~ /(\d+)\|(\d+)$/;
}
my $equal = 2000;
my $install = q{SELECT FROM mlc_auto_tag('equal', 'body', 'tags', 'topics', '{"k": 1}');};
my $keyed = 'CREATE TABLE equal (id int PRIMARY KEY, body text);' . $install . fill('equal', 1, $equal);
my $confirm = "SELECT count(mlc_confirm(equal, 'tags')) FROM equal;";
my $keyless = 'CREATE TABLE equal (id int, body text, tags text[]);';
my %on_equal_rows = (
    'confirming' => $keyed . $confirm,
    'confirming under a new key' => "$keyed ALTER TABLE equal ALTER id TYPE text; $confirm",
    'confirming without a key' => "$keyless $install INSERT INTO equal SELECT 0, 'roses' FROM generate_series(1, $equal); $confirm",
    'asking after updates' => "$keyed UPDATE equal SET tags = '{x}'; UPDATE equal SET tags = '{baking}'; UPDATE equal SET tags = NULL;
        SELECT count(mlc_is_auto(equal, 'tags')) FROM equal;",
    'installing' => "$keyless INSERT INTO equal SELECT id, 'roses', '{x}' FROM generate_series(1, $equal) AS id; $install",
    'installing on copies' => "$keyless INSERT INTO equal SELECT 0, 'roses', '{x}' FROM generate_series(1, $equal); $install");
cmp_ok((provenance_reads($on_equal_rows{$_}))[1], '<', 50 * $equal, "$_ is linear in equal rows") for sort keys %on_equal_rows;

sql($node, "CREATE TABLE equal (id int PRIMARY KEY, body text, tags text[]);
    INSERT INTO equal SELECT -id, 'rye loaf', '{baking}' FROM generate_series(1, 100) AS id; $install DELETE FROM equal");
my $copy = "COPY equal (id, body) FROM stdin;\n" . join('', map { "$_\trye loaf\n" } 1 .. $equal, -1) . "\\.\n";
cmp_ok((provenance_reads($copy))[0], '<', 50, "COPY does not search for each row, although people have records");
is(sql($node, $copy . "SELECT bool_and(mlc_is_auto(equal, 'tags')) FROM equal"), 't', 'and finds the one of a deleted row');

# With the schema restored first, the trigger fires for the restored rows.
sql($node, 'CREATE DATABASE source; CREATE DATABASE in_steps');
$node->safe_psql('source', q{
    CREATE EXTENSION mlcseq;
    SELECT mlc_train('topics', $$VALUES ('rye loaf', 'baking'), ('roses', 'garden')$$);
    CREATE TABLE docs (id int PRIMARY KEY, body text, tags text[] DEFAULT '{}');
    SELECT mlc_auto_tag('docs', 'body', 'tags', 'topics', '{"k": 1}');
    INSERT INTO docs VALUES (1, 'roses', DEFAULT), (2, 'roses', '{garden}'), (3, 'roses', DEFAULT);
    UPDATE docs SET tags = '{}' WHERE id = 3});
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'source' ], 'pg_dump');
$node->command_ok([ 'pg_restore', '--exit-on-error', $_, '-d', 'in_steps', $dump ], "pg_restore $_") for qw(-s -a);
is($node->safe_psql('in_steps', "CALL mlc_backfill('docs', 'tags'); SELECT tags, mlc_is_auto(docs, 'tags') FROM docs ORDER BY id"),
    "{garden}|t\n{garden}|f\n{}|f", 'a restore in two steps keeps whose tags they are');

$_->quit for $session, $other;
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;
like(sql_error($node, $_), qr/WARNING:  could not start a worker.*max_worker_processes/s, "with no free process: $_")
  for fill('quick', 7, 7), "SELECT mlc_train_async('topics')";
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->restart;
sql($node, "BEGIN READ ONLY; SELECT mlc_predict('rye'); ROLLBACK");
wait_for_tags('quick WHERE true');
wait_until($node, "state = 'done' FROM mlcseq.jobs");
pass('after a restart, a prediction wakes the queue and the jobs');

done_testing();
