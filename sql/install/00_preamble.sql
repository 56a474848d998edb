\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The tables' schema, which may also be the extension's own. Its owner could put other tables in
-- their place, whose rows decide which query runs as which role.
DO $$
DECLARE
    schema_owner regrole := (
        SELECT nspowner FROM pg_extension JOIN pg_namespace AS n ON n.oid = extnamespace
        WHERE extname = 'mlcseq' AND nspname = 'mlcseq');
BEGIN
    IF schema_owner IS NULL THEN
        CREATE SCHEMA mlcseq;
    ELSIF NOT (SELECT rolsuper FROM pg_roles WHERE oid = schema_owner) THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('schema mlcseq belongs to %s, who is not a superuser', schema_owner),
            DETAIL = 'The extension keeps its private tables in that schema.',
            HINT = 'Run ALTER SCHEMA mlcseq OWNER TO CURRENT_USER first.';
    END IF;
END
$$;

-- What is behind the views, the taggers and dumps, which every role must be able to name. The
-- tables' schema must stay closed on Citus, since their copies get the default privileges.
CREATE SCHEMA mlcseq_internal;

