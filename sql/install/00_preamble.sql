\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA mlcseq;

-- What is behind the views, the taggers and dumps, which every role must be able to name. The
-- tables' schema stays closed, since on Citus their copies get the default privileges.
CREATE SCHEMA mlcseq_internal;

