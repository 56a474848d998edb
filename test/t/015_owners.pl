# A model stays with its owner, and follows REASSIGN OWNED and DROP OWNED.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use Test::More;

use MlcseqTest;

my $node = start_node(allows_streaming => 1);
sql($node, q{
    CREATE ROLE regress_old; CREATE ROLE regress_new; CREATE ROLE regress_reader;
    CREATE ROLE regress_admin IN ROLE regress_old, regress_new, pg_read_server_files;
    GRANT CREATE ON DATABASE postgres TO PUBLIC; GRANT CREATE ON SCHEMA public TO PUBLIC;
    GRANT SELECT ON t TO PUBLIC});
my ($old, $new, $reader, $admin) = map { "SET ROLE regress_$_;" } qw(old new reader admin);
my $owners = "SELECT string_agg(name || ' ' || owner, ', ' ORDER BY name) FROM mlc_models";
my $predict = "SELECT mlc_predict('loaf', 1, 'm')";
my $denied = qr/permission denied for model "m"/;
my $checkpoint = "SELECT mlc_import_pretrained('bert', '$ENV{MLCSEQ_CHECKPOINTS}/bert')";

sql($node, $old . make_sql('m', 'first') . "SELECT mlc_grant('m', 'regress_reader')");
sql($node, "$checkpoint; UPDATE mlcseq.models SET owner = 'regress_old' WHERE name = 'bert'");
for my $call (make_sql('m', 'secret'), submit_sql('m', 'secret'), $checkpoint,
    q{SELECT mlc_import('m', 'SELECT * FROM mlc_export(''m'')')})
{
    like(sql_error($node, $_ . $call), qr/permission denied to add a version.*SET ROLE regress_old/s,
        "only the owner itself adds a version: $_" . $call =~ s/\(.*//sr) for '', $admin;
}
is(sql($node, "$admin SELECT version FROM mlc_train('m')"), 2, 'a member can still run its recipe');

my $gate = open_session($node);
$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, submit_sql('taken', 'secret'));
wait_until($node, 'count(*) = 1 ' . training_workers("wait_event = 'advisory'"));
sql($node, $old . make_sql('taken', 'own'));
$gate->query_safe('SELECT pg_advisory_unlock(1)');
like(sql_error($node, "CALL mlc_wait('taken')"), qr/permission denied to add a version/,
    "a superuser's job fails if its name is taken meanwhile");
sql($node, "SELECT mlc_drop('taken')");

like(sql_error($node, 'DROP ROLE regress_old'), qr/owner of type mlcseq_models\.m$/m, 'an owner cannot be dropped');
sql($node, 'BEGIN; REASSIGN OWNED BY regress_old TO regress_new; DROP OWNED BY regress_new; ROLLBACK');
is(sql($node, $owners), 'bert regress_old, m regress_old', 'both commands roll back');
like(sql_error($node, "$reader DROP OWNED BY regress_old"), qr/permission denied to drop objects/,
    'and a stranger cannot use them');

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;

sql($node, "$old CREATE TABLE docs (body text); SELECT mlc_auto_tag('docs', 'body', 'tags', 'm')");
$gate->query_safe("$old $predict");
sql($node, "$admin REASSIGN OWNED BY regress_old TO regress_new");
like(finish_sql($gate, $predict), $denied, 'REASSIGN OWNED takes a model from the old owner');
$gate->query_safe('RESET ROLE');
is(sql($node, "$new $owners"), 'bert regress_new, m regress_new', 'and gives it to the new one');
is(sql($node, "$reader $predict"), '{first}', 'with its grants');
is(sql($node, "INSERT INTO docs VALUES ('loaf') RETURNING tags"), '{first}', 'and its tagger');
$node->wait_for_catchup($standby);
is(sql($standby, "$new $predict"), '{first}', 'on a standby too');
like(sql_error($standby, "$old $predict"), $denied, 'where the old owner has lost it');
$standby->stop;
dump_and_restore($node, 'plain');
is($node->safe_psql('plain', $owners), sql($node, $owners), 'and in a dump');
sql($node, 'DROP DATABASE plain');

sql($node, "UPDATE mlcseq.models SET owner = 'regress_old' WHERE name = 'bert'");
is(sql($node, $owners), 'bert regress_old, m regress_new', 'a superuser can hand one model back');

$gate->query_safe('SELECT pg_advisory_lock(1)');
sql($node, $old . submit_sql('late', 'x'));
sql($node, "$admin DROP OWNED BY regress_old");
is(job_is($node, 'late', 'state'), 'cancelled', "DROP OWNED cancels a role's jobs");
$gate->query_safe('SELECT pg_advisory_unlock(1)');
is(sql($node, "DROP ROLE regress_old; $owners"), 'm regress_new', 'and drops only what is still its own');
is(sql($node, "$new SELECT version FROM mlc_train('m')"), 3, 'the new owner runs the recipe');

sql($node, "$reader CREATE TABLE notes (body text); SELECT mlc_auto_tag('notes', 'body', 'tags', 'm')");
like(sql_error($node, 'DROP OWNED BY regress_new'), qr/a tagger uses it.*'notes'/s, "another role's tagger stops it");
is(sql($node, 'BEGIN; DROP OWNED BY regress_new CASCADE; SELECT count(*) FROM mlc_models; ROLLBACK'),
    0, 'but for CASCADE');
is(sql($node, 'DROP OWNED BY regress_reader; SELECT granted_to FROM mlc_models'), '{}', 'it revokes grants');
is( sql($node, "DROP OWNED BY regress_new; DROP ROLE regress_new; SELECT count(*) FROM mlcseq_internal.dump_models()"),
    0, "it leaves no row of a model that the role's own tagger used");

# The name passes to another role while that one holds an older snapshot.
sql($node, $admin . make_sql('m', 'secret'));
$gate->query_safe("BEGIN ISOLATION LEVEL REPEATABLE READ; $reader SELECT 1");
sql($node, "SELECT mlc_drop('m'); $reader" . make_sql('m', 'own'));
like(finish_sql($gate, "SELECT FROM t; $predict"), $denied, "a name's later owner does not get the earlier model");
$gate->quit;

sql($node, 'GRANT pg_read_all_data TO regress_reader');
like(sql_error($node, "$reader ALTER TYPE mlcseq_models.m $_"), qr/only a shell|permission denied|must be/,
    "an owner cannot alter its type to $_") for 'RENAME TO other', 'SET SCHEMA public', 'OWNER TO regress_admin';
like(
    sql_error($node, "$reader CREATE TABLE models (name text, owner mlcseq.role);
        CREATE TRIGGER take AFTER INSERT ON models FOR EACH ROW EXECUTE FUNCTION mlcseq.record_owner();
        INSERT INTO models VALUES ('m', 'regress_admin')"),
    qr/only for the row trigger on mlcseq.models/, 'nor use the trigger on a table of its own');
is(sql($node, "DROP TABLE models; DROP EXTENSION mlcseq; DROP ROLE regress_reader; SELECT 'dropped'"),
    'dropped', 'the types go with the extension');

done_testing();
