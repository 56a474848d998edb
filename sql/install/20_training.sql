-- Training and evaluation. They run a query that may call anything, so they are volatile.

CREATE FUNCTION @extschema@.mlc_train(
    model text, query text DEFAULT NULL, method text DEFAULT NULL, taxonomy text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS TABLE (
    name text, version integer, active boolean, rows bigint, skipped bigint, labels integer,
    seconds float8, metrics jsonb)
LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 1
AS 'MODULE_PATHNAME', 'mlcseq_train';

COMMENT ON FUNCTION @extschema@.mlc_train(text, text, text, text, jsonb)
IS 'train a new version of a model on the text and labels that a query returns';

CREATE FUNCTION @extschema@.mlc_import_pretrained(name text, path text) RETURNS integer
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_import_pretrained';

COMMENT ON FUNCTION @extschema@.mlc_import_pretrained(text, text)
IS 'store a Hugging Face checkpoint from a folder on the server';

CREATE FUNCTION @extschema@.mlc_evaluate(model text, query text, options jsonb DEFAULT NULL)
RETURNS TABLE (metric text, value float8)
LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 20
AS 'MODULE_PATHNAME', 'mlcseq_evaluate';

COMMENT ON FUNCTION @extschema@.mlc_evaluate(text, text, jsonb)
IS 'measure a model on the text and labels that a query returns';

CREATE FUNCTION @extschema@.mlc_evaluate_labels(model text, query text, options jsonb DEFAULT NULL)
RETURNS TABLE (label text, support bigint, "precision" float8, recall float8, f1 float8)
LANGUAGE c VOLATILE PARALLEL UNSAFE ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_evaluate_labels';

COMMENT ON FUNCTION @extschema@.mlc_evaluate_labels(text, text, jsonb)
IS 'measure each label as a tag on the text and labels that a query returns';

