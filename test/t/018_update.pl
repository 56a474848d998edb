# ALTER EXTENSION UPDATE from 1.0.0: what works before it, and that it leaves what a new database has.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, q{CREATE ROLE regress_ann LOGIN; CREATE ROLE regress_bob; CREATE ROLE regress_gone;
             CREATE DATABASE updated; CREATE DATABASE fresh});
my $defaults = 'ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_bob;
                ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_bob;';
$node->safe_psql('fresh', "$defaults CREATE EXTENSION mlcseq");

sub run { return $node->safe_psql('updated', $_[0]) }
sub error_of { return ($node->psql('updated', $_[0]))[2] }

my $dump = slurp_file('test/stored_models/1.0.0/dump.sql');
run("$defaults CREATE EXTENSION mlcseq VERSION '1.0.0'; GRANT CREATE ON DATABASE updated TO PUBLIC");
run(join('', $dump =~ /^(COPY mlcseq\.(?:models|versions|chunks|hierarchy|default_model) .*?^\\\.\n)/msg));
run(q{INSERT INTO mlcseq.models VALUES ('orphan', 'regress_gone', 1, 1); DROP ROLE regress_gone;
      INSERT INTO mlcseq.jobs (name, submitter, owner, is_rerun, recipe, max_threads, max_memory_kb) VALUES
      ('waiting', 'regress_ann', 'regress_ann', false, '{"query": "VALUES (''a loaf'', ''baking'')"}', 1, 100000)});

my $use = "SET ROLE regress_bob; SELECT mlc_predict('rye', 1), owner FROM mlc_models WHERE name = 'topics'";
is(run($use), '{baking}|regress_ann', 'before the update, prediction and the views work');
like(error_of($_), qr/at version 1\.0\.0.*ALTER EXTENSION mlcseq UPDATE/s, "and an error names it: $_")
  for "SELECT mlc_train('topics')", "SELECT mlc_train_async('topics')", "SELECT mlc_set_default('topics')",
  "CALL mlc_wait('waiting')";

preload($node);
$node->restart;
run('ALTER EXTENSION mlcseq UPDATE');
is(run($use), '{baking}|regress_ann', 'prediction works after it');
is(run("CALL mlc_wait('waiting'); SELECT name, stored_by FROM mlcseq.versions ORDER BY name"),
    "topics|1.0.0\nwaiting|" . run("SELECT extversion FROM pg_extension WHERE extname = 'mlcseq'"),
    'a job has waited for it, and each version names the release that stored it');
is(run("CREATE TABLE docs (body text); SELECT FROM mlc_auto_tag('docs', 'body', 'tags'); SELECT model FROM mlc_taggers; DROP TABLE docs"),
    'topics', 'the default of 1.0.0 counts as chosen');
is(run("REASSIGN OWNED BY regress_ann TO regress_bob; $use"), '{baking}|regress_bob', 'its models follow their owner');
is(run("SELECT FROM mlc_learn('topics', 'tune the violin', '{strings}'); SELECT FROM mlc_relabel('topics', 'strings', 'music');
        SELECT mlc_predict('tune the violin', 1, 'topics')"), '{music}', 'and can learn');
run('SELECT mlc_drop(name) FROM mlcseq.models');

my $definition = q{
    SELECT concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
        (SELECT concat(pg_get_functiondef(oid), proacl) FROM pg_proc WHERE tableoid = classid AND oid = objid),
        (SELECT concat(nspacl) FROM pg_namespace WHERE tableoid = classid AND oid = objid),
        (SELECT concat(evtevent, evtenabled, evttags, evtfoid::regproc) FROM pg_event_trigger
         WHERE tableoid = classid AND oid = objid),
        (SELECT concat(pg_get_viewdef(c.oid), reloptions, ARRAY(SELECT unnest(relacl)::text ORDER BY 1),
            ARRAY(SELECT (attname, atttypid::regtype, attnotnull, attcollation, pg_get_expr(adbin, adrelid))
                  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                  WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
            ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
            ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1),
            ARRAY(SELECT concat(pg_get_triggerdef(oid), tgenabled) FROM pg_trigger WHERE tgrelid = c.oid ORDER BY 1))
         FROM pg_class AS c WHERE c.tableoid = classid AND c.oid = objid))
    FROM pg_depend JOIN pg_extension AS e ON e.oid = refobjid WHERE extname = 'mlcseq' AND deptype = 'e' ORDER BY 1;
    SELECT extconfig::regclass[], extcondition FROM pg_extension WHERE extname = 'mlcseq'};
is_deeply([ split /\n/, run($definition) ], [ split /\n/, $node->safe_psql('fresh', $definition) ],
    'an updated database equals a new one');

done_testing();
