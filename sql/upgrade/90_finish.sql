-- Jobs and queued rows have waited for this update.
CREATE FUNCTION mlcseq.wake_at_commit() RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'mlcseq_wake_at_commit';
SELECT mlcseq.wake_at_commit();
DROP FUNCTION mlcseq.wake_at_commit();

SET LOCAL citus.enable_ddl_propagation TO DEFAULT;

