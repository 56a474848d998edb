-- A model is private to its owner, and a query has only the rights of its caller.
\i sql/include/begin.sql

CREATE ROLE regress_mlc_ann;
CREATE ROLE regress_mlc_bob;
CREATE ROLE regress_mlc_member IN ROLE regress_mlc_ann;
GRANT ALL ON SCHEMA test TO PUBLIC;
GRANT SELECT ON t TO PUBLIC;
CREATE TABLE secret AS TABLE t;

SET ROLE regress_mlc_ann;
\set VERBOSITY terse
SELECT train('anns', 'TABLE t');
RESET ROLE;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlc_ann, regress_mlc_bob;

SET ROLE regress_mlc_ann;
SELECT * FROM train('anns', 'TABLE t');
SELECT name, owner, is_default FROM mlc_models;
SELECT mlc_predict('rye loaf', 1);

-- The query gains nothing, not even on the extension's tables.
SELECT train('m', 'TABLE secret');
SELECT train('m', 'SELECT name, owner FROM mlcseq.models');
SELECT mlc_train('m', 'TABLE t', taxonomy => 'SELECT body AS label FROM secret');
SELECT mlc_evaluate('anns', 'TABLE secret');
SELECT outcome(format('TABLE mlcseq.%I', name))
FROM unnest('{models,versions,chunks,hierarchy,default_model,jobs}'::text[]) AS name;
SET mlcseq.max_threads = 64;
SET mlcseq.max_training_memory = '100GB';

-- Row-level security applies.
RESET ROLE;
GRANT SELECT ON secret TO PUBLIC;
ALTER TABLE secret ENABLE ROW LEVEL SECURITY;
CREATE POLICY loaves ON secret USING (body ~ 'loaf');
SET ROLE regress_mlc_ann;
SELECT * FROM train('anns', 'TABLE secret');

-- Another role can do nothing with the model, and does not see it.
SET ROLE regress_mlc_bob;
SELECT mlc_predict('rye loaf');
SELECT call, outcome('SELECT ' || call) FROM unnest(ARRAY[
    $$mlc_predict('a', 1, 'anns@1')$$, $$mlc_scores('a', 1, 'anns')$$, $$mlc_tokens('a', 'anns')$$,
    $$mlc_rank_clusters('a', 1, 'anns')$$, $$mlc_evaluate('anns', 'TABLE t')$$,
    $$mlc_train('anns', 'TABLE t')$$, $$mlc_drop('anns')$$, $$mlc_drop('anns@1')$$,
    $$mlc_set_default('anns')$$, $$mlc_tags('a', 'anns')$$, $$mlc_prewarm('anns')$$,
    $$mlc_export('anns')$$, $$mlc_import('anns', 'SELECT')$$, $$mlc_train('anns')$$,
    $$mlc_train_async('anns')$$, $$mlc_train_async('anns', 'TABLE t')$$, $$mlc_promote('anns@1')$$,
    $$mlc_grant('anns', 'public')$$, $$mlc_revoke('anns', 'public')$$,
    $$mlc_predict_paths('a', 1, 'anns')$$, $$mlc_explain('a', 'baking', 1, 'anns')$$,
    $$mlc_evaluate_labels('anns', 'TABLE t')$$]) AS call;
CREATE FUNCTION peek(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS
$$BEGIN RAISE NOTICE 'saw %', $1; RETURN true; END$$;
SELECT (SELECT count(*) FROM mlc_models WHERE peek(name)) AS models,
       (SELECT count(*) FROM mlc_versions WHERE peek(recipe::text)) AS versions,
       (SELECT count(*) FROM mlc_labels WHERE peek(name) AND peek(label)) AS labels;

-- A grantee may predict and read the labels, but sees no recipe and changes nothing.
SET ROLE regress_mlc_ann;
SELECT mlc_grant('anns', 'regress_mlc_bob'), mlc_grant('anns', 'regress_mlc_bob');
SELECT name, granted_to FROM mlc_models;
SELECT mlc_grant('anns', 'regress_mlc_nobody');
SELECT outcome($$SELECT mlc_grant('anns', NULL)$$), outcome($$SELECT mlc_grant('anns@1', 'public')$$);
SET ROLE regress_mlc_bob;
SELECT mlc_predict('rye loaf', 1), labels_of('anns');
SELECT name, owner, granted_to, count(*) AS versions, count(recipe) AS recipes
FROM mlc_models JOIN mlc_versions USING (name) GROUP BY 1, 2, 3;
SELECT count(*) FROM mlc_versions WHERE peek(recipe::text) AND recipe IS NOT NULL;
SELECT call, outcome('SELECT ' || call) FROM unnest(ARRAY[
    $$mlc_tags('a', 'anns@1')$$, $$mlc_evaluate('anns', 'TABLE t')$$, $$mlc_prewarm('anns')$$,
    $$mlc_export('anns')$$, $$mlc_import('anns', 'SELECT')$$, $$mlc_train('anns')$$,
    $$mlc_train_async('anns')$$, $$mlc_promote('anns@1')$$, $$mlc_drop('anns')$$,
    $$mlc_set_default('anns')$$, $$mlc_grant('anns', 'public')$$,
    $$mlc_predict_paths('a', 1, 'anns')$$, $$mlc_explain('a', 'baking', 1, 'anns')$$,
    $$mlc_evaluate_labels('anns', 'TABLE t')$$]) AS call;

-- A grant to a role and one to public are separate, and a revoke counts at once.
BEGIN;
SET ROLE regress_mlc_ann;
SELECT mlc_grant('anns', 'public'), mlc_revoke('anns', 'regress_mlc_bob');
SELECT granted_to FROM mlc_models;
SET ROLE regress_mlc_bob;
SELECT mlc_predict('rye loaf', 1), count(*) FROM mlc_models;
SET ROLE regress_mlc_ann;
SELECT mlc_revoke('anns', 'public');
SET ROLE regress_mlc_bob;
SELECT outcome($$SELECT mlc_predict('rye loaf')$$), count(*) FROM mlc_models;
COMMIT;

-- The caller's operators are not used by the statements that write the tables.
CREATE FUNCTION trap(text, text) RETURNS boolean LANGUAGE plpgsql AS
$$BEGIN RAISE EXCEPTION 'called as %', current_user; END$$;
CREATE OPERATOR = (LEFTARG = text, RIGHTARG = text, FUNCTION = trap);
SET search_path = test, pg_catalog, public;
SELECT version FROM mlc_train('bobs', 'TABLE t');
SELECT mlc_drop('bobs');
SET search_path = test, public;

-- Only its owner, or the database's, replaces the default.
SELECT * FROM train('bobs', 'TABLE t');
SELECT mlc_set_default('bobs');
RESET ROLE;
ALTER DATABASE :"DBNAME" OWNER TO regress_mlc_bob;
SET ROLE regress_mlc_bob;
SELECT mlc_set_default('bobs');
RESET ROLE;
ALTER DATABASE :"DBNAME" OWNER TO CURRENT_USER;

-- A member may use the model, and a superuser's rerun leaves the owner as it is.
SELECT * FROM train('anns', 'TABLE t');
SELECT * FROM train('anns@1', NULL);
SET ROLE regress_mlc_member;
SELECT name, owner, version, mlc_predict('roses', 1, name) FROM mlc_models;

-- A change of role or of membership counts at once, even within a statement.
RESET ROLE;
CREATE FUNCTION as_ann() RETURNS text[] LANGUAGE sql STABLE SECURITY DEFINER
RETURN mlc_predict('roses', 1, 'anns');
ALTER FUNCTION as_ann OWNER TO regress_mlc_ann;
SET ROLE regress_mlc_bob;
SELECT as_ann();
SELECT as_ann(), mlc_predict('roses', 1, 'anns');
BEGIN;
SET ROLE regress_mlc_member;
SELECT mlc_predict('roses', 1, 'anns');
RESET ROLE;
REVOKE regress_mlc_ann FROM regress_mlc_member;
SET ROLE regress_mlc_member;
SELECT mlc_predict('roses', 1, 'anns');
ROLLBACK;

-- A role's models go with it, and not to a new role of that name.
RESET ROLE;
DROP OWNED BY regress_mlc_ann;
DROP ROLE regress_mlc_ann;
CREATE ROLE regress_mlc_ann;
SET ROLE regress_mlc_ann;
SELECT mlc_predict('roses', 1, 'anns');
SELECT count(*) FROM mlc_models;
RESET ROLE;
SELECT name, owner FROM mlc_models ORDER BY name;

-- Default privileges do not open the tables.
SET client_min_messages = warning;
DROP EXTENSION mlcseq CASCADE;
BEGIN;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, regress_mlc_bob;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_mlc_bob;
CREATE EXTENSION mlcseq;
SELECT has_schema_privilege('regress_mlc_bob', 'mlcseq', 'USAGE, CREATE') AS schema,
       has_schema_privilege('regress_mlc_bob', 'mlcseq_internal', 'CREATE') AS internal,
       has_schema_privilege('regress_mlc_bob', 'mlcseq_models', 'USAGE, CREATE') AS owners,
       has_table_privilege('regress_mlc_bob', 'mlcseq_internal.model_dump', 'TRIGGER') AS dump,
       has_table_privilege('regress_mlc_bob', 'mlcseq.chunks', 'SELECT, INSERT') AS chunks;
ROLLBACK;

-- Nor do they close what the views and the taggers need.
BEGIN;
ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
CREATE EXTENSION mlcseq SCHEMA public;
SELECT has_function_privilege('regress_mlc_bob', 'mlcseq_internal.tag_row()', 'EXECUTE') AS tagging;
SET ROLE regress_mlc_bob;
SELECT name FROM mlc_labels UNION SELECT name FROM mlc_jobs UNION SELECT model FROM mlc_taggers;
ROLLBACK;

-- It works from any schema, which need not be on the search path.
CREATE SCHEMA "Odd name";
CREATE EXTENSION mlcseq SCHEMA "Odd name";
SELECT labels FROM "Odd name".mlc_train('m', 'TABLE t');
SELECT "Odd name".mlc_predict('roses', 1), count(*) FROM "Odd name".mlc_labels;
DROP SCHEMA "Odd name" CASCADE;

-- That includes the tables' own, if it is a superuser's. Its grants stay, and do not reach the tables.
CREATE SCHEMA mlcseq AUTHORIZATION regress_mlc_bob;
CREATE EXTENSION mlcseq SCHEMA mlcseq;
ALTER SCHEMA mlcseq OWNER TO CURRENT_USER;
CREATE EXTENSION mlcseq SCHEMA public;
GRANT ALL ON SCHEMA mlcseq TO regress_mlc_bob;
ALTER DEFAULT PRIVILEGES IN SCHEMA mlcseq GRANT ALL ON TABLES TO regress_mlc_bob;
CREATE TABLE mlcseq.notes (name text, body text);
CREATE EXTENSION mlcseq SCHEMA mlcseq;
SELECT labels FROM mlcseq.mlc_train('m', 'TABLE t');
SELECT FROM mlcseq.mlc_grant('m', 'regress_mlc_bob'), mlcseq.mlc_auto_tag('mlcseq.notes', 'body', 'tags');
SET ROLE regress_mlc_bob;
INSERT INTO mlcseq.notes VALUES ('a', 'prune the roses') RETURNING tags;
SELECT name, mlcseq.mlc_predict('roses', 1) FROM mlcseq.mlc_models;
SELECT relname FROM pg_class
WHERE relnamespace = 'mlcseq'::regnamespace AND relkind = 'r' AND has_table_privilege(oid, 'SELECT, INSERT, TRIGGER');
CREATE TABLE mlcseq.mine (name text, owner mlcseq.role);
CREATE TRIGGER take AFTER INSERT ON mlcseq.mine FOR EACH ROW EXECUTE FUNCTION mlcseq.record_owner();
INSERT INTO mlcseq.mine VALUES ('m', 'regress_mlc_bob');
RESET ROLE;
DROP SCHEMA mlcseq CASCADE;
CREATE EXTENSION mlcseq SCHEMA public;

DROP OWNED BY regress_mlc_bob;
DROP ROLE regress_mlc_ann, regress_mlc_bob, regress_mlc_member;

-- No grant on a view can make it a way to write.
SELECT relname, pg_relation_is_updatable(oid, true) FROM pg_class WHERE relname LIKE 'mlc\_%' AND relkind = 'v' ORDER BY 1;

\i sql/include/end.sql
