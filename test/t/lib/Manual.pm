# Reads the manual's SQL examples. In an example, a line that starts "-- " is a row of its results.
package Manual;

use strict;
use warnings;

use Exporter 'import';
use PostgreSQL::Test::Utils;

our @EXPORT = qw(read_page sql_examples shown_results same_results);

# Pages round scores to two places, and the last of those may differ between CPUs.
my $tolerance = 0.015;

sub read_page
{
    my ($page) = @_;
    return slurp_file($page eq 'README' ? 'README.md' : "docs/$page.md");
}

sub sql_examples
{
    my ($text) = @_;
    return $text =~ /^```sql\n(.*?)^```$/msg;
}

sub shown_results
{
    my ($example) = @_;
    return join("\n", $example =~ /^-- (.*)$/mg);
}

# Every cell must be equal, except that a number with a decimal point need only be near. The blank
# lines that psql prints for functions without a result do not count.
sub same_results
{
    my ($printed, $shown) = map { [ split /([|\n])/, join("\n", grep { $_ ne '' } split /\n/) ] } @_;
    return 0 if @$printed != @$shown;
    for my $i (keys @$shown)
    {
        my ($got, $expected) = ($printed->[$i], $shown->[$i]);
        my $are_decimals = grep({ /^-?\d+\.\d+$/ } $got, $expected) == 2;
        return 0 unless $are_decimals ? abs($got - $expected) <= $tolerance : $got eq $expected;
    }
    return 1;
}

1;
