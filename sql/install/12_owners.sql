-- Models follow REASSIGN OWNED, DROP OWNED and DROP ROLE. src/pg/catalog/ownership.h has the rules.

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

CREATE TRIGGER record_owner AFTER INSERT OR UPDATE OF owner OR DELETE ON mlcseq.models
FOR EACH ROW EXECUTE FUNCTION mlcseq.record_owner();

ALTER TABLE mlcseq.models ENABLE ALWAYS TRIGGER record_owner;

