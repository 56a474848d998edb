# The reference pages: their SQL examples run, and they and the tests name the whole interface.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE ROLE ann; CREATE ROLE analyst');

# What the examples take for granted. The stand-in for pg_cron runs a command at once.
my $tables = q{
    CREATE TABLE docs (id serial PRIMARY KEY, body text, tags text[], lang text DEFAULT 'en');
    INSERT INTO docs (body, tags)
    SELECT body, tags FROM generate_series(1, 4),
        (VALUES ('rye loaf', '{baking}'::text[]), ('oil the chain', '{cycling}'),
                ('win money', '{spam}')) AS given (body, tags);
    CREATE TABLE subjects (code text, parent text, name text, description text);
    INSERT INTO subjects VALUES ('baking', 'food', 'bread', 'loaves and cakes'), ('food', NULL, NULL, NULL),
                                ('cycling', NULL, NULL, NULL), ('spam', NULL, NULL, NULL);
    CREATE VIEW taxonomy AS SELECT code AS label, parent, name FROM subjects;
    CREATE SCHEMA cron;
    CREATE FUNCTION cron.schedule(name text, times text, command text) RETURNS void
    LANGUAGE plpgsql AS 'BEGIN EXECUTE command; END';
};
my $extension = 'CREATE EXTENSION mlcseq;';
my $model = "$extension SELECT FROM mlc_train('topics', 'SELECT body, tags FROM docs');";
my %start_of = (
    hia_t5 => $extension,
    operations => $extension,
    options => $extension,
    sql => '',
    storage => $model,
    tagging => $model,
    xtransformer => $extension);

for my $page (sort keys %start_of)
{
    sql($node, "CREATE DATABASE \"$page\"");
    $node->safe_psql($page, $tables . $start_of{$page});

    my @examples = slurp_file("docs/$page.md") =~ /^```sql\n(.*?)^```$/msg;
    ok(@examples > 0, "$page has examples");
    while (my ($index, $example) = each @examples)
    {
        $example =~ s{/srv/models/t5[\w-]*}{$ENV{MLCSEQ_CHECKPOINTS}/t5}g;
        $example =~ s{/srv/models/[\w-]+}{$ENV{MLCSEQ_CHECKPOINTS}/bert}g;
        my ($status, undef, $errors) = $node->psql($page, $example);
        is($status, 0, "$page: example " . ($index + 1)) or diag($errors);
    }

    # This raises the error of a job that an example left behind.
    $node->safe_psql($page, q{SELECT DISTINCT format('CALL mlc_wait(%L)', name) FROM mlc_jobs \gexec});
}

sub text_of
{
    return join("\n", map { slurp_file($_) } map { glob } @_);
}

sub all_named
{
    my ($what, $names, $text, $pattern_of) = @_;
    ok(@$names > 0, "there are $what");
    is(join(' ', grep { $text !~ $pattern_of->(quotemeta) } @$names), '', "none is left out: $what");
    return;
}

sub names_from
{
    my ($query) = @_;
    return [ split /\n/, sql($node, "DO 'BEGIN PERFORM mlc_tokens(NULL); END'; $query") ];
}

my $manual = text_of('docs/*.md');
my $tests = text_of('sql/*.sql', 'test/t/*.pl', 'test/specs/*.spec', 'test/unit/test_*.c');
my $own = q{SELECT objid FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid
            WHERE extname = 'mlcseq' AND deptype = 'e'};
my $functions = "pg_proc WHERE oid IN ($own) AND pronamespace = 'public'::regnamespace";
my %names = (
    calls => names_from("SELECT DISTINCT proname FROM $functions"),
    'arguments and result columns' => names_from("SELECT DISTINCT unnest(proargnames) FROM $functions"),
    'view columns' => names_from(
        "SELECT DISTINCT attname FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
         WHERE c.oid IN ($own) AND relnamespace = 'public'::regnamespace"),
    settings => names_from("SELECT name FROM pg_settings WHERE name LIKE 'mlcseq.%'"));

for my $what (sort keys %names)
{
    all_named("documented $what", $names{$what}, $manual, sub { qr/`[^`\n]*\b$_[0]\b[^`\n]*`/ });
    all_named("tested $what", $names{$what}, $tests, sub { qr/(\b|\\n)$_[0]\b/ });
}

# A unit test keeps that page's tables equal to the code's.
my @options = slurp_file('docs/options.md') =~ /^\| `(\w+)` \|/mg;
all_named('tested options', \@options, $tests, sub { qr/["']$_[0]\\?["']/ });

done_testing();
