# A review and a search for suspects can be cancelled, and leave nothing behind.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, 'CREATE TABLE docs AS SELECT * FROM generate(30000, 3000)');
sql($node, make_sql('m', 'good'));

# The last row says that the query has ended, so the cancel reaches the work that follows it.
sql($node, q{
    CREATE FUNCTION last_row() RETURNS text LANGUAGE plpgsql AS
    $$BEGIN RAISE NOTICE 'all read'; RETURN NULL; END$$});
my $end = 'UNION ALL SELECT last_row(), NULL';
my %calls = (
    review => "mlc_review('m', 'SELECT repeat(body || md5(body), 4), NULL FROM docs $end', 10000)",
    suspects => "mlc_suspects('m', 'TABLE docs $end', options => $slow_options)");

my $session = open_session($node);
for my $name (sort keys %calls)
{
    $session->{stderr} = '';
    send_sql($session, "SELECT count(*) FROM $calls{$name};");
    pump_until($session->{run}, $session->{timeout}, \$session->{stderr}, qr/all read/);
    sql($node, "SELECT pg_cancel_backend($session->{pid})");
    like(finish_sql($session), qr/ERROR:  canceling statement due to user request/, $name);
    is( finish_sql(
            $session, "SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'mlcseq review'"),
        0,
        'its memory is freed');
}
is(finish_sql($session, "SELECT mlc_predict('loaf')"), '{good}', 'the session goes on');
$session->quit;

done_testing();
