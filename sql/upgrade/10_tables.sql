ALTER TABLE mlcseq.versions ADD COLUMN IF NOT EXISTS stored_by text NOT NULL DEFAULT '1.0.0';
ALTER TABLE mlcseq.default_model ADD COLUMN IF NOT EXISTS is_chosen boolean NOT NULL DEFAULT true;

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

ALTER TABLE mlcseq.tag_queue
    ADD COLUMN text_hash bigint, ADD COLUMN key_index mlcseq.local_oid,
    ADD COLUMN placeholder_hash bigint;

CREATE TABLE mlcseq.tag_provenance (
    tagger bigint,
    content_hash bigint,
    key_hash bigint,
    nonce bigint,
    model_hash bigint NOT NULL,
    key_layout integer,
    is_auto boolean,
    PRIMARY KEY (tagger, is_auto, content_hash, key_layout, key_hash, nonce)
);

CREATE TABLE mlcseq.stopped_taggers (
    tagger bigint PRIMARY KEY,
    tag_column mlcseq.table_column NOT NULL,
    text_columns mlcseq.table_column[] NOT NULL,
    score_column mlcseq.table_column
);

