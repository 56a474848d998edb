-- Copies and near copies of learnt texts are never measured as if they were new.
\i sql/include/begin.sql

-- Nothing in a text tells its label, so only a copy could be predicted.
CREATE TABLE tickets AS
SELECT n * 3 + copy AS id, n, copy, 'queue' || get_byte(sha256(int4send(n)), 0) % 10 AS label,
       (SELECT string_agg(word(n || '/' || i), ' ') FROM generate_series(1, 5) AS i) AS body
FROM generate_series(1, 400) AS n, generate_series(0, 2) AS copy;
CREATE FUNCTION reported(text_column text, split text = 'NULL::text')
RETURNS TABLE (measured_on text, is_chance boolean) LANGUAGE sql AS $$
    SELECT metrics ->> 'measured_on', (metrics -> 'p@1')::float8 < 0.25
    FROM mlc_train('m', format('SELECT %s, label, %s AS split FROM tickets', text_column, split))
$$;

SET client_min_messages = warning;
SELECT kind, reported.*
FROM (VALUES ('the same', 'body'),
             ('a number', $$'Ticket ' || id || ': ' || body$$),
             ('an id and a date', $$'INC' || 100000 + id || ' ' || date '2020-01-01' + id || ' ' || body || ' ' || body$$),
             ('two words and an id', $$left(body, 17) || ' #' || 100000 + id$$),
             ('one word', $$body || ' ' || ('{thanks,please,urgent}'::text[])[copy + 1]$$),
             ('a UUID', $$body || ' ref ' || md5(id::text)::uuid$$),
             ('a signature', $$body || ('{" Thanks, Ann Lee"," Regards, Bob Stone",""}'::text[])[copy + 1]$$),
             ('a reference or none', $$CASE copy WHEN 0 THEN '' ELSE 'Re: Ticket #' || id || ': ' END || body$$),
             ('one word more', $$body || repeat(' again', copy % 2)$$)) AS v (kind, text_column),
     reported(text_column);

-- That holds for the user's splits too. Without a new test row, the held-out rows are reported.
SELECT * FROM reported($$body || ' #' || id$$, $$CASE WHEN id % 4 = 0 THEN 'validation' END$$);
SELECT * FROM reported($$body || ' #' || id$$, $$CASE WHEN id % 4 = 0 THEN 'test' END$$);
RESET client_min_messages;
SELECT * FROM reported($$body || ' #' || id$$, $$CASE WHEN id % 4 = 0 OR n > 300 THEN 'test' END$$);

-- An evaluation passes over the rows that were learnt, in any order and with any number.
SELECT metric, round(value::numeric, 0) AS value
FROM mlc_evaluate('m', $$SELECT body || ' #' || id + 5000, label FROM tickets ORDER BY id$$)
WHERE metric IN ('rows', 'p@1');
SELECT value FROM mlc_evaluate('m', $$SELECT '[Ticket ' || id || '] Re: ' || body, label FROM tickets$$) WHERE metric = 'rows';
SELECT sum(support) FROM mlc_evaluate_labels('m', 'SELECT upper(body), label FROM tickets ORDER BY id DESC');
SELECT metric, round(value::numeric, 0) AS value
FROM mlc_evaluate('m', 'SELECT body, label FROM tickets WHERE n <= 10') WHERE metric IN ('rows', 'p@1');

-- Texts that fill in one template for each label are what new rows will be like.
SET client_min_messages = warning;
SELECT metrics -> 'p@1' AS "p@1"
FROM mlc_train('log', $$SELECT 'disk ' || word(label) || ' failed at block ' || id, label FROM tickets$$);

-- So is a rare label's row that fills in a common one's template. To leave it out would hide the error.
SELECT metrics -> 'rows' AS measured
FROM mlc_train('log', $$SELECT 'the disk named ' || word(label) || ' failed at block ' || id || ' of host' || id,
                               CASE WHEN id % 23 = 0 THEN 'other' ELSE label END, CASE WHEN id % 6 = 0 THEN 'test' END AS split
                        FROM tickets$$);

\i sql/include/end.sql
