# The cache stays within its size, is shared, and may be full.
use strict;
use warnings;

use List::Util 'sum0';
use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
my $cache = $node->data_dir . '/base/pgsql_tmp/pgsql_tmp.mlcseq';

sub cached
{
    return [ sort map { s{.*/\d+-}{}r } glob "$cache/*" ];
}

sub set_limit
{
    my ($megabytes) = @_;
    $node->append_conf('postgresql.conf', "mlcseq.max_cache_size = $megabytes");
    $node->restart;
    return;
}

my %digests = map { $_ => train($node, $_, "SELECT body || ' $_', labels FROM generate(40000, 2000)") }
  qw(a b c);
my $bytes = sql($node, 'SELECT max(bytes) FROM mlc_models');
cmp_ok($bytes, '>', 2**20, 'the models are larger than the smallest cache');

SKIP:
{
    skip 'needs /proc', 2 unless -e "/proc/$$/smaps";
    my @sessions = map { open_session($node) } 1 .. 20;
    $_->query_safe("SELECT mlc_prewarm('a'), mlc_predict('7a1', 1, 'a')") for @sessions;
    my $maps = join '', map { slurp_file("/proc/$_->{pid}/smaps") } @sessions;
    my $resident = 1024 * sum0($maps =~ /pgsql_tmp\.mlcseq.*?^Rss: +(\d+)/gms);
    my $shares = 1024 * sum0($maps =~ /pgsql_tmp\.mlcseq.*?^Pss: +(\d+)/gms);
    cmp_ok($resident, '>', 19 * $bytes, 'twenty connections have all of a prewarmed model at hand');
    cmp_ok($shares, '<', 1.1 * $bytes, 'and hold one copy between them');
    $_->quit for @sessions;
}

set_limit(int(2 * $bytes / 2**20) + 1);
sql($node, "SELECT mlc_prewarm('$_')") for qw(a b);
utime 0, 0, glob "$cache/*";
sql($node, "SELECT mlc_prewarm('$_')") for qw(a c);
is_deeply(cached(), [ sort @digests{qw(a c)} ], 'the least recently mapped file makes way');

set_limit(1);
is(sql($node, "SELECT count(mlc_predict('7a1', 1, name)) FROM mlc_models, t"),
    18, 'one statement can use more models than fit');
is(scalar @{ cached() }, 1, 'and the last one stays, though it is too large');

set_limit(1000);
sql($node, 'CREATE DATABASE other');
prepare_database($node, 'other');
$node->safe_psql('other', make_sql('m', 'x') . 'SELECT mlc_prewarm()');
is(scalar @{ cached() }, 1, 'another database has a file');
sql($node, 'DROP DATABASE other');
sql($node, "SELECT mlc_prewarm('a')");
is_deeply(cached(), [ $digests{a} ], 'which goes at the next miss after it is dropped');

SKIP:
{
    skip 'needs /proc', 1 unless -e "/proc/$$/maps";
    my $pooled = open_session($node);
    for my $version (1 .. 3)
    {
        sql($node, make_sql('nightly', $version)
              . "SELECT mlc_drop(name || '\@' || version) FROM mlc_versions WHERE NOT active");
        $pooled->query_safe("SELECT mlc_predict('loaf', 1, 'nightly')");
    }
    is(scalar(() = slurp_file("/proc/$pooled->{pid}/maps") =~ /pgsql_tmp\.mlcseq/g),
        1, 'a connection lets go of versions that others have dropped');
    $pooled->quit;
    sql($node, "SELECT mlc_drop('nightly')");
}

# A limit on the size of its files fails a backend's write half way, as a full disk would.
SKIP:
{
    my $session = open_session($node);
    my $is_limited = system('prlimit', "--pid=$session->{pid}", '--fsize=' . int($bytes / 2)) == 0;
    if ($is_limited)
    {
        is($session->query_safe("SELECT mlc_predict('7a1 7b2', 1, 'b')"),
            '{topic7}', 'a full cache does not stop prediction');
        like(slurp_file($node->logfile), qr/could not write model cache file/, 'but is logged');
        is_deeply(cached(), [ $digests{a} ], 'and no partial file is left');
    }
    $session->quit;
    skip 'needs prlimit', 3 unless $is_limited;
}

chmod 0500, $cache or die "chmod: $!";
is( sql($node, q{
        SELECT FROM mlc_train_async('b', $$SELECT * FROM t, unnest('{train,test}'::text[]) AS split$$,
                                    options => '{"promote": "if_better"}');
        CALL mlc_wait('b'); SELECT mlc_predict('roses', 1, 'b')}),
    '{garden}',
    'nor does it stop a job that has to open the active version');
chmod 0700, $cache or die "chmod: $!";

done_testing();
