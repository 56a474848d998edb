-- The limits that docs/sql.md lists, each at its edge and past it, and the administrator's limits.
\i sql/include/begin.sql

-- "ok", or the SQLSTATE and the end of the message.
CREATE FUNCTION verdict(statement text) RETURNS text LANGUAGE plpgsql
SET client_min_messages = warning AS $$
BEGIN
    EXECUTE statement;
    RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || right(SQLERRM, 60);
END
$$;

CREATE FUNCTION training(query text, options jsonb = '{}', taxonomy text = NULL) RETURNS text
LANGUAGE sql RETURN verdict(format($$SELECT mlc_train('edge', %L, NULL, %L, %L)$$, query, taxonomy,
                                   '{"effort": "fast", "validation": 0}' || options));

-- A row, and then more than could ever be read. Only a prompt refusal ends such a query.
CREATE FUNCTION endless(first_row text) RETURNS text LANGUAGE sql
RETURN first_row || $$ UNION ALL SELECT 'word', ARRAY[generate_series(1, 1e15)::text]$$;

\pset format unaligned
\pset tuples_only on

-- A model's name.
SELECT bytes, verdict(format($$SELECT mlc_train(%L, 'TABLE t')$$, repeat('m', bytes)))
FROM unnest('{63,64}'::int[]) AS bytes;

-- A label is measured in bytes, after trimming.
SELECT training($$SELECT 'word', ' ' || repeat(U&'\00E9', 500) || ' '$$);
SELECT training(endless($$SELECT 'word', ARRAY[repeat(U&'\00E9', 500) || 'x']$$));
SELECT training('TABLE t', taxonomy => $$SELECT repeat('x', 1001) AS label$$);

-- Labels on one row, however they are given.
CREATE FUNCTION numbers(count int) RETURNS text[] LANGUAGE sql
RETURN ARRAY(SELECT generate_series(1, count)::text);
SELECT training($$SELECT 'word', numbers(10000)$$);
SELECT training(endless($$SELECT 'word', numbers(10001)$$));
SELECT training($$SELECT 'word', to_jsonb(numbers(10001))$$);
SELECT training($$SELECT 'word', repeat('a,', 10001)$$, '{"label_separator": ","}');
SELECT verdict(format($$SELECT mlc_evaluate('edge', %L)$$, endless($$SELECT 'word', numbers(10001)$$)));

-- Depth, from a taxonomy and from paths.
SELECT depth,
       training($$SELECT 'word', '1'$$, taxonomy => format(
           'SELECT i AS label, i - 1 AS parent FROM generate_series(2, %s) AS i', depth))
FROM unnest('{64,65,20000}'::int[]) AS depth;
SELECT depth, left(training(format($$SELECT 'word', repeat('a/', %s) || 'a'$$, depth - 1),
                            '{"path_separator": "/"}'), 5)
FROM unnest('{64,65,500}'::int[]) AS depth;

-- A long text is cut, not refused.
SELECT max_chars, training('TABLE t', jsonb_build_object('max_chars', max_chars))
FROM unnest('{1000001,1000000}'::int[]) AS max_chars;
SELECT spaces, mlc_predict(repeat(' ', spaces) || 'roses' || repeat(' chain', 1000000), 1, 'edge')
FROM unnest('{999995,1000000}'::int[]) AS spaces;

-- Any k costs no more than all the labels do. Paths multiply where labels have two parents.
SELECT cardinality(mlc_predict('loaf chain roses', 9223372036854775807, 'edge'));
SELECT verdict($$SELECT mlc_predict('loaf', -1, 'edge')$$);
SELECT training($$SELECT 'word', '40a'$$, taxonomy => $$
    SELECT i || side AS label, i - 1 || parent AS parent
    FROM generate_series(22, 40) AS i, unnest('{a,b}'::text[]) AS side, unnest('{a,b}'::text[]) AS parent$$);
SELECT count(*) FROM mlc_predict_paths('word', 9223372036854775807, 'edge');

-- The beam, in a call and in training. The generating methods' tests have their lower limits.
SELECT beam, verdict(format($$SELECT mlc_predict('word', 1, 'edge', '{"beam": %s}')$$, beam)),
       training('TABLE t', jsonb_build_object('beam', beam))
FROM unnest('{10000,10001}'::int[]) AS beam;

-- Members, ranks, and the options' size.
SELECT count, training('TABLE t', jsonb_build_object('members', array_fill('{}'::jsonb, ARRAY[count])))
FROM unnest('{16,17}'::int[]) AS count;
SELECT verdict(format($$SELECT mlc_evaluate('edge', 'TABLE t', %L)$$, jsonb_build_object('k', k)))
FROM (VALUES ('{1000}'), ('{1001}'), (numbers(100)::int[]), (numbers(101)::int[])) AS ranks (k);
SELECT count, verdict(format($$SELECT mlc_predict('loaf', 1, 'edge', jsonb_build_object(
                                   'deny', array_fill(repeat('x', 1000), ARRAY[%s])))$$, count))
FROM unnest('{4170,4180}'::int[]) AS count;

-- Versions.
UPDATE mlcseq.models SET last_version = 2147483646 WHERE name = 'edge';
SELECT training('TABLE t') FROM generate_series(1, 2);

SELECT count(mlc_drop(name)) FROM mlc_models;
\pset format aligned
\pset tuples_only off

-- Threads and memory.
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
SELECT name, CASE WHEN name = 'mlcseq.simd' THEN boot_val ELSE current_setting(name) END AS current_setting,
       context
FROM pg_settings WHERE name LIKE 'mlcseq.%' ORDER BY name;

CREATE VIEW many_labels AS
SELECT word(i::text) || ' ' || word((i / 10)::text) AS body, i AS label
FROM generate_series(1, 100000) AS i;

SET mlcseq.max_training_memory = '1MB';
SELECT refusal('TABLE many_labels');
SELECT refusal(endless('TABLE t'));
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
