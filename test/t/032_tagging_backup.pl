# Tagging goes on after a restore, a restart and a standby's promotion.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node(allows_streaming => 1);
train($node, 'topics', 'TABLE t');

# With no process for a worker, the queue keeps its entries.
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->restart;

# The dropped columns make the restored tables' column numbers differ.
sql($node, q{
    CREATE ROLE regress_ann;
    GRANT CREATE ON SCHEMA public TO regress_ann;
    GRANT CREATE ON DATABASE postgres TO regress_ann;
    SELECT mlc_grant('topics', 'regress_ann');
    SET ROLE regress_ann;
    CREATE TABLE docs (gone int, id int, title text, content text) PARTITION BY RANGE (id);
    CREATE TABLE rest PARTITION OF docs DEFAULT;
    INSERT INTO docs VALUES (0, 1, 'rye', 'loaf');
    SELECT mlc_auto_tag('docs', ARRAY['title', 'content'], 'The Tags', NULL,
                        '{"k": 1, "deny": "it''s \\\\ é", "when": "id < 5 OR title = ''yes''"}');
    ALTER TABLE docs RENAME content TO body;
    ALTER TABLE docs DROP gone;
    INSERT INTO docs VALUES (2, 'rye', 'loaf', '{mine}'), (3, NULL, 'roses', NULL);

    CREATE TABLE queued (gone int, id int PRIMARY KEY, body text, tags jsonb);
    INSERT INTO queued VALUES (0, 1, 'roses');
    SELECT mlc_auto_tag('queued', 'body', 'tags', NULL, '{"k": 1, "mode": "queued"}');
    ALTER TABLE queued DROP gone;
    INSERT INTO queued VALUES (2, 'rye loaf');

    SELECT FROM mlc_train('own', $$VALUES ('rye', 'baking'), ('roses', 'garden')$$);
    CREATE TABLE names (name text PRIMARY KEY);
    INSERT INTO names VALUES ('baking'), ('garden');
    CREATE TABLE posts (gone int, id int PRIMARY KEY, body text);
    CREATE TABLE links (gone int, id int REFERENCES posts, tag text REFERENCES names, PRIMARY KEY (id, tag));
    SELECT mlc_auto_tag('posts', 'body', 'tag', 'own', '{"k": 1, "into": "links", "learn": true, "score_column": "score"}');
    ALTER TABLE posts DROP gone;
    ALTER TABLE links DROP gone;
    ALTER TABLE links RENAME TO post_links;
    INSERT INTO posts VALUES (1, 'rye'), (2, 'roses one'), (3, 'unheard');
    DELETE FROM post_links WHERE id = 2;
    INSERT INTO post_links VALUES (3, 'baking');
});
my $state = q{
    SELECT * FROM mlc_taggers ORDER BY tbl::text;
    SELECT * FROM docs ORDER BY id;
    SELECT * FROM queued ORDER BY id;
    SELECT *, mlc_is_auto(post_links, 'tag') FROM post_links ORDER BY 1, 2;
    SELECT body, labels FROM mlc_examples ORDER BY 1;
};
my $expected = sql($node, $state);
like($expected, qr/^queued\|tags\|topics\|queued\|1\|0/m, 'a row is waiting');
like($expected, qr/^posts\|tag\|own\|.*\|2\|1$/m, 'two posts were tagged, and one corrected');

for my $way (qw(parallel plain))
{
    dump_and_restore($node, $way);
    is($node->safe_psql($way, $state), $expected, "$way: the same taggers, and no row tagged again");
}

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_worker_processes = 8');
$standby->start;
is(sql($standby, $state), $expected, 'a standby shows the same');
like(sql_error($standby, "CALL mlc_backfill('docs', 'The Tags')"),
    qr/during recovery/, 'and refuses to tag');
$standby->promote;

sub queued_tags
{
    my ($server, $database) = @_;
    $server->poll_query_until($database, 'SELECT sum(backlog) = 0 FROM mlc_taggers')
      or die 'the backlog stays';
    return $server->safe_psql($database, 'SELECT array_agg(tags ->> 0 ORDER BY id) FROM queued');
}

for my $database (qw(postgres parallel plain))
{
    is( $standby->safe_psql($database, q{
            INSERT INTO docs VALUES (4, 'brake', NULL), (5, 'no', 'roses'), (6, 'yes', 'roses')
            RETURNING "The Tags" IS NOT NULL;
            UPDATE docs SET body = 'rye loaf' WHERE id = 3 RETURNING "The Tags";
            INSERT INTO queued VALUES (3, 'brake pads');
        }),
        "t\nf\nt\n{baking}",
        "$database: immediate tagging goes on");
    is(queued_tags($standby, $database),
        '{NULL,baking,cycling}', "$database: the next queued row brings a worker for the backlog");
    is( $standby->safe_psql($database, q{
            UPDATE posts SET body = CASE id WHEN 3 THEN 'rye rye' ELSE 'roses roses' END;
            DELETE FROM post_links WHERE id = 1;
            SELECT id, tag, mlc_is_auto(post_links, 'tag') FROM post_links;
            SELECT tagged, corrected FROM mlc_taggers WHERE tbl = 'posts'::regclass;
            SELECT body, labels FROM mlc_examples ORDER BY 1;
        }),
        "3|baking|f\n2|2\nroses roses|{}\nrye rye|{baking}",
        "$database: links keep their authors and removals, and counting and learning go on");
    like(($standby->psql($database, "SELECT mlc_drop('topics')"))[2],
        qr/a tagger uses it/, "$database: the model is still in use");
}

$node->append_conf('postgresql.conf', 'max_worker_processes = 8');
preload($node);
$node->restart;
is(queued_tags($node, 'plain'), '{NULL,baking}', 'with preloading, a backlog needs no new row');

sql($node, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
is( $node->safe_psql('latin', q{
        SET client_encoding = 'UTF8';
        CREATE EXTENSION mlcseq;
        SELECT FROM mlc_train('m', $$VALUES ('crème brûlée', 'café'), ('vélo', 'été')$$);
        CREATE TABLE docs (body text, j jsonb);
        INSERT INTO docs VALUES ('CRÈME');
        SELECT FROM unnest('{j,a}'::name[]) AS c,
            mlc_auto_tag('docs', 'body', c, NULL, '{"k": 2, "deny": "été", "when": "body <> ''vélo''"}');
        CALL mlc_backfill('docs', 'j');
        INSERT INTO docs VALUES ('brûlée'), ('vélo');
        SELECT count(*) FILTER (WHERE j = '["café"]'), count(*) FILTER (WHERE a = '{café}') FROM docs;
    }),
    '2|1',
    'text, labels and options are converted in another encoding');

done_testing();
