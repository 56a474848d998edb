\echo Use "ALTER EXTENSION mlcseq UPDATE" to load this file. \quit

-- sql/install has the reasons for each object. On Citus, DDL on a table that has been distributed
-- reaches a worker twice, from the coordinator and from its own script, so it is idempotent.
SET LOCAL search_path = pg_catalog, pg_temp;

ALTER TABLE mlcseq.versions ADD COLUMN IF NOT EXISTS stored_by text NOT NULL DEFAULT '1.0.0';
ALTER TABLE mlcseq.default_model ADD COLUMN IF NOT EXISTS is_chosen boolean NOT NULL DEFAULT true;

CREATE TYPE mlcseq.table_column;

CREATE FUNCTION mlcseq.table_column_in(cstring) RETURNS mlcseq.table_column
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_table_column_in';

CREATE FUNCTION mlcseq.table_column_out(mlcseq.table_column) RETURNS cstring
LANGUAGE c STABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_table_column_out';

CREATE TYPE mlcseq.table_column (
    INPUT = mlcseq.table_column_in, OUTPUT = mlcseq.table_column_out, LIKE = bigint);

CREATE TYPE mlcseq.local_oid;

CREATE FUNCTION mlcseq.local_oid_in(cstring) RETURNS mlcseq.local_oid
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_local_oid_in';

CREATE FUNCTION mlcseq.local_oid_out(mlcseq.local_oid) RETURNS cstring
LANGUAGE internal IMMUTABLE STRICT PARALLEL SAFE AS 'oidout';

CREATE TYPE mlcseq.local_oid (INPUT = mlcseq.local_oid_in, OUTPUT = mlcseq.local_oid_out, LIKE = oid);

ALTER TABLE mlcseq.tag_queue ADD COLUMN text_hash bigint, ADD COLUMN key_index mlcseq.local_oid;

CREATE TABLE mlcseq.tag_provenance (
    tagger bigint,
    content_hash bigint,
    key_hash bigint,
    nonce bigint,
    model_hash bigint NOT NULL,
    key_layout integer,
    is_auto boolean,
    PRIMARY KEY (tagger, content_hash, is_auto, key_layout, key_hash, nonce)
);

CREATE TABLE mlcseq.stopped_taggers (
    tagger bigint PRIMARY KEY,
    tag_column mlcseq.table_column NOT NULL,
    text_columns mlcseq.table_column[] NOT NULL
);

-- Each Citus node runs this part for itself. A trigger would otherwise arrive before its function.
SET LOCAL citus.enable_ddl_propagation = off;
SET LOCAL citus.show_shards_for_app_name_prefixes = '*';

CREATE SCHEMA mlcseq_models;

COMMENT ON SCHEMA mlcseq_models IS 'a shell type for each model of mlcseq, which carries its owner';

CREATE FUNCTION mlcseq.record_owner() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_record_owner';

CREATE FUNCTION mlcseq.drop_owned() RETURNS event_trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_drop_owned';

CREATE EVENT TRIGGER mlcseq_before_drop_owned ON ddl_command_start WHEN TAG IN ('DROP OWNED')
EXECUTE FUNCTION mlcseq.drop_owned();

CREATE EVENT TRIGGER mlcseq_after_drop_owned ON ddl_command_end WHEN TAG IN ('DROP OWNED')
EXECUTE FUNCTION mlcseq.drop_owned();

ALTER EVENT TRIGGER mlcseq_before_drop_owned ENABLE ALWAYS;
ALTER EVENT TRIGGER mlcseq_after_drop_owned ENABLE ALWAYS;

DO $$
DECLARE
    copy record;
    models regclass;
    model record;
BEGIN
    -- The table, and then any shard of it, which is where the rows are.
    FOR copy IN
        SELECT oid::regclass, 'record_owner' || substr(relname, 7) AS trigger_name FROM pg_class
        WHERE relnamespace = 'mlcseq'::regnamespace AND relname ~ '^models(_[0-9]+)?$'
        ORDER BY relname
    LOOP
        EXECUTE format('CREATE TRIGGER %I AFTER INSERT OR UPDATE OF owner OR DELETE ON %s'
                       ' FOR EACH ROW EXECUTE FUNCTION mlcseq.record_owner()',
                       copy.trigger_name, copy.oid);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', copy.oid, copy.trigger_name);
        models := copy.oid;
    END LOOP;

    FOR model IN EXECUTE format(
        'SELECT name, rolname FROM %s JOIN pg_roles AS r ON r.oid = owner::oid', models)
    LOOP
        EXECUTE format('CREATE TYPE mlcseq_models.%I', model.name);
        EXECUTE format('ALTER TYPE mlcseq_models.%I OWNER TO %I', model.name, model.rolname);
    END LOOP;
END
$$;

-- The server has no call that takes a table off this list.
UPDATE pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'mlcseq';

CREATE TABLE mlcseq_internal.model_dump (fields text[] CONSTRAINT stays_empty CHECK (false));
CREATE TABLE mlcseq_internal.tagger_dump (fields text[] CONSTRAINT stays_empty CHECK (false));

CREATE FUNCTION mlcseq_internal.dump_models() RETURNS SETOF text[]
LANGUAGE c STABLE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_dump_models';

CREATE FUNCTION mlcseq_internal.dump_taggers() RETURNS SETOF text[]
LANGUAGE c STABLE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_dump_taggers';

SELECT pg_extension_config_dump(
    'mlcseq_internal.model_dump', 'UNION ALL SELECT mlcseq_internal.dump_models()');
SELECT pg_extension_config_dump(
    'mlcseq_internal.tagger_dump', 'UNION ALL SELECT mlcseq_internal.dump_taggers()');

CREATE FUNCTION mlcseq.restore_row() RETURNS trigger
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_restore_row';

CREATE TRIGGER restore_row BEFORE INSERT ON mlcseq_internal.model_dump
FOR EACH ROW EXECUTE FUNCTION mlcseq.restore_row();

CREATE TRIGGER restore_row BEFORE INSERT ON mlcseq_internal.tagger_dump
FOR EACH ROW EXECUTE FUNCTION mlcseq.restore_row();

ALTER TABLE mlcseq_internal.model_dump ENABLE ALWAYS TRIGGER restore_row;
ALTER TABLE mlcseq_internal.tagger_dump ENABLE ALWAYS TRIGGER restore_row;

CREATE FUNCTION mlcseq.keep_restoring() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dump_table regclass;
BEGIN
    FOR dump_table IN
        SELECT t.tgrelid FROM pg_event_trigger_ddl_commands() AS command
        JOIN pg_trigger AS t ON t.tgrelid = command.objid
        WHERE command.schema_name = 'mlcseq_internal' AND t.tgname = 'restore_row'
              AND t.tgenabled <> 'A'
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER restore_row', dump_table);
    END LOOP;
END
$$;

CREATE EVENT TRIGGER mlcseq_keep_restoring ON ddl_command_end WHEN TAG IN ('ALTER TABLE')
EXECUTE FUNCTION mlcseq.keep_restoring();

DO $$
DECLARE
    role_name text;
BEGIN
    FOR role_name IN
        SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE grantee <> quote_ident(current_user)::regrole
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA mlcseq_models FROM %s', role_name);
        EXECUTE format('REVOKE ALL ON mlcseq.tag_provenance, mlcseq.stopped_taggers,'
                       ' mlcseq_internal.model_dump, mlcseq_internal.tagger_dump FROM %s', role_name);
    END LOOP;
END
$$;

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mlcseq_internal TO PUBLIC;
GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
GRANT SELECT, INSERT ON mlcseq_internal.model_dump, mlcseq_internal.tagger_dump TO PUBLIC;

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

CREATE OR REPLACE FUNCTION @extschema@.mlc_distribute() RETURNS void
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

    -- The copies take their owners from this column, which lags behind REASSIGN OWNED.
    FOR model IN SELECT name, owner::mlcseq.role FROM mlcseq_internal.usable_models() LOOP
        UPDATE mlcseq.models SET owner = model.owner WHERE name = model.name;
    END LOOP;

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

SET LOCAL citus.enable_ddl_propagation TO DEFAULT;

