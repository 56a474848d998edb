# A model past 1 GB, which is the most that one PostgreSQL value or ordinary allocation holds.
#
#   TEST_TIMEOUT=1800 LARGE_IMAGE_GB=1 make test-tap TESTS=070_large_image
#
# It needs about 4 times that much memory, and 10 times that much disk.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $gigabytes = $ENV{LARGE_IMAGE_GB} or plan skip_all => 'set LARGE_IMAGE_GB to run it';
my $wanted_bytes = int($gigabytes * 2**30);

# Every word is in one row only. That row has labels in both of two full leaves, which gives the
# word two dense rows of weights: the most bytes for the least training.
my ($leaf_size, $words_per_row, $labels_per_row) = (256, 400, 40);
my $rows = int($wanted_bytes / (2 * $leaf_size * $words_per_row)) + 1;

my $node = start_node();
sql($node, qq{
    ALTER DATABASE postgres SET mlcseq.max_training_memory = '@{[ int(4096 * $gigabytes) + 100 ]}MB';
    CREATE TABLE docs AS SELECT i,
        (SELECT string_agg(i || 'w' || j, ' ') FROM generate_series(1, $words_per_row) AS j) AS body,
        ARRAY(SELECT j::text FROM generate_series(1, 2 * $leaf_size) AS j
              ORDER BY hashint4(i * 2 * $leaf_size + j) LIMIT $labels_per_row) AS labels
    FROM generate_series(1, $rows) AS i});
sql($node, qq{
    SELECT mlc_train('large', 'SELECT body, labels FROM docs',
                     options => '{"effort": "fast", "validation": 0, "leaf_size": $leaf_size}')});
my ($bytes, $digest) = split /\|/, sql($node, 'SELECT bytes, digest FROM mlc_versions');
cmp_ok($bytes, '>', $wanted_bytes, "a model of $bytes bytes is published");

# Words are stored in the order of their hashes, so any row's reach all parts of the image.
sub is_right
{
    my ($database, $model, $title) = @_;
    is( $node->safe_psql($database, qq{
            SELECT bool_and(mlc_predict(body, $labels_per_row, '$model') @> labels)
            FROM docs WHERE i % 10 = 1}),
        't', $title);
    return;
}

is_right('postgres', 'large', 'it predicts');
is(sql($node, "SELECT mlc_prewarm('large')"), $bytes, 'another connection maps all of it');
is_deeply([ map { -s } glob $node->data_dir . '/base/pgsql_tmp/pgsql_tmp.mlcseq/*' ],
    [$bytes], 'from one shared file');

sql($node, "SELECT mlc_import('copy', 'SELECT * FROM mlc_export(''large'')')");
sql($node, "SELECT mlc_drop('large')");
is(sql($node, "SELECT digest FROM mlc_versions WHERE name = 'copy'"),
    $digest, 'export and import keep every byte');

# The other database reads the image from its own tables, which hold what the import wrote.
dump_and_restore($node, 'plain');
is_right('plain', 'copy', 'the import predicts after a dump and a restore');

done_testing();
