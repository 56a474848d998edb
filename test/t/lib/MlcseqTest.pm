# What the TAP tests share: a server with the extension and some rows, and ways to look at it.
package MlcseqTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(dump_and_restore
  start_node preload prepare_database sql sql_error train make_sql open_session send_sql
  finish_sql wait_until submit_sql job_is wait_for_job training_workers $slow_options);

# t has six rows. generate(n, m) makes n rows, each with two of m labels and words that tell which.
my $schema = q{
    CREATE EXTENSION mlcseq;
    CREATE TABLE t (body text, labels text[]);
    INSERT INTO t VALUES
        ('knead the dough and bake the loaf', '{baking}'),
        ('rye loaf with a sour starter', '{baking}'),
        ('patch the tyre and oil the chain', '{cycling}'),
        ('new chain and brake pads', '{cycling}'),
        ('prune the roses in spring', '{garden}'),
        ('deliver a loaf by bike', '{baking,cycling}');
    CREATE FUNCTION generate(n int, m int) RETURNS TABLE (body text, labels text[]) LANGUAGE sql AS $$
        SELECT format('%sa%s %sa%s n%s %sb%s n%s n%s', a, i % 7, b, i % 11, i % 41, a, i % 13,
                      i % 43, i % 4999),
               ARRAY['topic' || a, 'topic' || b]
        FROM generate_series(1, n) AS i, LATERAL (SELECT i % m AS a, (i + 1 + i / m) % m AS b) AS t
    $$;
};

# With these, generate(60000, 3000) takes far longer than any test lets it run.
our $slow_options = q{'{"threads": 2, "trees": 16, "negatives": "both", "beam": 100,
    "loss": "logistic", "cost": 1000}'};

# With these, training on a few rows does not remark that they are too few to calibrate.
my $no_validation = q{'{"validation": 0}'};

sub prepare_database
{
    my ($node, $database) = @_;
    $node->safe_psql($database, $schema);
    return;
}

sub start_node
{
    my (%options) = @_;
    my $node = PostgreSQL::Test::Cluster->new('main');
    $node->init(extra => [ '--encoding=UTF8', '--locale=C' ], %options);
    $node->append_conf('postgresql.conf', "mlcseq.progress_interval = -1\nmax_connections = 40");
    $node->start;
    prepare_database($node, 'postgres');
    return $node;
}

# Takes effect at the next start.
sub preload
{
    my ($node) = @_;
    $node->append_conf('postgresql.conf', "shared_preload_libraries = 'mlcseq'");
    return;
}

sub sql
{
    my ($node, $sql) = @_;
    return $node->safe_psql('postgres', $sql);
}

# The errors and notices that the statements give.
sub sql_error
{
    my ($node, $sql) = @_;
    return ($node->psql('postgres', $sql))[2];
}

# Returns the digest of the new version.
sub train
{
    my ($node, $model, $query) = @_;
    sql($node, "SELECT FROM mlc_train('$model', \$q\$$query\$q\$)");
    return sql($node, "SELECT digest FROM mlc_versions WHERE name = '$model' AND active");
}

# A statement that trains a version whose only label tells it from the others.
sub make_sql
{
    my ($model, $label) = @_;
    return "SELECT version FROM mlc_train('$model', 'SELECT body, ''$label'' FROM t',
        options => $no_validation);";
}

# A connection that stays open, also after an error. Its field pid is the backend's.
sub open_session
{
    my ($node) = @_;
    my $session = $node->background_psql('postgres', on_error_stop => 0);
    $session->{pid} = $session->query_safe('SELECT pg_backend_pid()');
    return $session;
}

# Starts statements without waiting for them.
sub send_sql
{
    my ($session, $sql) = @_;
    $session->query_until(qr/sent\n/, "\\echo sent\n$sql\n");
    return;
}

# Waits for the statements that were sent and for any given here. Returns output, then errors.
sub finish_sql
{
    my ($session, $sql) = @_;
    my ($output) = $session->query($sql // '');
    my $errors = $session->{stderr};
    $session->{stderr} = '';
    return $output . $errors;
}

sub wait_until
{
    my ($node, $condition) = @_;
    $node->poll_query_until('postgres', "SELECT $condition") or die "gave up on: $condition";
    return;
}

# Like make_sql, but for a job. It stops in its query while a session holds advisory lock 1.
sub submit_sql
{
    my ($model, $label) = @_;
    return "SELECT FROM mlc_train_async('$model',
        'SELECT body, ''$label'' FROM t, pg_advisory_xact_lock_shared(1)');";
}

# Some columns of a model's newest job.
sub job_is
{
    my ($node, $model, $columns) = @_;
    return sql($node,
        "SELECT $columns FROM mlc_jobs WHERE name = '$model' ORDER BY submitted_at DESC LIMIT 1");
}

sub wait_for_job
{
    my ($node, $model, $condition) = @_;
    wait_until($node,
        "$condition FROM mlc_jobs WHERE name = '$model' ORDER BY submitted_at DESC LIMIT 1");
    return;
}

# The end of a query on the training workers' rows of pg_stat_activity.
sub training_workers
{
    my ($condition) = @_;
    return "FROM pg_stat_activity WHERE backend_type = 'mlcseq training' AND " . ($condition // 'true');
}

# Copies the database "postgres" into a new one that is named after the way: plain or parallel.
sub dump_and_restore
{
    my ($node, $way) = @_;
    my %ways = (
        plain => [ [], [ 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-f' ] ],
        parallel => [ [ '-Fd', '-j2' ], [ 'pg_restore', '--exit-on-error', '-j2' ] ]);
    my ($dump_options, $restore) = @{ $ways{$way} };
    my $dump = PostgreSQL::Test::Utils::tempdir() . "/$way";
    sql($node, "CREATE DATABASE $way");
    $node->command_ok([ 'pg_dump', @$dump_options, '-f', $dump, 'postgres' ], "$way dump");
    $node->command_ok([ $restore->[0], '-d', $way, @$restore[ 1 .. $#$restore ], $dump ],
        "$way restore");
}

1;
