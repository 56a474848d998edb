# OpenBLAS is in a process only while that trains, and never starts a thread.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

# Left to itself, the library would start this many, or one for each core.
local $ENV{OPENBLAS_NUM_THREADS} = 4;
my $node = start_node();
preload($node);
$node->restart;
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(300, 6)');

sub state_of
{
    my ($pid) = @_;
    my @threads = glob "/proc/$pid/task/*";
    return @threads . ' thread, ' . (slurp_file("/proc/$pid/maps") =~ /libopenblas/ ? 'loaded' : 'not loaded');
}

sub training
{
    my ($epochs) = @_;
    return qq{SELECT FROM mlc_train('m', 'TABLE docs', 'xtransformer', options => '{"width": 256,
        "layers": 1, "batch_size": 64, "epochs": $epochs, "min_steps": 0, "patience": 0, "threads": 1}');};
}

my $trainer = open_session($node);
send_sql($trainer, 'SET mlcseq.progress_interval = 10; ' . training(100));
ok(pump_until($trainer->{run}, $trainer->{timeout}, \$trainer->{stderr}, qr/training the matcher, [1-9]/),
    'a training is under way');
is(state_of($trainer->{pid}), '1 thread, loaded', 'it has the library, and no thread of its');
sql($node, "SELECT pg_cancel_backend($trainer->{pid})");
finish_sql($trainer);
is(state_of($trainer->{pid}), '1 thread, not loaded', 'a cancel unloads it');
finish_sql($trainer, training(1));
is(state_of($trainer->{pid}), '1 thread, not loaded', 'and so does the end');

my $predictor = open_session($node);
unlike(finish_sql($predictor, "SELECT count(mlc_predict(body, 3, 'm')), count(mlc_embed(body, 'm')) FROM docs"),
    qr/ERROR/, 'the model predicts');
is(state_of($predictor->{pid}), '1 thread, not loaded', 'a backend that only predicts does without it');

my ($postmaster) = slurp_file($node->data_dir . '/postmaster.pid') =~ /^(\d+)/;
like(slurp_file("/proc/$postmaster/maps"), qr/mlcseq/, 'the extension is preloaded');
is(state_of($postmaster), '1 thread, not loaded', 'and the postmaster does without it too');

done_testing();
