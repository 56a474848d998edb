\echo Use "ALTER EXTENSION mlcseq UPDATE" to load this file. \quit

-- sql/install has the reasons for each object. On Citus, DDL on a table that has been distributed
-- reaches a worker twice, from the coordinator and from its own script, so it is idempotent.
SET LOCAL search_path = pg_catalog, pg_temp;

