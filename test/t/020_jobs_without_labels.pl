# Jobs that learn from a teacher or from a taxonomy alone, and their reruns.
use strict;
use warnings;

use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, "SELECT mlc_train('wise', 'TABLE t')");

sub run_job
{
    my ($model, $arguments) = @_;
    sql($node, "SELECT mlc_train_async('$model'$arguments); CALL mlc_wait('$model')");
    return sql($node,
        "SELECT version, metrics->'unlabelled_rows', mlc_predict('cycling with a new chain', 1, name)
         FROM mlc_models WHERE name = '$model'");
}

is(run_job('student', q{, 'SELECT body, NULL FROM t', options => '{"teacher": "wise"}'}),
    '1|6|{cycling}', 'a job learns from a teacher');
sql($node, "SELECT mlc_train('wise', 'SELECT body, upper(labels[1]) FROM t')");
is(run_job('student', ''), '2|6|{CYCLING}', "its rerun takes the teacher's active version");

is(run_job('names', q{, taxonomy => 'SELECT unnest(labels) AS label FROM t'}),
    '1||{cycling}', 'a job learns from names');
is(run_job('names', ''), '2||{cycling}', 'and so does its rerun');

done_testing();
