# Jobs outlive their workers and the server, a bounded number of times.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

use MlcseqTest;

my $node = start_node();
$node->append_conf('postgresql.conf', 'restart_after_crash = on');
$node->restart;
sql($node, make_sql('m', 'good'));

# A job's query sleeps until the gate is opened. Unlike a lock, the gate survives a crash.
my $gate = q{
    CREATE TABLE gate AS SELECT false AS is_open;
    CREATE FUNCTION pass_gate() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        WHILE NOT (SELECT is_open FROM gate) LOOP PERFORM pg_sleep(0.02); END LOOP;
        RETURN true;
    END$$};
sql($node, $gate);

sub gated_sql
{
    my ($model, $label) = @_;
    return "UPDATE gate SET is_open = false;
        SELECT FROM mlc_train_async('$model', 'SELECT body, ''$label'' FROM t WHERE pass_gate()');";
}

sub wait_at_gate
{
    my ($model, $attempt) = @_;
    wait_for_job($node, $model, "phase = 'reading rows' AND attempts = $attempt");
    return;
}

sub open_gate
{
    sql($node, 'UPDATE gate SET is_open = true');
    return;
}

sub kill_worker
{
    my $log_size = -s $node->logfile;
    kill 'KILL', sql($node, 'SELECT pid ' . training_workers("state = 'active'"));
    $node->wait_for_log(qr/ready to accept connections/, $log_size);
    return;
}

# The versions that have chunks, those that have a row, and the active one's answer.
sub stored
{
    return sql($node,
        "SELECT (SELECT count(DISTINCT version) FROM mlcseq.chunks WHERE name = 'm'), count(*),
                mlc_predict('loaf', 1, 'm') FROM mlc_versions WHERE name = 'm'");
}

sql($node, gated_sql('m', 'never'));
for my $attempt (1 .. 3)
{
    wait_at_gate('m', $attempt);
    kill_worker();
    is(stored(), '1|1|{good}', "the last good version answers after SIGKILL $attempt");
}
is(job_is($node, 'm', 'state, attempts'), 'failed|3', 'the third loss fails the job');
like(sql_error($node, "CALL mlc_wait('m')"), qr/worker was lost 3 times/, 'and mlc_wait says so');

# Killed with the version's row written and its chunks not.
my $blocker = open_session($node);
$blocker->query_safe('BEGIN; LOCK mlcseq.chunks IN SHARE MODE');
sql($node, submit_sql('m', 'second'));
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'relation'"));
kill_worker();
$blocker->{run}->kill_kill;
wait_for_job($node, 'm', "state = 'done' AND attempts = 2");
is(stored(), '2|2|{second}', 'a job that was killed while storing is run again, whole');

# Stopped while its threads run. The second attempt finds little to do.
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(60000, 3000)');
sql($node, "SELECT mlc_train_async('m', 'TABLE docs', options => $slow_options)");
wait_for_job($node, 'm', 'progress > 0');
sql($node, "TRUNCATE docs; INSERT INTO docs VALUES ('loaf', '{third}')");
sql($node, 'SELECT pg_terminate_backend(pid) ' . training_workers());
wait_for_job($node, 'm', "state = 'done' AND attempts = 2");
is(stored(), '3|3|{third}', 'so is one that was terminated while fitting');

# Nothing signals a worker when the postmaster dies, and a new one cannot start while it lives.
if (-d "/proc/$$")
{
    sql($node, 'TRUNCATE docs; INSERT INTO docs SELECT * FROM generate(60000, 3000)');
    sql($node, "SELECT mlc_train_async('orphan', 'TABLE docs', options => $slow_options)");
    wait_for_job($node, 'orphan', 'progress > 0');
    sql($node, 'TRUNCATE docs; INSERT INTO docs TABLE t');
    my @processes = split /\n/, sql($node, 'SELECT pid FROM pg_stat_activity');
    push @processes, $node->{_pid};
    my $log_size = -s $node->logfile;
    $node->kill9;
    $node->wait_for_log(qr/FATAL: .*\n.*CONTEXT:  job for model "orphan"/, $log_size);
    pass('a worker stops fitting when the postmaster dies');

    # Where init reaps no orphans, the dead postmaster would seem to hold its lock files.
    usleep(10_000) while grep { (eval { slurp_file("/proc/$_/stat") } // '') =~ /\) [^Z]/ } @processes;
    unlink $node->data_dir . '/postmaster.pid', glob $node->host . '/.s.PGSQL.*.lock';
    $node->start;
    sql($node, "CALL mlc_wait('orphan')");
    is(job_is($node, 'orphan', 'state, attempts, version'), 'done|2|1', 'and its job is run again');
}

sql($node, gated_sql('m', 'fourth'));
wait_at_gate('m', 1);
$node->stop('immediate');
$node->start;
is(job_is($node, 'm', 'state, phase'), 'queued|', 'after an immediate shutdown it is not running');
is(stored(), '3|3|{third}', 'and the last good version answers');
like(sql_error($node, submit_sql('m', 'x')), qr/already has a job/, 'a refused submission');
wait_at_gate('m', 2);
pass('still starts a worker for it');
$node->restart;
open_gate();
sql($node, "CALL mlc_wait('m')");
is(stored(), '4|4|{fourth}', 'and so does mlc_wait');

sql($node, gated_sql('m', 'never'));
wait_at_gate('m', 1);
sql($node, 'UPDATE mlcseq.jobs SET attempts = 3 WHERE finished_at IS NULL');
$node->restart;
is(job_is($node, 'm', 'state'), 'failed', 'a job with no attempt left fails without a worker');
sql($node, submit_sql('m', 'fifth') . "CALL mlc_wait('m')");
is(stored(), '5|5|{fifth}', 'and does not block the next');

# One process serves all jobs in turn: the launcher of logical replication takes the other.
$node->append_conf('postgresql.conf', 'max_worker_processes = 2');
$node->restart;
sql($node, join '', map { gated_sql($_, $_) } qw(a b));
wait_at_gate('a', 1);
is(job_is($node, 'b', 'state'), 'queued', 'with no process free, a job is queued');
open_gate();
wait_for_job($node, 'b', "state = 'done'");
pass('and runs when one is');

# The only process is taken by another database.
sql($node, 'CREATE DATABASE other');
wait_until($node, 'count(*) = 0 ' . training_workers());
prepare_database($node, 'other');
$node->safe_psql('other', $gate . ';' . gated_sql('m', 'other'));
wait_until($node, 'count(*) = 1 ' . training_workers("datname = 'other'"));
my $session = open_session($node);
like(finish_sql($session, submit_sql('c', 'c')), qr/WARNING: .*max_worker_processes/, 'a warning names the setting');
is(job_is($node, 'c', 'state'), 'queued', 'a launch may find no process');
$node->safe_psql('other', "SELECT mlc_cancel('m')");
wait_until($node, 'count(*) = 0 ' . training_workers());
$session->query_safe('SELECT pg_sleep(0.05)') while job_is($node, 'c', 'state') eq 'queued';
wait_for_job($node, 'c', "state = 'done'");
pass("and is repeated at the session's next commit");
$session->quit;

# The launcher.
sql($node, 'CREATE DATABASE without_extension');
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->restart;
sql($node, gated_sql('m', 'sixth'));
wait_at_gate('m', 1);
$node->safe_psql('other', gated_sql('m', 'other'));
$node->stop('immediate');
preload($node);
$node->append_conf('postgresql.conf', "mlcseq.max_workers = 1\nlog_min_messages = debug1");
$node->start;
wait_at_gate('m', 2);
wait_until($node, 'count(*) = 1 ' . training_workers("datname = 'other' AND wait_event = 'Extension'"));
is($node->safe_psql('other', "SELECT count(*) FROM mlc_jobs WHERE state = 'queued'"),
    1, 'the cap spans databases');
open_gate();
ok($node->poll_query_until('other', "SELECT bool_or(state = 'running') FROM mlc_jobs"),
    'the launcher resumes the jobs of every database');
is(stored(), '6|6|{sixth}', 'with no call');

my $log_size = -s $node->logfile;
sql($node, 'DROP DATABASE other WITH (FORCE)');
$node->wait_for_log(qr/FATAL:  database \d+ does not exist.*unregistering/s, $log_size);
pass("a dropped database's worker is not started again and again");

# COMMIT PREPARED starts no worker, so this job needs one of the launcher's later rounds.
$node->append_conf('postgresql.conf', "max_prepared_transactions = 1\nmlcseq.launcher_interval = 1s");
$node->restart;
sql($node, "BEGIN; SELECT FROM mlc_train_async('prepared', 'TABLE t'); PREPARE TRANSACTION 'job'");
sql($node, "COMMIT PREPARED 'job'");
wait_for_job($node, 'prepared', "state <> 'queued' AND state <> 'running'");
is(job_is($node, 'prepared', 'state'), 'done', 'the launcher goes on making rounds');

done_testing();
