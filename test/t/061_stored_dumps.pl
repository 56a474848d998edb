# The dump that each release wrote of test/stored_models/database.sql is restored, and goes on working.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE ROLE regress_ann LOGIN; CREATE ROLE regress_bob');

my @dumps = glob 'test/stored_models/*/dump.sql' or die 'there is no stored dump';
for my $dump (@dumps)
{
    my ($release) = $dump =~ m{([^/]+)/dump.sql};
    my $is = sub { is($node->safe_psql($release, $_[0]), $_[1], "$release: $_[2]") };
    sql($node, qq{CREATE DATABASE "$release"; GRANT CREATE ON DATABASE "$release" TO regress_ann});
    $node->command_ok([ 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-d', $release, '-f', $dump ],
        "$release: the dump is restored");

    $is->("SELECT owner, is_default, granted_to FROM mlc_models WHERE name = 'topics'",
        'regress_ann|t|{regress_bob}', 'the owner, the default and the grant');
    $is->("SET ROLE regress_bob; SELECT mlc_predict('rye', 1)", '{baking}', 'the model');
    $is->("SELECT parent FROM mlc_hierarchy WHERE label = 'baking'", 'food', 'its hierarchy');
    $is->('SELECT tbl, model, mode FROM mlc_taggers ORDER BY mode',
        "immediate|topics|immediate\nqueued|topics|queued", 'the taggers');
    $is->("INSERT INTO immediate VALUES (1, 'rye', 'loaf'), (2, 'bike', NULL) RETURNING id, tags",
        "1|\n2|{cycling}", 'the trigger, with its condition');

    $node->safe_psql($release, "INSERT INTO queued VALUES (2, 'oven')");
    $node->poll_query_until($release, 'SELECT sum(backlog) = 0 FROM mlc_taggers') or die 'the backlog stays';
    $is->('SELECT tags FROM queued ORDER BY id', qq{["cycling"]\n["baking"]}, 'the queue, with its old row');
    $is->("SET ROLE regress_ann; SELECT version FROM mlc_train('topics')", 2, 'the recipe');
}

done_testing();
