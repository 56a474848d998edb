# Each message about misread labels names its cause, and what its hint says, taken from the hint
# itself, gives the model of the clean rows with no further message.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();

# Returns the messages.
sub try_training
{
    my ($query, %more) = @_;
    my $options = $more{options} // '{}';
    my $taxonomy = $more{taxonomy} ? "\$t\$$more{taxonomy}\$t\$" : 'NULL';
    return sql_error($node, "SELECT FROM mlc_train('m', \$q\$$query\$q\$, NULL, $taxonomy,
        \$o\$$options\$o\$::jsonb || '{\"validation\": 0}')");
}

sub digest
{
    return sql($node, "SELECT digest FROM mlc_versions WHERE name = 'm' AND active");
}

# Each argument is a list of arguments for try_training.
sub trains_like
{
    my ($name, $mended, $clean) = @_;
    try_training(@$clean);
    my $expected = digest();
    sql($node, "SELECT mlc_drop('m')");
    is(try_training(@$mended), '', "$name: the remedy leaves no message");
    is(digest(), $expected, "$name: the remedy gives the clean model");
    return;
}

# Returns what the hint's pattern captures.
sub hint_of
{
    my ($name, $messages, $cause, $pattern) = @_;
    like($messages, $cause, "$name: the message names the cause");
    my ($remedy) = $messages =~ /^HINT: .*?$pattern/m;
    ok(defined $remedy, "$name: the hint has a remedy") or diag($messages);
    return $remedy // '';
}

my $has_icu = sql($node, "SELECT count(*) FROM pg_collation WHERE collname = 'und-x-icu'");
for my $twins (
    [ 'case', 'apple', 'Apple' ],
    $has_icu ? [ 'case', '\00e9t\00e9', '\00c9T\00c9' ] : (),
    [ 'accents', 'cafe', 'caf\00e9' ],
    [ 'width', 'PC', '\ff30\ff23' ],
    [ 'a final full stop', 'misc', 'misc.' ],
    [ 'a final full stop', '\5176\4ed6', '\5176\4ed6\3002' ],
    [ 'a decimal point', '1', '1.0' ],
    [ 'the spaces around punctuation', 'a/b', 'a / b' ],
    [ 'accents, case and a final full stop', 'cafe', 'Caf\00e9.' ])
{
    my ($cause, $one, $other) = @$twins;
    my $rows = "(VALUES ('rye', U&'$one'), ('loaf', U&'$other'), ('tyre', U&'$one')) AS v (body, label)";
    my $message = qr/labels that differ only in $cause stay apart/;
    my $merged = hint_of($cause, try_training("SELECT * FROM $rows"), $message, qr/select (.*) in place/);
    trains_like($cause, ["SELECT body, $merged FROM $rows"], ["SELECT body, U&'$one' FROM $rows"]);
    like(try_training("SELECT body, U&'$one' FROM $rows",
            taxonomy => "SELECT U&'$other' AS label, 'top' AS parent"),
        $message, "$cause: between the rows and the taxonomy");

    try_training("SELECT body, U&'$one' FROM $rows");
    my $filter = "jsonb_build_object('%s', U&'$other')";
    for my $call ("mlc_evaluate('m', \$\$SELECT * FROM $rows\$\$)",
        map { "mlc_predict('rye', 1, 'm', " . sprintf($filter, $_) . ')' } qw(allow deny under))
    {
        like(sql_error($node, "SELECT $call"), qr/has no label .* which differs only in $cause\n/,
            "$cause: " . substr($call, 0, 50));
    }
}
is(try_training(q{VALUES ('a', '1.1'), ('b', '1.10'), ('c', 'C'), ('d', 'C++'),
        ('e', U&'\0915\092e'), ('f', U&'\0915\0941\092e')}), '', 'other near labels raise nothing');

for my $joint (q{','}, q{'; '}, q{'|'}, q{' '}, q{E'\n'}, q{E'\r\n'}, q{E'\r'}, q{E'\t'}, q{U&'\3001'})
{
    my $query = "SELECT body, array_to_string(labels, $joint) FROM t";
    my $message = qr/looks like (a list|labels joined by spaces)/;
    my $options = hint_of($joint, try_training($query), $message, qr/option (\{.*\})/);
    trains_like($joint, [ $query, options => $options ], [ 'TABLE t', options => $options ]);

    try_training('TABLE t');
    my $evaluate = "SELECT value FROM mlc_evaluate('m', \$q\$$query\$q\$, %s) WHERE metric = 'unseen_labels'";
    $options = hint_of("$joint, evaluated", sql_error($node, sprintf($evaluate, 'NULL')),
        $message, qr/option (\{.*\})/);
    is(sql($node, sprintf($evaluate, "'$options'")), 0, "$joint: evaluation then knows every label");
}
like(try_training(q{VALUES ('rye', 'a b'), ('loaf', 'b c'), ('tyre', 'a c')}),
    qr/joined by spaces/, 'labels are seen to be joined where no row has just one');
is(try_training(q{VALUES ('rye', 'fast food'), ('loaf', 'food'), ('tyre', 'road bikes')}),
    '', 'a label may have spaces');
like(try_training(q{SELECT body, array_to_string(labels, ';') FROM t}, options => '{"label_separator": ","}'),
    qr/"label_separator": ";"/, 'the wrong separator is noticed');
try_training('TABLE t');
like(sql_error($node, q{SELECT mlc_predict('rye', 1, 'm', '{"deny": "baking, garden"}')}),
    qr/looks like a list.*\nHINT: .*as a list/, 'a filter that joins labels is noticed');

my $bare = q{(SELECT body, '[' || array_to_string(labels, ', ') || ']' AS labels FROM t) AS v};
my $remedy = hint_of('no quotes', try_training("SELECT * FROM $bare"), qr/looks like a list/, qr/select (.*)\.$/m);
trains_like('no quotes', ["SELECT body, $remedy FROM $bare"], ['TABLE t']);

# Each form has a blank cell too, which the remedy must leave a skipped row.
my $objects = q{(SELECT jsonb_agg(jsonb_build_object(%s'name', l)) FROM unnest(labels) AS l)::text};
for my $form (
    [ sprintf($objects, '') ],
    [ sprintf($objects, q{'id', 1, 'by', 'me', }) ],
    [ 'translate(' . sprintf($objects, q{'id', 1, }) . q{, '"', chr(39))} ],
    [q{(SELECT jsonb_object_agg(l, l = ANY (labels)) FROM unnest(labels || 'none'::text) AS l)::text}],
    [q{jsonb_build_object('tags', labels)::text}],
    [q{'[' || array_to_string(labels, '; ') || ']'}],
    map { [ q{array_to_string(labels || labels, CASE WHEN body ~ 'loaf' THEN ', ' ELSE ';' END)}, options => $_ ] }
    '{}', '{"label_separator": ","}', '{"label_separator": ";"}')
{
    my ($value, @more) = @$form;
    my $rows = "(SELECT body, $value AS labels FROM t UNION ALL SELECT 'not read yet', ' ') AS v";
    $remedy = hint_of("@$form", try_training("SELECT * FROM $rows", @more), qr/looks like a list/, qr/select (.*)\.$/m);
    trains_like("@$form", [ "SELECT body, $remedy FROM $rows", @more ], [ 'TABLE t', @more ]);
}

my $blank = q{SELECT body, labels::text FROM t UNION ALL SELECT 'small talk', '%s'};
$remedy = hint_of('a blank', try_training(sprintf($blank, ' ')), qr/blank label are skipped/, qr/put (\S+)/);
trains_like('a blank', [ sprintf($blank, $remedy) ], [q{TABLE t UNION ALL SELECT 'small talk', '{}'}]);

my $bins = q{(VALUES ('small', '[0, 10]'), ('large', 'over 10')) AS v (body, label)};
$remedy = hint_of('a range', try_training("SELECT * FROM $bins"), qr/is read as a list/, qr/select (\S+)/);
trains_like('a range', ["SELECT body, $remedy FROM $bins"],
    [q{VALUES ('small', ARRAY['[0, 10]']), ('large', ARRAY['over 10'])}]);

sql($node, q{CREATE VIEW flags AS SELECT body, 'baking' = ANY (labels) AS baking,
    'cycling' = ANY (labels) AS cycling, 'garden' = ANY (labels) AS garden FROM t});
for my $form ('v', 'v::int[]', 'v::int[]::numeric(2, 1)[]', 'to_jsonb(v::int[])', 'to_jsonb(v)::text',
    q{'[' || array_to_string(v::int[], '. ') || '.]'}, 'array_replace(v::int[], 0, NULL)',
    'array_replace(v::int[], 0, NULL)::text', 'to_jsonb(array_replace(v, false, NULL))',
    'to_jsonb(array_replace(v, false, NULL))::text', q{array_replace(v::int[]::text[], '0', '')},
    q{ARRAY[baking, cycling, CASE WHEN body !~ 'rye' THEN garden END]})
{
    my $rows = "(SELECT body, $form AS labels FROM flags, LATERAL (SELECT ARRAY[baking, cycling, garden] AS v) AS a) AS r";
    my $message = qr/ERROR: +the labels are 0\/1 vectors/;
    $remedy = hint_of($form, try_training("SELECT * FROM $rows"), $message, qr/select (.*)\. For names/);
    $remedy =~ s/\bn\b/(ARRAY['baking', 'cycling', 'garden'])[n]/;
    trains_like($form, ["SELECT body, $remedy FROM $rows"], ['TABLE t']);
    like(sql_error($node, "SELECT mlc_evaluate('m', \$q\$SELECT * FROM $rows\$q\$)"), $message, "$form: evaluated");
}
my $vectors = q{SELECT body, ARRAY[baking, cycling, garden]::int[]::text FROM flags};
like(try_training("VALUES ('text', 'labels') UNION ALL $vectors"),
    qr/ERROR: .*0\/1 vectors in 6 of 7 rows, but not in the one that starts "text"/, 'vectors under a header');
like(try_training("$vectors UNION ALL VALUES ('rye', 'n/a'), ('tyre', '?')"),
    qr/NOTICE: .*look like 0\/1 vectors in 6 of 8 rows/, 'vectors among several other rows');
$remedy = hint_of('0/1 columns', try_training('TABLE flags'), qr/unexpected column "cycling"/, qr/then (ARRAY.*\]),/);
trains_like('0/1 columns', ["SELECT body, $remedy FROM flags"], ["SELECT body, array_remove(labels, 'garden') FROM t"]);

my $swapped = 'SELECT labels[1] AS a, body AS b FROM t';
$remedy = hint_of('swapped', try_training($swapped), qr/ERROR: .*swapped/, qr/select (\S+) as the labels/);
is(try_training("SELECT a, $remedy FROM ($swapped) AS v (a, label)"), '', 'rows that are not swapped can be trained');
like(try_training("$swapped WHERE body !~ 'deliver'"), qr/NOTICE: .*may be swapped/, 'in doubt, it is a notice');
try_training('TABLE t');
like(sql_error($node, "SELECT mlc_evaluate('m', '$swapped')"), qr/ERROR: .*swapped/, 'swapped: evaluated');
like(sql_error($node, "SELECT mlc_evaluate('m', 'SELECT body, 7 FROM t')"),
    qr/none of the query's labels, such as "7"/, 'an evaluation that can find nothing says so');

my $joined = '(SELECT body, unnest(labels) AS label FROM t) AS v';
$remedy = hint_of('a join', try_training("SELECT * FROM $joined"), qr/read as one, so 1 text has/, qr/select (\S+)/);
trains_like('a join', ["SELECT body, $remedy FROM $joined"], ["SELECT body, to_jsonb(ARRAY[label]) FROM $joined"]);
my $twice = "(SELECT * FROM $joined UNION ALL SELECT * FROM $joined WHERE label = 'garden') AS w";
$remedy = hint_of('answers', try_training("SELECT * FROM $twice"), qr/conflicting answers/, qr/select (\S+) and GROUP BY/);
trains_like('answers', ["SELECT body, $remedy FROM $twice GROUP BY body ORDER BY body"], ['TABLE t ORDER BY body']);

for my $header (q{'body', 'labels'}, q{U&'\FEFF"Ticket text"', 'Category'},
    q{'Customer message', 'Team'}, q{'Beschreibung', 'Kategorie'}, q{'viesti', 'luokka'},
    q{U&'\5185\5BB9', U&'\5206\985E'})
{
    my @notices = try_training("VALUES ($header) UNION ALL SELECT body, labels[1] FROM t") =~
      /the query has a row that looks like a header/g;
    is(scalar @notices, 1, "a header: $header");
}
is(try_training(q{VALUES ('sow the beans in May', 'seeds') UNION ALL SELECT body, labels[1] FROM t}),
    '', 'a first row with a rare label is no header');
like(try_training(q{SELECT 'Betreff' AS betreff, 'Rubrik' AS rubrik UNION ALL SELECT body, labels[1] FROM t}),
    qr/looks like a header/, "a header of the columns' own names");
like(sql_error($node, q{SELECT mlc_evaluate('m', $$VALUES ('text', 'label')$$)}), qr/looks like a header/,
    'a header: evaluated');

sql($node, q{CREATE TABLE topics (label text, parent text, name text);
    INSERT INTO topics VALUES ('B', 'H', 'baking'), ('C', 'H; S', 'cycling'), ('G', 'H', 'garden'),
        ('H', NULL, 'home'), ('S', NULL, 'sport')});
my $coded = 'SELECT body, label FROM t JOIN topics ON name = labels[1] ORDER BY body';
like(try_training('TABLE t', taxonomy => 'SELECT label FROM topics WHERE false'), qr/the taxonomy is empty/, 'an empty taxonomy');
like(try_training('TABLE t', taxonomy => "SELECT $_ FROM topics"), qr/the taxonomy matches no label/, "no match: $_")
  for 'label', 'label, parent';
like(try_training('TABLE t', taxonomy => 'TABLE topics'), qr/HINT: .*hold the taxonomy's names/, 'names for codes');
like(try_training($coded, taxonomy => "TABLE topics UNION ALL VALUES ('code', 'parent_code', 'title')"),
    qr/the taxonomy has a row that looks like a header/, 'a header in the taxonomy');
$remedy = hint_of('joined parents', try_training($coded, taxonomy => 'TABLE topics'), qr/"H; S" is not in/, qr/select (.*)\.$/m);
trains_like('joined parents', [ $coded, taxonomy => "SELECT label, $remedy, name FROM topics" ],
    [ $coded, taxonomy => "SELECT label, regexp_split_to_table(coalesce(parent, ''), '; ') AS parent, name FROM topics" ]);
is(try_training(q{VALUES ('rye', 'food/bread')}, options => '{"path_separator": "/"}',
        taxonomy => q{SELECT 'food' AS label, 'meals' AS name}), '', 'a taxonomy may list only ancestors');
like(try_training(q{VALUES ('rye', ARRAY[U&'\200B'])}), qr/ERROR: .*only invisible characters/, 'invisible labels');

done_testing();
