\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA mlcseq;

-- The functions behind the views and taggers, which every role must be able to name on Citus. The
-- tables' schema stays closed even there, since their copies get the default privileges.
CREATE SCHEMA mlcseq_internal;

