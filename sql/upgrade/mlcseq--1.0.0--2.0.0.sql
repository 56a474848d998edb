\echo Use "ALTER EXTENSION mlcseq UPDATE" to load this file. \quit

-- sql/install has the reasons for each object. On Citus, DDL on a table that has been distributed
-- reaches a worker twice, from the coordinator and from its own script, so it is idempotent.
SET LOCAL search_path = pg_catalog, pg_temp;

ALTER TABLE mlcseq.versions ADD COLUMN IF NOT EXISTS stored_by text NOT NULL DEFAULT '1.0.0';

CREATE TYPE mlcseq.table_column;

CREATE FUNCTION mlcseq.table_column_in(cstring) RETURNS mlcseq.table_column
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_table_column_in';

CREATE FUNCTION mlcseq.table_column_out(mlcseq.table_column) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_table_column_out';

CREATE TYPE mlcseq.table_column (
    INPUT = mlcseq.table_column_in, OUTPUT = mlcseq.table_column_out, LIKE = bigint);

CREATE TYPE mlcseq.local_oid;

CREATE FUNCTION mlcseq.local_oid_in(cstring) RETURNS mlcseq.local_oid
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_local_oid_in';

CREATE FUNCTION mlcseq.local_oid_out(mlcseq.local_oid) RETURNS cstring
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'oidout';

CREATE TYPE mlcseq.local_oid (INPUT = mlcseq.local_oid_in, OUTPUT = mlcseq.local_oid_out, LIKE = oid);

ALTER TABLE mlcseq.tag_queue ADD COLUMN text_hash bigint, ADD COLUMN key_index mlcseq.local_oid;

CREATE TABLE mlcseq.tag_provenance (
    tagger bigint,
    content_hash bigint,
    key_hash bigint,
    nonce bigint,
    model_hash bigint NOT NULL,
    key_layout integer,
    is_auto boolean,
    PRIMARY KEY (tagger, content_hash, is_auto, key_layout, key_hash, nonce)
);

CREATE TABLE mlcseq.stopped_taggers (
    tagger bigint PRIMARY KEY,
    tag_column mlcseq.table_column NOT NULL,
    text_columns mlcseq.table_column[] NOT NULL
);

SELECT pg_extension_config_dump('mlcseq.tag_provenance', '');
SELECT pg_extension_config_dump('mlcseq.stopped_taggers', '');

