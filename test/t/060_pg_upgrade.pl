# pg_upgrade keeps models, examples, grants, taggers, the authors of tags, and waiting work.
use strict;
use warnings;

use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

plan skip_all => 'it needs a second version of PostgreSQL, as with PG=18'
  unless $ENV{MLCSEQ_OTHER_BINDIR};

my ($old, $new) = sort { $a->pg_version <=> $b->pg_version } (
    PostgreSQL::Test::Cluster->new('chosen'),
    PostgreSQL::Test::Cluster->new('other', install_path => dirname($ENV{MLCSEQ_OTHER_BINDIR})));
cmp_ok($old->pg_version->major, '<', $new->pg_version->major,
    'from ' . $old->pg_version . ' to ' . $new->pg_version);

for my $node ($old, $new)
{
    # The two must agree on checksums, whose default changed in 18.
    $node->init(extra => [ '--encoding=UTF8', '--locale=C', '--data-checksums' ]);
    $node->append_conf('postgresql.conf', 'mlcseq.progress_interval = -1');
}

# With no process for a worker, the queue keeps its entries and the job waits.
$old->append_conf('postgresql.conf', 'max_worker_processes = 0');
$old->start;
prepare_database($old, 'postgres');

my $brief = '"epochs": 3, "min_steps": 0, "threads": 1, "validation": 0';
sql($old, qq{
    CREATE ROLE regress_owner;
    CREATE ROLE regress_reader;
    CREATE ROLE regress_stranger;
    GRANT CREATE ON DATABASE postgres TO regress_owner;
    GRANT CREATE ON SCHEMA public TO regress_owner;
    GRANT SELECT ON t TO regress_owner;

    SELECT mlc_import_pretrained('bert', '$ENV{MLCSEQ_CHECKPOINTS}/bert');
    SELECT mlc_train('generated', 'SELECT * FROM generate(600, 20)');
    SELECT mlc_train('xt', 'TABLE t', 'xtransformer', options => '{"pretrained": "bert", $brief}');
    SELECT mlc_train('sgm', 'TABLE t', 'sgm',
        options => '{"embedding_size": 16, "encoder_size": 8, "decoder_size": 16, $brief}');
    SELECT mlc_train('t5', 'TABLE t', 'hia_t5', 'SELECT ''baking'' AS label, ''food'' AS parent',
        '{"width": 32, "layers": 1, $brief}');
    SELECT mlc_grant('sgm', 'public');
    SELECT mlc_learn('generated', 'prune the roses', '{garden}'), mlc_relabel('generated', 'topic1', 'first');

    SET ROLE regress_owner;
    SELECT mlc_train('topics', 'TABLE t');
    SELECT mlc_train('topics', options => '{"promote": "never"}');
    SELECT mlc_grant('topics', 'regress_reader');
    RESET ROLE;
    SELECT mlc_set_default('topics');
    SET ROLE regress_owner;

    CREATE TABLE docs (gone int, id int, title text, body text) PARTITION BY RANGE (id);
    CREATE TABLE rest PARTITION OF docs DEFAULT;
    SELECT mlc_auto_tag('docs', ARRAY['title', 'body'], 'tags', 'topics', '{"k": 1, "when": "id < 5"}');
    ALTER TABLE docs DROP gone;
    INSERT INTO docs VALUES (1, 'rye', 'loaf');

    CREATE TABLE queued (id int PRIMARY KEY, body text, tags jsonb);
    SELECT mlc_auto_tag('queued', 'body', 'tags', 'topics', '{"k": 1, "mode": "queued"}');
    INSERT INTO queued VALUES (1, 'rye loaf');

    SET app.tenant = '7';
    SELECT mlc_train('tenant', \$\$SELECT * FROM t WHERE current_setting('app.tenant') = '7'\$\$,
        taxonomy => \$\$SELECT 'baking' AS label, 'Bread' AS name, NULL AS replaced_by
                       UNION SELECT 'garden', NULL, 'baking'\$\$);

    CREATE TYPE kind AS ENUM ('baking', 'cycling', 'garden');
    CREATE TABLE products (name text, price numeric, kind kind);
    INSERT INTO products SELECT body, length(body), labels[1]::kind FROM t;
    SELECT mlc_train('fields', 'SELECT to_jsonb(p), kind FROM products AS p');
    SELECT mlc_auto_tag('products', ARRAY['name', 'price'], 'kind', 'fields',
        '{"k": 1, "score_column": "score", "learn": true}');
    INSERT INTO products VALUES ('rye loaf', 1), ('brake pads', 2), ('a spade', 3);
    UPDATE products SET kind = 'garden' WHERE name = 'a spade';
    SELECT mlc_confirm(products, 'kind') FROM products WHERE name IN ('a spade', 'brake pads');

    CREATE TABLE posts (id int PRIMARY KEY, body text);
    CREATE TABLE links (post int REFERENCES posts, tag text, UNIQUE (post, tag));
    SELECT mlc_auto_tag('posts', 'body', 'tag', 'topics', '{"k": 1, "into": "links"}');
    INSERT INTO posts VALUES (1, 'rye loaf'), (2, 'brake pads'), (3, 'prune the roses');
    DELETE FROM links WHERE post = 2;
    INSERT INTO links VALUES (3, 'mine');

    CREATE TABLE stopped (id int PRIMARY KEY, body text, tags text[]);
    SELECT mlc_auto_tag('stopped', 'body', 'tags', 'topics', '{"k": 1}');
    INSERT INTO stopped VALUES (1, 'rye loaf', NULL), (2, 'rye loaf', '{mine}');
    SELECT mlc_stop_tagging('stopped', 'tags');

    SELECT mlc_train_async('waiting', 'TABLE t');
});
sql($old, q{
    SELECT mlc_train('meaning', 'TABLE t', options => '{"pretrained": "bert", "effort": "best"}');
    SELECT mlc_learn('meaning', 'tune the violin', '{music}');
    CREATE ROLE regress_ann;
    CREATE ROLE regress_bob;
    CREATE DATABASE released;
});
$old->safe_psql('released', "CREATE EXTENSION mlcseq VERSION '1.0.0'; " . slurp_file('test/stored_models/1.0.0/dump.sql'));

my %state = (
    models => 'SELECT * FROM mlc_models ORDER BY name',
    versions => 'SELECT * FROM mlc_versions ORDER BY name, version',
    labels => 'SELECT * FROM mlc_labels ORDER BY name, version, label',
    hierarchy => 'SELECT * FROM mlc_hierarchy ORDER BY name, version, label',
    examples => 'SELECT * FROM mlc_examples ORDER BY name, body',
    taggers => 'SELECT * FROM mlc_taggers ORDER BY tbl::text',
    jobs => 'SELECT job, name, state FROM mlc_jobs',
    tags => 'TABLE docs; TABLE queued',
    authors => q{
        SELECT *, mlc_is_auto(products, 'kind') FROM products ORDER BY name;
        SELECT *, mlc_is_auto(links, 'tag') FROM links ORDER BY post, tag;
        SELECT *, mlc_is_auto(stopped, 'tags') FROM stopped ORDER BY id},
    names => q{SELECT mlc_label_name('baking', 'tenant'), mlc_predict('prune the roses', 1, 'tenant')},
    scores => q{
        SELECT model, body, s.*
        FROM unnest('{generated,xt,sgm,t5,topics,topics@2,fields,meaning}'::text[]) AS model,
             (TABLE t UNION ALL SELECT * FROM generate(5, 20)) AS texts, mlc_scores(body, 3, model) AS s
        ORDER BY model, body, label},
    embedding => q{SELECT mlc_embed('rye loaf', 'bert')});
my %before = map { $_ => sql($old, $state{$_}) } keys %state;
is(scalar(grep { $_ eq '' } values %before), 0, 'there is something of each kind to keep');
like($before{taggers}, qr/^queued\|tags\|topics\|queued\|1\|0/m, 'a row is waiting');
like($before{authors}, qr/^brake\ pads.*\|f$ .* ^rye\ loaf\|1.*\|t$ .* ^3\|garden\|t\n3\|mine\|f$/msx, 'tags have both kinds of author');
like($before{jobs}, qr/\|waiting\|queued$/, 'a job is waiting');
$old->stop;

# Preloaded, the library must not start workers in the servers that pg_upgrade runs.
$old->append_conf('postgresql.conf', 'max_worker_processes = 8');
preload($_) for $old, $new;

sub bindir
{
    my ($node) = @_;
    return $node->name eq 'other' ? $ENV{MLCSEQ_OTHER_BINDIR} : (split /:/, $ENV{PATH})[0];
}

chdir $new->basedir or die "could not enter the new server's directory: $!";
$new->command_ok(
    [   'pg_upgrade', '--no-sync', '--socketdir' => $new->host,
        '--old-bindir' => bindir($old), '--old-datadir' => $old->data_dir, '--old-port' => $old->port,
        '--new-bindir' => bindir($new), '--new-datadir' => $new->data_dir, '--new-port' => $new->port
    ],
    'pg_upgrade succeeds');

$new->append_conf('postgresql.conf', 'max_worker_processes = 0');
$new->start;
is(sql($new, $state{$_}), $before{$_}, "the same $_") for sort keys %state;

is(sql($new, "SET ROLE regress_reader; SELECT mlc_predict('rye loaf', 1)"),
    '{baking}', 'a grantee predicts, with the default model');
is(sql($new, 'SET ROLE regress_stranger; SELECT name FROM mlc_models'),
    'sgm', 'another role sees only the public model');
like(sql_error($new, "SET ROLE regress_stranger; SELECT mlc_predict('rye loaf')"),
    qr/permission denied for model/, 'and cannot use a private one');
like(sql_error($new, 'SET ROLE regress_owner; TABLE mlcseq.chunks'),
    qr/permission denied for schema mlcseq/, 'the tables stay private');

is( sql($new, q{
        INSERT INTO docs VALUES (2, 'brake', 'pads'), (5, 'rye', 'loaf') RETURNING id, tags;
        UPDATE docs SET title = 'prune', body = 'roses' WHERE id = 1 RETURNING tags;
    }),
    "2|{cycling}\n5|\n{garden}",
    'immediate tagging goes on, under its condition');
like(sql_error($new, "SELECT mlc_drop('topics')"), qr/a tagger uses it/, 'its model is still in use');
is(sql($new, "SET ROLE regress_owner; SELECT version, rows FROM mlc_train('topics')"),
    '3|6', 'the owner reruns the recipe');
is(sql($new, "SET ROLE regress_owner; SELECT rows FROM mlc_train('tenant')"), 6, 'with the settings that it kept');
is( sql($new, q{
        UPDATE posts SET body = 'new chain and brake pads'; CALL mlc_backfill('posts', 'tag');
        SELECT string_agg(post || ' ' || tag, ', ' ORDER BY post, tag) FROM links}),
    '1 cycling, 3 cycling, 3 mine', "links are renewed, but a person's stays and a removed one stays removed");
is( sql($new, q{
        UPDATE products SET kind = 'cycling' WHERE name = 'a spade';
        SELECT labels FROM mlc_examples WHERE name = 'fields' AND body LIKE '%spade%'}),
    '{cycling}', 'a correction replaces its example');
is( sql($new, q{
        SELECT FROM mlc_auto_tag('stopped', 'body', 'tags', 'topics', '{"k": 1}');
        UPDATE stopped SET body = 'brake pads'; SELECT array_agg(tags[1] ORDER BY id) FROM stopped}),
    '{cycling,mine}', 'a stopped tagger knows its tags again');
is(sql($new, "BEGIN; REASSIGN OWNED BY regress_owner TO regress_reader; SELECT owner FROM mlc_models WHERE name = 'topics'; ROLLBACK"),
    'regress_reader', 'models still follow their owner');
is($new->safe_psql('released', "ALTER EXTENSION mlcseq UPDATE; SELECT mlc_predict('rye', 1, 'topics')"),
    '{baking}', 'a database of 1.0.0 can be updated afterwards');

$new->append_conf('postgresql.conf', 'max_worker_processes = 8');
$new->restart;
wait_for_job($new, 'waiting', "state IN ('done', 'failed')");
is(sql($new, "SELECT owner, mlc_predict('roses', 1, name) FROM mlc_models WHERE name = 'waiting'"),
    'regress_owner|{garden}', 'the waiting job runs');

wait_until($new, 'sum(backlog) = 0 FROM mlc_taggers');
sql($new, "INSERT INTO queued VALUES (2, 'brake pads')");
wait_until($new, 'sum(backlog) = 0 FROM mlc_taggers');
is(sql($new, 'SELECT array_agg(tags ->> 0 ORDER BY id) FROM queued'),
    '{baking,cycling}', 'the waiting row and a new one are tagged');

done_testing();
