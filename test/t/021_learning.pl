# Learning under load, through a crash, and with the option retrain_after.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
$node->append_conf('postgresql.conf', 'max_prepared_transactions = 1');
$node->restart;
sql($node, q{
    CREATE TABLE gate (is_open boolean); INSERT INTO gate VALUES (true);
    SELECT FROM mlc_train('m', 'SELECT t.* FROM t, gate WHERE 1 / is_open::int = 1',
                          options => '{"validation": 0, "retrain_after": 3, "keep_versions": 2}')});

my $learnt = 0;

sub learn
{
    my ($count) = @_;
    sql($node, "SELECT mlc_learn('m', 'violin ' || translate('" . $learnt++ . "', '0123456789', 'abcdefghij'), '{music}')")
      for 1 .. $count;
    return;
}

# Once so many jobs have ended and no worker is left: their states, and the versions.
sub outcome_of_jobs
{
    my ($count) = @_;
    wait_until($node, "count(finished_at) >= $count FROM mlc_jobs");
    wait_until($node, 'count(*) = 0 ' . training_workers());
    return sql($node, q{SELECT (SELECT string_agg(state, ' ' ORDER BY submitted_at) FROM mlc_jobs),
                               array_agg(version ORDER BY version) FROM mlc_versions});
}
learn(2);
is(outcome_of_jobs(0), '|{1}', 'two examples are too few');
learn(1);
is(outcome_of_jobs(1), 'done|{1,2}', 'the third starts a rerun');
is(sql($node, "SELECT support FROM mlc_labels WHERE version = 2 AND label = 'music'"), 3, 'which learns them');
sql($node, 'UPDATE gate SET is_open = false');
learn(5);
is(outcome_of_jobs(2), 'done failed|{1,2}', 'a job that fails is not tried again');
sql($node, 'UPDATE gate SET is_open = true');
learn(1);
is(outcome_of_jobs(3), 'done failed done|{2,3}', 'until there are as many more');

my $undone = open_session($node);
learn(2);
$undone->query_safe("BEGIN; SELECT FROM mlc_learn('m', 'undone', '{music}')");
sql($node, q{CREATE ROLE ann; GRANT CREATE ON DATABASE postgres TO ann; GRANT SELECT ON t, gate TO ann;
             ALTER ROLE ann SET mlcseq.max_training_memory = '100MB'; ALTER ROLE ann SET mlcseq.max_threads = 1;
             ALTER ROLE ann SET temp_file_limit = '1GB'; UPDATE mlcseq.models SET owner = 'ann'});
learn(1);
$undone->query_safe('ROLLBACK');
is(outcome_of_jobs(4), 'done failed done done|{3,4}', 'a rerun starts though the example that was due is rolled back');
is(sql($node, 'SELECT max_threads, max_memory_kb, max_file_kb FROM mlcseq.jobs ORDER BY submitted_at DESC LIMIT 1'),
    '1|102400|1048576', "and has the limits of the model's owner");

my $predict = "SELECT mlc_predict('a prepared text', 1, 'm') = '{prepared}'";
for my $end (qw(ROLLBACK COMMIT))
{
    is($undone->query_safe("BEGIN; SELECT FROM mlc_learn('m', 'a prepared text', '{prepared}'); $predict; PREPARE TRANSACTION 'p'; $predict"),
        "t\nf", 'a prepared example is hidden from its own session too');
    sql($node, "$end PREPARED 'p'");
    is($undone->query_safe($predict), $end eq 'COMMIT' ? 't' : 'f', "$end PREPARED");
}
$undone->quit;

# Each client has texts of its own, whose answers it knows, and they all fight over one more.
sql($node, q{
    SELECT FROM mlc_train('busy', 'TABLE t', options => '{"validation": 0, "retrain_after": 200, "keep_versions": 2}');
    CREATE TABLE given (body text PRIMARY KEY, label text);
    CREATE FUNCTION text_of(client int, n int) RETURNS text
    RETURN translate(format('w%s x%s', client, n), '0123456789', 'abcdefghij');
    CREATE FUNCTION step(own text, action int) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        IF action = 0 THEN
            DELETE FROM given WHERE body = own;
            ASSERT FOUND = mlc_forget('busy', own);
        ELSIF action = 1 THEN
            BEGIN
                PERFORM mlc_learn('busy', own, '{undone}');
                ASSERT mlc_tags(own, 'busy') = '{undone}';
                RAISE division_by_zero;
            EXCEPTION WHEN division_by_zero THEN
            END;
        ELSE
            PERFORM mlc_learn('busy', own, ARRAY['label' || action]), mlc_learn('busy', 'shared', '{shared}');
            INSERT INTO given VALUES (own, 'label' || action) ON CONFLICT (body) DO UPDATE SET label = excluded.label;
        END IF;
    END $$;
    CREATE VIEW wrong AS SELECT * FROM given WHERE mlc_tags(body, 'busy') <> ARRAY[label]});
$node->pgbench(
    '--no-vacuum --client 4 --transactions 250 --random-seed 1', 0, [qr{processed: 1000/1000}], [qr/^pgbench: setting random seed to 1$/],
    'every backend follows every change',
    {   '021_mixed' => q{
            \set n random(1, 15)
            \set action random(0, 7)
            SELECT step(text_of(:client_id, :n), :action);
            SELECT 1 / (count(*) = 0)::int FROM wrong;}});
wait_for_job($node, 'busy', "state = 'done'");

my $differences = q{
    SELECT count(*) FROM given FULL JOIN (SELECT * FROM mlc_examples WHERE name = 'busy' AND body <> 'shared') AS e USING (body)
    WHERE e.labels IS DISTINCT FROM ARRAY[label]};
is(sql($node, "$differences; SELECT count(*) FROM wrong"), "0\n0", 'no example is lost');
is(sql($node, "SELECT count(*) - count(DISTINCT number) FROM mlcseq.examples WHERE name = 'busy'"), 0, 'no number is used twice');
cmp_ok(sql($node, "SELECT count(*) FROM mlcseq.examples WHERE name = 'busy'"), '<', 1100, 'and the table has been swept');

my $again = "SELECT count(mlc_learn('swept', 'one text', '{again}')) FROM generate_series(1, %d)";
my $sweeper = open_session($node);
sql($node, q{SELECT FROM mlc_train('swept', 'TABLE t', options => '{"validation": 0}');} . sprintf($again, 1023));
$sweeper->query_safe("BEGIN; SELECT FROM mlc_learn('swept', 'number 1024', '{undone}')");
sql($node, sprintf($again, 1));
$sweeper->query_safe('ROLLBACK');
$sweeper->quit;
sql($node, sprintf($again, 100));
cmp_ok(sql($node, "SELECT count(*) FROM mlcseq.examples WHERE name = 'swept'"), '<', 100, 'a sweep that is rolled back is made up for');

my $unfinished = open_session($node);
$unfinished->query_safe("BEGIN; SELECT FROM mlc_learn('busy', 'lost', '{lost}'); SELECT count(mlc_forget('busy', body)) FROM given");
sql($node, "SELECT mlc_relabel('busy', 'shared', 'kept'), mlc_learn('busy', 'last', '{kept}'); INSERT INTO given VALUES ('last', 'kept')");
$node->stop('immediate');
$unfinished->{run}->kill_kill;
$node->start;
is(sql($node, "$differences; SELECT count(*), mlc_tags('shared', 'busy') FROM wrong"),
    "0\n0|{kept}", 'a crash keeps what was committed, and nothing else');

# Nothing may retrain the model from here on.
sql($node, q{SELECT FROM mlc_cancel('busy'); SELECT FROM mlc_train('busy', options => '{"retrain_after": 0, "promote": "always"}');
             CREATE TABLE docs (body text); SELECT FROM mlc_auto_tag('docs', 'body', 'tags', 'busy');
             INSERT INTO docs VALUES ('a rye loaf')});
dump_and_restore($node, 'plain');
is($node->safe_psql('plain', "$differences; INSERT INTO docs VALUES ('brake pads');
                              SELECT count(*), count(DISTINCT model_hash) FROM mlcseq.tag_provenance"),
    "0\n2|1", "after a restore, a tagger's earlier tags still count as up to date");

sql($node, q{
    CREATE TYPE size AS (gone int, width int); ALTER TYPE size DROP ATTRIBUTE gone;
    CREATE TABLE goods AS SELECT body, ROW(length(body))::size AS size, labels FROM t;
    SELECT FROM mlc_train('fields', 'SELECT to_jsonb(g), labels FROM goods AS g');
    SELECT FROM mlc_learn('fields', '{"body": "violin", "size": {"width": 2.50}, "more": [null, "\\t"]}'::jsonb, '{music}');
    SELECT FROM mlc_auto_tag('goods', '{body,size}'::name[], 'labels', 'fields');
    INSERT INTO goods VALUES ('rye loaf', '(8)')});
dump_and_restore($node, 'parallel');
$node->safe_psql('parallel', q{SELECT FROM mlc_import('imported', $$SELECT * FROM mlc_export('fields')$$)});
is( $node->safe_psql('parallel', qq{
        SELECT body, mlc_predict(body::jsonb, 1, name) FROM mlc_examples WHERE name = '$_';
        SELECT mlc_forget('$_', '{"body": "violin", "size": {"width": 2.5}}')}),
    qq({"body": "violin", "more": [null, "\\t"], "size": {"width": 2.50}}|{music}\nt),
    "an object is still an example of the model \"$_\"") for qw(fields imported);
is($node->safe_psql('parallel', "SELECT body FROM goods WHERE mlc_is_auto(goods, 'labels')"),
    'rye loaf', "tags for fields are still the tagger's");

done_testing();
