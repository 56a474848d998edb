-- The method sgm, through every call. Nothing shown depends on the last digits of a float.
\i sql/include/begin.sql
\set tiny '{"embedding_size": 16, "encoder_size": 8, "decoder_size": 16, "epochs": 60, "min_steps": 0, "batch_size": 2, "learning_rate": 0.02, "dropout": 0, "word_dropout": 0, "threads": 1, "validation": 0}'

SELECT version, rows, labels, metrics -> 'measured_on' AS measured_on,
       jsonb_array_length(metrics -> 'epochs') AS epochs
FROM mlc_train('m', 'TABLE t', 'sgm', options => :'tiny');
SELECT method, labels FROM mlc_models;

-- With nothing held out, the last epoch is kept.
SELECT e - 'loss' - 'seconds' AS kept, (e -> 'loss')::float8 < 0.1 AS has_learnt
FROM mlc_models, jsonb_array_elements(metrics -> 'epochs') AS e WHERE (e -> 'kept')::boolean;

SELECT body, mlc_predict(body, 1) <@ t.labels AS best_is_right, g.labels, g.sequence,
       g.log_prob BETWEEN -0.5 AND 0 AS is_sure,
       mlc_tags(body) @> t.labels AND mlc_tags(body) <@ t.labels AS tags_are_right
FROM t, mlc_generate(body) AS g;
SELECT label, score > 0.5 AS is_likely FROM mlc_scores('deliver a loaf by bike') ORDER BY 1;
SELECT path FROM mlc_predict_paths('prune the roses in spring', 1);
SELECT count(*) > 0 AND bool_and(weight > 0 AND term IN ('prune', 'the', 'roses', 'in', 'spring')) AS sound
FROM mlc_explain('prune the roses in spring', 'garden');
SELECT mlc_tokens('Rye LOAF?'), cardinality(mlc_embed('rye loaf')), pg_typeof(mlc_embed('rye loaf'));
SELECT * FROM mlc_evaluate('m', 'TABLE t') WHERE metric IN ('p@1', 'micro_f1', 'rows');
SELECT * FROM mlc_evaluate_labels('m', 'TABLE t');
SELECT * FROM mlc_rank_clusters('rye loaf');

-- The n best sequences differ, and share at most all the probability. Ranked by it, they come likeliest first.
SELECT version FROM mlc_train('likeliest', 'TABLE t', 'sgm', options => :'tiny'::jsonb || '{"ranking": "probability"}');
SELECT count(DISTINCT sequence), array_agg(log_prob ORDER BY n) = array_agg(log_prob ORDER BY log_prob DESC) AS sorted,
       sum(exp(log_prob)) <= 1.0001 AS bounded
FROM mlc_generate('deliver a loaf by bike', 4, 'likeliest') WITH ORDINALITY AS g (labels, sequence, log_prob, n);
-- By default the same five come in another order, which neither n nor min_score changes.
CREATE FUNCTION best(body text, n int, model text, options jsonb = NULL) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(SELECT sequence FROM mlc_generate(body, n, model, options));
$$;
SELECT bool_and(five @> best(body, 5, 'likeliest')) AS same, bool_or(five <> best(body, 5, 'likeliest')) AS reordered,
       bool_and(five[:2] = best(body, 2, 'm')) AS n_only_cuts,
       bool_and(best(body, 5, 'm', jsonb_build_object('min_score', least_prob)) = ARRAY(
           SELECT sequence FROM mlc_generate(body, 5, 'm') WHERE exp(log_prob) >= least_prob)) AS filters,
       bool_and((best(body, 20, 'm', '{"beam": 3}'))[:1] = best(body, 1, 'm', '{"beam": 3}')) AS past_the_beam
FROM t, best(body, 5, 'm') AS five,
     LATERAL (SELECT exp(log_prob) * 0.999 AS least_prob FROM mlc_generate(body, 5, 'm')) AS cuts;
DROP FUNCTION best;
SELECT mlc_drop('likeliest');
SELECT options, ARRAY(SELECT DISTINCT unnest(labels) FROM mlc_generate('deliver a loaf by bike', 4, options => options) ORDER BY 1)
FROM unnest('{"{\"deny\": \"baking\"}", "{\"allow\": \"garden\"}", "{\"under\": \"baking\"}",
              "{\"min_score\": 0.5}"}'::jsonb[]) AS options;
SELECT labels FROM mlc_generate('deliver a loaf by bike', options => '{"beam": 1}');
SELECT count(*) FROM mlc_generate('rye loaf', 0);
SELECT * FROM mlc_generate('rye loaf', -1);
SELECT * FROM mlc_generate('rye loaf', NULL);
SELECT outcome($$SELECT mlc_generate('rye loaf', 2147483647)$$);

-- Nothing to read, other spellings, huge texts and any k.
SELECT body, mlc_predict(body), mlc_tags(body), (SELECT count(*) FROM mlc_generate(body)) AS sequences
FROM unnest(ARRAY['', '   ', '?!', 'zzqx vlorp', NULL]) AS body;
SELECT count(DISTINCT ARRAY(SELECT mlc_scores(body)::text)) AS answers
FROM unnest(ARRAY['rye loaf', E'Rye\r\nLOAF\n', U&'rye\00A0loaf']) AS body;
SELECT cardinality(mlc_predict(repeat('rye loaf ', 2000000))), mlc_predict(repeat('x', 20000000));
SELECT k, cardinality(mlc_predict('rye loaf', k)) FROM unnest('{0,10,2147483647}'::int[]) AS k;

-- The portable kernels agree.
CREATE TABLE scores AS SELECT body, s.* FROM t, mlc_scores(body) AS s;
SET mlcseq.simd = off;
SELECT count(*), max(abs(a.score - b.score)) < 1e-4 AS agree
FROM scores AS a, mlc_scores(a.body) AS b WHERE a.label = b.label;
RESET mlcseq.simd;

-- word2vec gives the words other embeddings to start from. Mixed precision changes only the rounding.
SELECT runs.name, labels
FROM (VALUES ('mixed', '{}'::jsonb), ('exact', '{"mixed_precision": false}'), ('embedded', '{"word2vec_epochs": 3}')) AS runs (name, own),
     mlc_train(name, 'SELECT t.* FROM t, generate_series(1, 4)', 'sgm', options =>
               :'tiny'::jsonb || '{"embedding_size": 64, "encoder_size": 32, "batch_size": 32, "epochs": 3, "precision": "f32"}' || own);
SELECT max(abs(mixed - exact)) < 0.02 AS is_near, max(abs(mixed - embedded)) > 0.05 AS differs
FROM unnest(mlc_embed('rye loaf', 'mixed'), mlc_embed('rye loaf', 'exact'), mlc_embed('rye loaf', 'embedded')) AS u (mixed, exact, embedded);
SELECT count(mlc_drop(name)) FROM unnest('{mixed,exact,embedded}'::text[]) AS name;

-- A rerun and an export give the same model.
SELECT version FROM mlc_train('m');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m')$$);
SELECT count(*), count(DISTINCT digest) AS digests FROM mlc_versions;
SELECT sequence, jsonb_array_length(metrics -> 'epochs') AS epochs
FROM mlc_generate('deliver a loaf by bike', 1, 'copy'), mlc_models WHERE name = 'copy';

-- A history that would be too long for an export is thinned out.
SELECT jsonb_array_length(metrics -> 'epochs') AS epochs, metrics #> '{epochs,-1,epoch}' AS last
FROM mlc_train('long', 'TABLE t LIMIT 1', 'sgm', options => :'tiny'::jsonb || '{"epochs": 1000, "min_steps": 10000}');
SELECT mlc_import('long', $$SELECT * FROM mlc_export('long')$$);

-- Tagging.
CREATE TABLE docs (body text);
INSERT INTO docs SELECT body FROM t, generate_series(1, 12);
SELECT mlc_auto_tag('docs', 'body', 'tags', 'm', '{"k": 1}');
SELECT mode FROM mlc_taggers;
SELECT mlc_tag_batch('docs', 'tags');
SELECT bool_and(tags = mlc_predict(body, 1)) FROM docs;
INSERT INTO docs VALUES ('prune the roses in spring'), ('?!'), (NULL) RETURNING *;

-- A tagger's beam is checked when it is installed, and again for a later version.
SELECT outcome($$SELECT mlc_auto_tag('docs', 'body', 'wide', 'm', '{"beam": 2000}')$$);
SELECT version FROM train('changing', 'TABLE t', '{"validation": 0}');
SELECT mlc_auto_tag('docs', 'body', 'wide', 'changing', '{"beam": 2000}');
SELECT mlc_import('changing', $$SELECT * FROM mlc_export('m')$$);
INSERT INTO docs VALUES ('roses'), ('rye loaf') RETURNING wide;

-- Under the preset "paper", the tags are the best sequence, unless a cut-off is given.
SELECT version FROM mlc_train('paper', 'TABLE t', 'sgm', options => :'tiny'::jsonb ||
    '{"preset": "paper", "encoder_layers": 1, "decoder_layers": 1, "label_order": "rare_first"}');
SELECT bool_and(mlc_tags(body, 'paper') = g.labels) FROM t, mlc_generate(body, 1, 'paper') AS g;
SELECT cardinality(mlc_tags('rye loaf', 'paper', '{"min_score": 1e-9}'));
SELECT mlc_train('paper', options => '{"rescore": true}');

-- In an ensemble, each call goes to the first member that can serve it.
SELECT DISTINCT e -> 'member' AS member
FROM mlc_train('both', 'TABLE t', options => jsonb_build_object('validation', 0, 'members',
         jsonb_build_array('{}'::jsonb, :'tiny'::jsonb - 'threads' - 'validation' || '{"method": "sgm"}'))),
     jsonb_array_elements(metrics -> 'epochs') AS e;
SELECT mlc_predict(body, 1, 'both'), g.sequence, cardinality(c.labels) AS clustered
FROM t, mlc_generate(body, 1, 'both') AS g, mlc_rank_clusters(body, 1, 'both') AS c
WHERE body LIKE 'prune%';
SELECT version FROM train('flat', 'TABLE t', '{"validation": 0}');
SELECT mlc_generate('loaf', 1, 'flat');
SELECT mlc_embed('loaf', 'flat');

-- Sequences that walk a hierarchy. The rows carry no ancestors, so neither do the labels.
CREATE TABLE tree (body text, label text);
INSERT INTO tree VALUES ('win money', 'spam'), ('rye loaf', 'food/bread'), ('ripe brie', 'food/cheese'),
    ('bell and basket', 'bikes/accessories'), ('case and charger', 'phones/accessories');
SELECT labels FROM mlc_train('tree', 'TABLE tree', 'sgm', $$SELECT 'food/bread/bagel' AS label$$,
                             :'tiny'::jsonb || '{"path_separator": "/", "hierarchical": true}');
SELECT body, g.labels, g.sequence, a.labels AS with_ancestors, p.path
FROM tree, mlc_generate(body, 1, 'tree') AS g, mlc_generate(body, 1, 'tree', '{"ancestors": "add"}') AS a,
     mlc_predict_paths(body, 1, 'tree') AS p;

-- A filter's labels can be reached through ancestors that it leaves out.
SELECT labels FROM mlc_train('full', $$SELECT body, ARRAY[split_part(label, '/', 1), label] FROM tree$$, 'sgm',
                             options => :'tiny'::jsonb || '{"path_separator": "/", "hierarchical": true}');
SELECT labels, sequence FROM mlc_generate('rye loaf', 1, 'full', '{"allow": "food/bread"}');
SELECT mlc_drop('full');

-- A parent that has rows does not outscore its children, though their sequences pass through it.
INSERT INTO tree VALUES ('dinner menu', 'food');
SELECT version FROM unnest('{t,f}'::boolean[]) AS hierarchical,
     mlc_train('uneven_' || hierarchical, 'TABLE tree', 'sgm',
               options => :'tiny'::jsonb || jsonb_build_object('path_separator', '/', 'hierarchical', hierarchical));
SELECT body, mlc_predict(body, 1, 'uneven_true'), mlc_tags(body, 'uneven_true') FROM tree WHERE label LIKE 'food%';

-- Without the hierarchy, no sequence needs a denied parent.
SELECT count(*) FILTER (WHERE 'food' = ANY (string_to_array(sequence, ', '))) AS through_food, count(*)
FROM mlc_generate('dinner menu', 3, 'uneven_false', '{"deny": "food"}');

-- Awkward labels, one class, missing labels, and no spaces.
CREATE TABLE odd AS
SELECT word(label) AS body, label
FROM unnest(ARRAY['New York', 'salt, coarse', '12" pan', 'cook''s tip', 'NULL', '{x}', 'a/b', '_', '组织关系-裁员']) AS label;
SELECT labels FROM mlc_train('odd', 'SELECT body, ARRAY[label] FROM odd', 'sgm', options => :'tiny');
SELECT bool_and(g.labels = ARRAY[label] AND g.sequence = label) FROM odd, mlc_generate(body, 1, 'odd') AS g;
SELECT labels FROM mlc_train('one', $$SELECT body, 'note' FROM t$$, 'sgm', options => :'tiny');
SELECT label, score BETWEEN 0.5 AND 1 AS is_likely FROM mlc_scores('rye loaf', 5, 'one');
SELECT rows, skipped, labels FROM mlc_train('gaps', $$TABLE t UNION ALL VALUES ('lunch at noon', '{}'::text[]),
    ('fresh loaf', NULL), ('oil it', '{cycling,NULL,cycling}')$$, 'sgm', options => :'tiny');
SELECT labels, sequence, mlc_tags('lunch at noon', 'gaps') FROM mlc_generate('lunch at noon', 1, 'gaps');
SELECT labels FROM mlc_train('zh', $$VALUES ('我喜欢烤面包', 'baking'), ('自行车链条坏了', 'cycling')$$, 'sgm', options => :'tiny');
SELECT mlc_predict('今天烤面包', 1, 'zh');

-- Held-out rows: one fold, which costs no label, stops training and calibrates it.
SELECT labels, metrics ->> 'measured_on' AS measured_on, (metrics -> 'rows')::int BETWEEN 300 AND 500 AS is_capped,
       (metrics -> 'p@1')::float8 > 0.9 AS has_learnt, metrics ? 'max_precision' AS is_calibrated,
       metrics #> '{epochs,0,validation_score}' <> 'null' AS was_validated
FROM mlc_train('held', $$SELECT word('of' || id % 5) || ' ' || word('a' || id) || ' ' || word('b' || id),
                                ARRAY['topic' || id % 5, CASE WHEN id <= 20 THEN 'once' || id END]
                         FROM generate_series(1, 1200) AS id$$, 'sgm',
               options => :'tiny'::jsonb || '{"epochs": 3, "batch_size": 16, "validation": 0.5, "validation_rows": 400, "word_dropout": 0.2}');
SELECT min(support) FROM mlc_labels WHERE name = 'held';

-- Bad options and rows store nothing.
SELECT options, outcome(format($$SELECT mlc_train('bad', 'TABLE t', 'sgm', options => %L)$$, options))
FROM unnest('{"{\"learning_rate\": 0}", "{\"learning_rate\": -1}", "{\"learning_rate\": 1e30}",
              "{\"learning_rate\": \"NaN\"}", "{\"attention\": \"dot\"}", "{\"encoder_size\": 0}",
              "{\"leaf_size\": 8}", "{\"max_seconds\": -1}", "{\"preset\": \"book\"}"}'::jsonb[]) AS options;
SELECT mlc_train('bad', 'TABLE t LIMIT 0', 'sgm');
SET mlcseq.max_training_memory = '16MB';
SELECT outcome($$SELECT mlc_train('bad', 'TABLE t', 'sgm', options => '{"preset": "paper"}')$$);
RESET mlcseq.max_training_memory;
SELECT count(*) FROM mlc_models WHERE name = 'bad';

\i sql/include/end.sql
