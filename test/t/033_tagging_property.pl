# Random writes to tagged tables, against a model of whose tags they are. No person's tag is ever
# lost, and no tag of the tagger's is stale once the queue is empty. SEED picks another run.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $seed = $ENV{SEED} // 1;
my $steps = $ENV{STEPS} // 2000;
srand $seed;
note "seed $seed";

my $node = start_node();
my $database = 'postgres';
my $session = open_session($node);

# There are few texts and tags, so that rows often have the same as each other and as a prediction.
# The model knows nothing of "moon", which only the tables with a scalar column get.
my @texts = qw(rye chain roses);
my $version = 0;

sub pick { return $_[ rand @_ ] }
sub literal { return defined $_[0] ? "'$_[0]'" : 'NULL' }
sub run { return $session->query_safe($_[0]) }
sub is_scalar { return $_[0] =~ /scalar/ }
sub any_text { return rand() < 0.1 ? undef : pick(@texts, is_scalar($_[0]) ? 'moon' : ()) }

sub any_tags
{
    my @labels = ('mine', map { "$_$version" } @texts, @texts);
    return is_scalar($_[0]) ? pick(@labels) : pick('{}', map { "{$_}" } @labels);
}

# Version 3 gives "rye" the tag rye3.
sub retrain
{
    $version++;
    run("INSERT INTO known VALUES ('$_$version')") for @texts;
    my $rows = join ', ', map { "('$_', '$_$version')" } @texts;
    run("SELECT FROM mlc_train('m', \$\$VALUES $rows\$\$, options => '{\"validation\": 0, \"promote\": \"always\"}')");
    return;
}
run("CREATE TABLE known (label text PRIMARY KEY); INSERT INTO known VALUES ('mine'), ('none')");
retrain();

my $partitioned = '(id int PRIMARY KEY, n int, body text, tags text[]) PARTITION BY HASH (id)';
my $scalar = 'n int, body text, score real, tags text REFERENCES known';
my %tables = (
    keyed => [ 'immediate', '(id int PRIMARY KEY, n int, body text, tags text[])' ],
    keyless => [ 'immediate', '(id int UNIQUE, n int, body text, tags text[])' ],
    parts => [ 'immediate', $partitioned ],
    queued => [ 'queued', "(id int PRIMARY KEY, n int, body text, tags text[] NOT NULL DEFAULT '{new}')" ],
    queued_parts => [ 'queued', $partitioned ],
    scalar_keyless => [ 'immediate', "(id int UNIQUE, $scalar)" ],
    scalar_parts => [ 'immediate', "(id int PRIMARY KEY, $scalar) PARTITION BY HASH (id)" ],
    scalar_queued => [ 'queued', "(id int PRIMARY KEY, $scalar DEFERRABLE INITIALLY DEFERRED NOT NULL)" ]);

sub install
{
    my ($table) = @_;
    my $options = qq("k": 1, "mode": "$tables{$table}[0]");
    $options .= ', "score_column": "score"' if is_scalar($table);
    $options .= ', "fallback": "none"' if $table eq 'scalar_queued';
    run("SELECT mlc_auto_tag('$table', 'body', 'tags', 'm', '{$options}')");
    return;
}
for my $table (sort keys %tables)
{
    run("CREATE TABLE $table $tables{$table}[1]");
    run("CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES WITH (MODULUS 2, REMAINDER $_)")
      for $table =~ /parts/ ? (0, 1) : ();
    install($table);
}

# For each table and id: its text, and either a person's tags or the oldest version it may have.
my %rows = map { $_ => {} } keys %tables;

sub change_text
{
    my ($row, $text) = @_;
    $row->{since} = $version if ($row->{text} // '') ne ($text // '');
    $row->{text} = $text;
    return;
}

sub to_tagger
{
    my ($row) = @_;
    @$row{qw(persons since)} = (undef, $version);
    return;
}

# Writing the tags that a row has is as good as not writing them, and the worker decides what it has.
sub write_tags
{
    my ($table, $id, $tags, $statement) = @_;
    my $before = run("BEGIN; SELECT tags FROM $table WHERE id = $id FOR UPDATE; $statement; COMMIT");
    $rows{$table}{$id}{persons} = $tags if $before ne $tags;
    return;
}

sub insert_sql
{
    my ($table, $id, $text, $tags) = @_;
    return "INSERT INTO $table (id, body, tags) VALUES ($id, " . literal($text) . ', '
      . (defined $tags ? "'$tags'" : 'DEFAULT') . ')';
}

sub merge_sql
{
    my ($table, $id, $text, $tags) = @_;
    my $new = defined $tags ? "'$tags'" : 'DEFAULT';
    return "MERGE INTO $table AS t USING (VALUES ($id, " . literal($text) . "::text)) AS v (id, body) ON t.id = v.id
        WHEN NOT MATCHED THEN INSERT (id, body, tags) VALUES (v.id, v.body, $new)
        WHEN MATCHED THEN UPDATE SET body = v.body, tags = " . (defined $tags ? "'$tags'" : 't.tags');
}

sub upsert_sql
{
    return insert_sql(@_) . ' ON CONFLICT (id) DO UPDATE SET body = excluded.body, tags = excluded.tags';
}

sub update_sql
{
    my ($table, $id, $text, $tags) = @_;
    return "UPDATE $table SET body = " . literal($text) . (defined $tags ? ", tags = '$tags'" : '') . " WHERE id = $id";
}

sub write_row
{
    my ($table, $id) = @_;
    my $row = $rows{$table}{$id};
    my $text = $row && rand() < 0.4 ? $row->{text} : any_text($table);
    # The column cannot be NULL, and a row without a text is not the tagger's to fill.
    $text //= 'moon' if $table eq 'scalar_queued';
    my $tags = rand() < 0.35 ? any_tags($table) : undef;
    my $statement = pick(\&upsert_sql, \&merge_sql, $row ? \&update_sql : \&insert_sql)->($table, $id, $text, $tags);
    if (!$row)
    {
        run($statement);
        $rows{$table}{$id} = { text => $text, persons => $tags, since => $version };
        return;
    }
    defined $tags ? write_tags($table, $id, $tags, $statement) : run($statement);
    change_text($row, $text);
    return;
}

my @on_row = (
    sub {
        my ($table, $id) = @_;
        run("UPDATE $table SET n = " . int(rand 3) . ", body = body, tags = tags WHERE id = $id");
    },
    sub {
        my ($table, $id, $row) = @_;
        return if $table =~ /queued$/ && !defined $row->{text} && !defined $row->{persons};
        run("UPDATE $table SET tags = NULL WHERE id = $id");
        to_tagger($row);
    },
    sub {
        my ($table, $id, $row) = @_;
        my $tags = run("SELECT tags, mlc_confirm(t, 'tags') FROM (SELECT t, tags FROM $table AS t WHERE id = $id FOR UPDATE) AS locked");
        $row->{persons} = $1 if $tags =~ /^(.+)\|/;
    },
    sub {
        my ($table, $id, $row) = @_;
        my $new = int rand 30;
        return if $rows{$table}{$new};
        run("UPDATE $table SET id = $new WHERE id = $id");
        $rows{$table}{$new} = delete $rows{$table}{$id};
    },
    sub {
        my ($table, $id, $row) = @_;
        run(insert_sql($table, $id, $row->{text}, rand() < 0.5 ? undef : any_tags($table)) . ' ON CONFLICT DO NOTHING')
          unless $table =~ /keyless/;
    },
    sub {
        my ($table, $id) = @_;
        run("DELETE FROM $table WHERE id = $id");
        delete $rows{$table}{$id};
    },
    sub {
        my ($table, $id) = @_;
        run('BEGIN; ' . update_sql($table, $id, any_text($table), any_tags($table)) . '; ROLLBACK');
    });

sub backfill
{
    my ($table) = @_;
    if (rand() < 0.5) { run("CALL mlc_backfill('$table', 'tags', '{\"batch_size\": 7}')") }
    else { 1 while run("SELECT mlc_tag_batch('$table', 'tags', 5)") }
    drain();
    run("CALL mlc_backfill('$table', 'tags')");
    $_->{since} = $version for values %{ $rows{$table} };
    return;
}

sub restore
{
    my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump';
    system_or_bail('pg_dump', '-Fc', '-f', $dump, '-d', $node->connstr($database));
    $database = "copy_$_[0]";
    sql($node, "CREATE DATABASE $database");
    system_or_bail('pg_restore', '--exit-on-error', '-d', $node->connstr($database), $dump);
    $session->quit;
    $session = $node->background_psql($database, on_error_stop => 0);
    return;
}

sub drain
{
    $node->poll_query_until($database, 'SELECT sum(backlog) = 0 FROM mlc_taggers') or die 'the backlog stays';
    return;
}

sub fault_in
{
    my ($table, $row, $tags, $is_auto, $score) = @_;
    return 'it should be gone' unless $row;
    return $tags eq $row->{persons} && $is_auto eq 'f' ? () : "a person gave it $row->{persons}" if defined $row->{persons};
    return $tags =~ /^(\{(new)?\})?$/ && $is_auto eq 'f' ? () : 'it has no text' unless defined $row->{text};
    if ($row->{text} eq 'moon')
    {
        return "$tags|$is_auto|$score" eq ($table eq 'scalar_queued' ? 'none|t|' : '|f|') ? () : 'no label is due';
    }
    return 'it lacks a score' if is_scalar($table) && $score eq '';
    return if $is_auto eq 't' && $tags =~ /^\{?$row->{text}(\d+)\}?$/ && $1 >= $row->{since};
    return "the tagger should have given it $row->{text}$row->{since} or later";
}

sub check
{
    my ($step) = @_;
    drain();
    my @faults;
    for my $table (sort keys %tables)
    {
        my $score = is_scalar($table) ? 'score' : 'NULL';
        my @lines = split /\n/, run("SELECT id, tags, mlc_is_auto(t, 'tags'), $score FROM $table AS t");
        push @faults, "$table has the wrong number of rows" if @lines != keys %{ $rows{$table} };
        for my $line (@lines)
        {
            my ($id, @found) = split /\|/, $line, -1;
            push @faults, map { "$table $line: $_" } fault_in($table, $rows{$table}{$id}, @found);
        }
    }
    is(join("\n", @faults), '', "after $step steps");
    return;
}

my ($persons, $taggers) = (0, 0);
for my $step (1 .. $steps)
{
    my $table = pick(sort keys %tables);
    my $id = int rand 30;
    my $draw = rand;
    if ($draw < 0.01) { retrain() }
    elsif ($draw < 0.02) { backfill($table) }
    elsif ($draw < 0.025) { drain(); run("SELECT mlc_stop_tagging('$table', 'tags')"); install($table) }
    elsif ($draw < 0.4 && $rows{$table}{$id}) { pick(@on_row)->($table, $id, $rows{$table}{$id}) }
    else { write_row($table, $id) }

    restore($step) if $step % 500 == 250;
    next if $step % 100;
    check($step);
    defined $_->{persons} ? $persons++ : $taggers++ for map { values %$_ } values %rows;
}
cmp_ok($_, '>', $steps / 10, 'rows of both kinds were checked') for $persons, $taggers;
is(run('SELECT sum(failed) FROM mlc_taggers'), 0, 'no row failed');

$session->quit;
done_testing();
