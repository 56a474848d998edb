-- Training from a taxonomy, with no labelled row.
\i sql/include/begin.sql

CREATE TABLE subjects (label text, parent text, name text, aliases text[], description text);
INSERT INTO subjects VALUES
    ('1', NULL, 'hobbies', NULL, NULL),
    ('2', '1', 'baking', '{bread,pastry}', 'a loaf from dough'),
    ('3', '1', 'cycling', '{bike}', 'the chain and the tyre'),
    ('GardenPlants', NULL, NULL, NULL, 'roses and shrubs'),
    ('5', NULL, NULL, NULL, NULL);
SELECT version, rows, skipped, labels, metrics FROM mlc_train('names', taxonomy => 'TABLE subjects');
SELECT label, support FROM mlc_labels WHERE name = 'names' ORDER BY label;
SELECT body, mlc_tags(body, 'names'), mlc_tags(body, 'names', '{"ancestors": "add"}') AS with_ancestors
FROM unnest(ARRAY['fresh bread', 'my bike needs a new chain', 'garden', 'bread by bike', 'qqq']) AS body;
SELECT * FROM mlc_evaluate('names', $$VALUES ('bread', '2'), ('a flat tyre', '3'), ('red roses', 'GardenPlants')$$)
WHERE metric IN ('p@1', 'rows');

-- Under that name it is a rerun, and keeps the options.
SET client_min_messages = warning;
SELECT version, active FROM mlc_train('names', options => '{"seed": 3}');
SELECT version, labels FROM mlc_train('names', taxonomy => $$TABLE subjects UNION ALL VALUES ('6', '1', 'chess', NULL::text[], NULL)$$);
SELECT recipe->'query' AS query, recipe->'options' AS options FROM mlc_versions WHERE name = 'names' AND active;
SELECT outcome($$SELECT mlc_train('absent@1', taxonomy => 'TABLE subjects')$$), outcome($$SELECT mlc_train('absent')$$);

-- A query may add unlabelled rows, or test rows to measure on. One labelled row ends the use of names.
SELECT rows, skipped, labels FROM mlc_train('m', 'SELECT body, NULL FROM t', taxonomy => 'TABLE subjects');
SELECT metrics->>'measured_on' AS measured_on, metrics->'rows' AS rows, metrics->'p@1' AS "p@1"
FROM mlc_train('m', $$SELECT 'bread', '2', 'test' AS split$$, taxonomy => 'TABLE subjects');
SELECT FROM mlc_train('one', $$VALUES ('bread', '2')$$, taxonomy => 'TABLE subjects');
SELECT sum(support) FROM mlc_labels WHERE name = 'one';

-- Names do not replace a model whose labelled rows have gone.
CREATE TABLE labelled AS SELECT 'bread' AS body, '2' AS label;
SELECT FROM mlc_train('lost', 'TABLE labelled', taxonomy => 'TABLE subjects');
UPDATE labelled SET label = NULL;
SELECT active FROM mlc_train('lost');

-- Paths, and a pretrained model.
SELECT labels FROM mlc_train('paths', taxonomy => $$SELECT unnest('{food/rye_bread,food/cheese,sport}'::text[]) AS label$$,
                             options => '{"path_separator": "/"}');
SELECT mlc_tags('rye bread', 'paths');
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT metrics->'unlabelled_rows' AS unlabelled FROM mlc_train('neural', 'SELECT body, NULL FROM t', 'linear',
    'TABLE subjects', '{"pretrained": "tiny"}');
SELECT mlc_tags('pastry', 'neural');

-- There, a leaf without rows keeps its names when others have rows, so a first example loses no label.
SELECT FROM mlc_train('neural', $$VALUES ('bread', '2')$$, 'linear', 'TABLE subjects', '{"pretrained": "tiny"}');
SELECT label, support FROM mlc_labels WHERE name = 'neural' AND version = 2 ORDER BY label;

-- Examples, and rows that no label fits, add to the names and do not replace them.
SELECT FROM mlc_train('kept', taxonomy => 'TABLE subjects');
SELECT FROM mlc_learn('kept', 'tell me a joke', '{}');
SELECT active FROM mlc_train('kept');
SELECT FROM mlc_learn('kept', 'a crusty baguette', '{2}');
SELECT active FROM mlc_train('kept');
SELECT count(*) FILTER (WHERE support > 0) AS learnt FROM mlc_labels WHERE name = 'kept' GROUP BY version ORDER BY version;
SELECT rows FROM mlc_train('kept', $$VALUES ('what is the time', '{}'::text[])$$, taxonomy => 'TABLE subjects');

-- There is nothing to learn from keys, or from an empty taxonomy.
SELECT mlc_train('bad', taxonomy => 'SELECT generate_series(1, 3) AS label');
SELECT mlc_train('bad', taxonomy => 'TABLE subjects LIMIT 0');

\i sql/include/end.sql
