-- A role that is never dumped as a number, as regrole would be once the role is gone: in another
-- cluster that number may be someone else's. src/pg/support/reference_types.c has the rules.

CREATE TYPE mlcseq.role;

CREATE FUNCTION mlcseq.role_in(cstring) RETURNS mlcseq.role
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_role_in';

CREATE FUNCTION mlcseq.role_out(mlcseq.role) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_role_out';

CREATE TYPE mlcseq.role (INPUT = mlcseq.role_in, OUTPUT = mlcseq.role_out, LIKE = oid);

CREATE CAST (mlcseq.role AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS mlcseq.role) WITHOUT FUNCTION AS ASSIGNMENT;

