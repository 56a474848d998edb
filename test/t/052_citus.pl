# A Citus coordinator and two workers, then a third. The database "plain" stands for one server.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ManyServers;
use MlcseqTest;

skip_without_citus();

my $coordinator = start_citus_node('coordinator');
my @workers = map { start_citus_node("worker$_") } 1, 2;
note 'Citus ' . sql($coordinator, 'SHOW citus.version');

sub run { return sql($coordinator, $_[0]) }
sub error_of { return sql_error($coordinator, "\\set VERBOSITY verbose\n$_[0]") }
sub plain { return $coordinator->safe_psql('plain', $_[0]) }

# What each worker answers. They must agree.
sub on_workers
{
    my ($sql) = @_;
    my %answers = map { join('', ($_->psql('postgres', $sql))[ 1, 2 ]) => 1 } @workers;
    die 'the workers disagree: ' . join(' BUT ', keys %answers) if keys %answers > 1;
    return (keys %answers)[0];
}

sub cached_images
{
    my ($node) = @_;
    my $database = sql($node, "SELECT oid FROM pg_database WHERE datname = 'postgres'");
    return grep { /-[0-9a-f]{64}$/ } glob $node->data_dir . "/base/pgsql_tmp/pgsql_tmp.mlcseq/$database-*";
}

my $ann = 'SET ROLE regress_ann;';
my $bob = 'SET ROLE regress_bob;';
my $create_docs = 'CREATE TABLE docs (id bigint PRIMARY KEY, body text, tags text[]);
    INSERT INTO docs SELECT row_number() OVER (), * FROM generate(1200, 20);';

# One worker has the extension from before Citus, and the other gets it from the coordinator.
sql($workers[0], 'DROP EXTENSION citus; CREATE EXTENSION mlcseq; CREATE EXTENSION citus');
prepare_database($coordinator, 'postgres');
like(error_of('SELECT mlc_distribute()'), qr/55000.*citus_set_coordinator_host/s, 'the coordinator must be a node');
run('SELECT citus_set_coordinator_host(' . address($coordinator) . ')');
run('SELECT citus_add_node(' . address($_) . ')') for @workers;
run('CREATE ROLE regress_ann LOGIN; CREATE ROLE regress_bob LOGIN; CREATE ROLE "Odd ""role""" LOGIN;
     GRANT CREATE ON DATABASE postgres TO regress_ann; GRANT CREATE ON SCHEMA public TO regress_ann;
     GRANT SELECT ON t TO PUBLIC');
my $oid = "SELECT 'regress_ann'::regrole::oid";
isnt(sql($_, $oid), run($oid), 'a role has another OID on ' . $_->name) for @workers;

run('CREATE DATABASE plain');
prepare_database($coordinator, 'plain');
plain($create_docs);
run("$ann $create_docs GRANT SELECT, INSERT ON docs TO PUBLIC");

# Before the call.
run($ann . make_sql('early', 'early') . "SELECT mlc_grant('early', 'regress_bob');
    CREATE TABLE notes (id int, body text); SELECT create_distributed_table('notes', 'id');
    INSERT INTO notes SELECT i, 'loaf' FROM generate_series(1, 30) AS i; GRANT SELECT ON notes TO PUBLIC");
like(error_of($_), qr/55000.*have not been distributed.*mlc_distribute/s, "an error names the call: $_")
  for 'SELECT mlc_predict(body) FROM notes', "SELECT mlc_auto_tag('notes', 'body', 'tags')";
like(error_of("$ann SELECT mlc_distribute()"), qr/42501.*Only a superuser/s, 'it takes a superuser');

my ($distribute, $tour) = examples_under('Citus');
my $defaults = 'ALTER DEFAULT PRIVILEGES %s ALL ON TABLES %s regress_bob';
sql($_, sprintf($defaults, 'GRANT', 'TO')) for $coordinator, @workers;
run($distribute);
sql($_, sprintf($defaults, 'REVOKE', 'FROM')) for $coordinator, @workers;
is(error_of('SELECT mlc_distribute()'), '', 'it can be repeated');

# The labels that the shards give, or their error.
sub labels_of
{
    my ($model, $before) = @_;
    my $query = "SELECT DISTINCT mlc_predict(body, 1, '$model') FROM notes";
    return join('', ($coordinator->psql('postgres', ($before // '') . $query))[ 1, 2 ]);
}
is(labels_of('early', $bob), '{early}', 'an earlier model has reached the workers, with its grant');
my $same_backends = open_session($coordinator);
my $on_shards = "SELECT DISTINCT mlc_predict(body, 1, 'early') FROM notes";
for my $case (
    [ "mlc_learn('early', 'loaf', '{one}')", '{one}' ], [ "mlc_learn('early', 'Loaf', '{two}')", '{two}' ],
    [ "mlc_relabel('early', 'two', 'three')", '{three}' ], [ "mlc_forget('early', 'loaf')", '{early}' ])
{
    run("$ann SELECT $case->[0]");
    is($same_backends->query_safe($on_shards), $case->[1], "the workers follow $case->[0]");
}
$same_backends->quit;
is(run("$ann SELECT count(mlc_learn('early', 'text ' || i % 3, '{a}')) FROM generate_series(1, 6) AS i; SELECT count(*) FROM mlc_examples"),
    "6\n3", 'a transaction can replace its own examples');
run("SELECT mlc_drop('early')");
like(labels_of('early'), qr/model "early" does not exist/, 'so does a drop');
is(run('SELECT count(*) FROM mlc_models'), 0, 'and the coordinator keeps no stale row');

# The same labels as one server.
my $expected = plain($tour =~ s/^SELECT create_distributed_table.*$//mr =~ s/FROM docs;/FROM docs ORDER BY id;/r);
like($expected, qr/^1200\|\{topic\d+,topic\d+,topic\d+\}$/m, 'one server has labels to compare with');
is(run($ann . $tour =~ s/FROM docs;/FROM docs ORDER BY id;/r) =~ s/^\n//r, $expected, "the page's statements give the same");
my $digest = "SELECT digest FROM mlc_versions WHERE name = 'topics' AND active";
is(on_workers($digest), plain($digest), 'from the same model, which each worker has');

sub is_as_plain
{
    my ($sql, $name) = @_;
    return is(run($ann . $sql), plain($sql), $name);
}
my $taggers = 'SELECT tbl, tag_column, model, mode, backlog, failed, text_columns, options, error FROM mlc_taggers';
my $tags = 'SELECT id, auto_tags FROM docs ORDER BY id';
is(run('SELECT count(*) FROM docs WHERE cardinality(auto_tags) > 0'), 1200, 'the backfill tagged every row');
is_as_plain($tags, 'as on one server');
is_as_plain($_, 'the same: ' . s/\n.*//sr) for
  "INSERT INTO docs VALUES (2001, '3a1 4a1 3b1') RETURNING auto_tags",
  "INSERT INTO docs SELECT id + 3000, body FROM docs WHERE id <= 100; $tags",
  "COPY docs (id, body) FROM STDIN;\n2002\t5a1 6a1\n2003\t7a1 8a1\n\\.\n$tags",
  "UPDATE docs SET body = '9a1 10a1 9b1' WHERE id % 100 = 0; $tags",
  'SELECT id, e.* FROM docs, mlc_explain(body, tags[1]) AS e WHERE id <= 9 ORDER BY 1, 2',
  "SELECT * FROM mlc_evaluate('topics', 'SELECT body, tags FROM docs ORDER BY id')",
  'SELECT * FROM mlc_labels ORDER BY label', $taggers,
  'SELECT l.support, count(*) FROM docs JOIN mlc_labels AS l ON l.label = auto_tags[1] GROUP BY 1 ORDER BY 1';

# A server that predicts has the image in its cache.
sub runs_on_shards
{
    my ($sql, $name) = @_;
    unlink map { cached_images($_) } $coordinator, @workers;
    my $result = run($ann . $sql);
    is(join(',', map { scalar cached_images($_) } @workers), join(',', (1) x @workers), "$name runs on each worker");
    return $result;
}
runs_on_shards('SELECT mlc_predict(body) FROM docs', 'prediction');
is(scalar cached_images($coordinator), 0, 'and not on the coordinator');
runs_on_shards("UPDATE docs SET body = body || ' '", 'the trigger');
is(scalar cached_images($coordinator), 0, 'and not on the coordinator');

my $untag = q{DO $$BEGIN
    PERFORM mlc_stop_tagging('docs', 'auto_tags');
    UPDATE docs SET auto_tags = NULL;
    PERFORM mlc_auto_tag('docs', 'body', 'auto_tags', 'topics');
END$$;};
runs_on_shards("$untag CALL mlc_backfill('docs', 'auto_tags', '{\"batch_size\": 50}')", 'mlc_backfill');
is_as_plain($tags, 'with the same tags');
my $batch = "BEGIN; SELECT mlc_tag_batch('docs', 'auto_tags', 400); COMMIT;";
is(runs_on_shards($untag . $batch x 5, 'mlc_tag_batch'), "400\n400\n400\n103\n0", 'in batches of the size asked for');
is_as_plain($tags, 'with the same tags');
like(
    error_of("$untag SET mlcseq.progress_interval = 0; CALL mlc_backfill('docs', 'auto_tags')"),
    qr/rows tagged, 2 shards are done.*"docs": 1303 rows tagged\n/s,
    'the backfill reports on the whole table');

my $authors = "SELECT id, auto_tags, mlc_is_auto(docs, 'auto_tags') FROM docs ORDER BY id";
my $persons = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM docs WHERE NOT mlc_is_auto(docs, 'auto_tags')";
is_as_plain(qq{
    UPDATE docs SET auto_tags = '{mine}' WHERE id = 11;
    SELECT mlc_confirm(docs, 'auto_tags') FROM docs WHERE id IN (12, 13);
    INSERT INTO docs (id, body) VALUES (11, '5a1 6a1'), (14, '5a1 6a1')
    ON CONFLICT (id) DO UPDATE SET body = excluded.body, auto_tags = excluded.auto_tags;
    UPDATE docs SET body = '7a1 8a1' WHERE id IN (12, 15);
    $authors}, 'whose tags they are is as on one server');
is(run($persons), '11 12 13', "three rows are a person's");
my $examples = "SELECT sum(support) FROM mlc_evaluate_labels('topics', 'SELECT body, auto_tags FROM docs')";
is_as_plain($examples, 'and only they are examples');
is_as_plain("BEGIN; SELECT FROM mlc_stop_tagging('docs', 'auto_tags'); COMMIT; $persons; $examples;
    SELECT FROM mlc_auto_tag('docs', 'body', 'auto_tags', 'topics'); $persons", 'also while the tagger is stopped');
is(run("$ann CREATE TABLE keyless (id int, body text, tags text[]); SELECT FROM create_distributed_table('keyless', 'id');
    INSERT INTO keyless VALUES (1, '3a1 4a1', '{mine}'); RESET ROLE; SELECT FROM mlc_grant('topics', 'regress_ann'); $ann
    SELECT FROM mlc_auto_tag('keyless', 'body', 'tags', 'topics'); INSERT INTO keyless VALUES (2, '3a1 4a1'), (3, '3a1 4a1');
    ALTER TABLE keyless ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON keyless USING (id < 3);
    SELECT id, mlc_is_auto(keyless, 'tags') FROM keyless ORDER BY id; DROP TABLE keyless") =~ s/^\n+//r,
    "1|f\n2|t", 'and without a key, under a policy');
run("SELECT mlc_auto_tag('docs', 'body', 'auto_tags', 'topics')");
is(run("SELECT count(*) FROM citus_tables WHERE table_name::text LIKE 'mlc_provenance%'"), 1, "a dropped table's provenance goes");
is_as_plain('UPDATE docs SET auto_tags = NULL WHERE id BETWEEN 11 AND 13; ' . $authors, 'NULL asks for tags');

train_every_method($coordinator);
run('CREATE TABLE local_docs AS TABLE docs');
is(run(scores_sql($_, 'docs')), run(scores_sql($_, 'local_docs')), "$_: the shards give the coordinator's scores")
  for @methods;

# Versions.
run($ann . make_sql('m', 'first'));
my $publisher = open_session($coordinator);
$publisher->query_safe("BEGIN; $ann" . make_sql('m', 'second'));
is($publisher->query_safe("SELECT mlc_predict('loaf', 1, 'm')"), '{second}', 'a transaction sees its own version');
is(labels_of('m'), '{first}', 'and others do not, nor wait');
$publisher->query_safe("ROLLBACK; BEGIN; $ann" . make_sql('m', 'third') . 'COMMIT');
$publisher->quit;
is(labels_of('m'), '{third}', 'a new version reaches the workers');
is(on_workers("SELECT count(*) FROM mlc_versions WHERE name = 'm'"), 2, 'and one that was rolled back does not');

$workers[1]->stop;
like(error_of($ann . make_sql('m', 'lost')), qr/connection to the remote node/, 'a worker that is down stops a change');
$workers[1]->start;
my $versions = "SELECT string_agg(version || ' ' || active, ', ' ORDER BY version) FROM mlc_versions WHERE name = 'm'";
is(run($versions) . on_workers($versions), '1 false, 2 true' x 2, 'on every node');

run("$ann SELECT mlc_promote('m\@1'), mlc_drop('m\@2')");
is(labels_of('m') . on_workers($versions), '{first}1 true', 'promotion, and dropping a version');
run(qq{$ann SELECT mlc_train_async('m', 'SELECT body, ''job'' FROM notes'); CALL mlc_wait('m')});
is(labels_of('m'), '{job}', 'a job trains from a distributed table');
is(run("$ann SELECT version FROM mlc_train('m')"), 4, 'its recipe runs again');
run(qq{$ann SELECT mlc_import('copy', 'SELECT * FROM mlc_export(''topics'')')});
is(on_workers("SELECT count(*), count(DISTINCT digest) FROM mlc_versions WHERE name IN ('topics', 'copy')"),
    '2|1', 'export and import');
run(q{SELECT FROM mlc_train('tree', 'SELECT body, ''a/b'' FROM t', options => '{"path_separator": "/"}');
      SELECT mlc_grant('tree', 'public')});
is(run("$bob SELECT parent FROM mlc_hierarchy WHERE label = 'a/b'; SELECT DISTINCT path FROM notes, mlc_predict_paths(body, 1, 'tree')"),
    "a\n{a,a/b}", 'a hierarchy');
like(error_of("SET citus.enable_local_execution = off; SELECT mlc_promote('m\@1')"),
    qr/would not see its own change/, 'a change is never hidden from its own transaction');

my $large = "SELECT FROM mlc_train('large', 'SELECT * FROM generate(20000, 500)', options => '{\"effort\": \"fast\"}');
    SELECT bytes > 1e6, mlc_prewarm(name) = bytes FROM mlc_versions WHERE name = 'large'";
like(run($large), qr/^t\|t$/, 'an image of several batches');
is(on_workers("SELECT mlc_prewarm('large')"), run("SELECT mlc_prewarm('large')"), 'arrives whole');

my $unnamed = 'SELECT DISTINCT mlc_predict(body, 1) FROM notes;';
is(run("SELECT FROM mlc_set_default('m'); $unnamed"), '{job}', 'the default model');
is(run("BEGIN; SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL mlcseq.model = 'tree'; $unnamed COMMIT"),
    run("SELECT mlc_predict('loaf', 1, 'tree')"), 'a setting that is passed on');

# Privileges.
my $denied = qr/permission denied for model "m"/;
is(labels_of('m', $ann), '{job}', 'the owner predicts on the shards');
like(labels_of('m', $bob), $denied, 'a stranger does not');
is(on_workers("$bob SELECT name FROM mlc_models"), 'tree', 'nor sees the model on a worker');
my $copy = run("SELECT shard_name(logicalrelid, shardid) FROM pg_dist_shard WHERE logicalrelid = 'mlcseq.chunks'::regclass");
like($_, qr/permission denied for schema mlcseq/, 'nor a copy of its bytes, whatever the default privileges')
  for error_of("$bob SELECT count(*) FROM $copy"), on_workers("$bob SELECT count(*) FROM $copy");
run(qq{$ann SELECT mlc_grant('m', 'regress_bob'), mlc_grant('m', 'Odd "role"')});
is(labels_of('m', $bob), '{job}', 'a grantee does');
is(on_workers("SELECT owner, granted_to FROM mlc_models WHERE name = 'm'"),
    'regress_ann|{"Odd \\"role\\"",regress_bob}', 'roles travel by name');
run("$ann SELECT mlc_revoke('m', 'regress_bob')");
like(labels_of('m', $bob), $denied, 'a revoke holds');
is(run("$bob INSERT INTO docs VALUES (2004, '3a1 4a1 3b1') RETURNING auto_tags"),
    plain("INSERT INTO docs VALUES (2004, '3a1 4a1 3b1') RETURNING auto_tags"), "the trigger has the owner's rights");
like(error_of("$bob CALL mlc_backfill('docs', 'auto_tags')"), qr/must be owner/, 'a backfill is for the owner');

run(qq{DROP ROLE "Odd ""role"""; SELECT mlc_grant('tree', 'regress_bob')});
is(on_workers("SELECT grantees FROM mlcseq_internal.usable_models() WHERE name = 'm'"),
    '{}', "dropped roles' OIDs are blanked on the workers");

like(error_of("SET citus.enable_create_role_propagation = off; CREATE ROLE regress_local; SELECT mlc_grant('m', 'regress_local')"),
    qr/WARNING.*role "regress_local" does not exist/, 'a role that the workers lack');
sql($_, 'SET citus.enable_create_role_propagation = off; CREATE ROLE regress_local') for @workers;
my $grantees = "SELECT granted_to FROM mlc_models WHERE name = 'm'";
is(on_workers($grantees), '{}', 'has no rights there');
run('SELECT mlc_distribute()');
is(on_workers($grantees), '{regress_local}', 'until it is created and the call is repeated');

my ($revoker, $distributor) = map { open_session($coordinator) } 1, 2;
$revoker->query_safe("BEGIN; SELECT mlc_revoke('m', 'regress_local')");
send_sql($distributor, 'SELECT mlc_distribute();');
wait_until($coordinator, "count(*) > 0 FROM citus_stat_activity WHERE wait_event_type = 'Lock'");
$revoker->query_safe('COMMIT');
finish_sql($distributor);
is(run($grantees) . on_workers($grantees), '{}{}', 'which does not undo a revoke that commits meanwhile');
$_->quit for $revoker, $distributor;

run('CREATE ROLE regress_app LOGIN IN ROLE pg_read_all_data, pg_write_all_data');
like(error_of("SET ROLE regress_app; UPDATE mlcseq.models SET owner = 'regress_app'"),
    qr/permission denied to write to table/, 'pg_write_all_data cannot take a model');
run('GRANT TRIGGER ON docs TO regress_bob');
my $shard = run("SELECT shard_name FROM citus_shards WHERE table_name = 'docs'::regclass AND nodeport = "
      . $workers[0]->port . ' LIMIT 1');
like(sql_error($workers[0], "$bob CREATE TRIGGER by_hand BEFORE UPDATE ON $shard FOR EACH ROW EXECUTE FUNCTION mlcseq_internal.tag_row()"),
    qr/must be owner of table $shard/, "a role cannot attach a tagger to another's shard");
like(on_workers($_), qr/on a Citus worker.*Connect to the coordinator/s, "a worker refuses $_")
  for "SELECT mlc_drop('m')", "SELECT mlc_train_async('m')", 'SELECT mlc_distribute()';

# Taggers.
run("SELECT mlc_grant('xtransformer', 'regress_ann')");
like(error_of("SELECT mlc_drop('topics')"), qr/a tagger uses it.*'docs'/s, "a tagger's model stays");
like(error_of("SELECT mlc_auto_tag('notes', 'body', 'tags', $_)"), qr/0A000.*"mode": "immediate"/s, "no queue: $_")
  for q{'m', '{"mode": "queued"}'}, q{'xtransformer'};
like(error_of("CREATE TABLE shared (body text); SELECT create_reference_table('shared');
               SELECT mlc_auto_tag('shared', 'body', 'tags')"), qr/0A000.*several copies/, 'no tagger on a reference table');
like(error_of("BEGIN; SELECT mlc_auto_tag('notes', 'body', 'tags'); SELECT mlc_tag_batch('notes', 'tags')"),
    qr/25001.*Commit first/s, 'a batch does not wait for its own transaction');
like(error_of("CREATE TABLE late (id int PRIMARY KEY, body text);
               SELECT mlc_auto_tag('late', 'body', 'tags', 'm', '{\"mode\": \"queued\"}');
               SET citus.enable_unsafe_triggers = on; SELECT create_distributed_table('late', 'id');
               INSERT INTO late VALUES (1, 'loaf')"),
    qr/WARNING.*could not tag a row.*rows Citus manages/, 'a queued tagger that is forced onto shards warns');
run('DROP TABLE late, shared');
like(error_of("SELECT alter_distributed_table('docs', shard_count => 4, cascade_to_colocated => true)"), qr/triggers/, 'Citus does not redistribute a tagged table');
like(error_of('UPDATE docs SET tags = mlc_tags(body)'), qr/STABLE functions/, 'nor predict in an UPDATE');

# As in a cluster of one node.
run('SELECT citus_set_node_property(' . address($coordinator) . ", 'shouldhaveshards', true);
     CREATE TABLE near (id int, body text); SELECT create_distributed_table('near', 'id', colocate_with => 'none');
     INSERT INTO near SELECT i, 'loaf' FROM generate_series(1, 30) AS i");
is(run(q{SELECT count(*) FROM citus_shards JOIN pg_dist_node USING (nodename, nodeport)
         WHERE table_name = 'near'::regclass AND groupid = 0;
         SELECT FROM mlc_train('near', 'SELECT body, ''near'' FROM near');
         SELECT FROM mlc_auto_tag('near', 'body', 'tags', 'near');
         SELECT mlc_tag_batch('near', 'tags', 20); CALL mlc_backfill('near', 'tags');
         SELECT tags, count(*) FROM near GROUP BY 1;
         SELECT tbl FROM mlc_taggers WHERE model = 'near'}),
    "2\n20\n{near}|30\nnear", 'the coordinator can hold shards');
run('DROP TABLE near; SELECT citus_set_node_property(' . address($coordinator) . ", 'shouldhaveshards', false)");

run(qq{$ann CREATE TABLE "Odd 'parts'" (id int, lang text, "The Body" text) PARTITION BY LIST (lang);
    CREATE TABLE part_en PARTITION OF "Odd 'parts'" FOR VALUES IN ('en');
    SELECT create_distributed_table('"Odd ''parts''"', 'id');
    INSERT INTO "Odd 'parts'" SELECT i, 'en', 'loaf' FROM generate_series(1, 20) AS i;
    CREATE FUNCTION is_even(n int) RETURNS boolean RETURN n % 2 = 0;
    SELECT mlc_auto_tag('"Odd ''parts''"', 'The Body', 'It''s tags', 'tree');
    SELECT mlc_auto_tag('"Odd ''parts''"', 'The Body', 'It''s tags', 'm', '{"k": 1, "when": "is_even(id)"}');
    CREATE TABLE part_de PARTITION OF "Odd 'parts'" FOR VALUES IN ('de');
    INSERT INTO "Odd 'parts'" SELECT i, 'de', 'loaf' FROM generate_series(1, 20) AS i;
    SELECT mlc_tag_batch('"Odd ''parts''"', 'It''s tags', 3);
    CALL mlc_backfill('"Odd ''parts''"', 'It''s tags')});
is(run(qq{SELECT lang, id % 2, "It's tags", count(*) FROM "Odd 'parts'" GROUP BY 1, 2, 3 ORDER BY 1, 2}),
    "de|0|{job}|10\nde|1||10\nen|0|{job}|10\nen|1||10", 'a replaced tagger with a condition, on partitions with odd names');
like(error_of(qq{BEGIN; LOCK part_en; SELECT mlc_tag_batch('"Odd ''parts''"', 'It''s tags')}),
    qr/25001.*Commit first/s, 'a batch does not wait for its own lock on a partition');
is(run(qq{$ann SELECT FROM mlc_stop_tagging('"Odd ''parts''"', 'It''s tags');
          INSERT INTO "Odd 'parts'" VALUES (2, 'en', 'loaf') RETURNING "It's tags" IS NULL; DROP TABLE "Odd 'parts'"}),
    't', 'stopping it reaches the shards');

run("$ann ALTER TABLE notes ADD tags text[];
     ALTER TABLE notes ADD CONSTRAINT not_7 CHECK (id <> 7 OR tags IS NULL); SELECT mlc_auto_tag('notes', 'body', 'tags', 'm')");
like(error_of("$ann $_"), qr/WARNING.*tagging shard public.notes_\d+ left 1 row out/, "a row that fails is reported: $_")
  for "CALL mlc_backfill('notes', 'tags')", "SELECT mlc_tag_batch('notes', 'tags')";
is(run('SELECT id FROM notes WHERE tags IS NULL'), 7, 'and the other rows are tagged');
like(error_of(qq{$ann SELECT mlc_auto_tag('notes', 'body', 'tags', 'm', '{"on_error": "fail"}'); CALL mlc_backfill('notes', 'tags')}),
    qr/38000: could not tag shard public.notes_\d+.*check constraint/, 'or is an error');
run("$ann SELECT mlc_stop_tagging('notes', 'tags')");

my ($holder, $caller) = map { open_session($coordinator) } 1, 2;
my $on_shard = "FROM citus_stat_activity WHERE query LIKE 'CALL mlcseq_internal.backfill_shard%'";
run($untag);
$holder->query_safe('BEGIN; UPDATE docs SET tags = tags WHERE id = 1');
send_sql($caller, "CALL mlc_backfill('docs', 'auto_tags');");
wait_until($coordinator, "count(*) = 1 $on_shard AND wait_event_type = 'Lock'");
run("SELECT pg_cancel_backend($caller->{pid})");
like(finish_sql($caller), qr/canceling statement/, 'a backfill that waits on a shard can be cancelled');
ok($coordinator->poll_query_until('postgres', "SELECT count(*) = 0 $on_shard"), 'which ends it there too');
$_->quit for $holder, $caller;

# A third worker.
push @workers, start_citus_node('worker3');
run('SELECT citus_add_node(' . address($workers[2]) . ')');
like(sql_error($workers[2], "SELECT mlc_predict('loaf')"), qr/has no copy of the models/, 'a new worker has no models yet');
run('SELECT mlc_distribute()');
is(sql($workers[2], "SELECT mlc_predict('loaf', 1, 'm')"), '{job}', 'until the call is repeated');
run('SELECT citus_disable_node(' . address($workers[2]) . ', synchronous => true)');
run($ann . make_sql('m', 'fifth'));
run('SELECT citus_activate_node(' . address($workers[2]) . ')');
like(sql_error($workers[2], "SELECT mlc_predict('loaf', 1, 'm')"), qr/has no copy/, 'a node that was left out uses no stale copy');

run("SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count', shard_transfer_mode => 'block_writes')");
is(run("SELECT count(*) FROM citus_shards WHERE table_name = 'docs'::regclass AND nodeport = " . $workers[2]->port),
    2, 'a rebalance gives it shards');
is(labels_of('m'), '{fifth}', 'and the models');
run("SELECT citus_move_shard_placement(shardid, nodename, nodeport, " . address($workers[2]) . ", 'force_logical')
     FROM citus_shards WHERE table_name = 'docs'::regclass AND nodeport = " . $workers[0]->port . ' LIMIT 1');
runs_on_shards("CALL mlc_backfill('docs', 'auto_tags')", 'the backfill');
is_as_plain($tags, 'with the same tags');
runs_on_shards("UPDATE docs SET body = '11a1 12a1 11b1'", 'the trigger');
plain("UPDATE docs SET body = '11a1 12a1 11b1'");
is_as_plain($authors, 'with the same tags, whose provenance has moved with them');
run($ann . make_sql('m', 'sixth'));
is(labels_of('m', $ann), '{sixth}', 'it follows a new version');
like(sql_error($workers[2], "$bob SELECT mlc_predict('loaf', 1, 'm')"), $denied, 'and keeps the privileges');

# Leaving.
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';
$coordinator->command_ok([ 'pg_dump', '-e', 'mlcseq', '-f', $dump, 'postgres' ], 'a dump of the coordinator');
run('CREATE DATABASE restored');
$coordinator->command_ok([ 'psql', '-X', '-v', 'ON_ERROR_STOP=1', '-d', 'restored', '-f', $dump ], 'is restored without Citus');
my $state = "SELECT * FROM mlc_models ORDER BY name; $authors; $taggers; SELECT mlc_predict('loaf')";
is($coordinator->safe_psql('restored', $state), run($state), 'with the same models and taggers');

run("SELECT mlc_stop_tagging('docs', 'auto_tags')");
like(error_of('DROP EXTENSION mlcseq'), qr/2BP01/, 'the copies depend on the extension');
run('DROP EXTENSION mlcseq CASCADE');
is(on_workers("SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'mlcseq%'"), 0, 'the extension can be dropped');
run($distribute . make_sql('m', 'anew'));
is(labels_of('m'), '{anew}', 'and set up again');

done_testing();
