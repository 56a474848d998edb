# Progress reports, and what reaches a backend while its training threads are running.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(60000, 3000); CREATE DATABASE spare');
sql($node, make_sql('m', 'good'));

my $quick = "SELECT FROM mlc_train('quick', 'TABLE docs LIMIT 3000');";
my $reports = sql_error($node, "SET mlcseq.progress_interval = 0; $quick");
like($reports, qr/NOTICE:  training "quick": 2048 rows read/, 'reading is reported');
like($reports, qr/NOTICE:  training "quick": .+, \d+% done, about \d+ s left/, 'so is the time left');
is(scalar(() = $reports =~ /HINT:  mlc_train_async/g), 1, 'the background is recommended once');
my @percents = $reports =~ /(\d+)% done/g;
is_deeply(\@percents, [ sort { $a <=> $b } @percents ], 'progress never goes back');
unlike(sql_error($node, "SET mlcseq.progress_interval = '1h'; $quick"), qr/training "quick"|ERROR/,
    'a short run reports no progress');
sql($node, "SELECT mlc_drop('quick')");

my $slow = "SELECT FROM mlc_train('m', 'TABLE docs', options => $slow_options);";

sub start_training
{
    my ($settings) = @_;
    my $session = open_session($node);
    send_sql($session, "SET mlcseq.progress_interval = 50; $settings; $slow");
    wait_for_report($session);
    wait_for_threads($session);
    return $session;
}

sub wait_for_report
{
    my ($session) = @_;
    $session->{run}->pump_nb;
    $session->{stderr} = '';
    return pump_until($session->{run}, $session->{timeout}, \$session->{stderr}, qr/% done/);
}

sub threads
{
    my ($session) = @_;
    return scalar(my @threads = glob "/proc/$session->{pid}/task/*");
}

sub wait_for_threads
{
    my ($session) = @_;
    wait_for_report($session) or die 'training stopped' while threads($session) == 1;
    return;
}

sub wait_for_exit
{
    my ($session) = @_;
    wait_until($node, "count(*) = 0 FROM pg_stat_activity WHERE pid = $session->{pid}");
    return;
}

my $session = start_training('SET client_connection_check_interval = 5');
sql($node, "SELECT pg_log_backend_memory_contexts($session->{pid})");
$node->wait_for_log(qr/mlcseq training/);
ok(wait_for_report($session), 'training goes on after logging its memory');

# This waits until every backend has answered a barrier.
sql($node, 'DROP DATABASE spare');
ok(wait_for_report($session), 'and after letting another database be dropped');

sql($node, "SELECT pg_cancel_backend($session->{pid})");
like(finish_sql($session), qr/ERROR:  canceling statement due to user request/, 'cancel');
cmp_ok(threads($session), '<=', 1, 'no thread outlives it');
is( finish_sql(
        $session, "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'mlcseq training'"),
    0,
    'nor does its memory');

like(
    finish_sql($session, "SET statement_timeout = '500ms'; $slow"),
    qr/ERROR:  canceling statement due to statement timeout/, 'statement_timeout');
is(finish_sql($session, "RESET statement_timeout; SELECT mlc_predict('loaf')"),
    '{good}', 'the session goes on');
$session->quit;

$session = start_training('');
sql($node, "SELECT pg_terminate_backend($session->{pid})");
wait_for_exit($session);
like(slurp_file($node->logfile), qr/FATAL:  terminating connection due to admin/, 'terminate');
$session->{run}->kill_kill;

# With its notices held back, only the connection check can find that the client has gone.
$session = open_session($node);
send_sql($session,
    "SET client_connection_check_interval = 5; SET mlcseq.progress_interval = 0;
     SET client_min_messages = error; SET log_min_messages = notice; $slow");
$node->wait_for_log(qr/\[$session->{pid}\].*% done/);
$session->{run}->kill_kill;
wait_for_exit($session);
like(slurp_file($node->logfile), qr/\[$session->{pid}\].*FATAL:  connection to client lost/,
    'a lost client');

is(sql($node, "SELECT count(*), mlc_predict('loaf') FROM mlc_versions"),
    '1|{good}', 'none of these stored anything');
unlike(slurp_file($node->logfile), qr/terminated by signal|WARNING/, 'or upset the server');

done_testing();
