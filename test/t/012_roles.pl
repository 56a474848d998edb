# The rights of a job, and what is left of a role that has been dropped.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql(
    $node, q{
    CREATE ROLE regress_ann; CREATE ROLE regress_bob; CREATE ROLE "Odd ""role""";
    GRANT CREATE ON DATABASE postgres TO PUBLIC;
    GRANT SELECT ON t TO PUBLIC;
    CREATE TABLE secret AS TABLE t;
    CREATE TABLE tenants AS SELECT body, i::text AS label FROM t, generate_series(1, 2) AS i;
    ALTER TABLE tenants ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON tenants USING (label = current_setting('app.tenant', true));
    GRANT SELECT ON tenants TO PUBLIC});

# Runs a job for the model m after the given statements. Returns its labels or its error.
sub run_job
{
    my ($before, $query, $options) = @_;
    my $arguments = ($query ? "\$q\$$query\$q\$" : 'NULL') . ", options => '" . ($options // '{}') . "'";
    my (undef, $labels, $error) = $node->psql(
        'postgres', "$before; SELECT FROM mlc_train_async('m', $arguments); CALL mlc_wait('m');
        SELECT label FROM mlc_labels JOIN mlc_models USING (name, version) WHERE name = 'm'");
    return $labels . $error;
}

is(run_job('SET ROLE regress_ann', "SELECT body, current_user || ' ' || session_user FROM t"),
    'regress_ann regress_ann', 'a job runs as its submitter, who need not be able to log in');
is(sql($node, 'SELECT owner FROM mlc_models'), 'regress_ann', 'and who owns the model');
is(run_job('RESET ROLE'), 'regress_ann regress_ann', "a superuser's rerun runs as the owner");
like(run_job('SET ROLE regress_ann', 'TABLE secret'), qr/permission denied for table/, 'it gains no table');
like(
    run_job('SET ROLE regress_ann', "SELECT body, set_config('$_', session_user, false) FROM t"),
    qr/cannot set parameter "$_"/,
    "and cannot set $_") for qw(role session_authorization);
like(
    run_job('SET ROLE regress_ann', 'TABLE t', '{"settings": {"mlcseq.max_threads": 99}}'),
    qr/permission denied to set parameter/,
    'or raise a limit');
like(
    run_job("SET mlcseq.max_training_memory = '2MB'; SET ROLE regress_ann", 'SELECT * FROM generate(50000, 9)'),
    qr/mlcseq\.max_training_memory/,
    "the submitter's limits hold");
is(run_job('SET ROLE regress_ann; SET app.tenant = 1', 'TABLE tenants'), '1', 'a policy has its setting');
is(run_job('SET ROLE regress_ann', 'TABLE tenants', '{"settings": {"app.tenant": 2}}'),
    '2', 'or the one that the option gives');

sql($node, "SELECT mlc_grant('m', 'regress_bob')");
is(sql($node, 'SET ROLE regress_bob; SELECT count(*) FROM mlc_jobs'), 0, 'even a grantee sees no job');
like(sql_error($node, "SET ROLE regress_bob; $_"), qr/permission denied for the job/, "and cannot $_")
  for "CALL mlc_wait('m')", "SELECT mlc_cancel('m')";

my $gate = open_session($node);
$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, submit_sql('handed', 'late'));
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'advisory'"));
sql($node, make_sql('handed', 'early') . "UPDATE mlcseq.models SET owner = 'regress_bob' WHERE name = 'handed'");
is(sql($node, "SET ROLE regress_bob; SELECT mlc_cancel('handed'), count(*) FROM mlc_jobs"),
    't|0', 'a later owner can cancel a job, but not read it');
$gate->quit;
sql($node, "SELECT mlc_drop('handed')");

sql($node, 'CREATE ROLE regress_app IN ROLE pg_read_all_data, pg_write_all_data');
like(
    sql_error($node, "SET ROLE regress_app; $_"),
    qr/permission denied to write to table mlcseq/,
    "pg_write_all_data cannot $_")
  for 'INSERT INTO mlcseq.jobs TABLE mlcseq.jobs', 'UPDATE mlcseq.jobs SET submitter = 10::oid',
  'UPDATE mlcseq.models SET owner = 10::oid', "UPDATE mlcseq.versions SET recipe = '{}'";

sql($node, 'GRANT TRIGGER ON t TO regress_app');
my $attach = 'SET ROLE regress_app; CREATE TRIGGER by_hand BEFORE UPDATE ON t FOR EACH ROW EXECUTE';
like(sql_error($node, "$attach FUNCTION mlcseq_internal.tag_row()"),
    qr/must be owner of table t/, "nor attach a tagger to another role's table");
is(sql_error($node, "$attach FUNCTION suppress_redundant_updates_trigger()"),
    '', 'though it can any other trigger');

sql($node, "SELECT mlc_auto_tag('secret', 'body', 'tags', 'm')");
my $copy = sql($node, "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = 'secret'::regclass")
  =~ s/ ON public\.secret / ON mine.docs /r;
like(sql_error($node, "SET ROLE regress_app; CREATE SCHEMA mine $_ CREATE TABLE mine.docs (body text, tags text[]) $_ $copy"),
    qr/permission denied to share the queue of table secret/, "nor give a tagger another's id") for '', ';';
sql($node, "SELECT mlc_stop_tagging('secret', 'tags'); DROP SCHEMA mine CASCADE");
is(sql($node, "CREATE ROLE regress_writer IN ROLE pg_write_all_data; SET ROLE regress_writer;
               SELECT (SELECT count(*) FROM mlcseq_internal.usable_models()), count(*) FROM mlcseq_internal.versions_of('m')"),
    '0|0', 'the functions behind the views show it nothing');

sql($node, 'CREATE ROLE regress_limited LOGIN; ALTER ROLE regress_limited SET mlcseq.max_threads = 2');
for my $case ([ 'regress_limited', '', 2 ], [ 'regress_limited', '-c mlcseq.max_threads=9', 1 ],
    [ sql($node, 'SELECT session_user'), '-c mlcseq.max_threads=9', 9 ])
{
    my ($role, $options, $limit) = @$case;
    my (undef, $shown) = $node->psql(
        'postgres', 'SELECT FROM mlc_predict(NULL); SHOW mlcseq.max_threads',
        connstr => $node->connstr('postgres') . " user='$role' options='$options'");
    is($shown, $limit, "only a superuser's connection options raise a limit: $limit");
}

# Changes while a job is in its query.
my $gate = open_session($node);
for my $case (
    [ 'taken', 'SET ROLE regress_bob;' . make_sql('taken', 'x'), qr/permission denied for model/ ],
    [ 'late', 'REVOKE CREATE ON DATABASE postgres FROM PUBLIC', qr/permission denied to train/ ])
{
    my ($model, $change, $error) = @$case;
    $gate->query_safe('SELECT pg_advisory_lock(1)');
    sql($node, 'SET ROLE regress_ann;' . submit_sql($model, 'x'));
    wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'advisory'"));
    sql($node, $change);
    $gate->query_safe('SELECT pg_advisory_unlock(1)');
    like(sql_error($node, "CALL mlc_wait('$model')"), $error, "rights are checked again: $model");
}
sql($node, 'GRANT CREATE ON DATABASE postgres TO PUBLIC');

sql($node, 'CREATE ROLE regress_gone');
sql($node, 'BEGIN; SET ROLE regress_gone;' . submit_sql('orphan', 'x') . 'RESET ROLE; DROP ROLE regress_gone; COMMIT');
like(sql_error($node, "CALL mlc_wait('orphan')"), qr/has been dropped/, "a dropped role's job fails");

sql($node, 'CREATE ROLE regress_gone');
sql($node, 'SET ROLE regress_gone;' . submit_sql('orphan', 'x') . "CALL mlc_wait('orphan')");

# As in release 1.0.0, nothing then keeps its owner from being dropped.
my $forget_owner = 'ALTER EXTENSION mlcseq DROP TYPE mlcseq_models.orphan; DROP TYPE mlcseq_models.orphan;';
$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, 'SET ROLE regress_gone;' . submit_sql('posthumous', 'x'));
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'advisory'"));
sql($node, q{SELECT mlc_grant('m', 'regress_gone'), mlc_grant('m', 'Odd "role"'); ALTER ROLE regress_ann RENAME TO regress_anna});
my $oid = sql($node, "SELECT 'regress_gone'::regrole::oid");
sql($node, "$forget_owner DROP ROLE regress_gone");
$gate->quit;
like(sql_error($node, "CALL mlc_wait('posthumous')"), qr/has been dropped/, 'even once it has begun');
is(sql($node, "SET ROLE regress_anna; SELECT mlc_predict('loaf', 1, 'm')"), '{2}', 'a renamed role keeps its own');

# Makes a role with the dropped one's OID, and returns what it can see and do.
sub reuse_oid
{
    my ($server) = @_;
    return sql(
        $server, "CREATE ROLE regress_heir; UPDATE pg_authid SET oid = $oid WHERE rolname = 'regress_heir';
        SET ROLE regress_heir; SELECT (SELECT count(*) FROM mlc_models), count(*) FROM mlc_jobs")
      . sql_error($server, "SET ROLE regress_heir; SELECT mlc_predict('loaf', 1, 'orphan')");
}
my $nothing = qr/^0\|0.*permission denied for model/;

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$node->command_ok([ 'pg_dump', '-f', $dump, 'postgres' ], 'a dump with a dropped role in it');
my $target = PostgreSQL::Test::Cluster->new('target');
$target->init(extra => [ '--encoding=UTF8', '--locale=C' ]);
$target->start;
sql($target, 'CREATE ROLE regress_anna; CREATE ROLE "Odd ""role"""');
like(sql_error($target, slurp_file($dump)), qr/WARNING:  role "regress_bob" does not exist/, 'a missing role');
is( sql($target, 'SELECT name, owner, granted_to FROM mlc_models ORDER BY name'),
    qq(m|regress_anna|{"Odd \\"role\\""}\norphan||{}\ntaken||{}),
    'costs a restore only its own rights');
sql($target, "UPDATE pg_authid SET oid = oid::int + 1000 WHERE oid = $oid");
like(reuse_oid($target), $nothing, "the dropped role's OID means nothing in another cluster");

sql($node, "SELECT mlc_revoke('m', 'regress_bob')");
like(reuse_oid($node), $nothing, 'nor in its own, after any change to a model');

sql($node, "UPDATE mlcseq.models SET owner = 'regress_heir' WHERE name = 'orphan'");
is(sql($node, "SET ROLE regress_heir; SELECT active FROM mlc_train('orphan')"), 't', 'a model can be handed on');
sql($node, "$forget_owner DROP ROLE regress_heir");
preload($node);
$node->restart;
wait_until($node, "owner::oid = 0 FROM mlcseq.models WHERE name = 'orphan'");
like(reuse_oid($node), $nothing, 'the launcher needs no such change');

done_testing();
