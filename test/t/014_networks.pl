# Networks in a server: interrupts, threads, limits on time, and jobs that resume.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

use MlcseqTest;

my $node = start_node(allows_streaming => 1);
$node->append_conf('postgresql.conf', "restart_after_crash = on\nmlcseq.save_interval = 0");
$node->restart;
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(2400, 12)');

sub sgm_arguments
{
    my ($model, $options) = @_;
    return qq{'$model', 'TABLE docs', 'sgm', options => '{"embedding_size": 16, "encoder_size": 16,
        "decoder_size": 16, "min_steps": 0, "patience": 0, "threads": 2, $options}'};
}

sub saved_files
{
    return scalar(my @files = glob $node->data_dir . '/base/*/pgsql_tmp.mlcseq/*');
}

sub wait_for_saved_files
{
    my ($are_wanted) = @_;
    for (1 .. 100 * $PostgreSQL::Test::Utils::timeout_default)
    {
        return 1 if (saved_files() > 0) == $are_wanted;
        usleep(10_000);
    }
    return 0;
}

my $endless = '"epochs": 1000, "batch_size": 2';
my $session = open_session($node);

sub threads
{
    return scalar(my @threads = glob "/proc/$session->{pid}/task/*");
}

my $usual = '"epochs": 30';
finish_sql($session, 'SELECT FROM mlc_train(' . sgm_arguments('whole', $usual) . ')');
cmp_ok(threads(), '<=', 1, 'training leaves no thread behind, of its own or of OpenBLAS');
is(saved_files(), 0, 'mlc_train saves no work');

send_sql($session,
    'SET mlcseq.progress_interval = 10; SELECT FROM mlc_train(' . sgm_arguments('m', $endless) . ');');
pump_until($session->{run}, $session->{timeout}, \$session->{stderr}, qr/training the network/);
sql($node, "SELECT pg_cancel_backend($session->{pid})");
like(finish_sql($session), qr/ERROR:  canceling statement due to user request/, 'cancel');
cmp_ok(threads(), '<=', 1, 'no thread outlives it');

finish_sql($session, 'SET mlcseq.progress_interval = -1');
like(finish_sql($session, 'SELECT version FROM mlc_train(' . sgm_arguments('m', qq{$endless, "max_seconds": 0.3}) . ')'),
    qr/^1.*NOTICE: .*max_seconds/s, 'max_seconds ends a long schedule with a model and a notice');

my $diverging = sgm_arguments('m', '"learning_rate": 10, "weight_decay": 10, "warmup": 0');
like(finish_sql($session, "SELECT FROM mlc_train($diverging)"),
    qr/ERROR:  training diverged/, 'divergence is an ordinary error');
like(sql_error($node, "SELECT mlc_train_async($diverging); CALL mlc_wait('m')"),
    qr/ERROR:  training diverged/, 'in a job too');
is(job_is($node, 'm', 'state, attempts'), 'failed|1', 'which is not tried again');

# One call that would take many seconds, so the executor never gets to look for interrupts.
sql($node, q{SELECT FROM mlc_train('wide', 'TABLE docs LIMIT 24', 'sgm',
    options => '{"encoder_size": 256, "max_tokens": 4096, "epochs": 1, "min_steps": 0}')});
like(
    finish_sql(
        $session, q{SET statement_timeout = '100ms';
        SELECT FROM mlc_explain((SELECT string_agg(body, ' ') FROM docs), 'topic1', 5, 'wide');}),
    qr/ERROR:  canceling statement due to statement timeout/,
    'statement_timeout reaches a prediction');
is(finish_sql($session, "RESET statement_timeout; SELECT cardinality(mlc_predict('1a1 2a2', 2, 'wide'))"),
    2, 'and the model goes on answering');
$session->quit;

# Waits until the attempt has raised the job's mark, and so has saved work and got further.
sub wait_for_headway
{
    my ($attempt) = @_;
    for (1 .. 1000 * $PostgreSQL::Test::Utils::timeout_default)
    {
        my ($mark) = glob $node->data_dir . '/base/*/pgsql_tmp.mlcseq/*.mark';
        my (undef, $marked) = unpack 'dq', $mark ? slurp_file($mark) : '';
        return if ($marked // 0) == $attempt;
        usleep(1000);
    }
    die "attempt $attempt made no headway";
}

# The pid is taken from the log, since a query could take as long as the rest of the training.
sub worker_pid
{
    return (slurp_file($node->logfile) =~ /\[(\d+)\][^\n]*LOG:  pid of the worker/g)[-1];
}

sql($node, q{CREATE FUNCTION logged() RETURNS SETOF docs LANGUAGE plpgsql AS
    $$BEGIN RAISE LOG 'pid of the worker'; RETURN QUERY TABLE docs; END$$});
(my $logged = sgm_arguments('resumed', $usual)) =~ s/TABLE docs/SELECT * FROM logged()/;
my $log_size = -s $node->logfile;
$node->append_conf('postgresql.conf', 'log_min_messages = notice');
$node->reload;
sql($node, "SELECT mlc_train_async($logged)");
for my $attempt (1 .. 3)
{
    wait_for_headway($attempt);
    kill $attempt == 2 ? 'KILL' : 'TERM', worker_pid();
}
wait_for_headway(4);
kill 'TERM', worker_pid();
$node->restart;
ok(saved_files() > 0, 'saved work outlives a crash and a restart');
$node->backup('during');
is(scalar(my @copied = glob $node->backup_dir . '/during/base/*/pgsql_tmp*/*'), 0, 'and stays out of a base backup');

sql($node, "CALL mlc_wait('resumed')");
is(job_is($node, 'resumed', 'state, attempts > 4'), 'done|t', 'a job that gets further does not run out of attempts');
my @steps = slurp_file($node->logfile, $log_size) =~ /resuming from the checkpoint saved after step (\d+)/g;
ok(@steps >= 4 && $steps[-1] > $steps[0] && $steps[0] > 0, 'each attempt goes on from saved work');
is(sql($node, "SELECT count(*), count(DISTINCT digest), count(DISTINCT jsonb_array_length(metrics -> 'epochs'))
               FROM mlc_versions WHERE name IN ('whole', 'resumed')"),
    '2|1|1', 'and the model is that of an uninterrupted run');
ok(wait_for_saved_files(0), 'the files go when the job is done');

my $writing = q{'SELECT * FROM logged() LIMIT 600', 'hia_t5', options => '{"width": 32, "layers": 1,
    "epochs": 4, "min_steps": 0, "patience": 0, "threads": 1, "validation": 0}'};
sql($node, "SELECT FROM mlc_train('t5_whole', $writing); SELECT mlc_train_async('t5_resumed', $writing)");
wait_for_headway(1);
$log_size = -s $node->logfile;
kill 'TERM', worker_pid();
sql($node, "CALL mlc_wait('t5_resumed')");
like(slurp_file($node->logfile, $log_size), qr/resuming from the checkpoint saved/, 'hia_t5 resumes too');
is(sql($node, "SELECT count(*), count(DISTINCT digest) FROM mlc_versions WHERE name LIKE 't5%'"),
    '2|1', 'and ends with the same model');

# The weights stay mapped though their rows and their cache file go.
my $tuning = q{'TABLE docs LIMIT 400', 'xtransformer', options => '{"pretrained": "tiny", "threads": 1,
    "epochs": 1, "min_steps": 0, "validation": 0}'};
sql($node, "SELECT mlc_import_pretrained('tiny', '$ENV{MLCSEQ_CHECKPOINTS}/bert');
            SELECT FROM mlc_train('direct', $tuning)");
my $blocker = open_session($node);
$blocker->query_safe('BEGIN; LOCK docs');
sql($node, "SELECT mlc_train_async('tuned', $tuning)");
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'relation'"));
sql($node, "SELECT mlc_drop('tiny')");
$blocker->quit;
sql($node, "CALL mlc_wait('tuned')");
is(sql($node, "SELECT count(*), count(DISTINCT digest) FROM mlc_versions WHERE name IN ('direct', 'tuned')"),
    '2|1', 'a job goes on with a checkpoint that is dropped under it');

my $submit = 'SELECT mlc_train_async(' . sgm_arguments('m', $endless) . ')';
sql($node, $submit);
wait_for_saved_files(1);
sql($node, "SELECT mlc_cancel('m')");
wait_until($node, 'count(*) = 0 ' . training_workers());
is(saved_files(), 0, 'or is cancelled while it runs');

sql($node, $submit);
wait_for_saved_files(1);
$node->restart;
sql($node, "SELECT mlc_cancel('m')");
is(saved_files(), 0, 'or while it waits');

sql($node, 'CREATE DATABASE other');
prepare_database($node, 'other');
$node->safe_psql('other', "CREATE TABLE docs AS SELECT * FROM generate(2400, 12); $submit");
wait_for_saved_files(1);
sql($node, 'DROP DATABASE other WITH (FORCE)');
is(saved_files(), 0, 'or its database is dropped');

done_testing();
