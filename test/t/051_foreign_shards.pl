# Two postgres_fdw shards, set up by the statements in docs/operations.md.
use strict;
use warnings;

use Test::More;

use ManyServers;
use MlcseqTest;

my ($prepare_shard, $prepare_hub, $attach, $send, $import, $tag) = examples_under('postgres_fdw');

my $hub = start_node();
my @shards = map { start_bare_node("shard$_") } 0, 1;
like(sql_error($hub, 'SELECT mlc_distribute()'), qr/needs the extension citus.*mlc_export/s,
    'mlc_distribute is not for these');

# The page shows shard 0.
sub for_shard
{
    my ($number, $sql) = @_;
    my ($host, $port) = ($shards[$number]->host, $shards[$number]->port);
    return $sql =~ s/(shard|docs|predictions|arriving|REMAINDER )0/$1$number/gr =~
      s/host 'db0', port '5432'/host '$host', port '$port'/r;
}

sub ship
{
    my ($model) = @_;
    for my $number (0, 1)
    {
        sql($hub, for_shard($number, $send) =~ s/topics/$model/r);
        sql($shards[$number], $import =~ s/topics/$model/r);
    }
    return;
}

sql($_, $prepare_shard) for @shards;
sql($hub, $prepare_hub . for_shard(0, $attach) . for_shard(1, $attach));
sql($hub, 'CREATE TABLE plain AS SELECT row_number() OVER () AS id, body FROM generate(200, 20);
           INSERT INTO docs SELECT * FROM plain WHERE id <= 100');
train($hub, 'topics', 'SELECT * FROM generate(1000, 20)');
ship('topics');
cmp_ok(sql($_, 'SELECT count(*) FROM docs'), '>', 20, $_->name . ' has rows') for @shards;

sql($_, $tag) for @shards;
sql($hub, 'INSERT INTO docs SELECT * FROM plain WHERE id > 100');
sql($hub, "UPDATE $_ SET body = '7a1 8a1 7b1' WHERE id % 50 = 0") for qw(docs plain);
my $tags = sql($hub, 'SELECT id, mlc_tags(body) FROM plain ORDER BY id');
like($tags, qr/^200\|\{topic7\b/m, 'one server has tags to compare with');
is(sql($hub, 'SELECT id, auto_tags FROM docs ORDER BY id'),
    $tags, 'the shards give the same to old, new and changed rows');

my $on_one_server = 'SELECT id, mlc_predict(body, 3) FROM plain ORDER BY id';
my $on_shards = 'SELECT * FROM predictions ORDER BY id';
my $first = sql($hub, $on_one_server);
is(sql($hub, $on_shards), $first, 'and the same predictions');

train($hub, 'topics', 'SELECT body, upper(labels[1]) FROM generate(1000, 20)');
isnt(sql($hub, $on_one_server), $first, 'the hub has a new version');
is(sql($hub, $on_shards), $first, 'it is the shards that predict, since they still use the old one');
ship('topics');
is(sql($hub, $on_shards), sql($hub, $on_one_server), 'until they import it');
my $digest = 'SELECT digest FROM mlc_versions WHERE active';
is(sql($_, $digest), sql($hub, $digest), $_->name . ' has the same digest') for @shards;

train_every_method($hub);
for my $method (@methods)
{
    ship($method);
    is(sql($shards[0], scores_sql($method, 'docs')),
        sql($hub, scores_sql($method, 'docs0')), "$method: a shard gives the hub's scores");
}

done_testing();
