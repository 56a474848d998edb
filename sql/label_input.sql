-- Labels as people store them give the model, and the metrics, that clean rows would.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE FUNCTION digest_of(query text, options jsonb = '{}', taxonomy text = NULL) RETURNS text
LANGUAGE sql AS $$
    SELECT mlc_train('m', query, NULL, taxonomy, options || '{"validation": 0}');
    SELECT digest('m');
$$;
CREATE FUNCTION metrics_of(model text, query text, options jsonb = NULL) RETURNS jsonb LANGUAGE sql AS
'SELECT jsonb_object_agg(metric, round(value::numeric, 9)) FROM mlc_evaluate(model, query, options)';

UPDATE t SET labels = array_replace(labels, 'cycling', 'road bikes');
SELECT * FROM train('clean', 'TABLE t', '{"validation": 0}');

CREATE TABLE forms (form text, query text);
INSERT INTO forms VALUES
    ('PostgreSQL', 'SELECT body, labels::text FROM t'),
    ('JSON', 'SELECT body, to_jsonb(labels)::text FROM t'),
    ('JSON in a JSON string', 'SELECT body, to_jsonb(to_jsonb(labels)::text) FROM t'),
    ('Python', $$SELECT body, translate(to_jsonb(labels)::text, '"', '''') FROM t$$),
    ('a tuple', $$SELECT body, translate(to_jsonb(labels)::text, '"[]', '''()') FROM t$$),
    ('a set', $$SELECT body, translate(to_jsonb(labels)::text, '"[]', '''{}') FROM t$$),
    ('NumPy', $$SELECT body, translate(to_jsonb(labels)::text, '",', '''') FROM t$$),
    ('curly quotes', $$SELECT body, regexp_replace(to_jsonb(labels)::text, '"(.*?)"', U&'\201C\\1\201D', 'g') FROM t$$),
    ('blank cells', $$SELECT body, labels::text FROM t
        UNION ALL SELECT 'not read yet', unnest(ARRAY['', ' ', U&'\00A0\200B'])$$),
    ('padded', 'SELECT body, labels::text::char(40) FROM t'),
    ('lists among labels',
     'SELECT body, CASE cardinality(labels) WHEN 1 THEN labels[1] ELSE labels::text END FROM t'),
    ('a junction join', 'SELECT body, unnest(labels) FROM t'),
    ('a join in label order',
     'SELECT body, label FROM t, unnest(labels) WITH ORDINALITY AS l (label, n) ORDER BY n, t.ctid'),
    ('two spaces', $$SELECT body, replace(labels::text, ' ', '  ')::text[] FROM t$$),
    ('a no-break space', $$SELECT body, replace(labels::text, ' ', U&'\00A0')::text[] FROM t$$),
    ('invisible characters', $$SELECT body, CASE WHEN body ~ 'the' THEN labels ELSE
        ARRAY[U&'\200E' || labels[1] || U&'\200B', replace(labels[2], 'k', U&'\00ADk\200D'),
              labels[1], U&'\2060'] END FROM t$$);
SELECT form, digest_of(query) = digest('clean') AS same_model,
       metrics_of('clean', query) = metrics_of('clean', 'TABLE t') AS same_metrics
FROM forms;

-- What only looks like a list stays whole, and so does anything in an array.
CREATE FUNCTION labels_from(query text, options jsonb = '{}', taxonomy text = NULL) RETURNS text[]
LANGUAGE sql AS $$ SELECT digest_of(query, options, taxonomy); SELECT labels_of('m'); $$;
SELECT value, labels_from(format('SELECT body, %s FROM t', value))
FROM unnest(ARRAY[$$'[draft]'$$, $$'(0, 10]'$$, $$'(1)'$$, $$numrange(1, 5, '[]')$$,
                  $$ARRAY['{a,b}']$$]) AS value;

-- The order of the rows does not change how one is read.
SELECT labels_from($$SELECT * FROM (VALUES ('a', 'billing'), ('b', '{delivery}'), ('c', '{billing,delivery}'),
                                           ('d', '{delivery}')) AS v ORDER BY 1 $$ || direction)
FROM unnest('{ASC,DESC}'::text[]) AS direction;

-- A text that repeats is one document only where the rows look like a join.
CREATE FUNCTION measured_rows(query text) RETURNS float8 LANGUAGE sql AS
$$ SELECT value FROM mlc_evaluate('clean', query) WHERE metric = 'rows' $$;
CREATE VIEW coin AS
SELECT 'coin' AS body, CASE WHEN i % 10 < 7 THEN 'heads' ELSE 'tails' END AS label
FROM generate_series(1, 100) AS i;
CREATE VIEW joined AS SELECT body, unnest(labels) AS label FROM generated WHERE id <= 20;
SELECT kind, measured_rows(query) FROM (VALUES
    ('a frequency', 'TABLE coin'),
    ('a join', 'TABLE joined'),
    ('a frequency beside a join', 'TABLE coin UNION ALL TABLE joined'),
    ('documents that share a text', $$TABLE joined UNION ALL
        SELECT 'auto reply', unnest('{a,b}'::text[]) FROM generate_series(1, 10)$$),
    ('two people who mostly agree', $$SELECT body, labels[CASE WHEN id % 5 = 0 THEN n ELSE 1 END]
        FROM generated, generate_series(1, 2) AS n WHERE id <= 20$$),
    ('weighted answers', $$SELECT * FROM (VALUES ('coin', 'heads', 7), ('coin', 'tails', 3))
        AS v (body, label, weight)$$),
    ('one slip in many rows', $$SELECT body, labels[1] FROM generated WHERE id <= 300
        UNION ALL SELECT body, labels[2] FROM generated WHERE id = 1$$),
    ('arrays', 'SELECT body, ARRAY[label] FROM joined'),
    ('other titles', 'SELECT body, label, label AS title FROM joined')) AS v (kind, query);
SELECT digest_of('TABLE coin') = digest_of('SELECT body, ARRAY[label] FROM coin') AS frequency_kept;
SELECT digest_of($$SELECT body, unnest(labels), CASE WHEN held_out THEN 'test' END AS split
                   FROM generated WHERE id <= 200$$) =
       digest_of($$SELECT body, labels, CASE WHEN held_out THEN ' Test' ELSE '' END AS split
                   FROM generated WHERE id <= 200$$) AS same_with_splits;
-- Rows that wait for the end of an evaluation's query spill to disk.
SET work_mem = '64kB';
SELECT metrics_of('m', 'SELECT body, unnest(labels) FROM generated') =
       metrics_of('m', 'SELECT body, labels FROM generated') AS same_metrics;
RESET work_mem;

-- Paths take the spacing that most rows have.
CREATE TABLE shelves (body text, clean text, typed text);
INSERT INTO shelves VALUES
    ('boil the pasta', 'Food > Hot > Pasta', 'Food > Hot > Pasta'),
    ('tomato sauce', 'Food > Hot > Sauce', 'Food>Hot>Sauce'),
    ('guitar chords', 'Arts > Music', '> Arts > Music'),
    ('a slow song', 'Arts > Music', 'Arts >  > Music'),
    ('piano scales', 'Arts > Music', 'Arts >  Music >');
SELECT separator, digest_of('SELECT body, typed FROM shelves', jsonb_build_object('path_separator', separator)) =
       digest_of('SELECT body, clean FROM shelves', '{"path_separator": ">"}') AS same_model
FROM unnest(ARRAY['>', ' > ']) AS separator;
SELECT labels_of('m');
SELECT metrics_of('m', 'SELECT body, typed FROM shelves') =
       metrics_of('m', 'SELECT body, clean FROM shelves') AS same_metrics,
       mlc_predict('pasta', 1, 'm', '{"under": "Arts>Music>"}') AS under,
       mlc_predict('pasta', 1, 'm', '{"allow": "Food>Hot >Sauce"}') AS allow,
       (SELECT term FROM mlc_explain('boil it', 'Food>Hot>Pasta', 1, 'm')) AS term;
SELECT separator, labels_from(format('VALUES (%L, %L)', 'a text', label),
                              jsonb_build_object('path_separator', separator))
FROM (VALUES ('/', '/arts/music'), (' - ', 'Home - Wi-Fi -'), (':', 'devel::lang:c'), ('/', '/'),
             (E'\t', E'a  b\tc')) AS v (separator, label);

-- A taxonomy is read by the same rules, and its empty rows are passed over.
SELECT digest_of('TABLE t', taxonomy => $$SELECT * FROM (VALUES
           ('home', NULL, '{}'::text[]), ('sport', NULL, '{}'), ('baking', '{home}', '{bread,cake}'),
           ('road bikes', '{home,sport}'::text[], '{racers}')) AS v (label, parent, aliases)$$) =
       digest_of('TABLE t', taxonomy => $$SELECT * FROM (VALUES
           ('home', '[]', ''), ('sport', '', NULL), ('baking', U&'home\200B', '[''bread'', ''cake'']'),
           (NULL, NULL, NULL), ('', ' ', ''), ('road  bikes', '["home", "sport"]', '{racers}'))
           AS v (label, parent, aliases)$$) AS same_model;

-- Evaluation splits labels as the version's training did, unless it is told otherwise.
SELECT version FROM train('split', $$SELECT body, array_to_string(labels, ';') FROM t$$,
                          '{"label_separator": ";", "validation": 0}');
SELECT metrics_of('split', $$SELECT body, array_to_string(labels, ';') FROM t$$) =
       metrics_of('clean', 'TABLE t') AS inherited,
       metrics_of('split', $$SELECT body, array_to_string(labels, '|') FROM t$$, '{"label_separator": "|"}') =
       metrics_of('clean', 'TABLE t') AS given;
SELECT FROM mlc_import('split_copy', $$SELECT * FROM mlc_export('split')$$);
SELECT metrics_of('split_copy', $$SELECT body, array_to_string(labels, ';') FROM t$$) =
       metrics_of('clean', 'TABLE t') AS imported;

-- Filters take labels as training does.
SELECT version FROM train('numbers', $$SELECT body, label::jsonb FROM (VALUES ('one', '1'), ('half', '1.50'),
    ('huge', '9007199254740993'), ('yes', 'true'), ('road', '"a \"1\" b"')) AS v (body, label)$$, '{"validation": 0}');
SELECT filter, ARRAY(SELECT unnest(mlc_predict('one', 9, 'numbers', filter)) ORDER BY 1) AS labels
FROM unnest(ARRAY['{"allow": 1}', '{"under": [1.50, true]}', '{"allow": [9007199254740993, "a  \"1\" b"]}',
                  '{"deny": [1, 1.50, false], "min_score": 0}', '{"allow": "{1,true}"}']::jsonb[]) AS filter;

-- A model that has a list as one of its labels is asked for just that.
SELECT version FROM train('whole', $$VALUES ('pair', ARRAY['{a,b}']), ('first', '{a}'), ('second', '{b}')$$,
                          '{"validation": 0}');
SELECT mlc_predict('first', 3, 'whole', '{"allow": "{a,b}"}'),
       metrics_of('whole', $$VALUES ('pair', '{a,b}')$$) -> 'p@1' AS "p@1";

-- These are not 0/1 vectors, and not swapped.
SELECT labels_from(query) FROM unnest(ARRAY[
    $$SELECT body, (body ~ 'loaf')::int FROM t$$,
    $$SELECT body, ARRAY[(body ~ 'loaf')::int] FROM t$$,
    $$SELECT body, CASE WHEN body ~ 'loaf' THEN '{0,1}' ELSE '{1}' END FROM t$$,
    $$SELECT word(i::text), 'questions about delivery of kind ' || i % 2 FROM generate_series(1, 20) AS i$$])
    AS query;
-- The rows of a join keep to the limit on one row's labels.
SELECT FROM mlc_train('crowded', $$SELECT body, labels[1], 'train' AS split FROM t
                                   UNION ALL SELECT 'one text', 'tag' || i, 'test' FROM generate_series(1, 10001) AS i$$);

\i sql/include/end.sql
