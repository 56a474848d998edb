# A search with pgvector embeds its text once, with an index or without, and a vector is a field.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my ($sharedir) = run_command([ 'pg_config', '--sharedir' ]);
plan skip_all => 'it needs pgvector, as with PG=18' unless -e "$sharedir/extension/vector.control";

my $node = start_node();
sql($node, "CREATE EXTENSION vector; SELECT mlc_import_pretrained('tiny', '$ENV{MLCSEQ_CHECKPOINTS}/bert')");
my $width = sql($node, "SELECT cardinality(mlc_embed('rye', 'tiny'))");
sql($node,
    "CREATE TABLE docs AS SELECT body, mlc_embed(body, 'tiny')::vector($width) AS v
     FROM (SELECT body FROM t UNION ALL SELECT body FROM generate(200, 6)) AS texts;
     ANALYZE docs");

my $text = 'prune the roses in spring';
my $nearest = "SELECT body FROM docs ORDER BY v <=> mlc_embed('$text', 'tiny')::vector LIMIT 1";

# The answer, and how many texts were embedded for it.
sub search
{
    my ($query) = @_;
    my (undef, $answer, $messages) = $node->psql('postgres', "SET client_min_messages = debug1; $query");
    return "$answer, " . (() = $messages =~ /embedding a text/g);
}

is(search($nearest), "$text, 1", 'a constant');
is( search(
        "SET plan_cache_mode = force_generic_plan;
         PREPARE nearest (text) AS SELECT body FROM docs ORDER BY v <=> mlc_embed(\$1, 'tiny')::vector LIMIT 1;
         EXECUTE nearest('$text')"),
    "$text, 1", 'a parameter');
is( search(
        "SELECT body FROM docs ORDER BY 2 * (v <=> mlc_embed('$text', 'tiny')::vector)
                                        + (v <=> mlc_embed('rye', 'tiny')::vector) / 1000 LIMIT 1"),
    "$text, 2", 'two constants');

sql($node, 'CREATE INDEX ON docs USING hnsw (v vector_cosine_ops)');
my $by_index = 'SET enable_seqscan = off;';
like(sql($node, "$by_index EXPLAIN $nearest"), qr/Index Scan using docs_v_idx/, 'the index serves the search');
like(
    search("$by_index SELECT count(*) FROM (" . ($nearest =~ s/LIMIT 1/LIMIT 20/r) . ') AS found'),
    qr/^20, [12]$/, 'once for the index, and at most once for the rows that it finds');

for my $type (qw(vector halfvec))
{
    sql($node, qq{
        CREATE VIEW made_$type AS
        SELECT id, array_agg((i % 3 = id % 3)::int + hashint4(id * 999 + i) % 999 / 999.0)::$type(384) AS v,
               'kind' || id % 3 AS kind
        FROM generate_series(1, 90) AS id, generate_series(1, 384) AS i GROUP BY id;
        CREATE TABLE items_$type AS SELECT * FROM made_$type WHERE id <= 60;
        SELECT FROM mlc_train('$type', 'SELECT to_jsonb(i), kind FROM items_$type AS i',
                              options => '{"max_chars": 100}');
        SELECT FROM mlc_auto_tag('items_$type', 'v', 'kind', '$type');
        INSERT INTO items_$type SELECT id, v FROM made_$type WHERE id > 60});
    is( sql($node, "SELECT count(*) FROM items_$type AS i WHERE kind = 'kind' || id % 3 AND mlc_is_auto(i, 'kind')"),
        30, "a tagger reads a column of type $type whole");
}
is( sql($node, q{SELECT bool_and(mlc_predict(jsonb_build_object('v', v::real[]), 1, 'vector') = ARRAY[kind])
                 FROM made_vector WHERE id > 60}),
    't', 'an array stands for a vector');
like(
    ($node->psql('postgres', q{SELECT mlc_predict(jsonb_build_object('v', '[1,2]'::vector), 1, 'vector')}))[2],
    qr/field "v" has 2 numbers, but the model's embeddings have 384/, 'another length is refused');

done_testing();
