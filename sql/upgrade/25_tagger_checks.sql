CREATE FUNCTION mlcseq_internal.tagger_ids() RETURNS TABLE (id bigint, tbl oid)
LANGUAGE c STABLE PARALLEL SAFE ROWS 10
AS 'MODULE_PATHNAME', 'mlcseq_tagger_ids';

CREATE OR REPLACE FUNCTION mlcseq.check_new_trigger() RETURNS event_trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    tables oid[];
    ids text[]; -- of the taggers whose links they watch
    table_name name;
BEGIN
    SELECT array_agg(t.tgrelid),
           array_agg(split_part(encode(t.tgargs, 'escape'), E'\\000', 1))
               FILTER (WHERE p.proname = 'watch_link')
    INTO tables, ids
    FROM pg_event_trigger_ddl_commands() AS command
    JOIN pg_trigger AS t ON t.tableoid = command.classid AND t.oid = command.objid
    JOIN pg_proc AS p ON p.oid = t.tgfoid
    WHERE p.proname IN ('tag_row', 'follow_row', 'watch_link')
          AND p.pronamespace = 'mlcseq_internal'::regnamespace;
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
    WHERE NOT pg_has_role(c.relowner, 'USAGE') AND (other.id::text = ANY (ids) OR other.id IN (
        SELECT own.id FROM mlcseq_internal.tagger_ids() AS own WHERE own.tbl = ANY (tables)));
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

