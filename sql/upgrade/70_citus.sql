CREATE OR REPLACE FUNCTION @extschema@.mlc_distribute() RETURNS void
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

