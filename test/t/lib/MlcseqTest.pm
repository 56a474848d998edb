# What the TAP tests share: a server with the extension and some rows, and ways to look at it.
package MlcseqTest;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(start_node prepare_database sql sql_error train make_sql open_session send_sql
  finish_sql wait_until);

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
    return "SELECT version FROM mlc_train('$model', 'SELECT body, ''$label'' FROM t');";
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

1;
