# The manual and the tests must each name the whole interface.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();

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

my $manual = text_of('docs/{sql,tagging,operations}.md');
my $tests = text_of('sql/*.sql', 'test/t/*.pl', 'test/specs/*.spec', 'test/unit/test_*.c');
my $own = q{SELECT objid FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid
            WHERE extname = 'mlcseq' AND deptype = 'e'};
my $functions = "pg_proc WHERE oid IN ($own) AND pronamespace = 'public'::regnamespace";
my %names = (
    calls => names_from("SELECT DISTINCT proname FROM $functions"),
    views => names_from("SELECT relname FROM pg_class WHERE oid IN ($own) AND relnamespace = 'public'::regnamespace"),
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
