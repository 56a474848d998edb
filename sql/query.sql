-- The training query: what it may do, and its optional columns.
\i sql/include/begin.sql

-- It is one statement that only reads.
SELECT train('m', 'TABLE t; TABLE t');
SELECT train('m', 'DELETE FROM t RETURNING body, labels');
CREATE SEQUENCE counter;
CREATE FUNCTION sneak() RETURNS text LANGUAGE sql AS $$DELETE FROM t; SELECT 'gone'$$;
SELECT query, outcome(format('SELECT train(''m'', %L)', query)) FROM unnest(ARRAY[
    '', 'COMMIT', 'DROP TABLE t', 'EXPLAIN TABLE t', 'SELECT * INTO copy FROM t',
    'SELECT * FROM t FOR UPDATE', 'WITH d AS (DELETE FROM t RETURNING *) TABLE d',
    'SELECT sneak(), labels FROM t', $$SELECT body, nextval('counter') FROM t$$,
    $$SELECT name, name FROM mlc_train('inner', 'TABLE t')$$, 'SELEC 1', 'TABLE absent',
    'SELECT body, 1 / (cardinality(labels) - 2) FROM t', 'SELECT body, $1 FROM t']) AS query;
SELECT (SELECT count(*) FROM t) AS rows_left, count AS stored FROM stored_rows;

-- Neither its read-only mode nor its settings outlast it, even after an error.
BEGIN;
SELECT outcome($$SELECT train('m', 'SELECT sneak(), labels FROM t')$$);
SELECT * FROM train('m', $$SELECT body, set_config('work_mem', '77kB', false) FROM t;$$);
SELECT current_setting('transaction_read_only') AS read_only,
       current_setting('work_mem') = '77kB' AS leaked, current_setting('search_path') AS path;
-- It sees temporary tables and uncommitted rows.
CREATE TEMP TABLE draft ON COMMIT DROP AS TABLE t;
INSERT INTO draft VALUES ('cast on forty stitches', '{knitting}');
SELECT * FROM train('m', 'TABLE draft');
COMMIT;
SELECT mlc_predict('stitches', 1);

-- Weights: the heavier of two rows wins, 0 skips a row, and NULL means 1.
CREATE TABLE disputed (body text, label text, weight numeric);
INSERT INTO disputed VALUES ('bank', 'river', 1), ('bank', 'money', 9), ('bank', 'plane', 0);
SELECT * FROM train('m', 'TABLE disputed');
SELECT mlc_predict('bank', 1);
SELECT * FROM train('m', 'SELECT body, label, (10 - weight)::int AS weight FROM disputed WHERE weight > 0');
SELECT mlc_predict('bank', 1);
SELECT * FROM train('base', 'TABLE t');
CREATE FUNCTION same_as_base(weight text) RETURNS boolean LANGUAGE sql AS $$
    SELECT train('m', format('SELECT *, %s AS weight FROM t', weight));
    SELECT digest('m') = digest('base');
$$;
SELECT weight, same_as_base(weight)
FROM unnest('{1::int2,1,1::int8,1::real,1::float8,1.0,NULL::int,2,length(body)}'::text[]) AS weight;

-- Splits decide what the metrics are measured on.
CREATE TYPE part AS ENUM ('train', 'validation', 'test');
SELECT split, metrics ->> 'measured_on' AS measured_on, (metrics ->> 'p@1')::float8 > 0.9 AS good,
       (metrics -> 'rows')::int = (SELECT count(*) FROM generated WHERE held_out) AS on_those_rows
FROM unnest(ARRAY['NULL', $$'test'::part$$, $$'validation'::char(12)$$]) AS split,
     mlc_train('m', format('SELECT body, labels, CASE WHEN held_out THEN %s END AS split
                            FROM generated', split));
SELECT metrics FROM mlc_train('m', 'SELECT body, labels FROM generated', options => '{"validation": 0}');

-- A ratio that is undefined is stored as null.
SELECT metrics -> 'rows' AS rows, metrics -> 'r@1' AS recall
FROM mlc_train('m', $$SELECT *, 'train' AS split FROM t UNION ALL SELECT 'loaf', '{}', 'test'$$);

\i sql/include/end.sql
