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

