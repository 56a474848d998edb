-- The views show each role the models that it may use, as the first two functions decide. The
-- barrier keeps a function in the caller's WHERE clause from seeing the others' rows of a table.

-- The last two columns are NULL for a grantee.
CREATE FUNCTION mlcseq_internal.usable_models()
RETURNS TABLE (
    name text, owner oid, active_version integer, is_default boolean, is_public boolean,
    grantees oid[])
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_usable_models';

-- Not the table's own type, which an upgrade may widen while sessions still have the old library.
CREATE FUNCTION mlcseq_internal.versions_of(model text)
RETURNS TABLE (
    name text, version integer, bytes bigint, digest bytea, metrics jsonb, labels integer,
    method text, trained_at timestamptz, recipe jsonb)
LANGUAGE c STABLE STRICT PARALLEL SAFE ROWS 3
AS 'MODULE_PATHNAME', 'mlcseq_versions_of';

-- Whether the model has been given an example or a relabelling. False for a role that cannot use it.
CREATE FUNCTION mlcseq_internal.has_overlay(model text) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_has_overlay';

CREATE FUNCTION mlcseq_internal.label_count(model text) RETURNS integer
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000
AS 'MODULE_PATHNAME', 'mlcseq_label_count';

CREATE FUNCTION mlcseq_internal.version_links(model text) RETURNS TABLE (label text, parent text)
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000 ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_version_links';

CREATE VIEW @extschema@.mlc_models WITH (security_barrier) AS
SELECT m.name COLLATE "C",
       (SELECT r.oid::regrole FROM pg_roles AS r WHERE r.oid = m.owner) AS owner,
       v.method, v.version, m.is_default,
       CASE WHEN mlcseq_internal.has_overlay(m.name) THEN mlcseq_internal.label_count(m.name)
            ELSE v.labels END AS labels,
       v.bytes, v.metrics,
       CASE WHEN m.grantees IS NOT NULL THEN ARRAY(
           SELECT r.rolname FROM pg_roles AS r WHERE r.oid = ANY (m.grantees)
           UNION ALL SELECT 'public' WHERE m.is_public ORDER BY 1)
       END AS granted_to,
       (SELECT later.metrics ->> 'not_promoted' FROM mlcseq_internal.versions_of(m.name) AS later
        WHERE later.version > m.active_version ORDER BY later.version DESC LIMIT 1) AS not_promoted
FROM mlcseq_internal.usable_models() AS m
JOIN mlcseq_internal.versions_of(m.name) AS v ON v.version = m.active_version;

COMMENT ON VIEW @extschema@.mlc_models IS 'each model, with its active version';

CREATE VIEW @extschema@.mlc_versions WITH (security_barrier) AS
SELECT m.name COLLATE "C", v.version, v.version = m.active_version AS active, v.trained_at,
       v.recipe - 'session_settings' AS recipe, v.metrics, v.bytes,
       encode(v.digest, 'hex') AS digest,
       CASE WHEN v.version <> m.active_version THEN v.metrics ->> 'not_promoted' END AS not_promoted,
       v.recipe -> 'session_settings' AS session_settings
FROM mlcseq_internal.usable_models() AS m
CROSS JOIN mlcseq_internal.versions_of(m.name) AS v;

COMMENT ON VIEW @extschema@.mlc_versions IS 'every version of every model';

CREATE FUNCTION mlcseq_internal.version_labels(model text)
RETURNS TABLE (label text, support bigint)
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 10000 ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_version_labels';

-- The barrier is in mlc_versions. With none here, any filter on name or version is applied before
-- an image is opened.
CREATE VIEW @extschema@.mlc_labels AS
SELECT v.name, v.version, l.label, l.support
FROM @extschema@.mlc_versions AS v
CROSS JOIN LATERAL mlcseq_internal.version_labels(v.name || '@' || v.version::text) AS l;

COMMENT ON VIEW @extschema@.mlc_labels IS 'the labels of every version, with their training rows';

-- The table has the links that were trained, which examples and relabellings may have changed.
CREATE VIEW @extschema@.mlc_hierarchy WITH (security_barrier) AS
SELECT h.name, h.version, h.label, h.parent
FROM mlcseq.hierarchy AS h JOIN mlcseq_internal.usable_models() AS m ON m.name = h.name
WHERE NOT mlcseq_internal.has_overlay(m.name)
UNION ALL
SELECT m.name COLLATE "C", v.version, l.label, l.parent
FROM mlcseq_internal.usable_models() AS m
CROSS JOIN mlcseq_internal.versions_of(m.name) AS v
CROSS JOIN mlcseq_internal.version_links(m.name || '@' || v.version::text) AS l
WHERE mlcseq_internal.has_overlay(m.name);

COMMENT ON VIEW @extschema@.mlc_hierarchy
IS 'each label of a version that has a hierarchy, with each of its parents';

GRANT SELECT ON @extschema@.mlc_models, @extschema@.mlc_versions, @extschema@.mlc_labels,
                @extschema@.mlc_hierarchy TO PUBLIC;

