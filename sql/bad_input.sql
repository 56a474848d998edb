-- Bad input to mlc_train gets a clear error and stores nothing.
\i sql/include/begin.sql

-- Nothing to train on.
SELECT train('m', 'SELECT body, labels FROM t WHERE false');
SELECT train('m', $$VALUES ('...', '{a}'::text[])$$);
SELECT train('m', 'SELECT body, NULL::text[] FROM t');
SELECT outcome($$SELECT train('m', 'SELECT body, ''{}''::text[] FROM t')$$);

-- The wrong columns.
SELECT train('m', 'SELECT labels, body FROM t');
SELECT train('m', 'SELECT labels[1] AS label, body FROM t');
SELECT train('m', 'SELECT 1 AS id, body, labels FROM t');
SELECT train('m', 'SELECT body, labels, 1 AS key FROM t WHERE false');
\set VERBOSITY terse
SELECT train('m', 'SELECT body FROM t');
SELECT train('m', 'SELECT FROM t');
SELECT train('m', 'SELECT body, labels, body AS title, body AS title FROM t');
SELECT train('m', 'SELECT body, labels, 1 AS title FROM t');
SELECT train('m', 'SELECT body, labels, body AS weight FROM t');
SELECT train('m', 'SELECT body, labels, true AS split FROM t');
\set VERBOSITY default

-- Bad values in a row.
\set SHOW_CONTEXT errors
SELECT mlc_train('m', $$SELECT body, labels, CASE WHEN body ~ 'tyre' THEN 'dev' END AS split FROM t$$);
\set SHOW_CONTEXT never
SELECT weight, outcome(format('SELECT train(''m'', %L)',
                              format('SELECT body, labels, %s AS weight FROM t', weight)))
FROM unnest(ARRAY['-1', $$'NaN'::float8$$, $$'NaN'::numeric$$, $$'Infinity'::real$$, '1e30', '1e400',
                  '0']) AS weight;
SELECT outcome($$SELECT train('m', 'SELECT body, repeat(''x'', 100000) FROM t')$$) AS long_label,
       outcome($$SELECT train('m', 'SELECT ''a'', array_agg(i) FROM generate_series(1, 20000) i')$$)
           AS many_labels;

-- Bad options.
SELECT options, outcome(format('SELECT train(''m'', ''TABLE t'', %L)', options))
FROM unnest(ARRAY['{"cost": 0}', '{"cost": -1}', '{"cost": 1e30}', '{"cost": "NaN"}',
                  '{"validation": 1}', '{"threads": -1}', '{"seed": 0.5}', '{"max_chars": 0}',
                  '{"effort": "hard"}', '{"label_separator": 1}', '[]', '3']) AS options;
SELECT train('m', 'TABLE t', '{"validaton": 0}');
SELECT outcome($$SELECT mlc_train('m', 'TABLE t', 'magic')$$);

-- Bad names.
SELECT train(NULL, 'TABLE t');
SELECT train('my model', 'TABLE t');
SELECT train('m@2', 'TABLE t');
SELECT outcome(format('SELECT train(%L, ''TABLE t'')', name))
FROM unnest(ARRAY['', '../m', 'm''; --', repeat('m', 64)]) AS name;

SELECT mlc_train('m');

SELECT * FROM stored_rows;

-- The longest name leaves room for a whole chunk.
SELECT * FROM train('A-b_c.' || repeat('9', 57), 'SELECT body, labels FROM generated');
SELECT cardinality(mlc_predict(body, 2)) FROM generated WHERE id = 1;

\i sql/include/end.sql
