ALTER TABLE mlcseq.jobs ADD COLUMN not_promoted text;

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
       v.method, v.version, m.is_default, v.labels, v.bytes, v.metrics,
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

