# A rerun or a job reads the rows that the first training would read, or refuses.
use strict;
use warnings;

use Test::More;

use MlcseqTest;

my $node = start_node();
sql($node, q{
    CREATE ROLE regress_ann LOGIN; GRANT CREATE ON DATABASE postgres TO PUBLIC;
    CREATE TABLE docs AS SELECT 'a loaf' AS body, label FROM unnest('{1,2,3}'::text[]) AS label;
    CREATE VIEW by_view AS SELECT * FROM docs
        WHERE label = coalesce(nullif(current_setting('app.tenant', true), ''), label);
    CREATE VIEW by_null AS SELECT * FROM docs WHERE label = coalesce(current_setting('App.Tenant', true), label);
    CREATE TABLE by_policy AS TABLE docs;
    ALTER TABLE by_policy ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON by_policy USING (label IN (SELECT label FROM by_view));
    CREATE FUNCTION in_sql() RETURNS text STABLE RETURN current_setting('app.tenant', true);
    CREATE FUNCTION in_plpgsql() RETURNS text IMMUTABLE LANGUAGE plpgsql
        AS $$BEGIN RETURN current_setting('app.tenant', true); END$$;
    CREATE FUNCTION hidden() RETURNS SETOF docs LANGUAGE plpgsql AS $$BEGIN RETURN QUERY EXECUTE 'TABLE by_view'; END$$;
    CREATE VIEW by_login AS SELECT body, session_user::text AS label FROM docs;
    GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC});
my $ann = 'SET ROLE regress_ann;';

# Trains m in a new session, as a job or not. Returns the labels or the error.
sub labels
{
    my ($is_job, $before, $query, $options) = @_;
    my $arguments = "'m', " . ($query ? "\$q\$$query\$q\$" : 'NULL') . ", options => '{\"promote\": \"always\""
      . ($options ? ", $options" : '') . "}'";
    my $call = $is_job ? "mlc_train_async($arguments); CALL mlc_wait('m')" : "mlc_train($arguments)";
    my (undef, $labels, $error) = $node->psql('postgres', "SET client_min_messages = warning; $before SELECT FROM $call;
        SELECT string_agg(label, ' ' ORDER BY label) FROM mlc_labels JOIN mlc_models USING (name, version)");
    return $labels . $error;
}
sub kept { return sql($node, "SELECT session_settings FROM mlc_versions WHERE active") }

my $first = "$ann SET app.tenant = 2; SET app.token = 'secret';";
for my $query (
    'TABLE by_view', 'TABLE by_policy', 'SELECT * FROM hidden()',
    'SELECT * FROM docs WHERE label = in_sql()', 'SELECT * FROM docs WHERE label = in_plpgsql()',
    q{SELECT body, current_setting('app.' || 'tenant') FROM docs},
    q{SELECT body, substring(query_to_xml('TABLE by_view', true, true, '')::text, '<label>(.)') FROM docs})
{
    my @runs = (labels(0, $first, $query), map({ labels($_, 'SET app.tenant = 3;') } 0, 1),
        labels(1, $first, $query), labels(0, ''));
    is("@runs", '2 2 2 2 2', "reruns and jobs keep the setting: $query");
}
labels(1, $first, 'TABLE by_policy');
like(kept(), qr/"app.tenant": "2"/, 'the view shows what is kept');
unlike(kept() . sql($node, 'SELECT recipe FROM mlcseq.jobs'), qr/secret/, 'which is not what the query cannot read');
is(labels(0, '', undef, '"settings": {"app.tenant": 3}'), '3', 'the option overrides it');

my $zone = q{SELECT body, extract(hour FROM timestamptz '2020-01-01 00:00+00')::int FROM docs};
is(join(' ', labels(0, "$ann SET TimeZone = 'Etc/GMT-5';", $zone), map { labels($_, "SET TimeZone = 'UTC';") } 0, 1),
    '5 5 5', 'the time zone is kept too');

# A setting that was not set.
labels(0, $ann, 'TABLE by_view');
is(labels(0, 'SET app.tenant = 3;'), '1 2 3', "a rerun does not take its own session's value");
labels(0, $ann, 'TABLE by_null');
like(labels(0, 'SET app.tenant = 3;'), qr/reads setting "app.tenant".*It was not set then/s,
    'and refuses if the query would tell an empty one from none');
is(labels(1, 'SET app.tenant = 3;'), '1 2 3', 'which a job can avoid');

# What a recipe does not know.
sql($node, q{CREATE VIEW changing AS TABLE docs; GRANT SELECT ON changing TO PUBLIC});
labels(0, $first, 'TABLE changing');
sql($node, 'CREATE OR REPLACE VIEW changing AS TABLE by_view');
my $unknown = qr/reads setting "app.tenant".*has no value for it/s;
like(labels($_, $first), $unknown, 'a view that has since come to read a setting') for 0, 1;
is(labels(0, '', undef, '"settings": {"app.tenant": null}'), '1 2 3', 'null says that it needs none');
for my $case ([ 'TABLE by_view', $unknown ], [ 'SELECT body, in_sql() FROM docs', $unknown ],
    [ 'SELECT body, in_plpgsql() FROM docs', $unknown ], [ 'TABLE by_policy', qr/row-level security.*option "settings"/s ])
{
    my ($query, $error) = @$case;
    labels(0, $first, $query);
    sql($node, "UPDATE mlcseq.versions SET recipe = recipe - 'session_settings'");
    like(labels(0, $first), $error, "a recipe of 1.0.0 refuses: $query");
    is(labels(0, '', undef, '"settings": {"app.tenant": 2}'), '2', 'until it has the option');
}

my $login = 'SET SESSION AUTHORIZATION regress_ann;';
is(labels(0, $login, 'TABLE by_login') . ' ' . labels(1, ''), 'regress_ann regress_ann', "a job's session_user is its role");
like(labels(0, ''), qr/reads session_user, which is "\w+" here and not "regress_ann"/, "another's rerun refuses");
like(labels(1, $ann, 'TABLE by_login'), qr/reads session_user/, 'and so does a job from another login');

# The role's own settings.
my $memory = q{SELECT body, current_setting('work_mem') FROM docs};
for my $case ([ 'DATABASE postgres', '5MB' ], [ 'ROLE regress_ann', '6MB' ], [ 'ROLE regress_ann IN DATABASE postgres', '7MB' ])
{
    my ($level, $value) = @$case;
    sql($node, "ALTER $level SET work_mem = '$value'");
    is(labels(1, $ann, $memory) . ' ' . labels(0, ''), "$value $value", "a job and a rerun obey ALTER $level");
}
labels(0, $ann, 'TABLE by_null');
sql($node, 'ALTER ROLE regress_ann SET app.tenant = 1');
is(labels(0, '') . labels(1, ''), '11', "the role's value fills a setting that the recipe lacks");
is(labels(1, $first, 'TABLE by_null'), '2', 'and gives way to one that it has');

labels(0, '\connect - regress_ann' . "\n", 'TABLE by_policy');
sql($node, 'ALTER ROLE regress_ann SET app.tenant = 3');
is(labels(0, '') . labels(1, ''), '33', "a value that came from the role follows the role's");
sql($node, 'ALTER ROLE regress_ann RESET app.tenant');
like(labels(1, ''), $unknown, 'and is missed once that is gone');
sql($node, "ALTER DATABASE postgres SET app.tenant = ''");
is(labels(1, ''), '1 2 3', "the database's value counts even if it is empty");

sql($node, q{ALTER ROLE regress_ann SET temp_file_limit = 0; ALTER ROLE regress_ann SET role = regress_ann;
             ALTER ROLE regress_ann SET default_transaction_read_only = on});
like(labels(1, $ann, 'SELECT DISTINCT body, label FROM docs, generate_series(1, 1000000) AS i WHERE i > 0'),
    qr/temp_file_limit/, 'a limit that only a superuser can set');

sql($node, "ALTER ROLE regress_ann SET statement_timeout = '1ms'");
like(labels(1, $ann, 'SELECT body, label FROM docs, pg_sleep(3600)'), qr/statement timeout.*For no limit/s, 'a timeout');
is(job_is($node, 'm', 'state'), 'failed', 'which is a failure');
is(labels(1, $ann, 'SELECT body, label FROM docs, pg_sleep(0.01)', '"settings": {"statement_timeout": 0}'),
    '1 2 3', 'and can be lifted');

done_testing();
