\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA mlcseq;

