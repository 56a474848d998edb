-- The links behind mlc_hierarchy: who sees them, and that they come and go with their version.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE VIEW sizes AS
SELECT name, version, count(*) AS links, count(*) - count(parent) AS roots
FROM mlc_hierarchy GROUP BY 1, 2 ORDER BY 1, 2;

-- More links than one INSERT writes, and two labels of 1,000 bytes that hardly compress.
CREATE FUNCTION long_label(seed text) RETURNS text LANGUAGE sql RETURN
(SELECT left(string_agg(encode(sha256(convert_to(seed || i, 'UTF8')), 'base64'), '' ORDER BY i), 1000)
 FROM generate_series(1, 30) AS i);
CREATE TABLE tree AS
SELECT i::text AS label, nullif(i / 10, 0)::text AS parent FROM generate_series(1, 9000) AS i
UNION ALL VALUES ('baking', '1'), ('cycling', '1'), ('garden', '1'), ('garden', '2'),
                 (long_label('parent'), NULL), (long_label('child'), long_label('parent'));
SELECT labels FROM mlc_train('m', 'TABLE t', taxonomy => 'TABLE tree');
CREATE FUNCTION differences(model text) RETURNS bigint LANGUAGE sql AS $$
    WITH stored AS (SELECT label, parent FROM mlc_hierarchy JOIN mlc_models USING (name, version)
                    WHERE name = model)
    SELECT count(*)
    FROM ((TABLE stored EXCEPT ALL TABLE tree) UNION ALL (TABLE tree EXCEPT ALL TABLE stored)) AS _
$$;
SELECT differences('m');

-- A rerun and an import have links of their own. A flat model and a rollback leave none.
SELECT version FROM mlc_train('m');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m')$$);
SELECT differences('copy'),
       ARRAY(SELECT p::text FROM mlc_predict_paths('roses', 5, 'copy') AS p) =
       ARRAY(SELECT p::text FROM mlc_predict_paths('roses', 5, 'm') AS p) AS same_paths;
SELECT version FROM mlc_train('flat', 'TABLE t');
BEGIN;
SELECT version FROM mlc_train('m');
ROLLBACK;
TABLE sizes;

-- Another role sees them once it may use the model, and not even through a function before.
CREATE ROLE regress_mlc_reader;
GRANT USAGE ON SCHEMA test TO regress_mlc_reader;
CREATE FUNCTION peek(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS
$$BEGIN RAISE EXCEPTION 'saw %', $1; END$$;
SET ROLE regress_mlc_reader;
SELECT count(*) FROM mlc_hierarchy WHERE peek(label);
RESET ROLE;
SELECT mlc_grant('copy', 'regress_mlc_reader');
SET ROLE regress_mlc_reader;
SELECT DISTINCT name FROM mlc_hierarchy;
RESET ROLE;
DROP OWNED BY regress_mlc_reader;
DROP ROLE regress_mlc_reader;

SELECT mlc_drop('m@1');
TABLE sizes;
SELECT mlc_drop('m'), mlc_drop('copy'), mlc_drop('flat');
SELECT * FROM stored_rows;

\i sql/include/end.sql
