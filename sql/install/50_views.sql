-- The views show each role the models that it may use. The barrier keeps a function in the
-- caller's WHERE clause from seeing the others.

CREATE VIEW mlcseq.usable_models AS
SELECT m.*, pg_has_role(m.owner::oid, 'USAGE') AS is_own
FROM mlcseq.models AS m
WHERE pg_has_role(m.owner::oid, 'USAGE') OR m.is_public
      OR EXISTS (SELECT FROM unnest(m.grantees) AS g WHERE pg_has_role(g::oid, 'USAGE'));

CREATE VIEW @extschema@.mlc_models WITH (security_barrier) AS
SELECT m.name, (SELECT r.oid::regrole FROM pg_roles AS r WHERE r.oid = m.owner::oid) AS owner,
       v.method, v.version,
       EXISTS (SELECT FROM mlcseq.default_model AS d WHERE d.name = m.name) AS is_default,
       v.labels, v.bytes, v.metrics,
       CASE WHEN m.is_own THEN ARRAY(
           SELECT r.rolname FROM pg_roles AS r WHERE r.oid = ANY (m.grantees::oid[])
           UNION ALL SELECT 'public' WHERE m.is_public ORDER BY 1)
       END AS granted_to
FROM mlcseq.usable_models AS m
JOIN mlcseq.versions AS v ON v.name = m.name AND v.version = m.active_version;

COMMENT ON VIEW @extschema@.mlc_models IS 'each model, with its active version';

-- A recipe may hold anything that its owner wrote in a query or a setting, so grantees get NULL.
CREATE VIEW @extschema@.mlc_versions WITH (security_barrier) AS
SELECT v.name, v.version, v.version = m.active_version AS active, v.trained_at,
       CASE WHEN m.is_own THEN v.recipe END AS recipe,
       v.metrics, v.bytes, encode(v.digest, 'hex') AS digest
FROM mlcseq.versions AS v
JOIN mlcseq.usable_models AS m ON m.name = v.name;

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

CREATE VIEW @extschema@.mlc_hierarchy WITH (security_barrier) AS
SELECT h.name, h.version, h.label, h.parent
FROM mlcseq.hierarchy AS h
JOIN mlcseq.usable_models AS m ON m.name = h.name;

COMMENT ON VIEW @extschema@.mlc_hierarchy
IS 'each label of a version that has a hierarchy, with each of its parents';

GRANT SELECT ON @extschema@.mlc_models, @extschema@.mlc_versions, @extschema@.mlc_labels,
                @extschema@.mlc_hierarchy TO PUBLIC;

