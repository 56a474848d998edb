# pgbench writes through taggers while their model is retrained, promoted and pruned.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();

# Every version has one label, which no other version has.
sql($node, make_sql('m', 'first') . q{
    CREATE SEQUENCE statements;
    CREATE TABLE docs (statement bigint, n int, body text) PARTITION BY HASH (n);
    CREATE TABLE docs_0 PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE docs_1 PARTITION OF docs FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', '{"k": 1, "on_error": "fail"}'),
           mlc_auto_tag('docs', 'body', 'again', 'm', '{"k": 1, "when": "n > 0"}');

    SELECT FROM mlc_train('topics', 'TABLE t');
    CREATE TABLE queued (id int PRIMARY KEY, body text);
    SELECT mlc_auto_tag('queued', 'body', 'tags', 'topics', '{"k": 1, "mode": "queued"}');
    ALTER TABLE queued ADD CHECK (tags = ARRAY[CASE body WHEN 'roses' THEN 'garden' ELSE 'baking' END]);
});

my %scripts = (
    # The pause lets promotions commit in the middle of a statement.
    'insert@6' => q{
        INSERT INTO docs SELECT (SELECT nextval('statements')), n, 'loaf' || pg_sleep(n % 5 / 4 * 0.001)
        FROM generate_series(1, 20) AS n;
    },
    'upsert@6' => q{
        \set id random(1, 50)
        INSERT INTO queued VALUES (:id, CASE WHEN random() < 0.5 THEN 'roses' ELSE 'rye loaf' END)
        ON CONFLICT (id) DO UPDATE SET body = excluded.body;
    },
    'retrain@1' => q{
        BEGIN;
        SELECT version FROM mlc_train('m', format('SELECT body, %L FROM t', gen_random_uuid()),
                                      options => '{"promote": "never", "validation": 0}') \gset
        SELECT mlc_promote('m@' || :version);
        SELECT mlc_drop('m@' || version) FROM mlc_versions WHERE name = 'm' AND NOT active;
        SELECT FROM mlc_train('topics', 'TABLE t', options => '{"validation": 0}');
        COMMIT;
    });
my $folder = PostgreSQL::Test::Utils::tempdir();
for my $script (keys %scripts)
{
    append_to_file("$folder/" . ($script =~ s/@.*//r), $scripts{$script} =~ s/^ +//mgr);
}

$node->command_checks_all(
    [ qw(pgbench -n -c 6 -t 400), (map { "--file=$folder/$_" } sort keys %scripts), 'postgres' ],
    0, [qr{actually processed: 2400/2400}], [qr/^$/], 'no statement fails or warns');

is(sql($node, 'SELECT count(*) FROM docs WHERE tags IS NULL OR again IS NULL OR tags[1] IS NULL'),
    0, 'no row is left untagged');
cmp_ok(sql($node, 'SELECT count(DISTINCT tags) FROM docs'), '>', 10, 'many versions were used');
is( sql($node, q{
        SELECT DISTINCT count(DISTINCT label) FROM docs, unnest(tags || again) AS label
        GROUP BY statement
    }),
    1,
    'but one by each statement, in all its partitions and taggers');

wait_until($node, 'sum(backlog) = 0 FROM mlc_taggers');
is(sql($node, 'SELECT count(*), count(tags) FROM queued'), '50|50', 'queued rows are all tagged');
unlike(slurp_file($node->logfile), qr/could not tag/, 'and never for a text that they no longer had');

done_testing();
