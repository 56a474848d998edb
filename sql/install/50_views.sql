-- The views show each role the models that it may use. The barrier keeps a function in the
-- caller's WHERE clause from seeing the others.

CREATE VIEW @extschema@.mlc_models WITH (security_barrier) AS
SELECT m.name, m.owner, v.method, v.version,
       EXISTS (SELECT FROM mlcseq.default_model AS d WHERE d.name = m.name) AS is_default,
       v.labels, v.bytes, v.metrics
FROM mlcseq.models AS m
JOIN mlcseq.versions AS v ON v.name = m.name AND v.version = m.active_version
WHERE pg_has_role(m.owner::oid, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_models IS 'each model, with its active version';

CREATE VIEW @extschema@.mlc_versions WITH (security_barrier) AS
SELECT v.name, v.version, v.version = m.active_version AS active, v.trained_at, v.recipe,
       v.metrics, v.bytes, encode(v.digest, 'hex') AS digest
FROM mlcseq.versions AS v
JOIN mlcseq.models AS m ON m.name = v.name
WHERE pg_has_role(m.owner::oid, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_versions IS 'every version of every model';

CREATE FUNCTION mlcseq.version_labels(model text)
RETURNS TABLE (label text, support bigint)
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_version_labels';

-- The barrier is in mlc_versions. With none here, any filter on name or version is applied before
-- an image is opened.
CREATE VIEW @extschema@.mlc_labels AS
SELECT v.name, v.version, l.label, l.support
FROM @extschema@.mlc_versions AS v
CROSS JOIN LATERAL mlcseq.version_labels(v.name || '@' || v.version::text) AS l;

COMMENT ON VIEW @extschema@.mlc_labels IS 'the labels of every version, with their training rows';

GRANT SELECT ON @extschema@.mlc_models, @extschema@.mlc_versions, @extschema@.mlc_labels TO PUBLIC;
