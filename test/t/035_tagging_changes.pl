# Whatever happens to a table while its rows wait, each ends up tagged or counted, and no other
# table is held up.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
train($node, 'topics', 'TABLE t');
my ($session, $other) = map { open_session($node) } 1, 2;
my $workers = "FROM pg_stat_activity WHERE backend_type = 'mlcseq tagging'";

sub tagger
{
    my ($table, $texts, $mode) = @_;
    $texts //= 'body';
    $mode //= 'queued';
    return "SELECT FROM mlc_auto_tag('$table', '{$texts}'::name[], 'tags', 'topics', '{\"k\": 1, \"mode\": \"$mode\"}');";
}

sub table { return "CREATE TABLE $_[0] (id int PRIMARY KEY, title text DEFAULT 'the', body text, tags " . ($_[1] // 'text[]') . ');' . tagger($_[0]) }
sub add { return "INSERT INTO $_[0] (id, body) VALUES (" . ($_[1] // 1) . ", 'rye loaf');" }
sub tags { return sql($node, "SELECT string_agg(concat(coalesce(tags::text, '-'), CASE WHEN mlc_is_auto(t, 'tags') THEN '*' END), ' ' ORDER BY id) FROM $_[0] AS t") }

# The table's tags and its count of failed rows, once a transaction's rows have been worked off.
# It reads the queue and not mlc_taggers, which would wake the worker.
sub after
{
    my ($table, $statements) = @_;
    sql($node, "BEGIN; $statements; COMMIT");
    wait_until($node, "count(*) = 0 FROM mlcseq.tag_queue WHERE due < 'infinity'");
    return tags($table) . ' ' . sql($node, "SELECT failed FROM mlc_taggers WHERE tbl = '$table'::regclass");
}

is(after('retyped', table('retyped') . add('retyped') . tagger('retyped', 'title,body') . 'ALTER TABLE retyped ALTER id TYPE bigint'),
    '{baking}* 0', 'a row is found by its key when its text is another');
my $renumber = 'ALTER id TYPE bigint USING id + 10';
is(after('changed', table('changed') . add('changed') . tagger('changed', 'title,body') . "ALTER TABLE changed $renumber"),
    '- 1', 'and counted when both are');
is(after('deleted', table('deleted') . add('deleted') . "INSERT INTO deleted VALUES (2, 'a', 'roses');
        DELETE FROM deleted WHERE id = 2; ALTER TABLE deleted $renumber"),
    '{baking}* 0', 'but not when it has been deleted');

sql($node, 'BEGIN;' . table('stopped') . add('stopped') . add('stopped', 2) . "SELECT mlc_stop_tagging('stopped', 'tags'); COMMIT");
wait_until($node, "count(*) = 0 $workers");
is(after('stopped', "UPDATE stopped SET tags = '{mine}' WHERE id = 2;" . tagger('stopped')),
    '{baking}* {mine} 0', 'the queue outlasts a stop');

for my $rekey (0, 1)
{
    my $name = "default_$rekey";
    is( after($name, table($name, "text[] DEFAULT '{todo}'") . join('', map { add($name, $_) } 1 .. 3) . "
            UPDATE $name SET tags = '{mine}' WHERE id = 2;
            ALTER TABLE $name ALTER tags DROP DEFAULT" . ($rekey ? ", $renumber" : '')),
        '{baking}* {mine} {baking}* 0', "a row that waits with a default that is dropped is tagged ($rekey)");
}

sql($node, 'CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.tags = OLD.tags; RETURN NEW; END$$');
for my $case ([ 'kept_null', 'text[]', '-' ], [ 'kept_default', "text[] DEFAULT '{todo}'", '{todo}' ])
{
    my ($name, $type, $tags) = @$case;
    is(after($name, table($name, $type) . "CREATE TRIGGER keep BEFORE UPDATE ON $name FOR EACH ROW EXECUTE FUNCTION keep();" . add($name)),
        "$tags 1", "$name: a row that a trigger keeps untagged is counted");
    is(sql($node, "SELECT mlc_tag_batch('$name', 'tags')"), 0, 'and mlc_tag_batch comes to an end');
}

sql($node, 'CREATE TABLE parts (id int PRIMARY KEY, body text, tags text[]) PARTITION BY LIST (id);
    CREATE TABLE part (tags text[], body text, id int NOT NULL)');
my $attach = 'ALTER TABLE parts ATTACH PARTITION part DEFAULT;';
my $detach = 'ALTER TABLE parts DETACH PARTITION part;';
after('parts', $attach . tagger('parts') . add('parts', 1) . "INSERT INTO parts VALUES (2, 'rye loaf', '{baking}')");
after('parts', add('parts', 3) . $detach);
is(after('parts', $attach), '{baking}* {baking} - 1', 'a row that waits in a detached partition is counted');
sql($node, "$detach CALL mlc_backfill('parts', 'tags'); $attach");
is(tags('parts'), '{baking}* {baking} -', "a detached partition's records outlast a sweep");
sql($node, "$detach DROP TABLE part; CALL mlc_backfill('parts', 'tags')");
is(sql($node, "SELECT count(*) FROM mlcseq.tag_provenance JOIN mlcseq_internal.taggers() ON id = tagger WHERE tbl = 'parts'::regclass"),
    0, 'until it is dropped');

# The lock is taken before the rows commit, so that the worker cannot be first.
sql($node, table('quick') . table('indexed') . q{
    CREATE FUNCTION hold() RETURNS boolean LANGUAGE sql AS
        $$SELECT pg_advisory_xact_lock_shared(1) WHERE current_setting('application_name') = ''; SELECT true$$;
    CREATE DOMAIN held AS text[] CHECK (hold());} . table('checked', 'held'));
$other->query_safe('BEGIN;' . add('indexed'));
$session->query_safe('BEGIN; ALTER INDEX indexed_pkey SET TABLESPACE pg_default');
$other->query_safe('COMMIT');
for my $id (1, 2)
{
    sql($node, add('quick', $id));
    wait_until($node, 'count(*) = count(tags) FROM quick');
}
is(sql($node, "SELECT count(*) $workers AND wait_event_type = 'Lock'"), 0, "a lock on one table's index holds up no worker");
is(finish_sql($session, 'COMMIT') . after('indexed', 'SELECT'), '{baking}* 0', 'and its row is tagged afterwards');

$session->query_safe('SELECT pg_advisory_lock(1)');
sql($node, add('checked'));
wait_until($node, "count(*) = 1 $workers AND wait_event = 'advisory'");
sql($node, add('quick', 3));
wait_until($node, 'count(*) = count(tags) FROM quick');
is(tags('checked'), '-', "a domain's slow check holds up only its own table");
$session->query_safe('SELECT pg_advisory_unlock(1)');

# Rows without a text cost the backfill no look at their records, so it is the sweep that waits.
sql($node, "CREATE TABLE swept AS SELECT id, NULL::text AS body, '{mine}'::text[] AS tags FROM generate_series(1, 5000) AS id;
    ALTER TABLE swept ADD PRIMARY KEY (id);" . tagger('swept', 'body', 'immediate'));
wait_until($node, "count(*) = 0 $workers");
$session->query_safe('BEGIN; LOCK mlcseq.tag_provenance');
send_sql($other, "CALL mlc_backfill('swept', 'tags');");
wait_until($node, "count(*) = 1 FROM pg_locks WHERE pid = $other->{pid} AND NOT granted");
my $dropper = open_session($node);
send_sql($dropper, 'DROP TABLE swept;');
wait_until($node, "count(*) = 1 FROM pg_locks WHERE pid = $dropper->{pid} AND NOT granted");
$session->query_safe('COMMIT');
is(finish_sql($other) . finish_sql($dropper), '', 'a sweep makes way for DROP TABLE');
$_->quit for $session, $other, $dropper;

sql($node, "CREATE ROLE regress_ann LOGIN; SELECT mlc_grant('topics', 'regress_ann');
    CREATE TABLE tenants (id int PRIMARY KEY, body text, tags text[]);" . tagger('tenants', 'body', 'immediate') . q{
    INSERT INTO tenants VALUES (1, 'rye loaf'), (2, 'rye loaf'), (3, 'roses');
    ALTER TABLE tenants OWNER TO regress_ann, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own ON tenants USING (id % 2 = current_setting('app.tenant')::int)});
train($node, 'topics', "SELECT body, array_replace(labels, 'garden', 'flowers') FROM t");
like(sql_error($node, "SET app.tenant = 1; SET mlcseq.progress_interval = '1h'; CALL mlc_backfill('tenants', 'tags')"),
    qr/^[^\n]*NOTICE:  tagging "tenants": 1 row tagged$/, 'a backfill counts the rows that it has changed');
is(after('tenants', 'SELECT'), '{baking}* {baking}* {flowers}* 0', "and another tenant's tagged rows have not failed");

# An ordinary role cannot drop the extension, so its tables still have the rows that the dump brings.
sql($node, 'CREATE DATABASE shop OWNER regress_ann');
prepare_database($node, 'shop');
$node->safe_psql('shop', q{ALTER TABLE t OWNER TO regress_ann; DROP FUNCTION generate; SET ROLE regress_ann;
    SELECT FROM mlc_train('topics', 'TABLE t'); CREATE TABLE docs (id int PRIMARY KEY, body text, tags text[]);}
      . tagger('docs', 'body', 'immediate') . add('docs') . "SELECT mlc_stop_tagging('docs', 'tags')");
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-U', 'regress_ann', '-Fc', '-f', $dump, 'shop' ], 'an ordinary role dumps');
my (undef, $errors) = run_command([ 'pg_restore', '-U', 'regress_ann', '--clean', '--if-exists', '-d', $node->connstr('shop'), $dump ]);
unlike($errors, qr/duplicate key|tagger_dump/, "and restores the taggers' rows over those that are there");
is($node->safe_psql('shop', "SELECT mlc_is_auto(docs, 'tags') FROM docs"), 't', 'which go with the new table');

# The manual's steps for handing on a model that another role's tagger uses.
my $problem = "SET ROLE regress_ann; SELECT error FROM mlc_taggers";
$node->safe_psql('shop', 'SET ROLE regress_ann;' . tagger('docs', 'body', 'immediate')
      . "RESET ROLE; CREATE ROLE regress_cat; UPDATE mlcseq.models SET owner = 'regress_cat' WHERE name = 'topics'");
like($node->safe_psql('shop', $problem), qr/"topics" .* not granted to the table's owner "regress_ann"/,
    'mlc_taggers tells of a model that has been handed on');
$node->safe_psql('shop', "SELECT mlc_grant('topics', 'regress_ann')");
is($node->safe_psql('shop', "$problem; INSERT INTO docs VALUES (2, 'rye loaf') RETURNING tags"), "\n{baking}", 'until it is granted');
$node->command_ok([ 'pg_dump', '-U', 'regress_ann', '--exclude-table-data=mlcseq_internal.model_dump', '-f', $dump, 'shop' ],
    "the table's owner dumps the rest");

sql($node, 'CREATE DATABASE outdated');
$node->safe_psql('outdated', "CREATE EXTENSION mlcseq VERSION '1.0.0'; CREATE ROLE regress_bob;"
      . slurp_file('test/stored_models/1.0.0/dump.sql') . q{
    CREATE TABLE public.waiting (id int PRIMARY KEY, body text, tags text[]);
    INSERT INTO public.waiting VALUES (1, 'rye loaf');
    INSERT INTO mlcseq.tag_queue VALUES (1, now(), 1, 0, '{1}', NULL);
    CREATE TRIGGER zz_mlc_tag_tags BEFORE INSERT OR UPDATE ON public.waiting FOR EACH ROW
    WHEN (true OR ROW(new.tags, new.body) IS NULL)
    EXECUTE FUNCTION mlcseq_internal.tag_row('topics', 'queued', '{"k": 1}', '1', 'added', 'public, pg_temp')});
$node->safe_psql('outdated', "LOAD 'mlcseq'; ALTER EXTENSION mlcseq UPDATE");
ok($node->poll_query_until('outdated', 'SELECT tags IS NOT NULL FROM waiting'), "an update wakes the queue that 1.0.0 left");

done_testing();
