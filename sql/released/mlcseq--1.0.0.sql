\echo Use "CREATE EXTENSION mlcseq" to load this file. \quit

-- A superuser runs this script, so nothing in the target schema may capture a name that it uses.
SET LOCAL search_path = pg_catalog, pg_temp;

CREATE SCHEMA mlcseq;

-- The functions behind the views and taggers, which every role must be able to name on Citus. The
-- tables' schema stays closed even there, since their copies get the default privileges.
CREATE SCHEMA mlcseq_internal;

-- A role that is never dumped as a number, as regrole would be once the role is gone: in another
-- cluster that number may be someone else's. src/pg/role.c has the rules.

CREATE TYPE mlcseq.role;

CREATE FUNCTION mlcseq.role_in(cstring) RETURNS mlcseq.role
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_role_in';

CREATE FUNCTION mlcseq.role_out(mlcseq.role) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_role_out';

CREATE TYPE mlcseq.role (INPUT = mlcseq.role_in, OUTPUT = mlcseq.role_out, LIKE = oid);

CREATE CAST (mlcseq.role AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS mlcseq.role) WITHOUT FUNCTION AS ASSIGNMENT;

-- The tables. Only the extension's C code writes them, under a lock on the model's name, so they
-- need no foreign keys, which would slow both the storing of chunks and a backend's first read.
-- src/pg/catalog_read.c mirrors the columns. On Citus, an upgrade's DDL reaches a worker twice, from
-- the coordinator and from its own script, so it must be idempotent: ADD COLUMN IF NOT EXISTS.

CREATE TABLE mlcseq.models (
    name text COLLATE "C" PRIMARY KEY,
    owner mlcseq.role NOT NULL,
    active_version integer NOT NULL,
    last_version integer NOT NULL, -- outlives a dropped version, so that no number is used twice
    is_public boolean NOT NULL DEFAULT false,
    grantees mlcseq.role[] NOT NULL DEFAULT '{}'
);

CREATE TABLE mlcseq.versions (
    name text COLLATE "C",
    version integer,
    bytes bigint NOT NULL,
    digest bytea NOT NULL, -- SHA-256 of the image
    metrics jsonb NOT NULL,
    labels integer NOT NULL, -- 0 for a checkpoint
    method text NOT NULL,
    trained_at timestamptz NOT NULL,
    recipe jsonb, -- NULL for an imported version
    PRIMARY KEY (name, version)
);

CREATE TABLE mlcseq.chunks (
    name text COLLATE "C",
    version integer,
    n integer, -- from 0
    chunk bytea NOT NULL,
    PRIMARY KEY (name, version, n)
);

-- A chunk fills one page, which is written faster than the four rows that TOAST would make of it.
-- So wide a row would have a long name toasted too.
ALTER TABLE mlcseq.chunks ALTER chunk SET STORAGE PLAIN, ALTER name SET STORAGE PLAIN;

-- A copy of the links in the image, for the view. The key is a number, since two long labels may
-- not fit in an index entry. A version with no link has no rows.
CREATE TABLE mlcseq.hierarchy (
    name text COLLATE "C",
    version integer,
    n integer, -- from 0
    label text NOT NULL,
    parent text, -- NULL for a root
    PRIMARY KEY (name, version, n)
);

-- At most one row, whose key is true.
CREATE TABLE mlcseq.default_model (
    singleton boolean PRIMARY KEY,
    name text COLLATE "C" NOT NULL
);

SELECT pg_extension_config_dump('mlcseq.models', '');
SELECT pg_extension_config_dump('mlcseq.versions', '');
SELECT pg_extension_config_dump('mlcseq.chunks', '');
SELECT pg_extension_config_dump('mlcseq.hierarchy', '');
SELECT pg_extension_config_dump('mlcseq.default_model', '');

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

-- Background training. The table is not dumped, so that a restore starts no training.
-- src/pg/catalog_read.c mirrors its leading columns.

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
    finished_at timestamptz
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
       coalesce(live.error, j.error) AS error, j.submitted_at, j.finished_at, j.version, j.attempts
FROM mlcseq.jobs AS j
CROSS JOIN LATERAL mlcseq_internal.running_job(CASE j.state WHEN 'running' THEN j.job END) AS live
WHERE pg_has_role(j.submitter::oid, 'USAGE') OR pg_has_role(j.owner::oid, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_jobs IS 'background training: what is open, and what ended lately';

GRANT SELECT ON @extschema@.mlc_jobs TO PUBLIC;

-- Prediction. The functions are not strict, because a NULL model means the default one.
-- COST 200 earns a parallel plan on a table of some megabytes without setting off JIT optimisation.

CREATE FUNCTION mlcseq.estimate_k_rows(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_k_rows';

CREATE FUNCTION @extschema@.mlc_predict(
    body text, k bigint DEFAULT 5, model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text[]
LANGUAGE c STABLE PARALLEL SAFE COST 200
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
LANGUAGE c STABLE PARALLEL SAFE COST 200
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
LANGUAGE c STABLE PARALLEL SAFE COST 200
AS 'MODULE_PATHNAME', 'mlcseq_embed';

COMMENT ON FUNCTION @extschema@.mlc_embed(text, text, jsonb)
IS 'the mean of an encoder''s token states for a text';
-- Choosing, sharing, moving and deleting models.

CREATE FUNCTION @extschema@.mlc_set_default(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_set_default';

COMMENT ON FUNCTION @extschema@.mlc_set_default(text)
IS 'choose the model that answers when a call names none';

CREATE FUNCTION @extschema@.mlc_drop(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_drop';

COMMENT ON FUNCTION @extschema@.mlc_drop(text)
IS 'delete a model, or one version given as name@version';

CREATE FUNCTION @extschema@.mlc_grant(model text, role name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_grant';

COMMENT ON FUNCTION @extschema@.mlc_grant(text, name)
IS 'let a role, or public, predict with a model';

CREATE FUNCTION @extschema@.mlc_revoke(model text, role name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_revoke';

COMMENT ON FUNCTION @extschema@.mlc_revoke(text, name)
IS 'take back what mlc_grant gave';

CREATE FUNCTION @extschema@.mlc_promote(model text) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_promote';

COMMENT ON FUNCTION @extschema@.mlc_promote(text) IS 'make name@version the active version';

CREATE FUNCTION @extschema@.mlc_prewarm(model text DEFAULT NULL) RETURNS bigint
LANGUAGE c VOLATILE PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_prewarm';

COMMENT ON FUNCTION @extschema@.mlc_prewarm(text)
IS 'bring a model into the cache ahead of its first use, and return its size in bytes';

CREATE FUNCTION @extschema@.mlc_export(model text) RETURNS TABLE (n integer, chunk bytea)
LANGUAGE c STABLE PARALLEL RESTRICTED ROWS 20
AS 'MODULE_PATHNAME', 'mlcseq_export';

COMMENT ON FUNCTION @extschema@.mlc_export(text) IS 'a version of a model, as rows for mlc_import';

CREATE FUNCTION @extschema@.mlc_import(model text, query text) RETURNS integer
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_import';

COMMENT ON FUNCTION @extschema@.mlc_import(text, text)
IS 'add a version from the rows of mlc_export, which a query returns, and return its number';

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

CREATE VIEW @extschema@.mlc_models WITH (security_barrier) AS
SELECT m.name COLLATE "C",
       (SELECT r.oid::regrole FROM pg_roles AS r WHERE r.oid = m.owner) AS owner,
       v.method, v.version, m.is_default, v.labels, v.bytes, v.metrics,
       CASE WHEN m.grantees IS NOT NULL THEN ARRAY(
           SELECT r.rolname FROM pg_roles AS r WHERE r.oid = ANY (m.grantees)
           UNION ALL SELECT 'public' WHERE m.is_public ORDER BY 1)
       END AS granted_to
FROM mlcseq_internal.usable_models() AS m
JOIN mlcseq_internal.versions_of(m.name) AS v ON v.version = m.active_version;

COMMENT ON VIEW @extschema@.mlc_models IS 'each model, with its active version';

CREATE VIEW @extschema@.mlc_versions WITH (security_barrier) AS
SELECT m.name COLLATE "C", v.version, v.version = m.active_version AS active, v.trained_at,
       v.recipe, v.metrics, v.bytes, encode(v.digest, 'hex') AS digest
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

-- A view of one table could be written to, with its owner's rights. The join prevents that.
CREATE VIEW @extschema@.mlc_hierarchy WITH (security_barrier) AS
SELECT h.name, h.version, h.label, h.parent
FROM mlcseq.hierarchy AS h JOIN mlcseq_internal.usable_models() AS m ON m.name = h.name;

COMMENT ON VIEW @extschema@.mlc_hierarchy
IS 'each label of a version that has a hierarchy, with each of its parents';

GRANT SELECT ON @extschema@.mlc_models, @extschema@.mlc_versions, @extschema@.mlc_labels,
                @extschema@.mlc_hierarchy TO PUBLIC;

-- Tagging. A tagger is defined by its trigger alone; src/pg/tagger.h gives the form.

-- Rows that wait for a background worker. A row that changes again gets a second entry.
CREATE TABLE mlcseq.tag_queue (
    tagger bigint, -- the id in the trigger's arguments
    due timestamptz, -- infinity once the row has been given up
    nonce bigint, -- random, to make the primary key unique without a sequence
    attempts integer NOT NULL,
    key text[] COLLATE "C" NOT NULL, -- the row's primary key
    error text, -- of the last attempt
    PRIMARY KEY (tagger, due, nonce)
);

-- A key can be too long for a B-tree.
CREATE INDEX tag_queue_given_up ON mlcseq.tag_queue USING hash (key) WHERE due = 'infinity';

SELECT pg_extension_config_dump('mlcseq.tag_queue', '');

-- The trigger acts as the table's owner, so the TRIGGER privilege must not suffice to attach it.
-- The private schema sees to that. Revoking EXECUTE would stop owners from adding partitions.
CREATE FUNCTION mlcseq_internal.tag_row() RETURNS trigger
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_tag_row';

-- Members of pg_read_all_data and pg_write_all_data can use every schema, and on Citus all roles
-- can use that one. They are stopped here.
CREATE FUNCTION mlcseq.check_new_trigger() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables oid[];
    table_name name;
BEGIN
    SELECT array_agg(t.tgrelid) INTO tables
    FROM pg_event_trigger_ddl_commands() AS command
    JOIN pg_trigger AS t ON t.tableoid = command.classid AND t.oid = command.objid
    JOIN pg_proc AS p ON p.oid = t.tgfoid
    WHERE p.proname = 'tag_row' AND p.pronamespace = 'mlcseq_internal'::regnamespace;
    IF tables IS NULL THEN
        RETURN;
    END IF;

    SELECT relname INTO table_name
    FROM pg_class WHERE oid = ANY (tables) AND NOT pg_has_role(relowner, 'USAGE');
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('must be owner of table %s', table_name),
            HINT = 'A tagger works with the owner''s rights, so only the owner controls it.';
    END IF;

    SELECT c.relname INTO table_name
    FROM mlcseq_internal.taggers() AS other
    JOIN pg_class AS c ON c.oid = other.tbl::oid
    WHERE NOT pg_has_role(c.relowner, 'USAGE') AND other.id IN (
        SELECT own.id FROM mlcseq_internal.taggers() AS own WHERE own.tbl::oid = ANY (tables));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to share the queue of table %s', table_name),
            HINT = 'Install the tagger with mlc_auto_tag, which gives it an id of its own.';
    END IF;
END
$$;

CREATE EVENT TRIGGER mlcseq_check_new_trigger ON ddl_command_end
WHEN TAG IN ('CREATE TRIGGER', 'CREATE SCHEMA')
EXECUTE FUNCTION mlcseq.check_new_trigger();

CREATE FUNCTION @extschema@.mlc_auto_tag(
    tbl regclass, text_column name, tag_column name, model text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_auto_tag';

COMMENT ON FUNCTION @extschema@.mlc_auto_tag(regclass, name, name, text, jsonb)
IS 'tag the rows of a table as they are written';

CREATE FUNCTION @extschema@.mlc_auto_tag(
    tbl regclass, text_columns name[], tag_column name, model text DEFAULT NULL,
    options jsonb DEFAULT NULL)
RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_auto_tag_columns';

COMMENT ON FUNCTION @extschema@.mlc_auto_tag(regclass, name[], name, text, jsonb)
IS 'tag the rows of a table as they are written, from several columns joined by newlines';

CREATE FUNCTION @extschema@.mlc_stop_tagging(tbl regclass, tag_column name) RETURNS void
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_stop_tagging';

COMMENT ON FUNCTION @extschema@.mlc_stop_tagging(regclass, name)
IS 'remove a tagger, and keep its column';

CREATE PROCEDURE @extschema@.mlc_backfill(tbl regclass, tag_column name, options jsonb DEFAULT NULL)
LANGUAGE c
AS 'MODULE_PATHNAME', 'mlcseq_backfill';

COMMENT ON PROCEDURE @extschema@.mlc_backfill(regclass, name, jsonb)
IS 'tag the rows that have no tags, in committed batches';

CREATE FUNCTION @extschema@.mlc_tag_batch(tbl regclass, tag_column name, n bigint DEFAULT 1000)
RETURNS bigint
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_tag_batch';

COMMENT ON FUNCTION @extschema@.mlc_tag_batch(regclass, name, bigint)
IS 'tag up to n rows that have no tags, and return how many';

CREATE FUNCTION mlcseq_internal.taggers()
RETURNS TABLE (
    id bigint, tbl regclass, tag_column name, model text, mode text, text_columns name[],
    options text)
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_taggers';

-- The counts and the error tell of rows that a policy may hide, so they are for the owner alone.
CREATE VIEW @extschema@.mlc_taggers WITH (security_barrier) AS
SELECT t.tbl, t.tag_column, t.model, t.mode,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due < 'infinity') AS backlog,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due = 'infinity') AS failed,
       t.text_columns, t.options::jsonb AS options,
       (SELECT min(q.error) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due = 'infinity') AS error
FROM mlcseq_internal.taggers() AS t
JOIN pg_class AS c ON c.oid = t.tbl::oid
WHERE pg_has_role(c.relowner, 'USAGE');

COMMENT ON VIEW @extschema@.mlc_taggers IS 'each tagger, with the rows that wait for it';

GRANT SELECT ON @extschema@.mlc_taggers TO PUBLIC;

-- ALTER DEFAULT PRIVILEGES may have opened the new schemas and tables to other roles.
DO $$
DECLARE
    role_name text;
BEGIN
    FOR role_name IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_namespace AS n
        JOIN pg_class AS c ON c.relnamespace = n.oid
        CROSS JOIN aclexplode(n.nspacl || c.relacl)
        WHERE n.nspname = 'mlcseq' AND grantee <> n.nspowner
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA mlcseq, mlcseq_internal FROM %s', role_name);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA mlcseq FROM %s', role_name);
    END LOOP;
END
$$;

-- It may also have closed the private functions, which the views and triggers call as their user.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mlcseq_internal TO PUBLIC;

CREATE FUNCTION mlcseq.refuse_write() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE insufficient_privilege USING
        MESSAGE = format('permission denied to write to table mlcseq.%I', TG_TABLE_NAME),
        DETAIL = 'Its rows decide which query runs as which role.',
        HINT = 'Use the functions of mlcseq, or do this as a superuser.';
END
$$;

-- pg_write_all_data needs no grant, and must not be a way to run a query as a superuser.
-- It does not give TRIGGER, which the tables' owner has.
CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.models
WHEN (NOT has_table_privilege('mlcseq.models'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();

CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.versions
WHEN (NOT has_table_privilege('mlcseq.versions'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();

CREATE TRIGGER owner_only BEFORE INSERT OR UPDATE ON mlcseq.jobs
WHEN (NOT has_table_privilege('mlcseq.jobs'::regclass, 'TRIGGER'))
EXECUTE FUNCTION mlcseq.refuse_write();
-- Citus. src/pg/citus.h has the rest. None of this has any effect without that extension.

-- Citus creates a shard's triggers by SQL and as the table's owner, also when it moves the shard,
-- so that role must be able to name their function. It passes no grant on an extension's schema to
-- a node that is added later, but it does run this script there.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
    END IF;
END
$$;

-- Citus would otherwise hide shards from its look-ups in pg_class.
ALTER FUNCTION mlcseq.check_new_trigger() SET citus.show_shards_for_app_name_prefixes = '*';

CREATE FUNCTION @extschema@.mlc_distribute() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET citus.enable_unsafe_triggers = on -- for the triggers owner_only
SET client_min_messages = warning -- or Citus advises the truncation that is done here
AS $$
DECLARE
    -- The others are needed only on the coordinator.
    model_tables CONSTANT name[] := '{models, versions, chunks, default_model}';
    model_table regclass;
    failure text;
    model record;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
        RAISE feature_not_supported USING
            MESSAGE = 'mlc_distribute needs the extension citus, which this database lacks',
            HINT = 'Standbys get the models by replication, and other servers by mlc_export.';
    ELSIF NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user) THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'permission denied to distribute the models',
            HINT = 'Only a superuser can.';
    END IF;
    IF (SELECT groupid <> 0 FROM pg_dist_local_group) THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot execute mlc_distribute() on a Citus worker',
            HINT = 'Connect to the coordinator.';
    ELSIF NOT EXISTS (SELECT FROM pg_dist_node WHERE groupid = 0) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the coordinator is not a node of its cluster, so it would lose the models',
            HINT = 'Add it with citus_set_coordinator_host.';
    END IF;

    -- For the nodes that had mlcseq before they had Citus.
    SET LOCAL citus.enable_ddl_propagation = off;
    GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
    SET LOCAL citus.enable_ddl_propagation = on;
    SELECT format('%s:%s: %s', nodename, nodeport, result) INTO failure
    FROM run_command_on_workers($grant$DO 'BEGIN
        SET LOCAL citus.enable_ddl_propagation = off;
        GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
    END'$grant$) WHERE NOT success;
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('could not prepare node %s', failure),
            HINT = 'Every node must be running, and CREATE EXTENSION mlcseq must have committed.';
    END IF;

    -- For nodes that were added since an earlier call. It must come before any other change.
    PERFORM replicate_reference_tables('block_writes');

    FOR model_table IN
        SELECT format('mlcseq.%I', name)::regclass FROM unnest(model_tables) AS name
    LOOP
        CONTINUE WHEN EXISTS (
            SELECT FROM pg_dist_partition WHERE logicalrelid = model_table AND repmodel = 't');
        PERFORM create_reference_table(model_table);
        PERFORM truncate_local_data_after_distributing_table(model_table);
    END LOOP;

    -- Roles travel by name, so this mends the copies on a node that lacked one until now.
    FOR model IN SELECT name, owner, grantees FROM mlcseq.models ORDER BY name FOR UPDATE LOOP
        UPDATE mlcseq.models SET owner = model.owner, grantees = model.grantees
        WHERE name = model.name;
    END LOOP;
END
$$;

COMMENT ON FUNCTION @extschema@.mlc_distribute()
IS 'keep a copy of the models on every node of a Citus cluster';

-- mlc_tag_batch for one shard; src/pg/tag_shards.h describes the answer. A call that is given the
-- last one's goes on from where that stopped.
CREATE FUNCTION mlcseq_internal.tag_shard(shard regclass, tag_column name, n bigint, last_answer text)
RETURNS text
LANGUAGE c VOLATILE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_tag_shard';

-- mlc_backfill for one shard, without the reports.
CREATE PROCEDURE mlcseq_internal.backfill_shard(
    shard regclass, tag_column name, options jsonb, OUT answer text)
LANGUAGE c
AS 'MODULE_PATHNAME', 'mlcseq_backfill_shard';

GRANT EXECUTE ON ROUTINE mlcseq_internal.tag_shard, mlcseq_internal.backfill_shard TO PUBLIC;
