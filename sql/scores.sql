-- Scores as probabilities, and how many tags follow from them.
\i sql/include/begin.sql

-- Six rows cannot be calibrated, which training says unless it was told not to try.
SELECT metrics FROM mlc_train('base', 'TABLE t');
SELECT metrics FROM mlc_train('base', 'TABLE t', options => '{"validation": 0}');
SELECT mlc_tags('rye loaf'), mlc_predict('roses', 1), mlc_tags('zzqx vlorp') AS unknown;

-- A label without examples is suggested by its name, an alias or its description.
SELECT labels FROM mlc_train('named', 'TABLE t', options => '{"validation": 0}', taxonomy => $$
    SELECT 's1' AS label, 'sailing' AS name, '{yachts}'::text[] AS aliases,
           'regatta harbour' AS description$$);
SELECT body, mlc_predict(body, 1, 'named')
FROM unnest(ARRAY['gone sailing', 'Yachts', 'harbour regatta', 'rye loaf']) AS body;
SELECT 's1' = ANY (mlc_predict('rye loaf', 10, 'named')) AS suggested_for_no_reason;

-- In a sixth of these rows one label is wrong, so no model can be sure of every tag.
CREATE TABLE docs AS
SELECT id, body, held_out,
       CASE WHEN md5('swap' || id) < '55' AND labels[1] ~ '[0-4]$'
            THEN ARRAY['topic' || get_byte(sha256(int4send(id)), 0) % 60, labels[2]]
            ELSE labels END AS labels
FROM generated;
SET client_min_messages = warning;
SELECT metrics ->> 'measured_on' AS measured_on,
       (metrics ->> 'max_precision')::float8 BETWEEN 0.9 AND 1 AS can_be_precise
FROM mlc_train('noisy', 'SELECT body, labels FROM docs WHERE NOT held_out');
CREATE FUNCTION measure(wanted text, options jsonb = NULL) RETURNS float8 LANGUAGE sql AS $$
    SELECT value FROM mlc_evaluate('noisy', 'SELECT body, labels FROM docs WHERE held_out', options)
    WHERE metric = wanted
$$;
SELECT measure('calibration_error') < 0.05 AS calibrated, measure('micro_f1') > 0.75 AS tags_fit;
SELECT bool_and(score BETWEEN 0 AND 1) AS in_range,
       abs(avg(score) - avg((label = ANY (labels))::int)) < 0.06 AS as_often_right_as_it_says
FROM docs, mlc_scores(body, 3, 'noisy') WHERE held_out;

-- min_precision is held on new rows, and a higher one costs recall.
SELECT measure('micro_precision', '{"min_precision": 0.9}') > 0.87 AS held,
       measure('micro_precision', '{"min_precision": 0.96}') > measure('micro_precision') AS rises,
       measure('micro_recall', '{"min_precision": 0.96}') < measure('micro_recall') AS costs_recall;

-- min_score replaces the cut-off.
SELECT bool_and(mlc_tags(body, 'noisy', '{"min_score": 0.7}') =
                ARRAY(SELECT label FROM mlc_scores(body, 20, 'noisy') WHERE score >= 0.7)) AS agrees
FROM docs WHERE held_out;

-- Filler gets no tag.
SELECT mlc_tags('the and the', 'noisy'), max(score) < 0.3 AS unsure
FROM mlc_scores('the and the', 5, 'noisy');

-- A word can tell of a label that nearly every row has.
SELECT version FROM train('bills', $$SELECT 'invoice from ' || who || ' number' || i, who
    FROM generate_series(1, 3000) AS i, LATERAL (SELECT CASE i % 10 WHEN 0 THEN 'borel' ELSE 'acme' END AS who) AS w$$);
SELECT mlc_tags('invoice from acme', 'bills'), mlc_tags('invoice from', 'bills') AS filler;

-- It does not tell merely by missing from the one row that lacks the label.
SELECT version FROM train('rooted', $$SELECT repeat('the ', i % 2) || 'topic' || i % 5 || ' item' || i,
                                             ARRAY['topic' || i % 5, CASE WHEN i > 0 THEN 'root' ELSE 'odd' END]
                                      FROM generate_series(0, 899) AS i$$);
SELECT mlc_tags('the topic3', 'rooted') @> '{root,topic3}' AS is_tagged, mlc_tags('the', 'rooted') AS filler;

-- A repeated text is measured once.
-- Every text's first row has a stray label, which must not stand for the text.
SELECT metrics ? 'max_precision' AS is_calibrated, (metrics -> 'rows')::int = 1000 AS once_each,
       (metrics -> 'p@1')::float8 > 0.9 AS by_any_copy
FROM mlc_train('often', $$SELECT 'topic' || i % 10 || ' item' || i, CASE vote WHEN 1 THEN 10 ELSE i % 10 END
                          FROM generate_series(1, 1000) AS i, generate_series(1, 30) AS vote ORDER BY vote, i$$);

-- Where held-out rows have only a label's name, rescoring wins, and its options count.
CREATE VIEW only_named AS
SELECT body, labels, 'train' AS split FROM generated UNION ALL
SELECT 'the topic' || i % 60 || ' ' || word('noise' || i % 41), ARRAY['topic' || i % 60], 'validation'
FROM generate_series(1, 600) AS i;
CREATE FUNCTION rescored(options jsonb, OUT hits float8, OUT scores text) LANGUAGE sql AS $$
    SELECT mlc_train('rescored', 'TABLE only_named', options => options);
    SELECT (metrics -> 'p@1')::float8,
           (SELECT string_agg(s::text, ' ') FROM docs, mlc_scores(body, 2, name) AS s WHERE id <= 20)
    FROM mlc_models WHERE name = 'rescored';
$$;
SELECT change, usual.hits > changed.hits + 0.3 AS is_worse, usual.scores <> changed.scores AS differs
FROM rescored('{}') AS usual,
     unnest(ARRAY['{}', '{"rescore": false}', '{"candidates": 9}', '{"neighbours": 3}', '{"centroids": true}']::jsonb[]) AS change,
     rescored(change) AS changed;

-- Where the first stage is never wrong, the network gains nothing, and is left out with its neighbours.
SELECT version FROM unnest('{0,3}'::int[]) AS neighbours,
     train('easy_' || neighbours, $$SELECT word('of' || id % 5) || ' ' || word('a' || id), id % 5 FROM generate_series(1, 1200) AS id$$,
           jsonb_build_object('neighbours', neighbours));
SELECT digest('easy_0') = digest('easy_3');

-- Where the labels have nothing to do with the text, no precision can be held, so no tag is given.
SELECT (metrics ->> 'max_precision')::float8 < 0.9 AS cannot_be_precise
FROM mlc_train('random', $$SELECT body, left(md5('label' || id), 1) FROM docs$$);
SELECT max(cardinality(mlc_tags(body, 'random', '{"min_precision": 0.9}'))) AS tags FROM docs;

SELECT options, outcome(format('SELECT mlc_tags(''loaf'', options => %L)', options))
FROM unnest(ARRAY['{"min_precision": 1}', '{"min_precision": 1.1}', '{"min_precision": "high"}',
                  '{"ancestors": "all"}', '{"under": "baking"}']) AS options;

\i sql/include/end.sql
