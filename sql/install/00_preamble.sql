\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA mlcseq;

-- What a table's owner must be able to name on Citus. The tables' own schema stays closed even there,
-- since their copies on each node are created with whatever ALTER DEFAULT PRIVILEGES grants.
CREATE SCHEMA mlcseq_tagging;

