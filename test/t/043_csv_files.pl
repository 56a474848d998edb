# Runs the CSV recipe of docs/guide.md on files as spreadsheets save them.
use strict;
use warnings;

use Encode qw(encode);
use PostgreSQL::Test::Utils;
use Test::More;

use Manual;
use MlcseqTest;

my $node = start_node();
my $guide = read_page('guide');
my ($recipe) = grep { /^\\copy/m } sql_examples($guide);
my $folder = PostgreSQL::Test::Utils::tempdir();
local $ENV{PGCLIENTENCODING} = 'UTF8';

# Returns the output, the messages and the model's digest.
sub load
{
    my ($bytes, $script) = @_;
    open(my $file, '>:raw', "$folder/mail.csv") or die $!;
    print $file $bytes;
    close($file);
    sql($node, 'DROP TABLE IF EXISTS mail; SELECT mlc_drop(name) FROM mlc_models');
    my (undef, $output, $messages) = $node->psql('postgres', "\\cd $folder\n$script");
    return ($output, $messages, sql($node, 'SELECT digest FROM mlc_versions'));
}

my @rows = (
    [ 'Text', 'Labels' ],
    [ "Charged twice, please\nrefund", 'billing' ],
    [ "Caf\x{e9} parcel is late", "d\x{e9}livery" ],
    [ 'Refund the "express" fee', "billing; d\x{e9}livery" ],
    [ 'Not read yet', '' ]);

sub save
{
    my (%as) = (delimiter => ',', newline => "\r\n", encoding => 'UTF-8', start => '', rows => \@rows, @_);
    my $cell = sub { $as{quoted} || $_[0] =~ /["\n$as{delimiter}]/ ? '"' . $_[0] =~ s/"/""/gr . '"' : $_[0] };
    my @lines = map { join($as{delimiter}, map { $cell->($_) } @$_) . $as{newline} } @{ $as{rows} };
    return encode($as{encoding}, join('', $as{start}, @lines));
}

my $clean = (load(save(newline => "\n"), $recipe))[2];
isnt($clean, '', 'the clean file gives a model');

for my $file (
    [ 'Windows line endings', save() ],
    [ 'old Mac line endings', save(newline => "\r") ],
    [ 'no last line ending', save() =~ s/\r\n\z//r ],
    [ 'a byte order mark', save(start => "\x{feff}") ],
    [ 'quotes on every cell', save(start => "\x{feff}", quoted => 1) ],
    [ 'rows of empty cells', save(rows => [ @rows[ 0, 1 ], [ '', '' ], @rows[ 2 .. 4 ], [ '', '' ] ]) ],
    [ 'a label of spaces', save(rows => [ @rows, [ 'Nor this', ' ' ] ]) ],
    [ 'padded labels', save(rows => [ map { [ $_->[0], $_->[1] =~ s/(.+)/ $1\x{a0}/r ] } @rows ]) ])
{
    is((load($file->[1], $recipe))[2], $clean, "$file->[0]: the same model");
}

my %changes = map { /^\| (.*?) \| `(.*?)` \| `(.*?)` \|$/ ? ($1 => [ $2, $3 ]) : () } split(/\n/, $guide);
my $wrong_cells = qr/missing data for column|extra data after last expected column/;
my $header = qr/a row that looks like a header/;
for my $file (
    [ 'semicolons', save(delimiter => ';'), $wrong_cells ],
    [ 'tabs', save(delimiter => "\t"), $wrong_cells ],
    [ 'Western Windows', save(encoding => 'cp1252'), qr/invalid byte sequence for encoding "UTF8"/ ],
    [ 'Unicode Text', save(encoding => 'UTF-16LE', start => "\x{feff}", delimiter => "\t"), qr/0xff/ ],
    [ 'blank lines', save(rows => [ @rows[ 0, 1 ], [], @rows[ 2 .. 4 ], [] ]), qr/missing data for column/ ],
    [ 'mixed line endings', save() =~ s/livery\r/livery/r, qr/unquoted newline/ ],
    [ 'a title', save(start => "Export,\r\n", rows => [ [ 'Customer message', 'Team' ], @rows[ 1 .. 4 ] ]), $header ],
    [ 'a title', save(start => "Tickets in May,\r\n"), $header ],
    [ 'sep=', save(start => "sep=,\r\n"), $header ])
{
    my ($name, $bytes, $message) = @$file;
    like((load($bytes, $recipe))[1], $message, "$name: the plain recipe complains");
    my ($old, $new) = map { @{ $changes{$_} } } grep { /\Q$name/ } keys %changes;
    is((load($bytes, $recipe =~ s/\Q$old/$new/r))[2], $clean, "$name: the guide's change gives the same model");
}

{
    # In a UTF-8 locale, some tools take accents in another encoding for binary data.
    local $ENV{LC_ALL} = 'C.UTF-8';
    my $both = $recipe;
    $both =~ s/\Q$_->[0]/$_->[1]/ for @changes{ grep { /blank lines|Western/ } keys %changes };
    is((load(save(encoding => 'cp1252', rows => [ @rows, [] ]), $both))[2], $clean, 'two changes together');
}

my $wide = save(rows => [ map { [ @$_, '' ] } @rows ]);
like((load($wide, $recipe))[1], qr/extra data after last expected column/, 'a further column: the message');
my $widened = $recipe =~ s/labels text/labels text, more text/r =~ s/'TABLE mail'/'SELECT body, labels FROM mail'/r;
is((load($wide, $widened))[2], $clean, 'a further column: the same model');

done_testing();
