# Every method reaches a running standby by replication. 004_backup.pl has the rest on standbys.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use ManyServers;
use MlcseqTest;

my $primary = start_node(allows_streaming => 1);
sql($primary, 'CREATE TABLE docs AS SELECT row_number() OVER () AS id, body FROM generate(20, 6)');
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

train_every_method($primary);
sql($primary, "SELECT mlc_learn('$_', body, '{learnt}') FROM docs WHERE id = 1; SELECT mlc_relabel('$_', 'topic2', 'topic9')")
  for @methods;
$primary->wait_for_catchup($standby);
for my $method (@methods)
{
    my $expected = sql($primary, scores_sql($method, 'docs'));
    like($expected, qr/^20\|topic\d\|0\.\d+$/m, "$method predicts");
    like($expected, qr/^1\|learnt\|/m, "$method follows an example");
    unlike($expected, qr/topic2/, 'and a relabelling');
    is(sql($standby, scores_sql($method, 'docs')), $expected, "$method: the standby gives the same scores");
}

my $force_parallel = $primary->pg_version >= 16 ? 'debug_parallel_query' : 'force_parallel_mode';
for my $call (
    "mlc_generate(body, 1, 'sgm')", "mlc_generate(body, 1, 'hia_t5')",
    "mlc_rank_clusters(body, 1, 'linear')", "mlc_rank_clusters(body, 1, 'xtransformer')",
    "mlc_tokens(body, 'hia_t5')", "mlc_embed(body, 'xtransformer')", "mlc_tags(body, 'sgm')",
    "mlc_predict_paths(body, 1, 'linear')", "mlc_explain(body, 'topic1', 2, 'linear')")
{
    my $query = "SELECT id, r::text FROM docs, $call AS r ORDER BY 1, 2";
    my $expected = sql($primary, $query) or die "$call gives no row";
    is(sql($standby, $query), $expected, "the standby gives the same $call");
    is(sql($primary, "SET $force_parallel = on; $query"), $expected, 'and so does a parallel worker');
}

my $reader = open_session($standby);
my $predict = "SELECT mlc_predict('loaf', 1, 'm')";
sql($primary, make_sql('m', 'first'));
$primary->wait_for_catchup($standby);
$reader->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
sql($primary, make_sql('m', 'second'));
$primary->wait_for_catchup($standby);
is($reader->query_safe($predict), '{first}', 'an older snapshot keeps the older version');
is($reader->query_safe("COMMIT; $predict"), '{second}', 'until it ends');
sql($primary, "SELECT mlc_promote('m\@1')");
$primary->wait_for_catchup($standby);
is($reader->query_safe($predict), '{first}', 'a promotion is replayed');

# The first of these examples is the last to be committed.
my $writer = open_session($primary);
my $labels = "SELECT string_agg(label, ' ') FROM mlc_labels WHERE name = 'm' AND version = 1";
$writer->query_safe("BEGIN; SELECT FROM mlc_learn('m', 'violin', '{slow}')");
sql($primary, "SELECT mlc_learn('m', 'cello', '{quick}')");
$primary->wait_for_catchup($standby);
is($reader->query_safe($labels), 'first quick', 'a committed example is replayed');
$writer->query_safe("SELECT FROM mlc_forget('m', 'cello'); COMMIT");
$primary->wait_for_catchup($standby);
is($reader->query_safe($labels), 'first slow', 'and so is a transaction that was open then');
$writer->quit;

# This one call would take far longer than any test may run.
sql($primary, q{SELECT FROM mlc_train('slow', 'TABLE t', 'sgm', options =>
    '{"encoder_size": 1024, "max_tokens": 4096, "epochs": 1, "min_steps": 0, "validation": 0, "threads": 1}')});
$primary->wait_for_catchup($standby);
sql($standby, 'ALTER SYSTEM SET max_standby_streaming_delay = 0; SELECT pg_reload_conf()');
$reader->query_safe("BEGIN; LOCK t IN ACCESS SHARE MODE; SELECT mlc_predict('loaf', 1, 'slow')");

sub cpu_ticks { return (split ' ', slurp_file("/proc/$reader->{pid}/stat") =~ s/.*\)//r)[11] }
my $ticks = cpu_ticks();
send_sql($reader, q{SELECT mlc_explain(string_agg('loaf ' || chr(97 + i % 26) || chr(97 + i / 26 % 26), ' '), 'baking', 1, 'slow')
                    FROM generate_series(1, 2000) AS i;});
wait_until($standby, 'true') while cpu_ticks() < $ticks + 20;
sql($primary, 'DROP TABLE t');
$primary->wait_for_catchup($standby);

# The server repeats its signal, and a second one may end the session too, so the log is read.
like(slurp_file($standby->logfile), qr/due to conflict with recovery.*mlc_explain/s, 'a recovery conflict ends a prediction');
is(sql($standby, $predict), '{first}', 'and the standby goes on');
$reader->{run}->kill_kill;

done_testing();
