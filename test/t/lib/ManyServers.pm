# What the tests of standbys, shards and Citus share.
package ManyServers;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use Manual;
use MlcseqTest;

our @EXPORT = qw(examples_under start_bare_node skip_without_citus start_citus_node address
  @methods train_every_method scores_sql);

our @methods = qw(linear xtransformer sgm hia_t5);

# The SQL examples in one section of docs/operations.md.
sub examples_under
{
    my ($heading) = @_;
    my ($section) = read_page('operations') =~ /^## \Q$heading\E\n(.*?)(?=^## |\z)/ms;
    return sql_examples($section);
}

# A server without the extension. The other arguments are lines of postgresql.conf.
sub start_bare_node
{
    my ($name, @settings) = @_;
    my $node = PostgreSQL::Test::Cluster->new($name);
    $node->init(extra => [ '--encoding=UTF8', '--locale=C' ]);
    $node->append_conf('postgresql.conf', join("\n", 'mlcseq.progress_interval = -1', @settings));
    $node->start;
    return $node;
}

sub skip_without_citus
{
    my ($sharedir) = run_command([ 'pg_config', '--sharedir' ]);
    plan skip_all => 'Citus is not installed; "make test-citus" installs it'
      unless -e "$sharedir/extension/citus.control";
    return;
}

sub start_citus_node
{
    my ($name) = @_;
    my $node = start_bare_node(
        $name, "shared_preload_libraries = 'citus'", 'citus.enable_statistics_collection = off',
        "citus.node_conninfo = 'sslmode=disable'", 'citus.shard_count = 6', 'wal_level = logical',
        "citus.local_hostname = '$PostgreSQL::Test::Cluster::test_pghost'", 'max_wal_senders = 10',
        'max_connections = 100');
    sql($node, 'CREATE EXTENSION citus');
    return $node;
}

# A node as the arguments of a Citus function.
sub address
{
    my ($node) = @_;
    return sprintf("'%s', %d", $node->host, $node->port);
}

# A tiny model of each method, named after it.
sub train_every_method
{
    my ($node) = @_;
    my $brief = '"epochs": 2, "min_steps": 0, "threads": 1';
    my %options = (
        linear => '"threads": 1',
        xtransformer => qq{$brief, "pretrained": "bert"},
        sgm => qq{$brief, "embedding_size": 16, "encoder_size": 16, "decoder_size": 16},
        hia_t5 => qq{$brief, "pretrained": "t5"});
    sql($node,
        "SELECT mlc_import_pretrained(name, '$ENV{MLCSEQ_CHECKPOINTS}/' || name)
         FROM unnest('{bert,t5}'::text[]) AS name;" . join('', map {
            "SELECT FROM mlc_train('$_', 'SELECT * FROM generate(60, 6)', '$_',
                options => '{\"validation\": 0, $options{$_}}');"
        } @methods));
    return;
}

# A query for a model's best labels, with their exact scores, for the first rows of a table.
sub scores_sql
{
    my ($model, $table) = @_;
    return "SELECT id, s.* FROM $table, mlc_scores(body, 2, '$model') AS s WHERE id <= 20 ORDER BY 1, 2";
}

1;
