-- Prediction. The functions are not strict, because a NULL model means the default one.
-- COST 200 earns a parallel plan on a table of some megabytes without setting off JIT optimisation.
-- The support functions raise it for a neural model.

CREATE FUNCTION mlcseq.estimate_k_rows(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_k_rows';

CREATE FUNCTION mlcseq.estimate_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_cost';

CREATE FUNCTION mlcseq.estimate_embedding_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_embedding_cost';

CREATE FUNCTION @extschema@.mlc_predict(
    body text, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_cost
AS 'MODULE_PATHNAME', 'mlcseq_predict';

COMMENT ON FUNCTION @extschema@.mlc_predict(text, bigint, text, jsonb)
IS 'the k best labels for a text, best first';

CREATE FUNCTION @extschema@.mlc_scores(
    body text, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (label text, score float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_scores';

COMMENT ON FUNCTION @extschema@.mlc_scores(text, bigint, text, jsonb)
IS 'the k best labels for a text, with their scores';

CREATE FUNCTION @extschema@.mlc_tags(
    body text, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_cost
AS 'MODULE_PATHNAME', 'mlcseq_tags';

COMMENT ON FUNCTION @extschema@.mlc_tags(text, text, jsonb)
IS 'as many labels as fit a text, possibly none';

CREATE FUNCTION @extschema@.mlc_predict_paths(
    body text, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (path text[], score float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_predict_paths';

COMMENT ON FUNCTION @extschema@.mlc_predict_paths(text, bigint, text, jsonb)
IS 'the k best paths through the hierarchy for a text, each from a root';

CREATE FUNCTION @extschema@.mlc_generate(
    body text, n bigint DEFAULT 1, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (labels text[], sequence text, log_prob float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 1 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_generate';

COMMENT ON FUNCTION @extschema@.mlc_generate(text, bigint, text, jsonb)
IS 'the n likeliest sequences of labels for a text';

CREATE FUNCTION @extschema@.mlc_rank_clusters(
    body text, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (cluster integer, score float8, labels text[])
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_rank_clusters';

COMMENT ON FUNCTION @extschema@.mlc_rank_clusters(text, bigint, text, jsonb)
IS 'the k best clusters of labels for a text';

CREATE FUNCTION @extschema@.mlc_explain(
    body text, label text, k bigint DEFAULT 10, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (term text, weight float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 10 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_explain';

COMMENT ON FUNCTION @extschema@.mlc_explain(text, text, bigint, text, jsonb)
IS 'the k words of a text that spoke most for a label';

CREATE FUNCTION @extschema@.mlc_tokens(
    body text, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200
AS 'MODULE_PATHNAME', 'mlcseq_tokens';

COMMENT ON FUNCTION @extschema@.mlc_tokens(text, text, jsonb)
IS 'the tokens that a model reads in a text';

CREATE FUNCTION @extschema@.mlc_embed(
    body text, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS real[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_embedding_cost
AS 'MODULE_PATHNAME', 'mlcseq_embed';

COMMENT ON FUNCTION @extschema@.mlc_embed(text, text, jsonb)
IS 'the mean of an encoder''s token states for a text';

CREATE FUNCTION @extschema@.mlc_classify(
    body text, labels text[], model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 50000
AS 'MODULE_PATHNAME', 'mlcseq_classify';

COMMENT ON FUNCTION @extschema@.mlc_classify(text, text[], text, jsonb)
IS 'the label whose name is nearest in meaning to a text';
