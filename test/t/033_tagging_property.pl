# Random writes to tagged tables, against a model of whose tags they are. No person's tag is ever
# lost, and no tag of the tagger's is stale once the queue is empty. SEED picks another run.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $seed = $ENV{SEED} // 1;
my $steps = $ENV{STEPS} // 2200;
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
sub is_linked { return $_[0] =~ /linked/ }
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
    scalar_queued => [ 'queued', "(id int PRIMARY KEY, $scalar DEFERRABLE INITIALLY DEFERRED NOT NULL)" ],
    linked => [ 'immediate', '(id int PRIMARY KEY, n int, body text)' ],
    linked_parts => [ 'immediate', '(id int PRIMARY KEY, n int, body text) PARTITION BY HASH (id)' ],
    linked_queued => [ 'queued', '(id int PRIMARY KEY, n int, body text)' ]);

# The junction tables. The first is as Django makes it.
my $deferred = 'DEFERRABLE INITIALLY DEFERRED';
my $cascade = 'ON UPDATE CASCADE ON DELETE CASCADE';
my %junctions = (
    linked => "(own serial PRIMARY KEY, id bigint REFERENCES linked $deferred, tags text REFERENCES known $deferred, UNIQUE (id, tags))",
    linked_parts => "(id int REFERENCES linked_parts $cascade, tags text, PRIMARY KEY (id, tags))",
    linked_queued => "(id int REFERENCES linked_queued $cascade, tags text REFERENCES known, PRIMARY KEY (id, tags))");

sub install
{
    my ($table) = @_;
    my $options = qq("k": 1, "mode": "$tables{$table}[0]");
    $options .= ', "score_column": "score"' if is_scalar($table) || is_linked($table);
    $options .= qq(, "into": "${table}_links") if is_linked($table);
    $options .= ', "fallback": "none"' if $table eq 'scalar_queued';
    run("SELECT mlc_auto_tag('$table', 'body', 'tags', 'm', '{$options}')");
    return;
}
for my $table (sort keys %tables)
{
    run("CREATE TABLE $table $tables{$table}[1]");
    run("CREATE TABLE ${table}_$_ PARTITION OF $table FOR VALUES WITH (MODULUS 2, REMAINDER $_)")
      for $table =~ /parts/ ? (0, 1) : ();
    run("CREATE TABLE ${table}_links $junctions{$table}") if is_linked($table);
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
    @{ $rows{$table}{$id} }{qw(persons is_confirmed)} = ($tags, 0) if $before ne $tags;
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
        @$row{qw(persons is_confirmed)} = ($1, 1) if $tags =~ /^(.+)\|/;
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

# A linked row's "links" says of each label that a person has touched whether they left it there.
sub write_linked_row
{
    my ($table, $id) = @_;
    my $text = any_text($table);
    run("INSERT INTO $table (id, body) VALUES ($id, " . literal($text) . ') ON CONFLICT (id) DO UPDATE SET body = excluded.body');
    change_text($rows{$table}{$id} //= { since => $version, links => {} }, $text);
    return;
}

sub any_label { return pick('mine', map { "$_$version" } @texts) }

sub note_links
{
    my ($row, $is_there, $statement) = @_;
    $row->{links}{$_} = $is_there for map { (split /\|/)[0] } split /\n/, run($statement);
    return;
}

my @on_linked_row = (
    sub {
        my ($table, $id, $row) = @_;
        my $label = any_label();
        # A plain INSERT must not fail on the tagger's link, even one that the worker is writing.
        my $clause = $row->{links}{$label} || rand() < 0.5 ? 'ON CONFLICT DO NOTHING' : '';
        note_links($row, 1, "INSERT INTO ${table}_links (id, tags) VALUES ($id, '$label') $clause RETURNING tags");
    },
    sub {
        my ($table, $id, $row) = @_;
        my $which = rand() < 0.5 ? 'true' : "tags = '" . any_label() . "'";
        note_links($row, 0, "DELETE FROM ${table}_links WHERE id = $id AND $which RETURNING tags");
    },
    sub {
        my ($table, $id, $row) = @_;
        note_links($row, 1, "SELECT tags, mlc_confirm(l, 'tags') FROM (SELECT l, tags FROM ${table}_links AS l WHERE id = $id FOR UPDATE) AS locked");
    },
    sub {
        my ($table, $id, $row) = @_;
        my ($new, $text) = (int rand 10, rand() < 0.7 ? $row->{text} : any_text($table));
        return if $rows{$table}{$new} || $table eq 'linked';
        run("UPDATE $table SET id = $new, body = " . literal($text) . " WHERE id = $id");
        change_text($rows{$table}{$new} = delete $rows{$table}{$id}, $text);
    },
    sub {
        # As SQLAlchemy saves a form: first the text, and then each link that the person saw and removed.
        my ($table, $id, $row) = @_;
        my $text = any_text($table);
        my @seen = split /\n/, run("BEGIN; DO 'BEGIN PERFORM FROM $table WHERE id = $id FOR UPDATE; END';
                                    SELECT tags FROM ${table}_links WHERE id = $id ORDER BY 1");
        run("UPDATE $table SET body = " . literal($text) . " WHERE id = $id");
        run("DELETE FROM ${table}_links WHERE id = $id AND tags = '$_'") for @seen;
        run('COMMIT');
        change_text($row, $text);
        $row->{links}{$_} = 0 for @seen;
    },
    sub {
        my ($table, $id) = @_;
        my $links_first = $table eq 'linked' ? "DELETE FROM linked_links WHERE id = $id;" : '';
        run("BEGIN; $links_first DELETE FROM $table WHERE id = $id; COMMIT");
        delete $rows{$table}{$id};
    },
    sub {
        my ($table, $id) = @_;
        run("UPDATE $table SET n = 1, body = body WHERE id = $id");
        run("BEGIN; UPDATE $table SET body = 'rye' WHERE id = $id; DELETE FROM ${table}_links WHERE id = $id; ROLLBACK");
    });

sub predict_again
{
    my ($table, $id) = @_;
    my $row = $rows{$table}{$id} or return;
    run(update_sql($table, $id, undef) . '; ' . update_sql($table, $id, $row->{text}));
    $row->{since} = $version;
    return;
}

# By chance alone, an edit would seldom meet a later prediction of the same label.
sub edit_linked_row
{
    my ($table, $id) = @_;
    my $is_contested = rand() < 0.5;
    predict_again($table, $id) if $is_contested;
    pick(@on_linked_row)->($table, $id, $rows{$table}{$id});
    predict_again($table, $id) if $is_contested;
    return;
}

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
    return "a person's tag has a score" if $score ne '' && defined $row->{persons} && !$row->{is_confirmed};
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

sub fault_in_links
{
    my ($row, $persons, $taggers) = @_;
    my $links = $row->{links};
    my $expected = join ' ', sort grep { $links->{$_} } keys %$links;
    return "a person gave it '$expected'" if $persons ne $expected;
    return $taggers eq '' ? () : 'it has no text' unless defined $row->{text};
    my @due = map { "$row->{text}$_" } $row->{since} .. $version;
    return if grep { exists $links->{$_} ? $taggers eq '' : $taggers eq $_ } @due;
    return "the tagger should have given it one of @due that no person has touched";
}

sub faults_in_junction
{
    my ($table) = @_;
    my @lines = split /\n/, run("
        SELECT id, string_agg(tags, ' ' ORDER BY tags COLLATE \"C\") FILTER (WHERE NOT mlc_is_auto(l, 'tags')),
               string_agg(tags, ' ') FILTER (WHERE mlc_is_auto(l, 'tags'))
        FROM $table LEFT JOIN ${table}_links AS l USING (id) GROUP BY id");
    return "$table has the wrong number of rows" if @lines != keys %{ $rows{$table} };
    return map {
        my ($line, $id, @found) = ($_, split /\|/, $_, -1);
        map { "$table $line: $_" } fault_in_links($rows{$table}{$id}, @found);
    } @lines;
}

sub check
{
    my ($step) = @_;
    drain();
    my @faults = map { faults_in_junction($_) } sort keys %junctions;
    for my $table (grep { !is_linked($_) } sort keys %tables)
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

sub kinds_of
{
    my ($table, $row) = @_;
    my $form = is_linked($table) ? 'junction' : is_scalar($table) ? 'scalar' : 'array';
    return defined $row->{persons} ? "$form, a person's" : "$form, the tagger's" unless is_linked($table);
    return +(defined $row->{text} ? "$form, the tagger's" : ()),
      map { $_ ? "$form, a person's" : "$form, removed" } values %{ $row->{links} };
}

my %checked;
for my $step (1 .. $steps)
{
    my $table = pick(sort keys %tables);
    my $id = int rand(is_linked($table) ? 10 : 30);
    my $draw = rand;
    if ($draw < 0.01) { retrain() }
    elsif ($draw < 0.02) { backfill($table) }
    elsif ($draw < 0.025) { drain(); run("SELECT mlc_stop_tagging('$table', 'tags')"); install($table) }
    elsif (is_linked($table) && $draw < 0.65 && $rows{$table}{$id}) { edit_linked_row($table, $id) }
    elsif (is_linked($table)) { write_linked_row($table, $id) }
    elsif ($draw < 0.4 && $rows{$table}{$id}) { pick(@on_row)->($table, $id, $rows{$table}{$id}) }
    else { write_row($table, $id) }

    restore($step) if $step % 600 == 250;
    next if $step % 100;
    check($step);
    for my $name (keys %rows)
    {
        $checked{$_}++ for map { kinds_of($name, $_) } values %{ $rows{$name} };
    }
}
is(scalar keys %checked, 7, 'tags of every form and author were checked');
cmp_ok($checked{$_}, '>', $steps / 50, "$checked{$_} times: $_") for sort keys %checked;
is(run('SELECT sum(failed) FROM mlc_taggers'), 0, 'no row failed');

$session->quit;
done_testing();
