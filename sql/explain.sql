-- mlc_explain.
\i sql/include/begin.sql
SET client_min_messages = warning;

-- Terms are spelt as in the text, once each. A word that speaks for another label is not one.
SELECT * FROM train('base', $$TABLE t UNION ALL VALUES ('crème brûlée', '{baking}'::text[])$$);
SELECT term FROM mlc_explain('RYE Loaf, more loaf: no brake pads!', 'baking', 2) ORDER BY term COLLATE "C";
SELECT term FROM mlc_explain('RYE Loaf and Roses', ' garden ', 1);
SELECT term = U&'CRE\0300ME' AS still_decomposed
FROM mlc_explain(U&'brake CRE\0300ME', 'baking', 1);

-- The arguments.
SELECT (SELECT count(*) FROM mlc_explain(NULL, 'baking')) AS null_body,
       (SELECT count(*) FROM mlc_explain('', 'baking')) AS empty,
       (SELECT count(*) FROM mlc_explain('zzqx vlorp', 'baking')) AS unknown,
       (SELECT count(*) FROM mlc_explain('loaf', 'baking', 0)) AS k_0,
       (SELECT count(*) FROM mlc_explain('loaf', 'baking', 9223372036854775807)) AS k_huge,
       (SELECT count(*) FROM mlc_explain(repeat('loaf ', 2000000), 'baking')) AS huge_text;
SELECT * FROM mlc_explain('loaf', NULL);
SELECT * FROM mlc_explain('loaf', 'sailing');
SELECT outcome($$SELECT mlc_explain('loaf', 'baking', -1)$$) AS negative_k,
       outcome($$SELECT mlc_explain('loaf', 'baking', NULL)$$) AS null_k,
       outcome($$SELECT mlc_explain('loaf', '')$$) AS blank_label,
       outcome($$SELECT mlc_explain('loaf', 'baking', options => '{"beem": 1}')$$) AS bad_option;

-- A heading is explained through its descendants, and a label without examples by its name.
SELECT labels FROM mlc_train('tree', 'TABLE t', taxonomy => $$
    SELECT * FROM (VALUES ('garden', 'outdoors'), ('sailing', 'outdoors')) AS v (label, parent)$$);
SELECT label, term FROM (VALUES ('outdoors', 'Loaf or Roses'), ('sailing', 'Loaf or Sailing')) AS v (label, body),
                        mlc_explain(body, label, 1, 'tree');

-- Deleting the two words that it names costs the label far more than deleting two others.
CREATE TABLE docs AS SELECT * FROM generated;
SELECT labels FROM train('topics', 'SELECT body, labels FROM docs WHERE NOT held_out');
CREATE FUNCTION score_without(body text, label text, words text[]) RETURNS float8 LANGUAGE sql AS $$
    SELECT score FROM mlc_scores(
        (SELECT string_agg(word, ' ' ORDER BY n)
         FROM string_to_table(body, ' ') WITH ORDINALITY AS w (word, n) WHERE word <> ALL (words)),
        1, 'topics', jsonb_build_object('allow', ARRAY[label]))
$$;
WITH explained AS MATERIALIZED (
    SELECT body, labels[1] AS label,
           ARRAY(SELECT term FROM mlc_explain(body, labels[1], 2, 'topics')) AS named,
           ARRAY(SELECT word FROM string_to_table(body, ' ') AS word ORDER BY md5(id || word) LIMIT 2)
               AS random
    FROM docs WHERE held_out
), falls AS (
    SELECT avg(whole - score_without(body, label, named)) AS named,
           avg(whole - score_without(body, label, random)) AS random
    FROM explained, score_without(body, label, '{}') AS whole)
SELECT named > 0.5 AS lowers_the_score, named > 2 * random AS far_more FROM falls;

SELECT bool_and(weight > 0 AND weight <= before) AS weightiest_first,
       bool_and(term = ANY (string_to_array(body, ' '))) AS own_words
FROM (SELECT body, term, weight, lag(weight, 1, 'Infinity') OVER (PARTITION BY id ORDER BY n) AS before
      FROM docs, mlc_explain(body, labels[1], 10, 'topics') WITH ORDINALITY AS e (term, weight, n)
      WHERE held_out) AS _;

-- A weight is the fall in log odds.
CREATE FUNCTION odds(body text) RETURNS float8 LANGUAGE sql AS
$$SELECT ln(score / (1 - score)) FROM mlc_scores(body, 3, 'base') WHERE label = 'baking'$$;
SELECT term, abs(weight - odds(body) + odds(replace(body, term, ''))) < 1e-3 AS agrees
FROM (VALUES ('rye chain loaf')) AS v (body), mlc_explain(body, 'baking', 9, 'base') ORDER BY 1;

\i sql/include/end.sql
