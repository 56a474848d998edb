-- The taxonomy supplies the text of labels.
\i sql/include/begin.sql

CREATE TABLE docs AS SELECT body, labels FROM generated;
-- Only words that occur in the rows count.
CREATE TABLE topics AS
SELECT 'topic' || i AS label, word('noise' || i % 4) AS name,
       ARRAY[word('noise' || 10 + i % 5), word('noise' || 20 + i % 3)] AS aliases,
       word('noise' || 30 + i % 7) AS description
FROM generate_series(0, 59) AS i;

CREATE FUNCTION digest_with(taxonomy text) RETURNS text LANGUAGE sql AS $$
    SELECT mlc_train('m', 'TABLE docs', 'linear', taxonomy,
                     '{"label_embedding": "text", "leaf_size": 8, "validation": 0}');
    SELECT digest('m');
$$;

-- Each column changes the tree. Their order and their form do not.
SELECT count(DISTINCT digest_with(taxonomy)) FROM unnest(ARRAY[
    NULL, 'SELECT label, name FROM topics', 'SELECT label, aliases FROM topics',
    'SELECT label, description FROM topics']) AS taxonomy;
SELECT count(DISTINCT digest_with(taxonomy)) FROM unnest(ARRAY[
    'TABLE topics', 'SELECT description, to_jsonb(aliases) AS aliases, name, label FROM topics'])
    AS taxonomy;
SELECT count(DISTINCT digest_with(taxonomy)) FROM unnest(ARRAY[
    NULL, 'SELECT label FROM topics', 'SELECT label, NULL AS name FROM topics']) AS taxonomy;

-- A label that no row has joins the model.
SELECT labels FROM mlc_train('m', 'TABLE t', taxonomy => $$SELECT 'bagel' AS label, 'ring' AS name$$);
SELECT recipe ->> 'taxonomy' AS taxonomy FROM mlc_versions WHERE active;
SELECT mlc_drop('m');

SELECT digest_with('SELECT label, 1 AS id FROM topics');
\set VERBOSITY terse
SELECT digest_with('SELECT name FROM topics');
SELECT digest_with('SELECT label, name, name FROM topics');
SELECT digest_with('SELECT aliases AS label FROM topics');
SELECT digest_with('SELECT NULL AS label, name FROM topics');
SELECT digest_with('DELETE FROM topics RETURNING label');
SELECT * FROM stored_rows;

\i sql/include/end.sql
