# Models survive pg_dump and reach a standby, with the same predictions.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node(allows_streaming => 1);
sql($node, 'CREATE ROLE ann; GRANT CREATE ON DATABASE postgres TO ann; GRANT SELECT ON t TO ann');
sql($node, 'SET ROLE ann;' . make_sql('anns', 'first') . make_sql('anns', 'second'));
train($node, 'topics', 'SELECT * FROM generate(3000, 100)');
sql($node, "SELECT mlc_set_default('topics'), mlc_drop('anns\@1')");

my $state = q{
    SELECT * FROM mlc_models ORDER BY name;
    SELECT * FROM mlc_versions ORDER BY name, version;
    SELECT * FROM mlc_labels ORDER BY name, version, label;
    SELECT s.* FROM generate(50, 100), mlc_scores(body) AS s;
};
my $expected = sql($node, $state);
like($expected, qr/^topic\d+\|0\.\d+$/m, 'the state to compare includes predictions');

my $dumps = PostgreSQL::Test::Utils::tempdir();
my %ways = (
    plain => [ [], [ 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-f' ] ],
    parallel => [ [ '-Fd', '-j2' ], [ 'pg_restore', '--exit-on-error', '-j2' ] ]);
for my $way (sort keys %ways)
{
    my ($dump_options, $restore) = @{ $ways{$way} };
    sql($node, "CREATE DATABASE $way");
    $node->command_ok([ 'pg_dump', @$dump_options, '-f', "$dumps/$way", 'postgres' ], "$way dump");
    $node->command_ok([ $restore->[0], '-d', $way, @$restore[ 1 .. $#$restore ], "$dumps/$way" ],
        "$way restore");
    is($node->safe_psql($way, $state), $expected, "$way: the same models and predictions");
    is($node->safe_psql($way, make_sql('anns', 'third') . make_sql('new', 'x')),
        "3\n1", "$way: training goes on");
}

$node->backup('base');
ok(!-e $node->backup_dir . '/base/base/pgsql_tmp/pgsql_tmp.mlcseq', 'a base backup skips the cache');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is(sql($standby, $state), $expected, 'a standby gives the same predictions');
is(sql($standby, "SELECT value FROM mlc_evaluate('anns', 'TABLE t') WHERE metric = 'rows'"),
    6, 'and can evaluate');
like(
    sql_error($standby, "SELECT mlc_train('m', 'SELECT body, 1 / 0 FROM t')"),
    qr/cannot execute mlc_train\(\) during recovery/,
    'but refuses to train');

my $reader = open_session($standby);
my $predict = "SELECT mlc_predict('loaf', 1, 'anns')";
is($reader->query_safe("BEGIN; $predict"), '{second}', 'a session on the standby');
sql($node, make_sql('anns', 'third'));
$node->wait_for_catchup($standby);
is($reader->query_safe($predict), '{third}', 'follows a new version');
sql($node, "SELECT mlc_drop('anns')");
$node->wait_for_catchup($standby);
like(finish_sql($reader, $predict), qr/model "anns" does not exist/, 'and a drop');
$reader->quit;

done_testing();
