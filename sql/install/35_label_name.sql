CREATE FUNCTION @extschema@.mlc_label_name(label text, model text DEFAULT NULL)
RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 10
AS 'MODULE_PATHNAME', 'mlcseq_label_name';

COMMENT ON FUNCTION @extschema@.mlc_label_name(text, text)
IS 'the name that the taxonomy gave a label, or else the label';
