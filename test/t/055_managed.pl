# A server without the extension is tagged by another, set up by the statements in docs/operations.md.
use strict;
use warnings;

use Test::More;

use ManyServers;
use MlcseqTest;

my ($prepare_managed, $prepare_own, $train) = examples_under('Managed servers');

my ($managed, $own) = map { start_bare_node($_) } qw(managed own);

# The two servers must agree on a text's hash, though not on its bytes.
$managed->safe_psql('template1', "DROP DATABASE postgres;
    CREATE DATABASE postgres ENCODING 'WIN1252' LOCALE 'C' TEMPLATE template0");
sql($managed, q{
    CREATE TABLE docs (id serial PRIMARY KEY, body text, tags text[]);
    INSERT INTO docs (body, tags)
    SELECT (ARRAY['rye loaf ', 'bike chain '])[i % 2 + 1] || md5(i::text),
           CASE WHEN i <= 40 THEN ARRAY[(ARRAY['baking', 'cycling'])[i % 2 + 1]] END
    FROM generate_series(1, 250) AS i;
    INSERT INTO docs (body) VALUES (NULL), (U&'zzq\00E9');} . $prepare_managed);
my ($host, $port) = ($managed->host, $managed->port);
sql($own, $prepare_own =~ s/host 'db.example.com', port '5432'/host '$host', port '$port'/r);

sub tags_of { return sql($managed, "SELECT coalesce(tags, auto_tags) FROM docs WHERE id IN ($_[0]) ORDER BY id") }

sql($own, $train);
is(sql($managed, 'SELECT auto_tags, count(*) FROM docs GROUP BY 1 ORDER BY 1'),
    "{}|1\n{baking}|125\n{cycling}|125\n|1", 'every row with a text is tagged');
my $versions = 'SELECT string_agg(xmin::text, $$ $$ ORDER BY id) FROM docs';
my $before = sql($managed, $versions);
sql($own, 'CALL tag_docs()');
is(sql($managed, $versions), $before, 'and not written again');

sql($managed, q{
    UPDATE docs SET body = 'a new bike chain' WHERE id IN (100, 102);
    UPDATE docs SET tags = '{repairs}' WHERE id = 102;
    UPDATE docs SET body = NULL WHERE id = 104;
    INSERT INTO docs (id, body) VALUES (300, 'a rye loaf')});
sql($own, 'CALL tag_docs()');
is(tags_of('100, 102, 104, 300'), "{cycling}\n{repairs}\n\n{baking}", "new and edited rows are tagged, and a person's tags stay");
like(sql_error($own, "UPDATE docs SET tags = '{}'"), qr/permission denied/, 'which the role cannot change');

my ($writer, $caller) = map { open_session($_) } $managed, $own;
sql($managed, "UPDATE docs SET body = 'bike chain' WHERE id = 300");
$writer->query_safe("BEGIN; UPDATE docs SET body = 'rye loaf' WHERE id = 300");
send_sql($caller, 'CALL tag_docs();');
wait_until($managed, "count(*) = 1 FROM pg_stat_activity WHERE usename = 'tagger' AND wait_event_type = 'Lock'");
$writer->query_safe('COMMIT');
is(finish_sql($caller) . tags_of(300), '{baking}', 'a row that is edited meanwhile gets the tags of its new text');
$_->quit for $writer, $caller;

sql($managed, 'UPDATE docs SET tags = upper(tags::text)::text[] WHERE tags IS NOT NULL');
sql($own, $train);
is(tags_of(300), '{BAKING}', 'retraining renews the tags');
is(sql($own, "SELECT FROM mlc_train_async('topics'); CALL mlc_wait('topics');
              SELECT sum(support) FROM mlc_labels WHERE version = 3 AND label IN ('BAKING', 'CYCLING')"),
    40, "a job reads the table too, and learns only people's tags");

sql($managed, "INSERT INTO docs (id, body) VALUES (301, 'rye');
               ALTER TABLE docs ENABLE ROW LEVEL SECURITY; CREATE POLICY reads ON docs FOR SELECT USING (true)");
like(sql_error($own, 'CALL tag_docs()'), qr/policy.* row 301/, 'a row that cannot be written is named');

like(sql_error($own, "SELECT mlc_auto_tag('docs', 'body', 'auto_tags')"), qr/foreign table.*Managed servers/s,
    'mlc_auto_tag points to the recipe');

done_testing();
