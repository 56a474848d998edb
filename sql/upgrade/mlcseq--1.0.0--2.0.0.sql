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

ALTER TABLE mlcseq.tag_queue
    ADD COLUMN text_hash bigint, ADD COLUMN key_index mlcseq.local_oid,
    ADD COLUMN placeholder_hash bigint;

CREATE TABLE mlcseq.tag_provenance (
    tagger bigint,
    content_hash bigint,
    key_hash bigint,
    nonce bigint,
    model_hash bigint NOT NULL,
    key_layout integer,
    is_auto boolean,
    PRIMARY KEY (tagger, is_auto, content_hash, key_layout, key_hash, nonce)
);

CREATE TABLE mlcseq.stopped_taggers (
    tagger bigint PRIMARY KEY,
    tag_column mlcseq.table_column NOT NULL,
    text_columns mlcseq.table_column[] NOT NULL
);

-- Each Citus node runs this part for itself. A trigger would otherwise arrive before its function.
SET LOCAL citus.enable_ddl_propagation = off;
SET LOCAL citus.show_shards_for_app_name_prefixes = '*';

CREATE FUNCTION mlcseq_internal.tagger_ids() RETURNS TABLE (id bigint, tbl oid)
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_tagger_ids';

CREATE OR REPLACE FUNCTION mlcseq.check_new_trigger() RETURNS event_trigger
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
    FROM mlcseq_internal.tagger_ids() AS other
    JOIN pg_class AS c ON c.oid = other.tbl
    WHERE NOT pg_has_role(c.relowner, 'USAGE') AND other.id IN (
        SELECT own.id FROM mlcseq_internal.tagger_ids() AS own WHERE own.tbl = ANY (tables));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = format('permission denied to share the queue of table %s', table_name),
            HINT = 'Install the tagger with mlc_auto_tag, which gives it an id of its own.';
    END IF;
END
$$;

ALTER FUNCTION mlcseq.check_new_trigger() SET citus.show_shards_for_app_name_prefixes = '*';

COMMENT ON PROCEDURE @extschema@.mlc_backfill(regclass, name, jsonb)
IS 'tag the rows that have no tags or outdated ones, in committed batches';

COMMENT ON FUNCTION @extschema@.mlc_tag_batch(regclass, name, bigint)
IS 'tag up to n rows that have no tags or outdated ones, and return how many';

CREATE FUNCTION mlcseq.estimate_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_cost';

CREATE FUNCTION mlcseq.estimate_embedding_cost(internal) RETURNS internal
LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE
AS 'MODULE_PATHNAME', 'mlcseq_estimate_embedding_cost';

ALTER FUNCTION @extschema@.mlc_predict(text, bigint, text, jsonb) SUPPORT mlcseq.estimate_cost;
ALTER FUNCTION @extschema@.mlc_tags(text, text, jsonb) SUPPORT mlcseq.estimate_cost;
ALTER FUNCTION @extschema@.mlc_embed(text, text, jsonb) SUPPORT mlcseq.estimate_embedding_cost;

CREATE FUNCTION @extschema@.mlc_classify(
    body text, labels text[], model text DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS text
LANGUAGE c STABLE PARALLEL SAFE COST 50000
AS 'MODULE_PATHNAME', 'mlcseq_classify';

COMMENT ON FUNCTION @extschema@.mlc_classify(text, text[], text, jsonb)
IS 'the label whose name is nearest in meaning to a text';

CREATE FUNCTION @extschema@.mlc_is_auto(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_is_auto';

COMMENT ON FUNCTION @extschema@.mlc_is_auto(anyelement, name)
IS 'whether a tagger wrote a row''s tags, and nobody has changed them since';

CREATE FUNCTION @extschema@.mlc_confirm(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_confirm';

COMMENT ON FUNCTION @extschema@.mlc_confirm(anyelement, name)
IS 'make a row''s tags a person''s, and return whether they were not';

CREATE FUNCTION mlcseq_internal.lacks_labels(tagged_row anyelement, tag_column name) RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels';

CREATE FUNCTION mlcseq_internal.lacks_labels_at(tbl oid, location tid, tag_column name)
RETURNS boolean
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED COST 50
AS 'MODULE_PATHNAME', 'mlcseq_lacks_labels_at';

CREATE FUNCTION mlcseq_internal.model_problem(tbl regclass, model text) RETURNS text
LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
AS 'MODULE_PATHNAME', 'mlcseq_model_problem';

CREATE OR REPLACE VIEW @extschema@.mlc_taggers WITH (security_barrier) AS
SELECT t.tbl, t.tag_column, t.model, t.mode,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due < 'infinity') AS backlog,
       (SELECT count(DISTINCT q.key) FROM mlcseq.tag_queue AS q
        WHERE q.tagger = t.id AND q.due = 'infinity') AS failed,
       t.text_columns, t.options::jsonb AS options,
       coalesce((SELECT min(q.error) FROM mlcseq.tag_queue AS q
                 WHERE q.tagger = t.id AND q.due = 'infinity'),
                mlcseq_internal.model_problem(t.tbl, t.model)) AS error
FROM mlcseq_internal.taggers() AS t
JOIN pg_class AS c ON c.oid = t.tbl::oid
WHERE pg_has_role(c.relowner, 'USAGE');

CREATE FUNCTION mlcseq_internal.record_author(
    tagged_row anyelement, tag_column name, text_columns name[])
RETURNS boolean
LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_record_author';

CREATE FUNCTION mlcseq_internal.distribute_provenance(tbl regclass, name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET client_min_messages = warning AS $$
DECLARE
    records text;
    table_owner regrole;
    key_type text;
BEGIN
    SELECT format('%s.%I', relnamespace::regnamespace, name), relowner INTO records, table_owner
    FROM pg_class WHERE oid = tbl;
    IF to_regclass(records) IS NOT NULL THEN
        RETURN;
    END IF;
    SELECT format_type(atttypid, atttypmod) ||
           CASE WHEN attcollation <> 0 THEN ' COLLATE ' || attcollation::regcollation ELSE '' END
    INTO key_type
    FROM pg_dist_partition
    JOIN pg_attribute ON attrelid = tbl AND attname = column_to_column_name(tbl, partkey)
    WHERE logicalrelid = tbl AND partkey IS NOT NULL;

    EXECUTE format(
        'CREATE TABLE %s (tagger bigint, content_hash bigint, key_hash bigint, nonce bigint,
             model_hash bigint NOT NULL, key_layout integer, is_auto boolean, shard_key %s,
             PRIMARY KEY (tagger, is_auto, content_hash, key_layout, key_hash, nonce%s))',
        records, coalesce(key_type, 'boolean'), CASE WHEN key_type IS NOT NULL THEN ', shard_key' END);
    EXECUTE format('ALTER TABLE %s OWNER TO %s', records, table_owner);
    EXECUTE format('COMMENT ON TABLE %s IS %L', records, 'who wrote the tags in ' || tbl);
    -- In a distributed schema, Citus has done so.
    IF NOT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = records::regclass) THEN
        PERFORM create_distributed_table(
            records::regclass, CASE WHEN key_type IS NOT NULL THEN 'shard_key' END,
            colocate_with => tbl::text);
    END IF;
END
$$;

CREATE FUNCTION mlcseq_internal.drop_other_provenance(names text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    records regclass;
BEGIN
    FOR records IN
        SELECT oid FROM pg_class JOIN pg_dist_partition ON logicalrelid = oid
        WHERE relname ~ '^mlc_provenance_[0-9]+$' AND relname <> ALL (names)
              AND pg_has_role(relowner, 'USAGE')
    LOOP
        EXECUTE format('DROP TABLE %s', records);
    END LOOP;
END
$$;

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
    model_tables CONSTANT name[] := '{models, versions, chunks, default_model, stopped_taggers}';
    model_table regclass;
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

    -- For the taggers that 1.0.0 installed.
    PERFORM mlcseq_internal.distribute_provenance(t.tbl, 'mlc_provenance_' || t.id)
    FROM mlcseq_internal.taggers() AS t JOIN pg_dist_partition ON logicalrelid = t.tbl;

    -- Roles travel by name, so this mends the copies on a node that lacked one until now.
    FOR model IN SELECT name, owner, grantees FROM mlcseq.models ORDER BY name FOR UPDATE LOOP
        UPDATE mlcseq.models SET owner = model.owner, grantees = model.grantees
        WHERE name = model.name;
    END LOOP;
END
$$;

-- Jobs and queued rows have waited for this update.
CREATE FUNCTION mlcseq.wake_at_commit() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_wake_at_commit';
SELECT mlcseq.wake_at_commit();
DROP FUNCTION mlcseq.wake_at_commit();

SET LOCAL citus.enable_ddl_propagation TO DEFAULT;

