# A database of 1.0.0 with a model of each method, taggers and a backlog is updated in place and by
# dump. What 1.0.0 would have written is put there with the triggers off.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE ROLE regress_ann LOGIN; CREATE ROLE regress_bob; CREATE DATABASE in_place; CREATE DATABASE by_dump');
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;

sub old { return $node->safe_psql('in_place', $_[0]) }

# The exports are imported elsewhere, and their rows copied into the tables of 1.0.0.
my $stored = 'test/stored_models/1.0.0';
my @models = qw(linear xtransformer sgm hia_t5 ensemble);
sql($node, "CREATE TABLE exports (name text, bytes bytea)");
for my $name (@models)
{
    open my $file, '<:raw', "$stored/$name.export" or die "$name: $!";
    my $hex = unpack 'H*', do { local $/; <$file> };
    sql($node, "INSERT INTO exports VALUES ('$name', '\\x$hex');
        SELECT mlc_import('$name', 'SELECT 0, bytes FROM exports WHERE name = ''$name''')");
}
my %columns = (
    models => 'name, owner, active_version, last_version, is_public, grantees',
    versions => 'name, version, bytes, digest, metrics, labels, method, trained_at, recipe',
    chunks => 'name, version, n, chunk',
    hierarchy => 'name, version, n, label, parent');
old("CREATE EXTENSION mlcseq VERSION '1.0.0'; " . slurp_file("$stored/dump.sql"));
old("COPY mlcseq.$_ ($columns{$_}) FROM stdin;\n" . sql($node, "COPY mlcseq.$_ ($columns{$_}) TO stdout") . "\n\\.\n")
  for sort keys %columns;

my @texts = ('rye loaf dough oven', 'tyre chain brake', 'rose seed soil');
my $texts = 'unnest(ARRAY[' . join(', ', map { "'$_'" } @texts) . ']) WITH ORDINALITY AS given (body, id)';
my $predictions = 'SELECT name, mlc_predict(body, 3, name) FROM unnest(ARRAY['
  . join(', ', map { "'$_'" } @models) . "]) AS name, $texts";
my $expected = sql($node, $predictions);

sub old_tagger
{
    my ($table, $id, $model, $mode, $origin) = @_;
    return "CREATE TRIGGER zz_mlc_tag_tags BEFORE INSERT OR UPDATE ON $table FOR EACH ROW
        WHEN (true OR ROW(new.tags, new.body) IS NULL)
        EXECUTE FUNCTION mlcseq_internal.tag_row('$model', '$mode', '{\"k\": 1}', '$id', '$origin', 'public, pg_temp');";
}
my $id = 0;
for my $model (@models)
{
    $id++;
    old("CREATE TABLE by_$model (id int PRIMARY KEY, body text, tags text[]);
        INSERT INTO by_$model SELECT id, body, CASE id WHEN 1 THEN mlc_predict(body, 1, '$model') WHEN 2 THEN '{mine}' END FROM $texts;
        INSERT INTO by_$model VALUES (4, 'never queued');
        INSERT INTO mlcseq.tag_queue VALUES ($id, now(), 1, 0, '{3}', NULL), ($id, 'infinity', 2, 3, '{9}', 'given up');"
          . old_tagger("by_$model", $id, $model, 'queued', 'added'));
}
for my $table (qw(added restarted existing))
{
    old("CREATE TABLE $table (id int, body text, tags text[]);
        INSERT INTO $table VALUES (1, 'rye loaf', '{baking}'), (2, 'rye loaf', '{bread}');"
          . old_tagger($table, ++$id, 'topics', 'immediate', $table eq 'existing' ? 'existing' : 'added'));
}
# Each model gives the row's tags, which show nothing if its query can have read them.
my %may_have_learnt = (
    'SELECT body, tags FROM @' => 1,
    'TABLE examples UNION ALL SELECT body, t.tags FROM public.@ AS t' => 1,
    'SELECT * FROM @' => 1,
    'SELECT body, former_name FROM @' => 1,
    'SELECT body, labels FROM former_name' => 1,
    'SELECT body, labels FROM a_view' => 1,
    'SELECT body, a_function() FROM examples' => 1,
    'SELECT lower(body), labels FROM @' => 0,
    'WITH e AS (TABLE examples) SELECT * FROM e' => 0);
my @queries = sort keys %may_have_learnt;
old("CREATE VIEW a_view AS TABLE examples; CREATE FUNCTION a_function() RETURNS text[] LANGUAGE sql RETURN '{x}'::text[]");
for my $n (0 .. $#queries)
{
    my $query = $queries[$n] =~ s/@/read_$n/r;
    old("INSERT INTO mlcseq.models SELECT 'read_$n', owner, 1, 1 FROM mlcseq.models WHERE name = 'topics';
        INSERT INTO mlcseq.chunks SELECT 'read_$n', 1, n, chunk FROM mlcseq.chunks WHERE name = 'topics';
        INSERT INTO mlcseq.versions SELECT 'read_$n', 1, bytes, digest, metrics, labels, method, trained_at,
            recipe || jsonb_build_object('query', '$query') FROM mlcseq.versions WHERE name = 'topics';
        CREATE TABLE read_$n (id int, body text, labels text[], tags text[]);
        INSERT INTO read_$n VALUES (1, 'rye loaf', NULL, '{baking}');"
          . old_tagger("read_$n", ++$id, "read_$n", 'immediate', 'added'));
}
is(old("INSERT INTO added VALUES (3, 'tyre') RETURNING tags"), '{cycling}', 'a tagger works before the update');
$node->psql('in_place', "INSERT INTO by_linear VALUES (5, 'rye loaf')", on_error_die => 1);

my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
$node->command_ok([ 'pg_dump', '-Fd', '-f', $dump, 'in_place' ], 'the database of 1.0.0 is dumped');
$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
$node->restart;
$node->command_ok([ 'pg_restore', '--exit-on-error', '-j2', '-d', 'by_dump', $dump ], 'and restored');
old('ALTER EXTENSION mlcseq UPDATE');

for my $way (qw(in_place by_dump))
{
    my $run = sub { $node->safe_psql($way, $_[0]) };
    my $authors = sub { $run->("SELECT string_agg(concat(tags, CASE WHEN mlc_is_auto(t, 'tags') THEN '*' END), ' ' ORDER BY id) FROM $_[0] AS t") };
    is($run->($predictions), $expected, "$way: every method predicts as before");

    $node->poll_query_until($way, 'SELECT sum(backlog) = 0 FROM mlc_taggers') or die 'the backlog stays';
    is($run->("SELECT sum(failed), max(error) FROM mlc_taggers"), '5|given up', "$way: failed rows are still counted");
    is( $run->("SELECT string_agg(id::text, ' ' ORDER BY id) FILTER (WHERE mlc_is_auto(t, 'tags') AND tags = mlc_predict(body, 1, '$_')),
                       string_agg(id::text, ' ' ORDER BY id) FILTER (WHERE NOT mlc_is_auto(t, 'tags')) FROM by_$_ AS t"),
        ($_ eq 'linear' ? '1 3 5' : '1 3') . '|2 4', "$way: $_ has tagged its backlog, and knows its old tags")
      for @models;

    is($authors->("read_$_"), $may_have_learnt{ $queries[$_] } ? '{baking}' : '{baking}*', "$way: trained on $queries[$_]")
      for 0 .. $#queries;

    # The new version gives what a person once did, which must not make those tags the tagger's.
    $run->(q{SET ROLE regress_ann; GRANT SELECT ON examples TO PUBLIC; UPDATE examples SET labels = '{bread}' WHERE labels = '{baking}';
             RESET ROLE; GRANT CREATE ON DATABASE } . $way . q{ TO regress_ann;
             SELECT mlc_train('topics', options => '{"promote": "always"}')});
    is($authors->('added') . ', ' . $authors->('existing'), '{baking}* {bread} {cycling}*, {baking} {bread}',
        "$way: only in a column that the tagger added, and only what a version of 1.0.0 gives");
    $run->("SELECT mlc_stop_tagging('restarted', 'tags'); SELECT mlc_auto_tag('restarted', 'body', 'tags', 'topics', '{\"k\": 1}')");
    $run->("CALL mlc_backfill('$_', 'tags')") for qw(added restarted existing);
    $run->("SELECT mlc_drop('topics\@1')");
    is(join(', ', map { $authors->($_) } qw(added restarted existing)),
        '{bread}* {bread} {cycling}*, {bread}* {bread}, {baking} {bread}', "$way: a backfill renews those and no others");
}

done_testing();
