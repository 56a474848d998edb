# Models survive pg_dump and reach a standby, with the same predictions.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node(allows_streaming => 1);
sql($node, 'CREATE ROLE regress_ann; GRANT CREATE ON DATABASE postgres TO regress_ann; GRANT SELECT ON t TO regress_ann');
sql($node, 'SET ROLE regress_ann;' . make_sql('anns', 'first') . make_sql('anns', 'second'));
sql($node, q{SELECT FROM mlc_train('topics', 'SELECT * FROM generate(3000, 100)', taxonomy => $$
    SELECT 'topic' || i AS label, 'group' || i % 7 AS parent FROM generate_series(0, 99) AS i$$)});
sql($node, "SELECT mlc_set_default('topics'), mlc_drop('anns\@1')");
sql($node, "SELECT mlc_grant('topics', 'regress_ann'), mlc_grant('anns', 'public')");
sql($node, q{SELECT mlc_train_async('topics', options => '{"seed": 1, "promote": "never"}');
             CALL mlc_wait('topics')});
sql($node, "SELECT mlc_import_pretrained('tiny', '$ENV{MLCSEQ_CHECKPOINTS}/bert')");

my $state = q{
    SELECT * FROM mlc_models ORDER BY name;
    SELECT * FROM mlc_versions ORDER BY name, version;
    SELECT * FROM mlc_labels ORDER BY name, version, label;
    SELECT * FROM mlc_hierarchy ORDER BY name, version, label;
    SELECT s.* FROM generate(50, 100), mlc_scores(body) AS s;
    SELECT p.* FROM generate(5, 100), mlc_predict_paths(body) AS p;
    SELECT e.* FROM generate(5, 100), mlc_explain(body, labels[1]) AS e;
    SELECT mlc_embed('rye loaf', 'tiny');
    SET ROLE regress_ann;
    SELECT mlc_tags(body), mlc_predict(body, 1, 'topics@2') FROM generate(5, 100);
};
my $expected = sql($node, $state);
like($expected, qr/^topic\d+\|0\.\d+$/m, 'the state to compare includes predictions');
like($expected, qr/^topics\|2\|topic8\|group1$/m, 'and a hierarchy');

for my $way (qw(parallel plain))
{
    dump_and_restore($node, $way);
    is($node->safe_psql($way, $state), $expected, "$way: the same models and predictions");
    is($node->safe_psql($way, "GRANT CREATE ON DATABASE $way TO regress_ann; SET ROLE regress_ann;"
            . make_sql('anns', 'third') . make_sql('new', 'x')),
        "3\n1", "$way: training goes on");
    is($node->safe_psql($way, 'SELECT count(*) FROM mlc_jobs'), 0, "$way: no job is restored");
    is( $node->safe_psql(
            $way, "SELECT FROM mlc_train_async('topics'); CALL mlc_wait('topics');
            SELECT count(*), count(DISTINCT digest) FROM mlc_versions WHERE name = 'topics'"),
        '3|2',
        "$way: a restored recipe gives the same model");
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
like(sql_error($standby, "SELECT $_"), qr/during recovery/, "or to run $_")
  for "mlc_train_async('anns')", "mlc_cancel('anns')", "mlc_promote('anns\@2')";
my $export = "SELECT mlc_prewarm('topics'), md5(string_agg(chunk, '')) FROM mlc_export('topics')";
is(sql($standby, $export), sql($node, $export), 'it can prewarm and export');
is(sql($standby, "CALL mlc_wait('topics'); SELECT state FROM mlc_jobs"), 'done', 'and sees the jobs');

my $reader = open_session($standby);
my $predict = "SELECT mlc_predict('loaf', 1, 'anns')";
is($reader->query_safe("BEGIN; $predict"), '{second}', 'a session on the standby');
sql($node, 'SET ROLE regress_ann;' . make_sql('anns', 'third'));
$node->wait_for_catchup($standby);
is($reader->query_safe($predict), '{third}', 'follows a new version');
sql($node, "SELECT mlc_drop('anns')");
$node->wait_for_catchup($standby);
like(finish_sql($reader, $predict), qr/model "anns" does not exist/, 'and a drop');
$reader->quit;

done_testing();
