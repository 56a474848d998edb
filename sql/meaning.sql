-- linear with a pretrained model. The tiny one has random weights, so these show how the parts work together.
\i sql/include/begin.sql
SET client_min_messages = warning;
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');

-- Each topic has one word that its labelled rows use, and another that only the unlabelled rows have.
CREATE TABLE notes AS
SELECT word('known' || id % 4) || ' ' || word('a' || id) AS body, 'topic' || id % 4 AS label
FROM generate_series(1, 40) AS id
UNION ALL
SELECT concat_ws(' ', word('known' || id % 4), word('new' || id % 4), word('b' || id)), NULL
FROM generate_series(1, 200) AS id;
CREATE FUNCTION right_answers(model text, prefix text) RETURNS bigint LANGUAGE sql AS $$
SELECT count(*) FROM generate_series(0, 3) AS n WHERE mlc_predict(word(prefix || n), 1, model) = ARRAY['topic' || n]$$;
CREATE TABLE efforts AS SELECT unnest('{fast,balanced,best}'::text[]) AS effort;
SELECT effort, rows, metrics -> 'unlabelled_rows' AS unlabelled, metrics ->> 'measured_on' AS measured_on,
       (metrics -> 'p@1')::float8 > 0.9 AS is_right_when_held_out
FROM efforts, mlc_train(effort, 'TABLE notes', options => jsonb_build_object(
    'pretrained', 'tiny', 'effort', effort, 'vector_weight', 0.4, 'embedding_weight', 0.4));
SELECT effort, right_answers(effort, 'known') AS known, right_answers(effort, 'new') AS new FROM efforts;
SELECT version FROM train('labelled', 'TABLE notes', '{"pretrained": "tiny", "max_unlabelled": 0, "effort": "fast"}');
SELECT right_answers('labelled', 'new') < 4 AS lacks_new_words;

-- With one label, the unlabelled rows that lack it are negative examples, however many they are.
SELECT version FROM train('spam', $$
    SELECT body, CASE label WHEN 'topic0' THEN '{spam}'::text[] WHEN 'topic1' THEN '{}' END FROM notes
    WHERE label IS NULL OR label < 'topic2'$$, '{"pretrained": "tiny", "vector_weight": 0.4, "embedding_weight": 0.4}');
SELECT n, mlc_tags(word('known' || n) || ' ' || word('new' || n), 'spam') FROM generate_series(0, 1) AS n;

-- Only the fast effort leaves the encoder out, and so only its tagger is immediate.
CREATE TABLE inbox (id int PRIMARY KEY, body text, fast text[], balanced text[]);
SELECT FROM mlc_auto_tag('inbox', 'body', 'fast', 'fast');
SELECT FROM mlc_auto_tag('inbox', 'body', 'balanced', 'balanced');
SELECT tag_column, mode FROM mlc_taggers ORDER BY 1;
INSERT INTO inbox VALUES (1, word('known1')) RETURNING fast;
DROP TABLE inbox;

-- A filter or k changes no score, whichever stage of the cascade answers.
SELECT bool_and(one.score = five.score) AS are_equal
FROM (SELECT word('known1') UNION ALL SELECT word('c' || n) FROM generate_series(1, 20) AS n) AS texts (body),
     mlc_scores(body, 5, 'balanced') AS five,
     mlc_scores(body, 1, 'balanced', jsonb_build_object('allow', ARRAY[five.label])) AS one;
SELECT effort, (SELECT term = word('known2') FROM mlc_explain(word('known2') || ' ' || word('z'), 'topic2', 1, effort)),
       mlc_predict('...', 1, effort) AS without_a_word
FROM efforts;

SELECT version FROM train('never_sure', 'TABLE notes',
    '{"pretrained": "tiny", "embedding_weight": 0.4, "cascade_margin": 10, "validation": 0, "rescore": false}');
SELECT version FROM train('always', 'TABLE notes',
    '{"pretrained": "tiny", "embedding_weight": 0.4, "effort": "best", "validation": 0, "rescore": false}');
SELECT version FROM train('wary', 'TABLE notes', '{"pretrained": "tiny", "effort": "best", "unlabelled_weight": 0.001}');
SELECT bool_and(a.score = b.score) AS is_like_best
FROM notes, mlc_scores(body, 1, 'never_sure') AS a, mlc_scores(body, 1, 'always') AS b;
SELECT right_answers('wary', 'new') < 4 AS ignores_unlabelled_rows;

-- The model holds all that it needs.
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('balanced')$$);
SELECT mlc_import_pretrained('t5', :'checkpoints' || '/t5');
SELECT version FROM train('several', 'SELECT body, labels FROM generated',
                          '{"pretrained": "tiny", "effort": "fast", "leaf_size": 8, "label_embedding": "blend"}');
SELECT mlc_drop('tiny');
SELECT bool_and(mlc_predict(body, 4, 'copy') = mlc_predict(body, 4, 'balanced')) AS are_equal FROM notes;

-- Random vectors say nothing here, so held-out rows leave the decision to the words.
SELECT (metrics -> 'micro_f1')::float8 > 0.95 AS is_accurate FROM mlc_versions WHERE name = 'several';

SELECT * FROM train('bad', 'TABLE notes', '{"pretrained": "t5"}');
SELECT * FROM train('bad', 'TABLE notes', '{"pretrained": "fast"}');

\i sql/include/end.sql
