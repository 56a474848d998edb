# Background training: submitting, watching, waiting and cancelling.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(60000, 3000)');
my $gate = open_session($node);
my $answer = "SELECT count(*), mlc_predict('loaf', 1, 'm') FROM mlc_versions WHERE name = 'm'";
my $is_blocked = training_workers("wait_event_type = 'Lock'");

sub wait_for_no_worker
{
    wait_until($node, 'count(*) = 0 ' . training_workers());
    return;
}

sql($node, 'BEGIN;' . submit_sql('m', 'undone') . 'ROLLBACK');
like(sql_error($node, "CALL mlc_wait('m')"), qr/model "m" has no job/, 'a rollback leaves no job');
like(
    sql_error($node, q{SELECT mlc_train_async('m', 'TABLE t', options => '{"sead": 1}')}),
    qr/Did you mean "seed"/,
    'options are checked at once');
like(
    sql_error($node, 'BEGIN;' . submit_sql('m', 'x') . "CALL mlc_wait('m')"),
    qr/uncommitted changes/,
    'waiting for an uncommitted job is refused');

sql($node, submit_sql('m', 'first'));
wait_for_job($node, 'm', "state = 'done'");
is(sql($node, $answer), '1|{first}', 'a job starts at the commit');
is(job_is($node, 'm', 'progress, version, attempts, error, finished_at >= submitted_at'),
    '1|1|1||t', 'and its row shows the result');
is( sql($node, "DO \$\$BEGIN PERFORM mlc_train_async('m'); CALL mlc_wait('m'); END\$\$; $answer"),
    '2|{first}',
    'mlc_wait commits where it can, and a job can run a recipe again');

sql($node, "SELECT mlc_train_async('same', 'TABLE docs LIMIT 3000'); CALL mlc_wait('same')");
is( sql($node, "SELECT digest FROM mlc_versions WHERE name = 'same'"),
    train($node, 'same', 'TABLE docs LIMIT 3000'),
    'a worker makes the same model as a backend');

like(
    sql_error(
        $node, "\\set VERBOSITY verbose
        SELECT mlc_train_async('m', 'SELECT labels, body FROM t'); CALL mlc_wait('m')"),
    qr/ERROR:  42804: the query's first column must be text.*DETAIL: .*HINT: /s,
    "mlc_wait raises a job's error in full");
like(job_is($node, 'm', 'state, attempts, error'), qr/^failed\|1\|the query's/, 'with no retry');

# While it reads.
$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, submit_sql('m', 'x'));
wait_until($node, "count(*) = 1 $is_blocked");
is(job_is($node, 'm', 'state, phase'), 'running|reading rows', 'the phase is live');
like(sql_error($node, submit_sql('m', 'x')), qr/already has a job/, 'a model has one open job');
like(
    sql_error($node, "SET mlcseq.progress_interval = 0; CALL mlc_wait('m', '10 ms')"),
    qr/NOTICE:  training "m": reading rows.*ERROR:  timed out/s,
    'mlc_wait shows progress and times out');
like(
    sql_error($node, "BEGIN; SET statement_timeout = 50; CALL mlc_wait('m')"),
    qr/statement timeout/,
    'or waits in a transaction that has changed nothing');
is(job_is($node, 'm', 'state'), 'running', 'and the job goes on');

# While it is queued: two jobs fill the seats that training may take.
sql($node, 'BEGIN;' . join('', map { submit_sql($_, $_) } qw(a b c d)) . 'COMMIT');
wait_until($node, "count(*) = 2 $is_blocked");
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'Extension'"));
is(sql($node, "SELECT string_agg(name, '' ORDER BY name) FROM mlc_jobs WHERE state = 'queued'"),
    'bcd', 'jobs past the cap are queued, in order');
is(sql($node, "SELECT mlc_cancel('c'), mlc_cancel('c'), mlc_cancel('none')"),
    't|f|f', 'a queued job is cancelled');
is(sql($node, "SELECT mlc_cancel('m')"), 't', 'and so is one that is reading');
wait_for_job($node, 'b', "state = 'running'");
pass('its worker makes way while the query is still blocked');
like(sql_error($node, "CALL mlc_wait('m')"), qr/was cancelled/, 'mlc_wait tells of the cancel');
$gate->query_safe('SELECT pg_advisory_unlock(1)');
wait_until($node, "count(*) = 0 FROM mlc_jobs WHERE state IN ('queued', 'running')");
is(sql($node, "SELECT string_agg(name, ' ' ORDER BY name) FROM mlc_models"),
    'a b d m same', 'the others all run');
wait_for_no_worker();

$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, q{SELECT mlc_train_async(name, 'SELECT t.* FROM t, pg_advisory_unlock_all() AS unlocked,
    pg_advisory_xact_lock_shared(1 + length(unlocked::text))') FROM unnest('{a,b,d}'::text[]) AS name});
wait_until($node, "count(*) >= 2 $is_blocked");
wait_until($node, 'count(*) = 3 ' . training_workers("wait_event IN ('advisory', 'Extension')"));
is(sql($node, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = 0 AND mode = 'ExclusiveLock'"),
    2, "a job's query cannot give up its worker's seat");
$gate->query_safe('SELECT pg_advisory_unlock(1)');
sql($node, "CALL mlc_wait('a'); CALL mlc_wait('b'); CALL mlc_wait('d')");
wait_for_no_worker();
is(sql($node, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), 0, 'but its exit does');

# While it fits.
sql($node, "SELECT mlc_train_async('m', 'TABLE docs', options => $slow_options)");
wait_for_job($node, 'm', "state = 'running' AND progress > 0 AND eta > '0 s'");
is(sql($node, 'SELECT backend_xmin, backend_xid, xact_start ' . training_workers()),
    '||', 'a worker fits with no snapshot and no transaction');
my $waiter = open_session($node);
send_sql($waiter, "CALL mlc_wait('m');");
wait_until($node,
    "backend_xmin IS NULL AND wait_event = 'Extension' FROM pg_stat_activity WHERE pid = $waiter->{pid}");
sql($node, "SELECT mlc_cancel('m')");
like(finish_sql($waiter), qr/was cancelled/, 'mlc_wait holds none either, and sees the cancel');
$waiter->quit;
wait_for_no_worker();

# While it stores the version, and while it waits for the model's lock.
for my $lock ('LOCK mlcseq.chunks IN SHARE MODE', "SELECT mlc_grant('m', 'public')")
{
    $gate->query_safe("BEGIN; $lock");
    sql($node, submit_sql('m', 'x'));
    wait_until($node, "count(*) = 1 $is_blocked");
    is(job_is($node, 'm', 'phase'), 'storing the model', "blocked by $lock");
    sql($node, "SELECT mlc_cancel('m')");
    wait_for_no_worker();
    $gate->query_safe('ROLLBACK');
}

$gate->query_safe('SELECT pg_advisory_lock(1)');
for my $cancel ("BEGIN; SAVEPOINT s; SELECT mlc_cancel('m'); RELEASE s; SAVEPOINT s; ROLLBACK TO s; COMMIT",
    'SELECT pg_cancel_backend(pid) ' . training_workers())
{
    sql($node, submit_sql('m', 'x'));
    wait_until($node, "count(*) = 1 $is_blocked");
    sql($node, $cancel);
    wait_for_no_worker();
    is(job_is($node, 'm', 'state'), 'cancelled', "no job is stuck after $cancel");
}
is(sql($node, $answer), '2|{first}', 'no cancelled job left a version');

sql($node, submit_sql('a', 'x'));
wait_until($node, "count(*) = 1 $is_blocked");
sql($node, "SELECT mlc_drop('a')");
wait_for_no_worker();
is(job_is($node, 'a', 'state'), 'cancelled', "dropping a model cancels its job");

sql($node, submit_sql('m', 'late'));
wait_until($node, "count(*) = 1 $is_blocked");
is(sql($node, make_sql('m', 'early')), 3, 'a job does not hold up mlc_train');
$gate->query_safe('SELECT pg_advisory_unlock(1)');
is(sql($node, "CALL mlc_wait('m'); $answer"), '4|{late}', 'and takes the next number');

is( sql($node, q{
        SELECT FROM mlc_train_async('same', $$SELECT *, 'test' AS split FROM (TABLE docs LIMIT 99) d
            UNION ALL SELECT *, 'train' FROM t$$, options => '{"promote": "if_better"}');
        CALL mlc_wait('same');
        SELECT max(version), max(version) FILTER (WHERE active) FROM mlc_versions WHERE name = 'same'}),
    '3|2',
    'a job keeps the active version if its own is worse');

# What is rolled back.
for my $call ("mlc_cancel('a')", "mlc_drop('a')")
{
    sql($node, make_sql('a', 'x'));
    for my $undone ("BEGIN; SELECT $call; ROLLBACK",
        "BEGIN; SAVEPOINT outer_one; SAVEPOINT s; SELECT $call; RELEASE s; ROLLBACK TO outer_one; COMMIT")
    {
        $gate->query_safe('SELECT pg_advisory_lock(1)');
        sql($node, submit_sql('a', 'x'));
        wait_until($node, "count(*) = 1 $is_blocked");
        sql($node, $undone);
        $gate->query_safe('SELECT pg_advisory_unlock(1)');
        sql_error($node, "CALL mlc_wait('a')");
        is(job_is($node, 'a', 'state, attempts'), 'done|1', "the job goes on after $undone");
    }
}
for my $case ([ 'ROLLBACK', 'done' ], [ 'COMMIT', 'cancelled' ])
{
    my ($end, $state) = @$case;
    $gate->query_safe('SELECT pg_advisory_lock(1)');
    sql($node, submit_sql('a', 'x'));
    wait_until($node, "count(*) = 1 $is_blocked");
    $gate->query_safe("BEGIN; SELECT mlc_cancel('a'); SELECT pg_advisory_unlock(1)");
    wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'transactionid'"));
    $gate->query_safe(make_sql('a', 'y') . $end);
    wait_for_no_worker();
    is(job_is($node, 'a', 'state'), $state, "a fitted job waits for a cancel's $end, and is not in its way");
}

sql($node, "UPDATE mlcseq.jobs SET finished_at = now() - interval '31 days'");
is(sql($node, submit_sql('m', 'x') . "CALL mlc_wait('m'); SELECT count(*) FROM mlc_jobs"),
    1, 'old jobs are forgotten');

sql($node, "CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
prepare_database($node, 'latin');
is( $node->safe_psql('latin', q{
        SELECT FROM mlc_train_async('m', $$SELECT body, ARRAY[chr(233), chr(201)] FROM t$$);
        CALL mlc_wait('m'); SELECT labels FROM mlc_models}),
    2,
    'a notice from a worker needs no transaction, whatever the encoding');

sql($node, 'CREATE SCHEMA elsewhere; CREATE TABLE elsewhere.t AS SELECT body, 1 AS label FROM t');
my $job = sql($node, q{SET search_path = elsewhere, public;
    SELECT mlc_train_async('far', 'TABLE t', taxonomy => 'SELECT 1 AS label, 2 AS parent')});
is(job_is($node, 'far', 'job'), $job, 'a submission returns its job');
is(sql($node, "CALL mlc_wait('far'); SELECT label, parent FROM mlc_hierarchy WHERE name = 'far' ORDER BY 1"),
    "1|2\n2|", "which has the taxonomy, and the submitter's search path");

$gate->quit;
unlike(slurp_file($node->logfile), qr/terminated by signal|WARNING/, 'nothing upset the server');
done_testing();
