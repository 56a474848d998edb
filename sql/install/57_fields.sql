-- The calls that take a text also take a jsonb object of fields. An untyped literal or parameter
-- still means the text overload, since the server prefers a string type.

CREATE FUNCTION @extschema@.mlc_predict(
    body jsonb, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_cost
AS 'MODULE_PATHNAME', 'mlcseq_predict';

COMMENT ON FUNCTION @extschema@.mlc_predict(jsonb, bigint, text, jsonb)
IS 'the k best labels for an object, best first';

CREATE FUNCTION @extschema@.mlc_scores(
    body jsonb, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (label text, score float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_scores';

COMMENT ON FUNCTION @extschema@.mlc_scores(jsonb, bigint, text, jsonb)
IS 'the k best labels for an object, with their scores';

CREATE FUNCTION @extschema@.mlc_tags(
    body jsonb, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_cost
AS 'MODULE_PATHNAME', 'mlcseq_tags';

COMMENT ON FUNCTION @extschema@.mlc_tags(jsonb, text, jsonb)
IS 'as many labels as fit an object, possibly none';

CREATE FUNCTION @extschema@.mlc_predict_paths(
    body jsonb, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (path text[], score float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_predict_paths';

COMMENT ON FUNCTION @extschema@.mlc_predict_paths(jsonb, bigint, text, jsonb)
IS 'the k best paths through the hierarchy for an object, each from a root';

CREATE FUNCTION @extschema@.mlc_generate(
    body jsonb, n bigint DEFAULT 1, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (labels text[], sequence text, log_prob float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 1 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_generate';

COMMENT ON FUNCTION @extschema@.mlc_generate(jsonb, bigint, text, jsonb)
IS 'the n likeliest sequences of labels for an object';

CREATE FUNCTION @extschema@.mlc_rank_clusters(
    body jsonb, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (cluster integer, score float8, labels text[])
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 5 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_rank_clusters';

COMMENT ON FUNCTION @extschema@.mlc_rank_clusters(jsonb, bigint, text, jsonb)
IS 'the k best clusters of labels for an object';

CREATE FUNCTION @extschema@.mlc_explain(
    body jsonb, label text, k bigint DEFAULT 10, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS TABLE (term text, weight float8)
LANGUAGE c STABLE PARALLEL SAFE COST 200 ROWS 10 SUPPORT mlcseq.estimate_k_rows
AS 'MODULE_PATHNAME', 'mlcseq_explain';

COMMENT ON FUNCTION @extschema@.mlc_explain(jsonb, text, bigint, text, jsonb)
IS 'the k words and values of an object that spoke most for a label';

CREATE FUNCTION @extschema@.mlc_tokens(
    body jsonb, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200
AS 'MODULE_PATHNAME', 'mlcseq_tokens';

COMMENT ON FUNCTION @extschema@.mlc_tokens(jsonb, text, jsonb)
IS 'the tokens that a model reads in an object';

CREATE FUNCTION @extschema@.mlc_embed(
    body jsonb, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS real[]
LANGUAGE c STABLE PARALLEL SAFE COST 200 SUPPORT mlcseq.estimate_embedding_cost
AS 'MODULE_PATHNAME', 'mlcseq_embed';

COMMENT ON FUNCTION @extschema@.mlc_embed(jsonb, text, jsonb)
IS 'the mean of an encoder''s token states for an object';

CREATE FUNCTION @extschema@.mlc_classify(
    body jsonb, labels text[], model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 50000
AS 'MODULE_PATHNAME', 'mlcseq_classify';

COMMENT ON FUNCTION @extschema@.mlc_classify(jsonb, text[], text, jsonb)
IS 'the label whose name is nearest in meaning to an object';

CREATE FUNCTION @extschema@.mlc_learn(model text, body jsonb, labels text[]) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_learn';

COMMENT ON FUNCTION @extschema@.mlc_learn(text, jsonb, text[])
IS 'give a model an object as an example, which takes effect without training';

CREATE FUNCTION @extschema@.mlc_forget(model text, body jsonb) RETURNS boolean
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_forget';

COMMENT ON FUNCTION @extschema@.mlc_forget(text, jsonb)
IS 'remove the example with these fields, and return whether there was one';
