-- References to a user's objects that a dump cannot garble. src/pg/support/reference_types.c has the rules.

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

