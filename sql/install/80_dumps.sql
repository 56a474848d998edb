-- pg_dump reads and restores the private tables through two that are public and always empty.
-- src/pg/dump/dump.h has the rules.

CREATE TABLE mlcseq_internal.model_dump (fields text[] CONSTRAINT stays_empty CHECK (false));
CREATE TABLE mlcseq_internal.tagger_dump (fields text[] CONSTRAINT stays_empty CHECK (false));

CREATE FUNCTION mlcseq_internal.dump_models() RETURNS SETOF text[]
LANGUAGE c STABLE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_dump_models';

CREATE FUNCTION mlcseq_internal.dump_taggers() RETURNS SETOF text[]
LANGUAGE c STABLE PARALLEL UNSAFE
AS 'MODULE_PATHNAME', 'mlcseq_dump_taggers';

-- pg_dump puts the filter after "SELECT fields FROM table". Called in FROM, the function would
-- have its whole result written to a temporary file.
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

-- A restore with --disable-triggers would otherwise fail on those tables.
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

