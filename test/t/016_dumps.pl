# Dumps and restores by an ordinary role, which gains nothing of another's by them.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');    # so that the queue keeps its rows
$node->restart;
sql($node, q{
    CREATE ROLE regress_ann LOGIN; CREATE ROLE regress_bob LOGIN;
    CREATE ROLE regress_backup LOGIN IN ROLE pg_read_all_data;
    ALTER DATABASE postgres OWNER TO regress_ann; GRANT CREATE ON DATABASE postgres TO regress_bob;
    ALTER TABLE t OWNER TO regress_ann; ALTER FUNCTION generate OWNER TO regress_ann; GRANT SELECT ON t TO PUBLIC});
my ($ann, $bob) = map { "SET ROLE regress_$_;" } qw(ann bob);
sql($node, $ann . q{
    SELECT FROM mlc_train('topics', 'SELECT * FROM generate(600, 20)', taxonomy => $$
        SELECT 'topic' || i AS label, E'a "group",\\\\ {}' || i % 7 AS parent FROM generate_series(0, 19) AS i$$);
    SELECT FROM mlc_train('topics');
    SELECT mlc_grant('topics', 'regress_bob');
    SELECT mlc_learn('topics', body, '{topic1,new}') FROM generate(3, 20);
    SELECT mlc_forget('topics', body) FROM generate(1, 20);
    SELECT mlc_relabel('topics', 'topic1', 'first');
    CREATE TABLE docs (id int PRIMARY KEY, body text);
    SELECT mlc_auto_tag('docs', 'body', 'tags', 'topics', '{"mode": "queued"}');
    INSERT INTO docs VALUES (1, '3a1 4a1'), (2, '5a1 6a1')});
sql($node, q{INSERT INTO mlcseq.stopped_taggers VALUES (7, 'public.t.labels', '{public.t.body}');
             INSERT INTO mlcseq.tag_provenance VALUES (7, -1, 2, 3, 4, 5, true)});

my $state = q{
    SELECT to_jsonb(m) - 'id' FROM mlcseq.models AS m; TABLE mlc_examples; TABLE mlcseq.default_model; SELECT * FROM mlcseq.versions ORDER BY version;
    SELECT * FROM mlc_hierarchy ORDER BY version, label; SELECT s.* FROM generate(5, 20), mlc_scores(body) AS s;
    TABLE mlc_taggers; SELECT tagger, due, key FROM mlcseq.tag_queue ORDER BY key;
    TABLE mlcseq.stopped_taggers; TABLE mlcseq.tag_provenance};
my $expected = sql($node, $state);
like($expected, qr/^docs\|tags\|topics\|queued\|2\|/m, 'there is a backlog to keep');

my $folder = PostgreSQL::Test::Utils::tempdir();
my $copies = 0;

# Returns the new database's state.
sub copy_as
{
    my ($role, $dump_options, $restore_options, $schema) = @_;
    my $copy = 'copy' . ++$copies;
    sql($node, "CREATE DATABASE $copy OWNER regress_ann");
    $node->safe_psql($copy, $schema // 'CREATE EXTENSION mlcseq');
    $node->command_ok([ 'pg_dump', @$role, '-Fd', @$dump_options, '-f', "$folder/$copy", 'postgres' ],
        "pg_dump @$role @$dump_options");
    $node->command_ok(
        [ 'pg_restore', @$role, '--no-comments', '--exit-on-error', @$restore_options, '-d', $copy, "$folder/$copy" ],
        "pg_restore @$role @$restore_options");
    return $node->safe_psql($copy, $state);
}
my @as_ann = ('-U', 'regress_ann');
is(copy_as(\@as_ann, $_, ['-j2']), $expected, 'the owner gets everything back')
  for ['-j2'], ['--inserts'], ['--column-inserts', '--rows-per-insert=5'];

my ($schema) = run_command([ 'pg_dump', '--schema-only', '-d', $node->connstr('postgres') ]);
is(copy_as([], ['--data-only'], [ '--data-only', '--disable-triggers' ], $schema),
    $expected, 'a superuser can restore with triggers disabled');

sub dump_as
{
    my ($role, @options) = @_;
    return join('', run_command([ 'pg_dump', '-U', $role, @options, '-d', $node->connstr('postgres') ]));
}
is(sql($node, "SET work_mem = 64; SET temp_file_limit = 0; SELECT count(*) > 10 FROM (SELECT mlcseq_internal.dump_models()) AS d;
               SELECT mlcseq_internal.dump_models() IS NULL LIMIT 1"),
    "t\nf", 'a dump needs no temporary file, and can stop early');

# Another role's model and tagger.
sql($node, $bob . make_sql('bobs', 'secret') . q{SELECT mlc_grant('bobs', 'regress_ann');
    CREATE SCHEMA bob; CREATE TABLE bob.notes (id text PRIMARY KEY, body text);
    SELECT mlc_auto_tag('bob.notes', 'body', 'tags', 'bobs', '{"mode": "queued"}');
    INSERT INTO bob.notes VALUES ('secret key', 'loaf')});
like(dump_as('regress_ann', '-N', 'bob'), qr/permission denied to dump model "bobs".*pg_read_all_data/s,
    "a dump fails rather than leave a model out, even for a grantee that owns the database");
my $rest = dump_as('regress_ann', '-N', 'bob', '--exclude-table-data=mlcseq_internal.model_dump');
like($rest, qr/^\{tag_queue,.*dump complete/ms, "the hint's option works");
unlike($rest, qr/secret|error/, 'and shows nothing of the model, or of a table that is left out');
like(dump_as('regress_backup'), qr/^\{versions,bobs,.*^\{tag_queue,[^\n]*secret key.*dump complete/ms, 'pg_read_all_data dumps all');

my $keys = "$ann SELECT count(*) FROM mlcseq_internal.dump_taggers() AS f WHERE f::text ~ 'secret'";
sql($node, 'GRANT USAGE ON SCHEMA bob TO regress_ann; GRANT SELECT ON bob.notes TO regress_ann');
is(sql($node, $keys), 1, "a role that can read a table dumps its tagger's rows");
sql($node, 'ALTER TABLE bob.notes ENABLE ROW LEVEL SECURITY');
like(sql_error($node, $keys), qr/permission denied to dump the tagger of table "notes"/, 'but not past a policy');

# Rows that no dump of the role's own would have.
my ($bytes, $digest) = split /\|/, sql($node, "$bob SELECT bytes, digest FROM mlc_versions WHERE name = 'topics' AND active");
my $id = sql($node, "SELECT id FROM mlcseq_internal.taggers() WHERE tbl = 'docs'::regclass");
my $own = "('{models,own,regress_bob,1,1}'),";
for my $case (
    [ "('{models,topics,regress_bob,1,1}')", qr/permission denied for model/ ],
    [ "('{models,bobs,regress_bob,1,1}')", qr/already exists/ ],
    [ "('{models,own,regress_bob,1,0}')", qr/active version cannot be 1/ ],
    [ "('{models,a b,regress_bob,1,1}')", qr/invalid model name/ ],
    [ "('{chunks,topics,3,0,x}')", qr/permission denied for model/ ],
    [ "('{examples,topics,9,1,f,0,0,now,x,x,x}')", qr/permission denied for model/ ],
    [ "('{chunks,unclaimed,1,0,x}')", qr/does not exist/ ],
    [ "('{default_model,t,topics}')", qr/permission denied for model/ ],
    [ "('{default_model,f,bobs}')", qr/key of the default/ ],
    [ "$own (ARRAY['versions', 'own', '1', '$bytes', '\\x$digest', '{}', '1', 'linear', 'now'])", qr/chunks do not add up/ ],
    [ "$own ('{chunks,own,1,0,x}'), (ARRAY['versions', 'own', '1', '1', '\\x$digest', '{}', '1', 'linear', 'now'])",
        qr/do not match its digest/ ],
    [ "('{tag_provenance,$id,1,1,1,1,1,t}')", qr/permission denied to restore the tagger of table "docs"/ ],
    [ "('{tag_provenance,7,1,1,1,1,1,t}')", qr/permission denied to restore the tagger of table "t"/ ],
    [ "('{tag_provenance,8,1,1,1,1,1,t}')", qr/permission denied to restore the records of tagger 8/ ],
    [ "(ARRAY['stopped_taggers', '8', 'public.docs.tags', '{}'])", qr/tagger of table "docs"/ ],
    [ "(ARRAY['stopped_taggers', '8', 'bob.notes.tags', '{public.docs.body}'])", qr/not one of the tagged table's/ ],
    [ "('{jobs,x}')", qr/"jobs" is not a table that is dumped/ ],
    [ "('{hierarchy,bobs,1,1,a,b,c}')", qr/6 columns, too many/ ],
    [ "('{models,NULL}')", qr/"name" is missing or NULL/ ],
    [ "('{}')", qr/does not have a table's name/ ],
    [ '(NULL)', qr/It is NULL/ ])
{
    my ($rows, $error) = @$case;
    like(sql_error($node, "$bob INSERT INTO mlcseq_internal.model_dump VALUES $rows"), $error, 'refused: ' . substr($rows, -45));
}
my $insert = "$bob INSERT INTO mlcseq_internal.model_dump VALUES";
like(sql_error($node, "$insert ('{models,gift,regress_ann,1,1}'), ('{default_model,t,gift}')"),
    qr/WARNING:  model "gift" now belongs to role "regress_bob"/, 'a recipe cannot be left for another role to run');
is(sql($node, "SELECT owner FROM mlcseq.models WHERE name = 'gift'; SELECT name FROM mlcseq.default_model"),
    "regress_bob\ntopics", 'nor the default be taken');
like(sql_error($node, "REVOKE CREATE ON DATABASE postgres FROM regress_bob; $insert ('{models,own,regress_bob,1,1}')"),
    qr/permission denied to train/, 'a restore takes the right to train');

my $table = dump_as('regress_ann', '-t', 'docs');
is(sql($node, "$ann DROP TABLE docs; $table; SELECT count(*) FROM public.mlc_taggers") =~ s/^\s+//r,
    1, 'an owner restores one tagged table');

done_testing();
