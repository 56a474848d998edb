-- The rows that are worth a person's time. Like evaluation, these run a query and store nothing.

CREATE FUNCTION @extschema@.mlc_review(
    model text, query text, n bigint DEFAULT 20, options jsonb DEFAULT NULL)
RETURNS TABLE (id text, body text, labels text[], score float8)
LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 20
AS 'MODULE_PATHNAME', 'mlcseq_review';

COMMENT ON FUNCTION @extschema@.mlc_review(text, text, bigint, jsonb)
IS 'pick the unlabelled rows of a query that are most worth labelling';

CREATE FUNCTION @extschema@.mlc_suspects(
    model text, query text, n bigint DEFAULT 20, options jsonb DEFAULT NULL)
RETURNS TABLE (id text, body text, label text, problem text, score float8)
LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 20
AS 'MODULE_PATHNAME', 'mlcseq_suspects';

COMMENT ON FUNCTION @extschema@.mlc_suspects(text, text, bigint, jsonb)
IS 'find the labels of a query that are most likely to be wrong or missing';
