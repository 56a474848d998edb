-- Which rows with NULL labels are unlabelled examples.
\i sql/include/begin.sql

SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
CREATE TABLE mixed AS SELECT *, 'train' AS split, 1 AS weight FROM t;
INSERT INTO mixed VALUES
    ('water the roses', '{garden}', 'test', 1),
    ('a loaf of rye', NULL, 'train', 1), ('oil the brake', NULL, NULL, 2), ('plant roses', NULL, 'train', NULL),
    -- None of the rest counts.
    ('a loaf of rye', NULL, 'train', 1), ('new chain and brake pads', NULL, 'train', 1),
    ('water the roses', NULL, 'train', 1), ('tested', NULL, 'test', 1), ('held out', NULL, 'validation', 1),
    ('weightless', NULL, 'train', 0), ('...', NULL, 'train', 1), (NULL, NULL, 'train', 1);
CREATE FUNCTION counts(query text, options jsonb = '{}')
RETURNS TABLE (rows bigint, unlabelled jsonb, skipped bigint) LANGUAGE sql AS $$
SELECT rows, metrics->'unlabelled_rows', skipped FROM mlc_train('m', query, options =>
    '{"pretrained": "tiny", "validation": 0, "threads": 1}' || options)$$;
SELECT * FROM counts('TABLE mixed');
SELECT * FROM counts('TABLE mixed', '{"max_unlabelled": 0}');
SELECT * FROM counts('TABLE t UNION ALL SELECT word((i % 500)::text), NULL FROM generate_series(1, 2000) AS i',
                     '{"max_unlabelled": 7}');
SELECT * FROM counts($$TABLE mixed UNION ALL VALUES ('heavy', NULL::text[], 'train', -1)$$);

-- Without a pretrained model or a teacher, they are all skipped.
SELECT * FROM train('plain', 'TABLE mixed', '{"validation": 0}');

\i sql/include/end.sql
