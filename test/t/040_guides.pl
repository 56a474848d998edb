# Runs the SQL examples of each guide in order. In them, a line that starts "-- " is a row of output.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();

for my $guide (qw(good-labels sgm taxonomies text))
{
    sql($node, "CREATE DATABASE \"$guide\"");
    $node->safe_psql($guide, 'CREATE EXTENSION mlcseq');

    my @examples = slurp_file("docs/$guide.md") =~ /^```sql\n(.*?)^```$/msg;
    ok(@examples > 0, "$guide has examples");
    while (my ($index, $example) = each @examples)
    {
        my $shown = join("\n", $example =~ /^-- (.*)$/mg);
        is($node->safe_psql($guide, $example), $shown, "$guide: example " . ($index + 1));
    }
}

my ($quick_start) = slurp_file('README.md') =~ /^```sql\n(.*?)^```$/ms;
sql($node, 'CREATE DATABASE readme');
$node->safe_psql('readme', q{
    CREATE TABLE docs (body text, tags text[]);
    INSERT INTO docs VALUES ('bake a rye loaf', '{baking}'), ('oil the chain', '{cycling}');
} . $quick_start);
is($node->safe_psql('readme', "INSERT INTO docs (body) VALUES ('rye loaf') RETURNING auto_tags"),
    '{baking}', "the README's statements train a model that tags new rows");

done_testing();
