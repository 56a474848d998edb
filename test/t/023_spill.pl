# Training on more text than fits in memory, and what becomes of its temporary file.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
$node->append_conf('postgresql.conf', 'restart_after_crash = on');
$node->reload;
sql($node, q{CREATE TABLE docs AS
             SELECT body || repeat(' ', 15000) AS body, labels FROM generate(8000, 20)});

my $limit = "SET mlcseq.max_training_memory = '48MB';";
my $files = 'SELECT count(*) FROM pg_ls_tmpdir()';

sub training
{
    my ($name, $options) = @_;
    return "SELECT rows FROM mlc_train('$name', 'TABLE docs', options => " . ($options // 'NULL') . ');';
}

sql($node, training('roomy'));
like(sql_error($node, "$limit SET log_temp_files = '64MB'; SET client_min_messages = log;" . training('tight')),
    qr/LOG:  temporary file/, '120 MB of text trains within 48 MB');
is(sql($node, 'SELECT count(*), count(DISTINCT digest) FROM mlcseq.versions'), '2|1', 'to the same model');

sql($node, "$limit SELECT mlc_train_async('later', 'TABLE docs')");
ok($node->poll_query_until('postgres', q{SELECT count(*) = 3 AND count(DISTINCT digest) = 1 FROM mlcseq.versions}),
    'also in a job');
ok($node->poll_query_until('postgres', "SELECT ($files) = 0"), 'neither leaves a file');

my $session = open_session($node);
like(
    sql_error($node, "$limit SET temp_file_limit = '20MB';" . training('refused')),
    qr/more than 48 MB of memory and 20 MB of temporary file.*HINT: .*temp_file_limit/s,
    'temp_file_limit holds');

sql($node, "$limit SET temp_file_limit = '20MB'; SELECT mlc_train_async('refused', 'TABLE docs')");
like(sql_error($node, "CALL mlc_wait('refused')"), qr/and 20 MB of temporary file/, "a job keeps its submitter's");

sql($node, q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE scratch LOCATION ''});
like(
    sql_error($node,
        "$limit SET temp_tablespaces = scratch; SET log_temp_files = '64MB'; SET client_min_messages = log;"
          . training('elsewhere')),
    qr/temporary file: path "pg_tblspc/, 'temp_tablespaces holds');

my $error = sql_error($node, "SET mlcseq.max_training_memory = '1MB';" . training('advised'));
my ($advice) = $error =~ /and (\d+) MB is enough$/m or die $error;
is(sql($node, "SET mlcseq.max_training_memory = '${advice}MB';" . training('advised')),
    '8000', 'the advice in an error is enough');

my $slow = training('slow', q{'{"leaf_size": 2, "trees": 16, "loss": "logistic", "cost": 1000,
                                "tolerance": 0.0001, "max_passes": 1000}'});

sub start_spilling
{
    send_sql($session, "$limit $slow");
    return $node->poll_query_until('postgres', 'SELECT sum(size) > 50e6 FROM pg_ls_tmpdir()');
}

ok(start_spilling(), 'the file is where the server keeps its own');
sql($node, "SELECT pg_cancel_backend($session->{pid})");
ok($node->poll_query_until('postgres', "SELECT ($files) = 0"), 'a cancel removes it');

start_spilling() or die 'no file';
my $log_size = -s $node->logfile;
kill 'KILL', $session->{pid};
$node->wait_for_log(qr/ready to accept connections/, $log_size);
is(sql($node, $files), '0', 'so does a crash');

done_testing();
