# Runs each page's SQL examples in order, and compares their results with those that the page shows.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Manual;
use MlcseqTest;

ok(same_results("\nbaking|0.91", 'baking|0.90'), 'a score may be slightly off');
ok(!same_results($_->[1], 'baking|0.90'), "$_->[0] is a difference")
  for [ 'another label', 'cycling|0.90' ], [ 'another score', 'baking|0.87' ], [ 'no row', '' ],
  [ 'a further row', "baking|0.90\ncycling|0.10" ];

my $node = start_node();
sql($node, 'CREATE ROLE ann; CREATE ROLE analyst');
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/mail.csv", read_page('guide') =~ /^```csv\n(.*?)^```$/ms);
append_to_file("$folder/subjects.ttl", read_page('vocabularies') =~ /^```turtle\n(.*?)^```$/ms);

# What the examples take for granted. The stand-in for pg_cron runs a command at once.
my $extension = 'CREATE EXTENSION mlcseq;';
my $tables = $extension . q{
    CREATE TABLE docs (id serial PRIMARY KEY, body text, tags text[], lang text DEFAULT 'en');
    INSERT INTO docs (body, tags) VALUES
        ('knead the dough and bake the loaf', '{baking}'), ('rye loaf with a sour starter', '{baking}'),
        ('patch the tyre and oil the chain', '{cycling}'), ('new chain and brake pads', '{cycling}'),
        ('win money', '{spam}'), ('deliver a loaf by bike', '{baking,cycling}');
    CREATE TABLE subjects (label text, parent text, name text);
    INSERT INTO subjects VALUES ('baking', 'food', 'bread'), ('food', NULL, NULL), ('cycling', NULL, NULL),
                                ('spam', NULL, NULL);
    CREATE SCHEMA cron;
    CREATE FUNCTION cron.schedule(name text, times text, command text) RETURNS void
    LANGUAGE plpgsql AS 'BEGIN EXECUTE command; END';
};
my $model = "$tables SELECT FROM mlc_train('topics', 'SELECT body, tags FROM docs');";
my %start_of = (
    README => '',
    fields => $extension,
    format => $model,
    guide => $extension,
    learning => $model,
    methods => $tables,
    operations => $tables,
    options => $tables,
    sql => $tables,
    tagging => $model,
    vocabularies => $extension);

# These show every result. On the other pages, an example that shows none need only succeed.
my %shows_all = map { $_ => 1 } qw(README fields guide learning tagging vocabularies);

for my $page (sort keys %start_of)
{
    sql($node, "CREATE DATABASE \"$page\"");
    $node->safe_psql($page, $start_of{$page});

    # The tests from 051 on run the examples that need several servers.
    my @examples = sql_examples(read_page($page) =~ s/^## (Managed servers|postgres_fdw|Citus)\n.*?(?=^## |\z)//msgr);
    ok(@examples > 0, "$page has examples");
    while (my ($index, $example) = each @examples)
    {
        my $name = "$page: example " . ($index + 1);
        $example =~ s{/srv/models/t5[\w-]*}{$ENV{MLCSEQ_CHECKPOINTS}/t5}g;
        $example =~ s{/srv/models/[\w-]+}{$ENV{MLCSEQ_CHECKPOINTS}/bert}g;
        my ($status, $printed, $errors) = $node->psql($page, "\\cd $folder\n$example");
        is($status, 0, "$name runs") or diag($errors);

        my $shown = shown_results($example);
        next if $shown eq '' && !$shows_all{$page};
        ok(same_results($printed, $shown), "$name gives the results that it shows")
          or diag("It shows:\n$shown\nIt gives:\n$printed");
    }

    # This raises the error of a job that an example left behind.
    $node->safe_psql($page, q{SELECT DISTINCT format('CALL mlc_wait(%L)', name) FROM mlc_jobs \gexec});
}

done_testing();
