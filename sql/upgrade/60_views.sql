ALTER TABLE mlcseq.jobs ADD COLUMN not_promoted text, ADD COLUMN last_example bigint,
    ADD COLUMN max_file_kb integer;

CREATE FUNCTION mlcseq_internal.has_overlay(model text) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_has_overlay';

CREATE FUNCTION mlcseq_internal.label_count(model text) RETURNS integer
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000
AS 'MODULE_PATHNAME', 'mlcseq_label_count';

CREATE FUNCTION mlcseq_internal.version_links(model text) RETURNS TABLE (label text, parent text)
LANGUAGE c STABLE STRICT PARALLEL SAFE COST 1000 ROWS 100
AS 'MODULE_PATHNAME', 'mlcseq_version_links';

GRANT EXECUTE ON FUNCTION mlcseq_internal.has_overlay, mlcseq_internal.label_count,
                          mlcseq_internal.version_links TO PUBLIC;

CREATE OR REPLACE VIEW @extschema@.mlc_hierarchy WITH (security_barrier) AS
SELECT name, version, label, parent FROM (
    SELECT h.name, h.version, h.label, h.parent
    FROM mlcseq.hierarchy AS h JOIN mlcseq_internal.usable_models() AS m ON m.name = h.name
    WHERE NOT mlcseq_internal.has_overlay(m.name)
    UNION ALL
    SELECT m.name COLLATE "C", v.version, l.label, l.parent
    FROM mlcseq_internal.usable_models() AS m
    CROSS JOIN mlcseq_internal.versions_of(m.name) AS v
    CROSS JOIN mlcseq_internal.version_links(m.name || '@' || v.version::text) AS l
    WHERE mlcseq_internal.has_overlay(m.name)
) AS links;

CREATE OR REPLACE VIEW @extschema@.mlc_jobs WITH (security_barrier) AS
SELECT j.job, j.name, coalesce(live.state, j.state) AS state, live.phase,
       CASE j.state WHEN 'done' THEN 1 ELSE live.progress END AS progress, live.eta,
       coalesce(live.error, j.error) AS error, j.submitted_at, j.finished_at, j.version, j.attempts,
       j.not_promoted
FROM mlcseq.jobs AS j
CROSS JOIN LATERAL mlcseq_internal.running_job(CASE j.state WHEN 'running' THEN j.job END) AS live
WHERE pg_has_role(j.submitter::oid, 'USAGE') OR pg_has_role(j.owner::oid, 'USAGE');

CREATE OR REPLACE VIEW @extschema@.mlc_models WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW @extschema@.mlc_versions WITH (security_barrier) AS
SELECT m.name COLLATE "C", v.version, v.version = m.active_version AS active, v.trained_at,
       v.recipe - 'session_settings' AS recipe, v.metrics, v.bytes,
       encode(v.digest, 'hex') AS digest,
       CASE WHEN v.version <> m.active_version THEN v.metrics ->> 'not_promoted' END AS not_promoted,
       v.recipe -> 'session_settings' AS session_settings
FROM mlcseq_internal.usable_models() AS m
CROSS JOIN mlcseq_internal.versions_of(m.name) AS v;

