CREATE FUNCTION mlcseq.estimate_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_cost';

CREATE FUNCTION mlcseq.estimate_embedding_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_embedding_cost';

ALTER FUNCTION @extschema@.mlc_predict(text, bigint, text, jsonb) SUPPORT mlcseq.estimate_cost;
ALTER FUNCTION @extschema@.mlc_tags(text, text, jsonb) SUPPORT mlcseq.estimate_cost;
ALTER FUNCTION @extschema@.mlc_embed(text, text, jsonb) SUPPORT mlcseq.estimate_embedding_cost;

CREATE FUNCTION @extschema@.mlc_classify(
    body text, labels text[], model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 50000
AS 'MODULE_PATHNAME', 'mlcseq_classify';

COMMENT ON FUNCTION @extschema@.mlc_classify(text, text[], text, jsonb)
IS 'the label whose name is nearest in meaning to a text';

