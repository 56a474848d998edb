-- mlc_review picks unlabelled rows, and a query may have a column id.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- Training and evaluation ignore the id, whatever its type. The first two columns go by position.
SELECT * FROM train('plain', 'TABLE t');
SELECT * FROM train('with_id', 'SELECT body, labels, point(random(), 1) AS id FROM t');
SELECT digest('plain') = digest('with_id') AS is_same_model;
SELECT count(*) AS differences FROM (
    SELECT * FROM mlc_evaluate('plain', 'SELECT body, labels, body AS id FROM t')
    EXCEPT SELECT * FROM mlc_evaluate('plain', 'TABLE t')) AS d;
SELECT * FROM train('keys', 'SELECT body, length(labels[1]) AS id FROM t');
SELECT labels_of('keys');
SELECT * FROM train('keys', 'SELECT body, length(labels[1]), 7 AS id FROM t');
SELECT train('keys', 'SELECT body, labels, 1 AS id, 2 AS id FROM t');

-- Eight topics of ten words each. The model knows six well, has one row of topic6 and none of topic7.
CREATE TABLE notes AS
SELECT id, 'topic' || id % 8 AS truth,
       CASE WHEN id <= 240 AND id % 8 < 6 OR id = 6 THEN 'topic' || id % 8 END AS label,
       (SELECT string_agg(word(id % 8 || '/' || ascii(md5(id || '/' || n)) % 10), ' ')
        FROM generate_series(1, 4) AS n) || ' ' || word('noise' || id % 37) AS body
FROM generate_series(1, 800) AS id;
\set query '''SELECT body, label, id FROM notes'''
SELECT * FROM train('m', :query);
CREATE TABLE picks AS SELECT * FROM mlc_review('m', :query) WITH ORDINALITY;
SELECT count(*), bool_and(n.label IS NULL AND n.body = p.body) AS are_unlabelled_rows,
       bool_and(p.labels = mlc_predict(p.body, 1, 'm')) AS have_the_guess,
       bool_and(score > 0 AND score < 1) AS have_scores,
       array_agg(p.id ORDER BY score DESC) = array_agg(p.id ORDER BY ordinality) AS are_in_order
FROM picks AS p JOIN notes AS n ON n.id::text = p.id;
SELECT DISTINCT truth FROM picks JOIN notes ON notes.id::text = picks.id WHERE ordinality <= 6 ORDER BY 1;

-- The rows' order does not matter, and a shorter review is the start of a longer one.
SELECT array(SELECT id FROM mlc_review('m', :query || ' ORDER BY md5(body)', 7))
     = array(SELECT id FROM picks ORDER BY ordinality LIMIT 7) AS is_same;

-- Copies, near-duplicates, junk and texts that are labelled elsewhere do not crowd those out.
CREATE TABLE untidy AS SELECT body, label, 'note' AS id FROM notes
UNION ALL SELECT 'Please call me back about invoice ' || n, NULL, 'numbered' FROM generate_series(1, 300) AS n
UNION ALL SELECT 'your parcel has now left our depot and is on its way to ' || word('name' || n), NULL, 'template'
          FROM generate_series(1, 300) AS n
UNION ALL SELECT md5(n::text) || ' ' || word('junk' || n), NULL, 'junk' FROM generate_series(1, 300) AS n
UNION ALL SELECT unnest(ARRAY[NULL, '', '  ', '?!', '<p></p>']), NULL, 'empty'
UNION ALL VALUES ('WHERE is my refund?', NULL, 'labelled'), ('where is my refund', 'topic1', 'labelled'),
                 ('could you tell me how the monthly fee for this plan is worked out', 'topic1', 'labelled'),
                 ('could you tell me how the monthly fee for this plan is worked out please', NULL, 'labelled');
SELECT id, CASE WHEN count(*) > 1 THEN 'many' ELSE 'one' END AS rows, min(ordinality) <= 100 AS is_early
FROM mlc_review('m', 'TABLE untidy', 5000) WITH ORDINALITY GROUP BY id ORDER BY id;

-- Nor are rows picked that the model has learnt, or whose labels training would not use.
SELECT count(*) FROM mlc_review('m', 'SELECT body, NULL FROM notes WHERE label IS NOT NULL');
SELECT count(*) FROM mlc_review('m', 'SELECT body, label, 0 AS weight FROM notes');
SELECT count(*) FROM mlc_review('m', $$SELECT body, label, 'test' AS split FROM notes$$);

-- The body is the text as the model reads it. Of copies, the first id is given.
SELECT id, body, labels FROM mlc_review('plain', $$SELECT '<b>rye</b> loaf', '', 'Bread' AS title, id
                                                   FROM unnest('{10,9,11}'::int[]) AS id$$);
SELECT id, body, labels FROM mlc_review('plain', $$VALUES ('oil the chain', NULL), ('roses', '[]')$$);
SELECT id FROM mlc_review('plain', $$SELECT 'oil the chain', NULL, ARRAY[1, 2] AS id$$);

-- A label that has only a name is found.
SELECT labels FROM mlc_train('named', :query || ' WHERE id % 8 < 6', taxonomy => $$SELECT 'quince' AS label$$);
SELECT count(*) > 0 AS is_found FROM mlc_review('named', :query || $$ WHERE id % 8 < 6 UNION ALL
    SELECT 'quince ' || word('jam' || n % 3) || ' ' || word('jar' || n % 2), NULL, 0 FROM generate_series(1, 6) AS n$$, 2)
WHERE labels = '{quince}';

-- A tagger's own tags count as no labels.
CREATE TABLE tagged (id int, body text, tags text[]);
SELECT mlc_auto_tag('tagged', 'body', 'tags', 'plain');
INSERT INTO tagged VALUES (1, 'a loaf of rye', NULL), (2, 'brake pads', '{cycling}');
SELECT id, tags FROM tagged ORDER BY id;
SELECT id FROM mlc_review('plain', 'SELECT body, tags, id FROM tagged');
DROP TABLE tagged;

-- An example's text is not picked, and the guesses follow examples and relabellings.
SELECT mlc_learn('plain', 'tune the violin strings', '{music}'), mlc_relabel('plain', 'baking', 'bread');
SELECT body, labels FROM mlc_review('plain', $$VALUES ('Tune the violin strings!', NULL), ('old violin strings', NULL),
                                                      ('a rye loaf', NULL)$$) ORDER BY body;

-- Several labels a row, and other kinds of model.
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT rows FROM train('several', 'SELECT body, labels FROM generated WHERE id <= 1200 AND id % 60 <> 7 AND NOT labels && ''{topic7}''');
SELECT count(*) FILTER (WHERE 'topic7' = ANY (g.labels)) >= 2 AS finds_the_new_label
FROM mlc_review('several', 'SELECT body, NULL, id FROM generated', 10) AS r JOIN generated AS g ON g.id::text = r.id;
SELECT rows FROM train('encoded', :query, '{"pretrained": "tiny", "max_unlabelled": 0}');
SELECT rows FROM mlc_train('neural', 'TABLE t', 'sgm', options => '{"embedding_size": 4, "encoder_size": 4,
    "decoder_size": 4, "epochs": 1, "min_steps": 0}');
SELECT rows FROM train('raw', :query, '{"preset": "paper"}');
SELECT model, count(*) FROM unnest('{encoded,neural,raw}'::text[]) AS model,
     mlc_review(model, :query, 5, '{"max_unlabelled": 60}') GROUP BY model ORDER BY model;

-- The sample bounds the rows, and the seed changes it.
SELECT count(*) FROM mlc_review('m', :query, 100, '{"max_unlabelled": 3}');
SELECT array(SELECT id FROM mlc_review('m', :query, 3, '{"max_unlabelled": 3}')) &&
       array(SELECT id FROM mlc_review('m', :query, 3, '{"max_unlabelled": 3, "seed": 1}')) AS overlap;

SELECT count(*) FROM mlc_review('m', :query, 0);
SET client_min_messages = notice;
SELECT count(*) FROM mlc_review('m', :query || ' WHERE false');
SELECT count(*) FROM mlc_review('m', 'SELECT body, id FROM notes');
SET client_min_messages = warning;
SELECT mlc_review('m', :query, -1);
SELECT mlc_review('m', :query, NULL);
SELECT mlc_review('m', :query, 10001);
SELECT mlc_review('m', :query, options => '{"sead": 1}');
SELECT mlc_review('m', NULL);
SELECT mlc_review('m', 'SELECT body FROM notes');
SELECT mlc_review('tiny', :query);
SELECT mlc_review('absent', :query);

\i sql/include/end.sql
