# On Citus, every node follows REASSIGN OWNED and DROP OWNED, also after an update from 1.0.0.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ManyServers;
use MlcseqTest;

skip_without_citus();

my ($coordinator, $worker) = map { start_citus_node($_) } qw(coordinator worker);

sub run { return sql($coordinator, $_[0]) }
run('SELECT citus_set_coordinator_host(' . address($coordinator) . '); SELECT citus_add_node(' . address($worker) . ')');
run(q{CREATE ROLE regress_old LOGIN; CREATE ROLE regress_new LOGIN; CREATE ROLE regress_admin LOGIN SUPERUSER;
      GRANT CREATE ON DATABASE postgres TO PUBLIC});

sub owners_are
{
    my ($expected, $name) = @_;
    my $owners = "SELECT string_agg(name || ' ' || owner, ', ' ORDER BY name) FROM mlc_models";
    return is(join(' and ', map { sql($_, $owners) } $coordinator, $worker), "$expected and $expected", $name);
}
my $train = q{SET ROLE regress_old; SELECT FROM mlc_train('m', $$VALUES ('a loaf', 'baking')$$);};

# A model as 1.0.0 left it.
run("CREATE EXTENSION mlcseq; $train");
my $rows = join('', map {
    "COPY mlcseq.$_->[0] FROM STDIN;\n" . run("COPY (SELECT $_->[1] FROM mlcseq.$_->[0]) TO STDOUT") . "\n\\.\n"
} [ 'models', 'name, owner, active_version, last_version, is_public, grantees' ], [ 'chunks', '*' ],
  [ 'versions', 'name, version, bytes, digest, metrics, labels, method, trained_at, recipe' ]);
run("DROP EXTENSION mlcseq; CREATE EXTENSION mlcseq VERSION '1.0.0';\n$rows SELECT mlc_distribute()");
run('ALTER EXTENSION mlcseq UPDATE');
owners_are('m regress_old', 'an update of distributed tables');
run('REASSIGN OWNED BY regress_old TO regress_new');
owners_are('m regress_new', 'after which REASSIGN OWNED reaches the worker');
run("SELECT mlc_drop('m'); $train");
owners_are('m regress_old', 'and so does a new owner of the name');

run("DROP EXTENSION mlcseq CASCADE; CREATE EXTENSION mlcseq; $train");
run('REASSIGN OWNED BY regress_old TO regress_new; SELECT mlc_distribute()');
owners_are('m regress_new', 'mlc_distribute does not undo REASSIGN OWNED');

# Another role than the extension's owner has other connections to the worker.
my $admin = "SET statement_timeout = '${PostgreSQL::Test::Utils::timeout_default}s'; SET ROLE regress_admin;";
run("$admin BEGIN; REASSIGN OWNED BY regress_new TO regress_old; DROP OWNED BY regress_new; COMMIT");
owners_are('m regress_old', 'both commands in one transaction');

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$coordinator->command_ok([ 'pg_dump', '-U', 'regress_old', '-a', '-e', 'mlcseq', '-f', $dump, 'postgres' ], "the owner's dump");
run("$admin DROP OWNED BY regress_old");
owners_are('', 'DROP OWNED drops the model on every node');
run('SET ROLE regress_old;' . slurp_file($dump));
owners_are('m regress_old', 'and its restore reaches every node');
is(sql($worker, "SET ROLE regress_old; SELECT mlc_predict('loaf')"), '{baking}', 'whole');

is(sql_error($coordinator, "SELECT mlc_drop('m'); DROP ROLE regress_old, regress_new"), '', 'no node holds on to a role');

done_testing();
