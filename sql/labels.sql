-- Every form that labels can take.
\i sql/include/begin.sql

SELECT * FROM train('base', 'SELECT body, labels FROM t');

-- These all give the same model.
CREATE DOMAIN tag AS text;
CREATE DOMAIN tags AS text[];
CREATE DOMAIN document AS jsonb;
CREATE TYPE topic AS ENUM ('garden', 'cycling', 'baking');
CREATE FUNCTION same_as_base(labels text, options jsonb = NULL) RETURNS boolean LANGUAGE sql AS $$
    SELECT train('other', format('SELECT body, %s FROM t', labels), options);
    SELECT train('base', 'SELECT body, labels FROM t', options) WHERE options IS NOT NULL;
    SELECT digest('other') = digest('base');
$$;
SELECT form, same_as_base(form) FROM unnest(ARRAY[
    'labels::varchar[]', 'labels::char(12)[]', 'labels::name[]', 'labels::topic[]', 'labels::tag[]',
    'labels::tags', 'ARRAY[labels::tags]', 'ARRAY[labels, labels]', 'to_json(labels)',
    'to_jsonb(labels)', 'to_jsonb(labels)::document', 'jsonb_build_array(labels, NULL)',
    'ARRAY[to_jsonb(labels)]', $$ARRAY[NULL, '', ' '] || labels || labels$$,
    $$ARRAY[' ' || labels[1], labels[2] || E'\t']$$]) AS form;
SELECT same_as_base($$array_to_string(labels, ', ')$$, '{"label_separator": ","}');

-- Values of other types come back as their text.
CREATE FUNCTION read_as(value text) RETURNS text[] LANGUAGE sql AS $$
    SELECT train('other', format('SELECT body, %s FROM t', value));
    SELECT labels_of('other');
$$;
SET DateStyle = ISO;
SELECT value, read_as(value) FROM unnest(ARRAY[
    'labels[1]', 'to_jsonb(labels[1])', 'cardinality(labels)', 'ARRAY[1, NULL, -2]::int2[]',
    $$'[5:6][1:1]={{7},{9000000000}}'::int8[]$$, 'ARRAY[1.50, 2]', 'ARRAY[0.25::float8]',
    'cardinality(labels) > 1', $$ARRAY[date '2020-01-31']$$,
    $$ARRAY['00000000-0000-0000-0000-00000000000a'::uuid]$$,
    $$'[1, 2.5, true, null, "x"]'::jsonb$$]) AS value;
SELECT train('other', $$SELECT body, '{"tags": ["a"]}'::jsonb FROM t$$);

-- Awkward labels come back byte for byte.
CREATE TABLE awkward AS
SELECT word(label) AS body, label
FROM unnest(ARRAY['New York', 'salt, coarse', '12" pan', 'cook''s tip', 'NULL', '{x}', 'a/b', '_',
                  '组织关系-裁员', 'back\slash', '%s']) AS label;
SELECT * FROM train('awkward', 'SELECT body, ARRAY[label] FROM awkward');
SELECT count(*), bool_and(mlc_predict(body, 1, 'awkward') = ARRAY[label]) AS predicted,
       bool_and(label = (SELECT s.label FROM mlc_scores(body, 1, 'awkward') AS s)) AS scored,
       bool_and(label = ANY (labels_of('awkward'))) AS listed
FROM awkward;

-- Labels equal after NFC are one. Those that differ in case stay apart.
SELECT * FROM train('nfc', $$VALUES ('espresso', U&'caf\00E9'), ('latte', U&'cafe\0301')$$);
SELECT labels_of('nfc') = ARRAY[U&'caf\00E9'] AS composed;
SELECT * FROM train('case', $$VALUES ('fruit', 'apple'), ('phone', 'Apple')$$);

-- A string that looks like a list, but may be one label, gets one notice.
SELECT * FROM train('other', $$SELECT body, array_to_string(labels, '; ') FROM t$$);

-- One class, and a label on every row.
SELECT * FROM train('one', $$SELECT body, '{note}'::text[] FROM t$$);
SELECT label, score BETWEEN 0 AND 1 AS finite FROM mlc_scores('rye loaf', 5, 'one');
SELECT * FROM train('all', $$SELECT body, labels || '{note}' FROM t$$);
SELECT count(*), bool_and(score BETWEEN 0 AND 1) AS finite FROM mlc_scores('rye loaf', 5, 'all');
SELECT mlc_predict('rye loaf', 2, 'all') @> '{baking,note}' AS both_first;

-- Missing labels: a negative example, skipped rows, and one label.
INSERT INTO t VALUES ('lunch at noon', '{}'), ('fresh loaf', NULL), (NULL, '{lost}'),
                     ('oil it', '{cycling,NULL,cycling}');
SELECT * FROM train('missing', 'SELECT body, labels FROM t');
SELECT label, support FROM mlc_labels WHERE name = 'missing' ORDER BY label;
SELECT max(score) < 0.5 AS is_negative FROM mlc_scores('lunch at noon', 5, 'missing');
SELECT * FROM train('other', $$SELECT body, coalesce(to_jsonb(labels), 'null') FROM t$$);

-- A toasted array, longer than any buffer that the reader starts with.
CREATE TABLE wide AS
SELECT 'everything' AS body, array_agg(md5(i::text)) AS labels FROM generate_series(1, 300) AS i;
SELECT * FROM train('wide', 'TABLE wide');

\i sql/include/end.sql
