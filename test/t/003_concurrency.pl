# Two sessions that train, drop and predict at the same time.
use strict;
use warnings;

use Test::More;

use MlcseqTest;

my $node = start_node();
my ($one, $two) = (open_session($node), open_session($node));
my $repeatable = 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t LIMIT 0;';
my $conflict = qr/ERROR:  could not serialize access/;

# Runs $second while $first is uncommitted, checks that it waits, and returns its result.
sub race
{
    my ($first, $second, $ending) = @_;
    $one->query_safe("BEGIN; $first");
    send_sql($two, $second);
    wait_until($node, "pg_blocking_pids($two->{pid}) = '{$one->{pid}}'");
    $one->query_safe($ending);
    return finish_sql($two);
}

sub default_model
{
    return sql($node, 'SELECT name FROM mlc_models WHERE is_default');
}

sub drop_all
{
    sql($node, 'SELECT mlc_drop(name) FROM mlc_models');
    return;
}

is(race(make_sql('a', 'x'), make_sql('b', 'y'), 'COMMIT'), 1, 'two first models are both stored');
is(default_model(), 'a', 'and the first is the default');
drop_all();
race(make_sql('a', 'x'), make_sql('b', 'y'), 'ROLLBACK');
is(default_model(), 'b', 'unless it rolls back');
drop_all();
is(race(make_sql('a', 'x'), $repeatable . make_sql('b', 'y') . 'COMMIT;', 'COMMIT'),
    1, 'two first models in REPEATABLE READ');
is(default_model(), 'a', 'leave one default');

is(race(make_sql('m', 'v1'), make_sql('m', 'v2'), 'COMMIT'), 2, 'one new name gets two versions');
is(race(make_sql('m', 'undone'), make_sql('m', 'v3'), 'ROLLBACK'), 3, 'a rollback uses no number');
like(
    race(
        make_sql('m', 'v4'),
        "$repeatable SELECT mlc_train('m', 'SELECT body, 1 / 0 FROM t'); ROLLBACK;", 'COMMIT'),
    $conflict,
    'REPEATABLE READ reports a conflict before it trains');

$one->query_safe('BEGIN;' . make_sql('m', 'v5'));
is(finish_sql($two, make_sql('unrelated', 'x')), 1, 'training another name does not wait');
is(finish_sql($two, "BEGIN; SELECT mlc_predict('loaf', 1, 'm')"), '{v4}', 'nor does prediction');
$one->query_safe('COMMIT');
is(finish_sql($two, "SELECT mlc_predict('loaf', 1, 'm'); COMMIT"),
    '{v5}', 'the next statement of a transaction sees the new version');

# The second row waits for a lock while the first session publishes.
$one->query_safe('SELECT pg_advisory_lock(2)');
send_sql($two,
    "SELECT mlc_predict('loaf' || pg_advisory_xact_lock(i), 1, 'm') FROM generate_series(1, 2) i;");
wait_until($node, "pg_blocking_pids($two->{pid}) = '{$one->{pid}}'");
$one->query_safe(make_sql('m', 'v6') . "SELECT mlc_drop('m\@5'), pg_advisory_unlock(2)");
is(finish_sql($two), "{v5}\n{v5}", 'one statement sees one version');

like(
    race("SELECT mlc_promote('m\@1')", "SELECT mlc_drop('m\@1');", 'COMMIT'),
    qr/because it is the active one/,
    'a version that is being promoted is not dropped');
like(
    race("SELECT mlc_drop('m\@2')", "SELECT mlc_promote('m\@2');", 'COMMIT'),
    qr/has no version 2/,
    'nor the other way round');
sql($node, "SELECT mlc_promote('m\@6')");

my $submit = submit_sql('job', 'x');
like(race("SELECT pg_advisory_lock(1); $submit", $submit, 'COMMIT'),
    qr/already has a job/, 'of two submissions, one is refused');
$one->query_safe("SELECT mlc_cancel('job'), pg_advisory_unlock(1)");

$two->query_safe($repeatable);
$one->query_safe("SELECT mlc_drop('m'); VACUUM mlcseq.chunks");
is(finish_sql($two, "SELECT mlc_predict('loaf', 1, 'm')"),
    '{v6}', 'an old snapshot can still load a dropped model');
like(finish_sql($two, make_sql('m', 'x') . 'ROLLBACK'), $conflict, 'but cannot add to it');

race(make_sql('m', 'x'), "SELECT mlc_drop('m');", 'COMMIT');
is(sql($node, "SELECT count(*) FROM mlcseq.chunks WHERE name = 'm'"),
    0, 'a drop takes the version that it waited for');
like(
    race("SELECT mlc_drop('b')", "SELECT mlc_set_default('b');", 'COMMIT'),
    qr/model "b" does not exist/,
    'a model that is being dropped does not become the default');

$two->query_safe($repeatable);
$one->query_safe("SELECT mlc_set_default('unrelated')");
like(finish_sql($two, "SELECT mlc_drop('unrelated'); ROLLBACK"),
    $conflict, 'and a drop does not overlook a new default');

sql($node, 'CREATE ROLE regress_ann; GRANT CREATE ON DATABASE postgres TO regress_ann; GRANT SELECT ON t TO regress_ann');
like(
    race(make_sql('claimed', 'x'), 'SET ROLE regress_ann;' . make_sql('claimed', 'y'), 'COMMIT'),
    qr/permission denied for model "claimed"/,
    'of two roles that want one name, the first gets it');

$one->quit;
$two->quit;
done_testing();
