# On Citus: the update of a cluster of 1.0.0 that has a tagger, and then fields, single labels and learning.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use ManyServers;
use MlcseqTest;

skip_without_citus();

my ($coordinator, @workers) = map { start_citus_node($_) } qw(coordinator worker1 worker2);

sub run { return sql($coordinator, $_[0]) }
sub error_of { return sql_error($coordinator, "\\set VERBOSITY verbose\n$_[0]") }

run('SELECT citus_set_coordinator_host(' . address($coordinator) . '); SELECT citus_add_node(' . address($workers[0]) . ')');
like(error_of('BEGIN; CREATE SCHEMA mlcseq; CREATE EXTENSION mlcseq SCHEMA mlcseq; SELECT mlcseq.mlc_distribute()'),
    qr/0A000.*in the schema mlcseq/, 'models are not distributed from a schema that users can enter');

my $dump = slurp_file('test/stored_models/1.0.0/dump.sql');
run("CREATE ROLE regress_ann; CREATE ROLE regress_bob; CREATE EXTENSION mlcseq VERSION '1.0.0'");
run(join('', $dump =~ /^(COPY mlcseq\.(?:models|versions|chunks|hierarchy|default_model) .*?^\\\.\n)/msg));
run(q{
    SELECT mlc_distribute();
    CREATE TABLE docs (id int PRIMARY KEY, body text, tags text[]);
    SELECT create_distributed_table('docs', 'id');
    INSERT INTO docs SELECT i, 'rye loaf', CASE WHEN i <= 10 THEN '{baking}'::text[] ELSE '{mine}' END FROM generate_series(1, 20) AS i;
    SET citus.enable_unsafe_triggers = on;
    CREATE TRIGGER zz_mlc_tag_tags BEFORE INSERT OR UPDATE ON docs FOR EACH ROW WHEN (true OR ROW(new.tags, new.body) IS NULL)
    EXECUTE FUNCTION mlcseq_internal.tag_row('topics', 'immediate', '{"k": 1}', '1', 'added', 'public, pg_temp')});
run('SELECT citus_add_node(' . address($workers[1]) . ')');
my $version = "SELECT extversion FROM pg_extension WHERE extname = 'mlcseq'";
is(sql($workers[1], $version), '1.0.0', 'a worker can be added before the update');
is(run("INSERT INTO docs VALUES (21, 'tyre') RETURNING tags"), '{cycling}', 'and the tagger works');

run('ALTER EXTENSION mlcseq UPDATE');
run('SELECT mlc_distribute()');
is(sql($_, $version), run($version), $_->name . ' is updated') for @workers;
run("SELECT rebalance_table_shards(rebalance_strategy => 'by_shard_count', shard_transfer_mode => 'block_writes')");
is(run("UPDATE docs SET body = 'tyre chain'; SELECT tags, mlc_is_auto(docs, 'tags'), count(*) FROM docs GROUP BY 1, 2 ORDER BY 1"),
    "{cycling}|t|11\n{mine}|f|10", "the tagger renews its old tags, and keeps people's");

run(q{
    CREATE TYPE kind AS ENUM ('food', 'toy', 'vehicle', 'unsure');
    CREATE TABLE products (id int PRIMARY KEY, name text, price numeric, kind kind);
    SELECT create_distributed_table('products', 'id');
    INSERT INTO products
    SELECT row_number() OVER (), name, price, CASE WHEN name = 'rye loaf' THEN 'food' WHEN price < 100 THEN 'toy' ELSE 'vehicle' END::kind
    FROM unnest('{red car,blue truck,rye loaf}'::text[]) AS name, unnest('{4,9,15,30,7000,9000,25000}'::int[]) AS price;
    SELECT mlc_train('kinds', $$SELECT jsonb_build_object('name', name, 'price', price), kind FROM products ORDER BY id$$);
    CREATE TABLE local_products AS TABLE products});
my $scores = "SELECT id, s.* FROM %s, mlc_scores(jsonb_build_object('name', name, 'price', price), 2, 'kinds') AS s ORDER BY 1, 2";
is(run(sprintf $scores, 'products'), run(sprintf $scores, 'local_products'), "the shards give the coordinator's scores for fields");

run(q{SELECT mlc_auto_tag('products', ARRAY['name', 'price'], 'kind', 'kinds', '{"fallback": "unsure", "score_column": "score"}')});
is(run("INSERT INTO products VALUES (101, 'red truck', 12), (102, 'red truck', 8500), (103, 'zzqx', NULL);
        SELECT kind, score > 0, mlc_is_auto(products, 'kind') FROM products WHERE id > 100 ORDER BY id"),
    "toy|t|t\nvehicle|t|t\nunsure||t", 'a tagger reads fields, and writes one label with its score');

my $rows = q{$$SELECT jsonb_build_object('name', name, 'price', price), kind, id FROM products ORDER BY id$$};
is(run("SELECT count(*), min(id) FROM mlc_review('kinds', $rows)"), '3|101', "a review picks from the tagger's rows");
run("UPDATE products SET kind = 'vehicle' WHERE name = 'rye loaf' AND price = 9");
is(run("SELECT body::jsonb ->> 'name', label FROM mlc_suspects('kinds', $rows) WHERE problem = 'wrong' LIMIT 1"),
    'rye loaf|vehicle', 'a wrong label is found');

run(q{UPDATE products SET kind = 'food' WHERE id = 101;
      SELECT mlc_learn('kinds', '{"name": "red truck", "price": 8500}'::jsonb, '{toy}')});
run("CALL mlc_backfill('products', 'kind')");
is(run('SELECT kind FROM products WHERE id IN (101, 102) ORDER BY id'), "food\ntoy", 'a backfill follows an example, and keeps a correction');

run(qq{SELECT mlc_import_pretrained('bert', '$ENV{MLCSEQ_CHECKPOINTS}/bert');
       SELECT mlc_train('meaning', 'SELECT name, kind FROM local_products', options => '{"pretrained": "bert", "effort": "best"}');
       SELECT mlc_learn('meaning', 'tyre chain', '{repairs}')});
is(run("SELECT DISTINCT mlc_predict(body, 1, 'meaning') FROM docs"), '{repairs}', "an encoder's example reaches the shards");

run('CREATE TABLE links (doc int REFERENCES docs, tag text)');
like(error_of("SELECT mlc_auto_tag('docs', 'body', $_)"), qr/0A000.*Citus/s, "refused: $_")
  for q{'tags', 'topics', '{"learn": true}'}, q{'tag', 'topics', '{"into": "links"}'};

done_testing();
