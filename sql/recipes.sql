-- Running a stored recipe again, and choosing whether the result becomes active.
\i sql/include/begin.sql

CREATE FUNCTION rerun(model text, options jsonb = NULL) RETURNS text LANGUAGE sql AS
$$SELECT format('version %s, active %s, rows %s', version, active, rows)
  FROM mlc_train(model, options => options)$$;
CREATE VIEW recipes AS
SELECT version, active, recipe -> 'query' AS query, recipe -> 'options' AS options,
       recipe -> 'search_path' AS search_path
FROM mlc_versions WHERE name = 'm' ORDER BY version;

-- A rerun reads today's rows, by the stored search path. A temporary table cannot hide them.
SELECT * FROM train('m', 'TABLE t', '{"seed": 7, "max_chars": 500}');
INSERT INTO t VALUES ('mow the lawn', '{garden}');
CREATE TEMPORARY TABLE t AS SELECT * FROM t LIMIT 1;
SET search_path = public;
SELECT version, rows FROM mlc_train('m');
SHOW search_path;
DROP TABLE pg_temp.t;
SET search_path = test, public;

-- Given options override stored ones, and null resets one.
SELECT rerun('m', '{"seed": 8, "max_chars": null}');
SELECT rerun('m', '{"seed": 9, "promote": "never"}');
SELECT rerun('m');
SELECT rerun('m@4', '{"promote": null}');
SELECT * FROM train('m', 'TABLE t LIMIT 6');
TABLE recipes;
SELECT rerun('m', '{"sead": null}');
SELECT rerun('m', '[1]');
SELECT rerun('m@99');

SELECT version FROM mlc_train('m', taxonomy => $$SELECT 'garden' AS label, 'roses' AS name$$);
SELECT rerun('m');
SELECT recipe ->> 'taxonomy' FROM mlc_versions WHERE active;

-- JSON null is no options at all.
SELECT version FROM train('plain', 'TABLE t', 'null');
SELECT rerun('plain', '{"seed": 7}'), rerun('plain', 'null');
SELECT recipe -> 'options' AS options FROM mlc_versions WHERE name = 'plain' ORDER BY version;
SELECT mlc_drop('plain');

-- A model always has an active version.
SELECT active FROM mlc_train('first', 'TABLE t', options => '{"promote": "never"}');

-- if_better. The labels of the training rows are shifted to make a bad model.
CREATE TABLE shift AS SELECT 1 AS by;
CREATE VIEW judged AS
SELECT g.body, other.labels, CASE WHEN g.held_out THEN 'test' END AS split
FROM generated AS g, shift, generated AS other
WHERE other.id = g.id + CASE WHEN g.held_out THEN 0 ELSE 7 * by END ORDER BY g.id;
\set VERBOSITY terse
SELECT active FROM mlc_train('judged', 'TABLE judged', options => '{"promote": "if_better"}');
UPDATE shift SET by = 0;
SELECT active AS better FROM mlc_train('judged', options => '{"promote": "if_better"}');
SELECT active AS tie FROM mlc_train('judged', options => '{"promote": "if_better"}');
UPDATE shift SET by = 1;
SELECT active AS worse FROM mlc_train('judged', options => '{"promote": "if_better"}');
SELECT version, active FROM mlc_versions WHERE name = 'judged' ORDER BY version;
\set VERBOSITY default
SELECT rerun('m', '{"promote": "if_better"}');

-- The active version is scored again, on as much of each text as it reads.
CREATE VIEW twice AS SELECT body, labels, split FROM t, unnest('{train,test}'::text[]) AS split;
SELECT FROM train('moved', $$SELECT body, 'old', split FROM twice$$, '{"validation": 0}');
SELECT active AS beats_a_once_perfect_version
FROM mlc_train('moved', 'TABLE twice', options => '{"validation": 0, "promote": "if_better"}');
SET client_min_messages = warning;
SELECT active AS reads_only_the_title
FROM mlc_train('moved', $$SELECT *, 'Dear madam' AS title FROM twice$$,
               options => '{"validation": 0, "max_chars": 10, "promote": "if_better"}');
RESET client_min_messages;

-- A rerun can change the method, once it has shed the old one's options.
SELECT FROM train('moved', 'TABLE t', '{"validation": 0, "effort": "fast"}');
SELECT outcome($$SELECT mlc_train('moved', method => 'sgm')$$);
SELECT FROM mlc_train('moved', method => 'sgm', options => '{"effort": null, "epochs": 1, "min_steps": 0}');
SELECT method FROM mlc_models WHERE name = 'moved';

-- A rerun has the owner's rights, whoever starts it.
CREATE ROLE regress_mlc_owner;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlc_owner;
GRANT ALL ON SCHEMA test TO PUBLIC;
GRANT SELECT ON t TO PUBLIC;
CREATE TABLE secret AS TABLE t;
CREATE TABLE attempt (statement text);
GRANT SELECT ON attempt TO PUBLIC;
SET ROLE regress_mlc_owner;
CREATE FUNCTION whoami() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE coalesce((SELECT statement FROM attempt), 'SELECT');
    RETURN current_user;
END
$$;
SELECT version FROM train('owned', 'SELECT body, whoami() FROM t');
RESET ROLE;
SELECT rerun('owned');
SELECT labels_of('owned');

CREATE FUNCTION try(statement text) RETURNS text LANGUAGE sql AS $$
    DELETE FROM attempt;
    INSERT INTO attempt VALUES (statement);
    SELECT outcome('SELECT rerun(''owned'')');
$$;
SELECT statement, try(statement) FROM unnest(ARRAY[
    'TABLE secret', 'RESET ROLE', 'RESET SESSION AUTHORIZATION', 'SET mlcseq.max_threads = 9',
    'CREATE TEMPORARY TABLE t ()', 'SET search_path = trap, test']) AS statement;
SHOW search_path;
DELETE FROM attempt;
SELECT setting, outcome(format('SELECT rerun(''owned'', %L)', format('{"settings": {%s}}', setting)))
FROM unnest(ARRAY['"role": "none"', '"session_authorization": "regress_mlc_owner"',
                  '"log_statement": "none"', '"no_such_setting": 1', '"app.list": [1]']) AS setting;
SELECT outcome($$SELECT mlc_train('owned', taxonomy => 'SELECT body AS label FROM secret')$$);

-- A rerun keeps the setting that a policy reads, unless the option gives another.
CREATE TABLE tenants AS
SELECT body, tenant::text AS label FROM t, generate_series(1, 2) AS tenant;
ALTER TABLE tenants ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON tenants USING (label = current_setting('app.tenant', true));
GRANT SELECT ON tenants TO PUBLIC;
SET ROLE regress_mlc_owner;
SET app.tenant = 1;
SELECT version FROM train('tenant', 'TABLE tenants');
SELECT rerun('tenant');
SELECT labels_of('tenant');
RESET ROLE;
SELECT rerun('tenant', '{"settings": {"app.tenant": 2}}');
SELECT rerun('tenant');
SELECT labels_of('tenant'), current_setting('app.tenant'), current_setting('row_security');

-- The option also holds for a first run, and only while its queries run.
SET ROLE regress_mlc_owner;
SELECT version FROM train('second', 'TABLE tenants', '{"settings": {"app.tenant": "2"}}');
SELECT labels_of('second'), current_setting('app.tenant');
RESET ROLE;

DROP OWNED BY regress_mlc_owner;
DROP ROLE regress_mlc_owner;

\i sql/include/end.sql
