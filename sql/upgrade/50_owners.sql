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

    -- A Citus worker that has yet to get its shard must not read the others'.
    IF pg_relation_size(models) = 0 THEN
        RETURN;
    END IF;
    FOR model IN EXECUTE format(
        'SELECT name, rolname FROM %s JOIN pg_roles AS r ON r.oid = owner::oid', models)
    LOOP
        EXECUTE format('CREATE TYPE mlcseq_models.%I', model.name);
        EXECUTE format('ALTER TYPE mlcseq_models.%I OWNER TO %I', model.name, model.rolname);
    END LOOP;
END
$$;

