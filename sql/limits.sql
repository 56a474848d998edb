-- The administrator's limits on training.
\i sql/include/begin.sql

CREATE FUNCTION refusal(query text, options jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    PERFORM train('m', query, options);
    RETURN 'trained';
EXCEPTION WHEN configuration_limit_exceeded THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN substring(hint FROM 'mlcseq\.\w+');
END
$$;

SELECT refusal('TABLE t', '{"threads": 5}');
SELECT name, current_setting(name), context FROM pg_settings WHERE name LIKE 'mlcseq.%' ORDER BY name;

CREATE VIEW many_labels AS
SELECT word(i::text) || ' ' || word((i / 10)::text) AS body, i AS label
FROM generate_series(1, 100000) AS i;

SET mlcseq.max_training_memory = '1MB';
SELECT refusal('TABLE many_labels');
SELECT * FROM stored_rows;
SELECT count(*) AS left_behind FROM pg_backend_memory_contexts WHERE name = 'mlcseq training';

-- Either end is right, as long as the server is still there.
SET mlcseq.max_training_memory = '64MB';
SELECT refusal('TABLE many_labels', '{"effort": "fast", "validation": 0}')
       IN ('trained', 'mlcseq.max_training_memory') AS finishes_or_says_why;

SET mlcseq.max_threads = 5;
SELECT refusal('TABLE t', '{"threads": 5}');

-- The default number of threads stays within the limit.
SET mlcseq.max_threads = 1;
SELECT refusal('TABLE t');

\i sql/include/end.sql
