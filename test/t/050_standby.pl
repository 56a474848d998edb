# Every method reaches a running standby by replication. 004_backup.pl has the rest on standbys.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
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
$primary->wait_for_catchup($standby);
for my $method (@methods)
{
    my $expected = sql($primary, scores_sql($method, 'docs'));
    like($expected, qr/^20\|topic\d\|0\.\d+$/m, "$method predicts");
    is(sql($standby, scores_sql($method, 'docs')), $expected, "$method: the standby gives the same scores");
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
$reader->quit;

done_testing();
