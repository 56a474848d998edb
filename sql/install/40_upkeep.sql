-- Choosing, sharing, moving and deleting models.

CREATE FUNCTION @extschema@.mlc_set_default(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_set_default';

COMMENT ON FUNCTION @extschema@.mlc_set_default(text)
IS 'choose the model that answers when a call names none';

CREATE FUNCTION @extschema@.mlc_drop(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_drop';

COMMENT ON FUNCTION @extschema@.mlc_drop(text)
IS 'delete a model, or one version given as name@version';

CREATE FUNCTION @extschema@.mlc_grant(model text, role name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_grant';

COMMENT ON FUNCTION @extschema@.mlc_grant(text, name)
IS 'let a role, or public, predict with a model';

CREATE FUNCTION @extschema@.mlc_revoke(model text, role name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_revoke';

COMMENT ON FUNCTION @extschema@.mlc_revoke(text, name)
IS 'take back what mlc_grant gave';

CREATE FUNCTION @extschema@.mlc_promote(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_promote';

COMMENT ON FUNCTION @extschema@.mlc_promote(text) IS 'make name@version the active version';

CREATE FUNCTION @extschema@.mlc_prewarm(model text DEFAULT NULL) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_prewarm';

COMMENT ON FUNCTION @extschema@.mlc_prewarm(text)
IS 'bring a model into the cache ahead of its first use, and return its size in bytes';

CREATE FUNCTION @extschema@.mlc_export(model text) RETURNS TABLE (n integer, chunk bytea)
LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20
AS 'MODULE_PATHNAME', 'mlcseq_export';

COMMENT ON FUNCTION @extschema@.mlc_export(text) IS 'a version of a model, as rows for mlc_import';

CREATE FUNCTION @extschema@.mlc_import(model text, query text) RETURNS integer
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_import';

COMMENT ON FUNCTION @extschema@.mlc_import(text, text)
IS 'add a version from the rows of mlc_export, which a query returns, and return its number';

