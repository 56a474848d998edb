-- Each option of the linear method changes the model, and still learns a generated task.
\i sql/include/begin.sql

-- Rare words, and a word that some labels share, give the options on those something to act on.
CREATE TABLE docs AS
SELECT concat_ws(' ', body, word('rare' || id), repeat('shared ', (id % 60 < 9)::int * 9)) AS body,
       labels, held_out
FROM generated;
CREATE TABLE topics AS
SELECT 'topic' || i AS label, word('noise' || i % 7) AS name FROM generate_series(0, 59) AS i;

-- A small leaf size gives these 60 labels a tree of several levels.
CREATE FUNCTION learn(options jsonb, OUT learns boolean, OUT digest text) LANGUAGE sql AS $$
    SELECT mlc_train('m', 'SELECT body, labels FROM docs WHERE NOT held_out', NULL, 'TABLE topics',
                     '{"validation": 0, "leaf_size": 6, "branching": 4}' || options);
    SELECT value > 0.9, digest('m')
    FROM mlc_evaluate('m', 'SELECT body, labels FROM docs WHERE held_out', '{"k": [2]}')
    WHERE metric = 'p@2';
$$;

-- Two values of each option, so that the test does not depend on the defaults.
SELECT option, a.learns AND b.learns AS both_learn, a.digest <> b.digest AS differ
FROM (VALUES
    ('effort', '"fast"'::jsonb, '"best"'::jsonb, '{}'::jsonb),
    ('seed', '1', '2', '{}'),
    ('pair_weight', '0', '1', '{}'),
    ('prefix_weight', '0', '1', '{"pieces": "never"}'),
    ('pieces', '"always"', '"never"', '{}'),
    ('piece_weight', '0.5', '2', '{"pieces": "always"}'),
    ('leading_weight', '0', '1', '{}'),
    ('prefix_chars', '2', '6', '{"prefix_weight": 0.5, "pieces": "never"}'),
    ('leading_words', '2', '20', '{"leading_weight": 0.5}'),
    ('min_word_rows', '1', '10', '{}'),
    ('min_pair_rows', '1', '3', '{"pair_weight": 0.5}'),
    ('label_embedding', '"pifa"', '"text"', '{}'),
    ('alpha', '0.1', '0.9', '{"label_embedding": "blend"}'),
    ('branching', '2', '16', '{}'),
    ('leaf_size', '2', '100', '{}'),
    ('trees', '1', '3', '{}'),
    ('loss', '"squared_hinge"', '"logistic"', '{}'),
    ('negatives', '"teacher"', '"matcher"', '{"beam": 3}'),
    ('negatives', '"teacher"', '"both"', '{}'),
    ('cost', '0.5', '1000', '{}'),
    ('tolerance', '0.01', '1', '{}'),
    ('max_passes', '2', '100', '{"tolerance": 0.01}'),
    ('min_weight', '0', '0.2', '{}'),
    ('beam', '3', '20', '{}')) AS o(option, one, other, rest),
    learn(rest || jsonb_build_object(option, one)) AS a,
    learn(rest || jsonb_build_object(option, other)) AS b;

-- On labels this regular, the two kinds of k-means may well find the same tree.
SELECT kind, learns
FROM unnest('{spherical,plain}'::text[]) AS kind, learn(jsonb_build_object('clustering', kind));
SELECT version FROM unnest('{spherical,plain}'::text[]) AS kind,
     train(kind, $$SELECT string_agg(word('near' || sqrt(label + get_byte(sha256(int4send(label)), i) / 8)::int), ' '), ARRAY[label]
                   FROM generate_series(1, 300) AS label, generate_series(1, 3) AS i GROUP BY label ORDER BY label$$,
           jsonb_build_object('clustering', kind, 'leaf_size', 4, 'validation', 0));
SELECT digest('spherical') <> digest('plain') AS differ_on_crowded_labels;

-- The number of threads changes nothing.
SELECT options, count(DISTINCT digest) AS digests
FROM unnest(ARRAY['{}', '{"validation": 0.2}', '{"trees": 2, "negatives": "both"}',
                  '{"loss": "logistic", "label_embedding": "blend"}']::jsonb[]) AS options,
     generate_series(1, 3) AS threads,
     learn(options || jsonb_build_object('threads', threads))
GROUP BY options ORDER BY options;

-- The portable kernels learn it too.
SET mlcseq.simd = off;
SELECT loss, learns
FROM unnest('{squared_hinge,logistic}'::text[]) AS loss, learn(jsonb_build_object('loss', loss));

-- The preset "paper" is the published options and no later stage. Rows are still held out to measure it.
SELECT metrics ->> 'measured_on' AS measured_on, metrics ? 'max_precision' AS is_calibrated
FROM mlc_train('paper', 'SELECT body, labels FROM generated', options => '{"preset": "paper", "validation_rows": 0}');
SELECT version FROM train('spelt', 'SELECT body, labels FROM generated',
    '{"pair_weight": 0, "prefix_weight": 0, "leading_weight": 0, "branching": 16, "leaf_size": 100, "tolerance": 0.1,
      "max_passes": 100, "min_weight": 0.1, "beam": 10, "pieces": "never", "name_weight": 0, "prune": false, "rescore": false, "validation": 0}');
SELECT bool_and(mlc_predict(body, 9, 'paper') = mlc_predict(body, 9, 'spelt')) AS ranks_alike
FROM generated WHERE id <= 200;

-- With no time, one share is held out and the rankers get two passes. With plenty, nothing changes.
SELECT (metrics -> 'rows')::int < 800 AS one_share, (metrics -> 'p@1')::float8 > 0.9 AS has_learnt
FROM mlc_train('hurried', 'SELECT body, labels FROM generated', options => '{"max_seconds": 1e-6}');
SELECT train(name, 'SELECT body, labels FROM generated', options::jsonb || '{"validation": 0}')
FROM (VALUES ('none', '{"max_seconds": 1e-6}'), ('two', '{"max_passes": 2}'),
             ('plenty', '{"max_seconds": 1e6}'), ('unlimited', '{}')) AS given (name, options);
SELECT digest('none') = digest('two'), digest('plenty') = digest('unlimited'), digest('none') <> digest('plenty');

\i sql/include/end.sql
