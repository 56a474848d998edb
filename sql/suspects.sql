-- mlc_suspects finds wrong and missing labels by out-of-fold scores.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- Six topics of ten words each, and a wrong label in every hundredth row.
CREATE TABLE notes AS
SELECT id, 'topic' || (id + 3 * (id % 100 = 1)::int) % 6 AS label,
       (SELECT string_agg(word(id % 6 || '/' || ascii(md5(id || '/' || n)) % 10), ' ')
        FROM generate_series(1, 5) AS n) || ' ' || word('noise' || id % 37) AS body
FROM generate_series(1, 600) AS id;
\set query '''SELECT body, label, id FROM notes'''
SELECT * FROM train('m', :query);
CREATE FUNCTION suspects(model text, query text, n bigint, options jsonb = NULL) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(concat_ws(' ', id, label, problem), ', ' ORDER BY id COLLATE "C", problem)
FROM mlc_suspects(model, query, n, options)$$;

-- It stores nothing. Every split is checked, and rows that training skips do not shift the ids.
SELECT count AS before FROM stored_rows \gset
BEGIN READ ONLY;
SELECT suspects('m', :query, 6);
ROLLBACK;
SELECT suspects('m', $$SELECT '' AS body, 'topic1' AS label, 0 AS id, 'train' AS split UNION ALL
                       SELECT 'a text', NULL, 0, 'train' UNION ALL
                       SELECT body, label, id, (ARRAY['test', 'validation'])[id % 3] FROM notes$$, 6);
SELECT count = :before AS stored_nothing FROM stored_rows;
SELECT count(*) FILTER (WHERE score > 0.5) AS likely, bool_and(score <= 1) AS in_range,
       bool_and(s.body = n.body) AS have_their_texts,
       array_agg(s.id ORDER BY score DESC, ordinality) = array_agg(s.id ORDER BY ordinality) AS are_in_order
FROM mlc_suspects('m', :query, 1e18::bigint) WITH ORDINALITY AS s JOIN notes AS n ON n.id::text = s.id;
SELECT id, label FROM mlc_suspects('m', 'SELECT body, label FROM notes WHERE id < 100', 1);

-- Copies of a wrong row do not vouch for it. Copies that disagree are found, even in unknown words.
\set clean '''SELECT body, label, id FROM notes WHERE id % 100 <> 1 UNION ALL '''
SELECT suspects('m', :clean || 'SELECT body, label, -n FROM notes, generate_series(1, 3) AS n WHERE id = 1', 3);
SELECT suspects('m', :clean || $$SELECT body, 'topic5', -1 FROM notes WHERE id = 2$$, 1);
SELECT suspects('m', :clean || $$VALUES ('quite other words', 'topic1', -1), ('Quite other words!', 'topic2', -2)$$, 2);
SELECT suspects('m', :clean || $$SELECT 'quite other words', 'topic' || (n = 1)::int, -n FROM generate_series(1, 5) AS n$$, 1);

-- A label's only row is not suspect for that, but a row with no label can lack one.
SELECT count(*) FROM mlc_suspects('m', :clean || $$VALUES ('quite other words', 'rare', -1)$$) WHERE id = '-1';
SELECT suspects('m', $$SELECT body, CASE id WHEN 2 THEN '[]' ELSE label END, id FROM notes WHERE id % 100 <> 1$$, 1);

-- Several labels a row, also from a junction join.
CREATE TABLE several AS
SELECT a.id, a.body || ' ' || b.body AS body,
       CASE a.id WHEN 10 THEN ARRAY[a.label] WHEN 20 THEN ARRAY[a.label, b.label, 'topic5']
                 ELSE ARRAY[a.label, b.label] END AS labels
FROM notes AS a JOIN notes AS b ON b.id = a.id + 1 + a.id / 6 % 5 WHERE a.id % 100 <> 1 AND b.id % 100 <> 1;
SELECT id, labels FROM several WHERE id IN (10, 20) ORDER BY id;
SELECT suspects('m', 'SELECT body, labels, id FROM several', 2);
SELECT suspects('m', 'SELECT body, unnest(labels), id FROM several', 2);

-- With a hierarchy, a label's parent is neither wrong nor missing, and a wrong path is reported once.
SELECT labels FROM mlc_train('tree', :query, taxonomy =>
    $$SELECT 'topic' || n AS label, 'family' || n / 3 AS parent FROM generate_series(0, 5) AS n$$);
\set families '''SELECT body, ARRAY[label, CASE WHEN id <> 8 THEN ''''family'''' || right(label, 1)::int / 3 END], id FROM notes'''
SELECT suspects('tree', :families || ' WHERE id < 101', 2);
SELECT count(*) FROM mlc_suspects('tree', :families, 1000) WHERE id = '8' AND score > 0.5;
SELECT suspects('m', :families || ' WHERE id % 100 <> 1', 1) AS without_hierarchy;
SELECT count(*) FROM mlc_suspects('tree', $$SELECT body, CASE WHEN id IN (2, 9, 14, 21) THEN 'family' || id % 6 / 3 ELSE label END, id
                                            FROM notes WHERE id % 100 <> 1$$) WHERE score > 0.5;

-- The recipe's options apply, and the call's are laid over them. A neural or imported model has plain ones.
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT rows FROM train('encoded', :query || ' LIMIT 30', '{"pretrained": "tiny", "teacher": "m", "max_seconds": 1000}');
SELECT suspects('encoded', :query || ' WHERE id < 300', 3);
SELECT mlc_drop('tiny');
SELECT suspects('encoded', :query, 6);
SELECT suspects('encoded', :query, 6, '{"pretrained": null}');
SELECT rows FROM mlc_train('neural', $$VALUES ('a b', 'x;y'), ('c d', 'y')$$, 'sgm', options =>
    '{"embedding_size": 4, "encoder_size": 4, "decoder_size": 4, "epochs": 1, "min_steps": 0, "label_separator": ";"}');
SELECT suspects('neural', $$SELECT body, array_to_string(labels, ';'), id FROM several$$, 2, 'null');
SELECT mlc_import('imported', $$SELECT * FROM mlc_export('m')$$);
SELECT suspects('imported', :query, 6);
SELECT suspects('m', :query, 6, '{"preset": "paper"}');

-- A label that was merged into the right one is no longer wrong, and others have their new names.
SELECT mlc_relabel('imported', 'topic4', 'topic1'), mlc_relabel('imported', 'topic2', 'renamed');
SELECT suspects('imported', :query, 4);

-- So is one that the taxonomy replaced.
SELECT FROM mlc_train('replaced', :query, taxonomy => $$SELECT 'topic4' AS label, 'topic1' AS replaced_by$$);
SELECT suspects('replaced', :query, 4);

-- Few rows, or none.
SELECT rows, outcome(format('SELECT mlc_suspects(%L, %L)', 'm', 'TABLE t LIMIT ' || rows)) FROM generate_series(0, 6) AS rows;
SELECT count(*) FROM mlc_suspects('m', :query, 0);
SELECT mlc_suspects('m', :query, -1);
SELECT mlc_suspects('m', :query, options => '{"teacher": "m"}');
SELECT mlc_suspects('m', :query, options => '{"members": [{"method": "sgm"}]}');
SELECT mlc_suspects('m', :query, options => '[]');
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT mlc_suspects('tiny', :query);

-- A grant allows a review. Suspects take the owner, and the right to train.
CREATE ROLE regress_mlc_checker;
GRANT USAGE ON SCHEMA test TO regress_mlc_checker;
GRANT SELECT ON t TO regress_mlc_checker;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mlc_checker;
CREATE VIEW outcomes AS
SELECT outcome($$SELECT mlc_review('m', 'TABLE t')$$) AS review, outcome($$SELECT mlc_suspects('m', 'TABLE t')$$) AS suspects,
       outcome($$SELECT mlc_suspects('own', 'TABLE t')$$) AS own, outcome($$SELECT mlc_suspects('own', 'SELECT body, label FROM notes')$$) AS unreadable;
GRANT SELECT ON outcomes TO regress_mlc_checker;
SET ROLE regress_mlc_checker;
SELECT rows FROM train('own', 'TABLE t');
TABLE outcomes;
RESET ROLE;
SELECT mlc_grant('m', 'regress_mlc_checker');
SET ROLE regress_mlc_checker;
TABLE outcomes;
RESET ROLE;
REVOKE CREATE ON DATABASE :"DBNAME" FROM regress_mlc_checker;
SET ROLE regress_mlc_checker;
TABLE outcomes;
RESET ROLE;
DROP OWNED BY regress_mlc_checker;
DROP ROLE regress_mlc_checker;

\i sql/include/end.sql
