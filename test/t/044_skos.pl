# The program mlcseq-skos, and a model from its output.
use strict;
use warnings;

use Encode qw(decode encode);
use IO::Socket::INET;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $folder = PostgreSQL::Test::Utils::tempdir();
my ($turtle, $xml) = map { slurp_file("test/vocabulary/crafts.$_") } qw(ttl rdf);
local $ENV{PGCLIENTENCODING} = 'UTF8';
# With SANITIZE=1. raptor leaks after an error, and fuzz_skos looks for leaks of ours.
local $ENV{ASAN_OPTIONS} = 'detect_leaks=0';

# Returns the CSV, the messages and the exit status.
sub convert
{
    my ($input, @options) = @_;
    IPC::Run::run([ 'mlcseq-skos', '-', @options ], \$input, \my $csv, \my $messages);
    return ($csv, $messages, $?);
}

sub refused
{
    my ($what, $pattern, @arguments) = @_;
    my ($csv, $messages, $status) = convert(@arguments);
    is("$status|$csv", '256|', "$what: it fails, with no output");
    like($messages, $pattern, "$what: it says why");
    return;
}

my $english = <<'END' =~ s{\bc(\d)}{http://example.org/c$1}gr;
label,parent,name,aliases,description,replaced_by
"c1",,"crafts","{}",,
"c10",,,"{}",,"c5"
"c2","c1","textiles","{""fabrics"",""textils""}","Things of thread. Not ""paper"", though.",
"c3","c1","jewellery","{""jewelry""}",,
"c4","c2","beads, ""seed"" \. and {bugle}","{""NULL"",""a\\b, \""c\""""}",,
"c4","c3","beads, ""seed"" \. and {bugle}","{""NULL"",""a\\b, \""c\""""}",,
"c5",,"raku","{}",,
"c6",,"tuohityöt","{""tuohi""}",,
"c7",,"weaving","{}",,"c2"
"c8",,"ornaments","{}",,"{""c3"",""c4""}"
END

my ($csv, $messages) = convert($turtle);
is($csv, $english, 'Turtle, in the commonest language');
like($messages, qr/in language "en".*one of: en, fi\..*deprecated.*c9>.*parents.*elsewhere>/s,
    'it says what it chose and left out');
my %same = (
    'RDF/XML' => $xml,
    'RDF/XML with no declaration' => $xml =~ s/\A.*?\]>//sr =~ s{&c;}{http://example.org/c}gr,
    'RDF/XML in Latin-1' => encode('latin1', decode('UTF-8', $xml =~ s/UTF-8/ISO-8859-1/r)),
    'RDF/XML in UTF-16' => encode('UTF-16', decode('UTF-8', $xml =~ s/UTF-8/UTF-16/r)),
    'Turtle from Windows' => "\xEF\xBB\xBF" . $turtle =~ s/\n/\r\n/gr);
is((convert($same{$_}, '--lang', 'en'))[0], $english, "$_ gives the same") for sort keys %same;

like((convert($turtle, '--lang=EN_us'))[0], qr/"jewelry","\{""jewellery""\}"/, 'the very tag is preferred');
like((convert($xml, '--lang', 'fi-FI'))[0], qr/"tekstiilit","\{""kankaat""\}",,\n.*"beads.*"raku"/s,
    'another language, and concepts that lack it');
my $concept = 'a <http://www.w3.org/2004/02/skos/core#Concept> .';
like((convert("<http://example.org/a> $concept\n<b> $concept\n<#c> $concept"))[0],
    qr{\n"#c",.*\n"b",.*\n"http://example.org/a",}, 'Turtle that starts with a URI, and relative URIs');
like((convert($xml =~ s{>raku<}{><b>raku</b><}r))[1], qr/left out the names.*c5>/, 'a name that is no text');
like((convert(qq{<urn:a> $concept <urn:a> <http://www.w3.org/2004/02/skos/core#prefLabel> "b", "c", "a"\@fr .}))[0],
    qr/"urn:a",,"b"/, 'names that are mostly untagged');

my $dead_ends = q{
    :c11 a skos:Concept; skos:prefLabel "odds"@en; owl:deprecated true; dct:isReplacedBy :c9 .
    :c12 a skos:Concept; skos:prefLabel "ends"@en; owl:deprecated true; dct:isReplacedBy :c11, [], "see crafts" .
    :c13 dct:isReplacedBy :c12 . :c7 dct:isReplacedBy :c12 . :c8 dct:isReplacedBy :c9 . :c1 dct:isReplacedBy [] .};
is((convert($turtle . $dead_ends))[0], $english, 'a replacement that is itself left out counts as none');
like((convert("$turtle :c2 owl:deprecated true; dct:isReplacedBy :c7 ."))[0], qr{c7"\n.*c2"\n}s,
    'a cycle of replacements is left for training to name');

refused('a missing language', qr/"sv"\nGive --lang one of: en, fi\./, $turtle, '--lang', 'sv');
refused('broken Turtle', qr/line 15: /, $turtle =~ s/thread\."\@en;/thread."\@en/r);
refused('an unknown prefix', qr/line 22: /, $turtle =~ s/^:c5/x:c5/mr);
refused('Turtle in Latin-1', qr/line 11: .*not UTF-8/, encode('latin1', decode('UTF-8', $turtle)));
refused('broken XML', qr/line 11: /, $xml =~ s{ornaments</prefLabel>}{ornaments</altLabel>}r);
refused('XML that is cut short', qr/line \d\d: /, $xml =~ s{</rdf:RDF>}{}r);
refused('JSON-LD', qr/line 1: .*Turtle/s, '{"@context": {}}');
refused('an empty file', qr/no SKOS concept/, '');
refused('other RDF', qr/no SKOS concept/, '<urn:a> <urn:b> "c" .');

sub with_entities
{
    my ($declarations, $text) = @_;
    return $xml =~ s/^\]>/$declarations]>/mr =~ s/raku/$text/r;
}

append_to_file("$folder/outside.txt", 'outside');
append_to_file("$folder/outside.dtd", '<!ENTITY e "outside">');
refused('an external entity', qr/line 6: external entity "e"/,
    with_entities(qq{<!ENTITY e SYSTEM "file://$folder/outside.txt">}, '&e;'));
refused('an external parameter entity', qr/line 6: external entity "p"/,
    with_entities(qq{<!ENTITY % p SYSTEM "file://$folder/outside.dtd"> %p;}, '&e;'));
refused('an external DTD', qr/line 17: .*'e' not defined/,
    with_entities('', '&e;') =~ s{DOCTYPE rdf:RDF}{$& SYSTEM "file://$folder/outside.dtd"}r);
my $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 9, Blocking => 0) or die $!;
my $url = 'http://127.0.0.1:' . $listener->sockport . '/x';
refused('an entity at a URL', qr/external entity "e"/, with_entities(qq{<!ENTITY e SYSTEM "$url">}, '&e;'));
is((convert($xml =~ s{DOCTYPE rdf:RDF}{$& SYSTEM "$url"}r, '--lang', 'en'))[0], $english, 'a DTD at a URL');
is((convert("$turtle :scheme owl:imports <$url> ."))[0], $english, 'an import');
ok(!$listener->accept, 'none of those is fetched');
my @levels = ('<!ENTITY e0 "">', map { "<!ENTITY e$_ \"" . ('&e' . ($_ - 1) . ';') x 10 . '">' } 1 .. 12);
refused('nested entities', qr/too much text/, with_entities(join('', @levels), '&e12;'));
refused('the same, in reverse', qr/not yet declared/, with_entities(join('', reverse @levels), '&e12;'));
refused('a long entity, used often', qr/too much text/,
    with_entities('<!ENTITY e "' . 'x' x 50000 . '">', '&e;' x 50000));

command_fails_like([ 'mlcseq-skos', "$folder/none" ], qr/none: No such file/, 'a missing file');
command_fails_like([ 'mlcseq-skos', $folder ], qr/Is a directory/, 'a folder');
command_fails_like(['mlcseq-skos'], qr/^usage/, 'no file');

my $node = start_node();
append_to_file("$folder/misnamed.ttl", $xml);
sql($node, qq{
    CREATE TABLE crafts (label text, parent text, name text, aliases text[], description text, replaced_by text);
    \\copy crafts FROM PROGRAM 'mlcseq-skos $folder/misnamed.ttl --lang en' CSV HEADER
    SELECT FROM mlc_train('crafts', taxonomy => 'TABLE crafts')});
is(sql($node, q{SELECT DISTINCT mlc_label_name(label), aliases[1], aliases[2] FROM crafts WHERE label ~ 'c4'}),
    'beads, "seed" \. and {bugle}|NULL|a\b, "c"', 'odd names survive');
is( sql($node, q{SELECT count(*), bool_and(mlc_predict(name, 1) = ARRAY[coalesce(replaced_by, label)])
                 FROM crafts WHERE name <> 'ornaments'}),
    '8|t', 'a name finds its concept, be that a parent or a replacement');

done_testing();
