-- Background training. The table is not dumped, so that a restore starts no training.
-- src/pg/catalog/read.c mirrors its leading columns.

CREATE TABLE mlcseq.jobs (
    job uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    name text COLLATE "C" NOT NULL,
    submitter mlcseq.role NOT NULL,
    owner mlcseq.role NOT NULL, -- the model's, or the submitter if the model is new
    is_rerun boolean NOT NULL, -- if so, the queries run as the owner
    recipe jsonb NOT NULL,
    max_threads integer NOT NULL,
    max_memory_kb integer NOT NULL,
    state text NOT NULL DEFAULT 'queued',
    attempts integer NOT NULL DEFAULT 0,
    status_segment bigint NOT NULL DEFAULT 0, -- the worker's dynamic shared memory
    version integer,
    error_code text,
    error text,
    error_detail text,
    error_hint text,
    submitted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at timestamptz,
    not_promoted text,
    last_example bigint, -- for a job that retrain_after started: the last number at that time
    max_file_kb integer -- the submitter's temp_file_limit; NULL in a job from release 1.0.0
);

CREATE UNIQUE INDEX jobs_open_name_key ON mlcseq.jobs (name) WHERE state IN ('queued', 'running');

CREATE FUNCTION @extschema@.mlc_train_async(
    model text, query text DEFAULT NULL, method text DEFAULT NULL, taxonomy text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS uuid
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_train_async';

COMMENT ON FUNCTION @extschema@.mlc_train_async(text, text, text, text, jsonb)
IS 'have a background worker train a new version of a model, once this transaction commits';

CREATE PROCEDURE @extschema@.mlc_wait(model text, timeout interval DEFAULT NULL)
LANGUAGE c
AS 'MODULE_PATHNAME', 'mlcseq_wait';

COMMENT ON PROCEDURE @extschema@.mlc_wait(text, interval)
IS 'wait until a model''s job ends, and raise its error if it failed';

CREATE FUNCTION @extschema@.mlc_cancel(model text) RETURNS boolean
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_cancel';

COMMENT ON FUNCTION @extschema@.mlc_cancel(text) IS 'cancel a model''s queued or running job';

CREATE FUNCTION mlcseq_internal.running_job(
    job uuid,
    OUT state text, OUT phase text, OUT progress float8, OUT eta interval, OUT error text)
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_running_job';

CREATE VIEW @extschema@.mlc_jobs WITH (security_barrier) AS
SELECT j.job, j.name, coalesce(live.state, j.state) AS state, live.phase,
       CASE j.state WHEN 'done' THEN 1 ELSE live.progress END AS progress, live.eta,
       coalesce(live.error, j.error) AS error, j.submitted_at, j.finished_at, j.version, j.attempts,
       j.not_promoted
FROM mlcseq.jobs AS j
CROSS JOIN LATERAL mlcseq_internal.running_job(CASE j.state WHEN 'running' THEN j.job END) AS live
WHERE pg_has_role(j.submitter::oid, 'USAGE') OR pg_has_role(j.owner::oid, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_jobs IS 'background training: what is open, and what ended lately';

GRANT SELECT ON @extschema@.mlc_jobs TO PUBLIC;

