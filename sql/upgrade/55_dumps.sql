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
        EXECUTE format('REVOKE ALL ON mlcseq.tag_provenance, mlcseq.stopped_taggers, mlcseq.examples,'
                       ' mlcseq_internal.model_dump, mlcseq_internal.tagger_dump FROM %s', role_name);
    END LOOP;
END
$$;

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mlcseq_internal TO PUBLIC;
GRANT USAGE ON SCHEMA mlcseq_internal TO PUBLIC;
GRANT SELECT, INSERT ON mlcseq_internal.model_dump, mlcseq_internal.tagger_dump TO PUBLIC;

