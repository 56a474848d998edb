# The cache files: made once, shared, rebuilt when lost, and removed with their models.
use strict;
use warnings;

use File::Path 'rmtree';
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
my $cache = $node->data_dir . '/base/pgsql_tmp/pgsql_tmp.mlcseq';
my $database = sql($node, "SELECT oid FROM pg_database WHERE datname = 'postgres'");

sub cached
{
    return [ sort map { s{.*/}{}r } glob "$cache/*" ];
}

# The permissions and inode of each cache file that a backend maps.
sub mappings
{
    my ($session) = @_;
    return map { join ' ', (split)[ 1, 4 ] }
      grep { /pgsql_tmp\.mlcseq/ } split /\n/, slurp_file("/proc/$session->{pid}/maps");
}

my $digest = train($node, 'topics', 'SELECT * FROM generate(20000, 500)');
my $name = "$database-$digest";
my $predict = "SELECT mlc_predict('7a1 7b2', 1, 'topics');";
is_deeply(cached(), [], 'training writes no cache file');

# The sessions queue behind a lock, so that all of them miss the cache together.
my $blocker = open_session($node);
my @sessions = map { open_session($node) } 1 .. 20;
$blocker->query_safe('BEGIN; LOCK mlcseq.chunks');
send_sql($_, $predict) for @sessions;
wait_until($node, 'count(*) = 20 FROM pg_locks WHERE NOT granted');
$blocker->query_safe('COMMIT');
is_deeply([ map { finish_sql($_) } @sessions ], [ ('{topic7}') x 20 ], 'twenty first predictions');
is_deeply(cached(), [$name], 'they leave one file');

SKIP:
{
    skip 'needs /proc', 1 unless -e "/proc/$$/maps";
    my $inode = (stat "$cache/$name")[1];
    is_deeply([ map { mappings($_) } @sessions ], [ ("r--s $inode") x 20 ], 'all map it, read-only');
}
$_->quit for @sessions;

$blocker->query_safe('BEGIN; LOCK mlcseq.chunks');
is(sql($node, "SET lock_timeout = 1; $predict"), '{topic7}', 'a cached model needs no chunk');
$blocker->query_safe('COMMIT');
$blocker->quit;

truncate "$cache/$name", 100 or die "truncate: $!";
is(sql($node, $predict), '{topic7}', 'a file of the wrong size is not used');
is(-s "$cache/$name", sql($node, 'SELECT bytes FROM mlc_models'), 'and is replaced');

$node->stop('immediate');
$node->start;
is_deeply(cached(), [], 'a start empties the cache');
is(sql($node, $predict), '{topic7}', 'the model survives a crash');
is_deeply(cached(), [$name], 'and is cached again');

unlink "$cache/$name" or die "unlink: $!";
chmod 0500, $cache or die "chmod: $!";
is(sql($node, $predict), '{topic7}', 'an unwritable cache does not stop prediction');
like(slurp_file($node->logfile), qr/LOG:  could not write model cache file/, 'but is logged');
like(
    sql_error($node, "BEGIN; UPDATE mlcseq.chunks SET chunk = 'x' || substr(chunk, 2); $predict"),
    qr/version 1 of model "topics" is damaged/,
    'a private copy is checked too');
chmod 0700, $cache or die "chmod: $!";
is_deeply(cached(), [], 'and leaves no file');

sql($node, 'BEGIN;' . make_sql('undone', 'x') . "SELECT mlc_predict('a', 1, 'undone'); ROLLBACK");
is(scalar @{ cached() }, 1, 'an uncommitted version is cached');
sql($node, $predict);
is_deeply(cached(), [$name], 'and goes at the next miss if it was rolled back');

sql($node, 'CREATE DATABASE other');
prepare_database($node, 'other');
$node->safe_psql('other', make_sql('m', 'x') . "SELECT mlc_predict('loaf')");
my ($others) = grep { $_ ne $name } @{ cached() };

is(train($node, 'twin', 'SELECT * FROM generate(20000, 500)'), $digest, 'a twin has the same digest');
sql($node, "SELECT mlc_drop('twin')");
ok(-e "$cache/$name", 'dropping it keeps the file that both use');

my $session = open_session($node);
$session->query_safe($predict);
$session->query_safe("SELECT mlc_drop('topics')");
is_deeply(cached(), [$others], "dropping the last user removes the file, and no other database's");

SKIP:
{
    skip 'needs /proc', 4 unless -e "/proc/$$/maps";
    is(scalar(my @left = mappings($session)), 0, 'and ends the mapping');
    $session->query_safe(
        q{SELECT count(*) FROM generate_series(1, 50) AS i,
                               mlc_train('m' || i, format('SELECT body, %s FROM t', i),
                                         taxonomy => 'SELECT generate_series(1, 3000) AS label',
                                         options => '{"validation": 0}');
          SELECT count(*) FROM mlc_labels});
    is(scalar(my @open = mappings($session)), 50, 'a backend keeps many small models mapped');
    my $in_turn = q{SELECT count(*) FROM generate_series(1, 500) AS n
                    WHERE mlc_predict('loaf', 1, 'm' || n % 50 + 1) = ARRAY[(n % 50 + 1)::text]};
    is($session->query_safe($in_turn), 500, 'and tells them apart from row to row');

    $session->query_safe('ALTER SYSTEM SET mlcseq.max_cache_size = 1');
    $node->reload;
    wait_until($node, "current_setting('mlcseq.max_cache_size', true) = '1'");
    my $limited = open_session($node);
    $limited->query_safe('SELECT count(*) FROM mlc_labels');
    is(scalar(my @few = mappings($limited)), 32, 'but past the size of the cache, only 32');
    $limited->quit;
    $session->query_safe('ALTER SYSTEM RESET mlcseq.max_cache_size');
    $node->reload;
}

rmtree($cache);
is($session->query_safe(make_sql('last', 'x') . "SELECT mlc_predict('loaf', 1, 'last')"),
    "1\n{x}", 'the directory may be removed under a running server');
$session->quit;

done_testing();
