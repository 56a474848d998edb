-- Citus. src/pg/catalog/citus.h has the rest. None of this has any effect without that extension.

-- Citus would otherwise hide shards from its look-ups in pg_class.
ALTER FUNCTION mlcseq.check_new_trigger() SET citus.show_shards_for_app_name_prefixes = '*';

-- A distributed table's provenance has to move with its shards, so it is kept in a table that is
-- distributed along with it. That has the columns of mlcseq.tag_provenance, and the row's key.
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

CREATE FUNCTION @extschema@.mlc_distribute() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET citus.enable_unsafe_triggers = on -- for the triggers owner_only
SET client_min_messages = warning -- or Citus advises the truncation that is done here
AS $$
DECLARE
    -- The others are needed only on the coordinator.
    model_tables CONSTANT name[] :=
        '{models, versions, chunks, examples, default_model, stopped_taggers}';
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
    ELSIF (SELECT extnamespace = 'mlcseq'::regnamespace FROM pg_extension WHERE extname = 'mlcseq') THEN
        RAISE feature_not_supported USING
            MESSAGE = 'cannot distribute the models of an extension that is in the schema mlcseq',
            DETAIL = 'Only that schema''s privileges would keep the workers'' copies private.',
            HINT = 'Export the models, and create the extension in another schema.';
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

COMMENT ON FUNCTION @extschema@.mlc_distribute()
IS 'keep a copy of the models on every node of a Citus cluster';

-- mlc_tag_batch for one shard; src/pg/batch/shards.h describes the answer. A call that is given the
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

GRANT EXECUTE ON ROUTINE mlcseq_internal.tag_shard, mlcseq_internal.backfill_shard,
                         mlcseq_internal.distribute_provenance,
                         mlcseq_internal.drop_other_provenance TO PUBLIC;
