-- A model follows the transaction that trains it, and no remembered name goes stale.
\i sql/include/begin.sql

CREATE FUNCTION make(model text, label text) RETURNS int LANGUAGE sql AS
$$SELECT version FROM train(model, format('SELECT body, %L FROM t', label))$$;

BEGIN;
SELECT make('m', 'rolled back');
SELECT mlc_predict('loaf');
ROLLBACK;
SELECT * FROM stored_rows;
SELECT outcome($$SELECT mlc_predict('loaf', 1, 'm')$$);

-- The same name and number, with other contents.
SELECT make('m', 'first');
SELECT mlc_predict('loaf', 1, 'm@1');

BEGIN ISOLATION LEVEL REPEATABLE READ;
SAVEPOINT before;
SELECT make('m', 'second');
SELECT mlc_predict('loaf');
ROLLBACK TO before;
SELECT mlc_predict('loaf');
SELECT mlc_drop('m');
SELECT outcome($$SELECT mlc_predict('loaf')$$);
ROLLBACK TO before;
SELECT mlc_predict('loaf');
COMMIT;

-- A cursor keeps the version that it started with.
BEGIN;
DECLARE early CURSOR FOR SELECT mlc_predict(body) FROM t;
FETCH early;
SELECT make('m', 'second');
SELECT mlc_predict('loaf');
FETCH early;
SELECT mlc_drop('m');
FETCH early;
ROLLBACK;

-- PL/pgSQL keeps the state of one expression for a whole transaction.
SELECT make('other', 'other');
DO $$
DECLARE
    step text;
    labels text[];
BEGIN
    FOREACH step IN ARRAY '{start,train,failed,default,setting,commit,rollback}'::text[] LOOP
        CASE step
        WHEN 'train' THEN PERFORM make('m', 'second');
        WHEN 'failed' THEN
            BEGIN
                PERFORM make('m', 'undone');
                RAISE EXCEPTION '%', mlc_predict('loaf');
            EXCEPTION WHEN raise_exception THEN
                RAISE NOTICE 'inside: %', SQLERRM;
            END;
        WHEN 'default' THEN PERFORM mlc_set_default('other');
        WHEN 'setting' THEN SET LOCAL mlcseq.model = 'm@1';
        WHEN 'commit' THEN COMMIT;
        WHEN 'rollback' THEN PERFORM make('other', 'undone'); ROLLBACK;
        ELSE NULL;
        END CASE;
        labels := mlc_predict('loaf');
        RAISE NOTICE '%: %', step, labels;
    END LOOP;
END
$$;

PREPARE ask AS SELECT mlc_predict('loaf', 1, 'm');
EXECUTE ask;
SELECT make('m', 'third');
EXECUTE ask;

-- A read-only transaction fails before the query runs, and can still predict and evaluate.
SET default_transaction_read_only = on;
SELECT mlc_train('m', 'SELECT body, 1 / 0 FROM t');
SELECT mlc_drop('m');
SELECT mlc_set_default('m');
SELECT mlc_predict('loaf'), value FROM mlc_evaluate('m', 'TABLE t') WHERE metric = 'rows';
RESET default_transaction_read_only;

\i sql/include/end.sql
