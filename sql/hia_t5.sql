-- The method hia_t5, through every call. Nothing shown depends on the last digits of a float.
\i sql/include/begin.sql
\set quick '{"epochs": 80, "min_steps": 0, "batch_size": 3, "learning_rate": 0.01, "dropout": 0, "threads": 1, "validation": 0}'
SELECT mlc_import_pretrained(kind, :'checkpoints' || '/' || kind) FROM unnest('{t5,flan-t5,bert}'::text[]) AS kind;
SELECT mlc_tokens('rye 2', 't5'), cardinality(mlc_embed('rye 2', 't5')), cardinality(mlc_embed('', 'flan-t5'));
SELECT :'quick'::jsonb || '{"pretrained": "flan-t5", "tuned_layers": 3}' AS tuned,
       :'quick'::jsonb || '{"width": 32, "layers": 1, "learning_rate": 0.003}' AS fresh \gset

-- Uneven depth, a name twice, two parents, a parent that only some rows under it carry, and a node without rows.
CREATE TABLE shop (body text, labels text[]);
INSERT INTO shop VALUES ('win money', '{spam}'), ('rye loaf', '{food/bread}'), ('ripe brie', '{food/cheese}'),
    ('lunch menu', '{food}'), ('bread basket', '{food,food/bread}'), ('bell', '{bikes/gear}'),
    ('case and charger', '{phones/gear}'), ('handlebar cradle', '{mount}'), ('nothing much', '{}');
\set taxonomy 'VALUES (''food/bread/bagel'', NULL), (''mount'', ''bikes''), (''mount'', ''phones'')'
SELECT format('SELECT * FROM (%s) AS given (label, parent)', :'taxonomy') AS taxonomy \gset
SELECT version, rows, labels FROM mlc_train('m', 'TABLE shop', 'hia_t5', :'taxonomy',
                                            :'tuned'::jsonb || '{"path_separator": "/", "epochs": 150}');
SELECT body, g.labels, g.sequence, g.log_prob BETWEEN -0.5 AND 0 AS is_sure,
       mlc_tags(body) @> shop.labels AND mlc_tags(body) <@ shop.labels AS tags_are_right
FROM shop, mlc_generate(body) AS g;
SELECT ancestors, labels
FROM unnest('{add,none}'::text[]) AS ancestors,
     mlc_generate('bread basket', options => jsonb_build_object('ancestors', ancestors));
SELECT body, path FROM shop, mlc_predict_paths(body, 2, options => '{"min_score": 0.5}');
SELECT mlc_predict('ripe brie', 1), label, score > 0.5 AS is_likely FROM mlc_scores('ripe brie', 1);
SELECT count(*) > 0 AND bool_and(weight > 0 AND term IN ('ripe', 'brie')) AS sound FROM mlc_explain('ripe brie', 'food/cheese');
SELECT mlc_tokens('rye 2'), cardinality(mlc_embed('rye loaf')), mlc_embed('rye loaf') <> mlc_embed('rye loaf', 'flan-t5') AS was_tuned;
SELECT * FROM mlc_evaluate('m', 'TABLE shop') WHERE metric IN ('micro_f1', 'hierarchical_f1', 'rows');
SELECT * FROM mlc_evaluate_labels('m', 'TABLE shop');
SELECT * FROM mlc_rank_clusters('rye loaf');

-- The n best sequences differ, come best first, and share at most all the probability.
SELECT count(DISTINCT sequence), array_agg(log_prob ORDER BY n) = array_agg(log_prob ORDER BY log_prob DESC) AS sorted,
       sum(exp(log_prob)) <= 1.0001 AS bounded
FROM mlc_generate('bread basket', 6) WITH ORDINALITY AS g (labels, sequence, log_prob, n);
SELECT outcome($$SELECT mlc_generate('rye loaf', 33)$$), outcome($$SELECT mlc_predict('rye loaf', options => '{"beam": 33}')$$);
SELECT mlc_predict('rye loaf', 1, options => '{"beam": 32}');

-- A filter constrains the sequences, and reaches labels under a parent that the best one lacks.
SELECT options, ARRAY(SELECT DISTINCT sequence COLLATE "C" FROM mlc_generate('bread basket', 32, options => options) ORDER BY 1)
FROM unnest('{"{\"allow\": \"food/bread\"}", "{\"under\": \"spam\"}"}'::jsonb[]) AS options;
-- A denied label leaves those before it as they were.
SELECT version FROM mlc_train('pairs', $$VALUES ('win money', '{a,b,c}'::text[]), ('rye loaf', '{a,d}'), ('ripe brie', '{a,e}'), ('bell', '{a}')$$,
                              'hia_t5', options => :'tuned'::jsonb || '{"epochs": 150}');
SELECT deny, labels[1:2], 'c' = ANY (labels) AS has_c
FROM unnest('{absent,c,d}'::text[]) AS deny, mlc_generate('win money', 1, 'pairs', jsonb_build_object('deny', deny));
SELECT label, score < 0.5 AS is_unlikely FROM mlc_scores('win money', 5, options => '{"under": "phones"}') ORDER BY 1;

-- Nothing to read, huge texts and any k.
SELECT body, mlc_predict(body), mlc_tags(body), (SELECT count(*) FROM mlc_generate(body)) AS sequences
FROM unnest(ARRAY['', '   ', '?!', '面包', NULL]) AS body;
SELECT cardinality(mlc_predict(repeat('rye loaf ', 2000000), 1)), cardinality(mlc_tokens(repeat('x', 20000000)));
SELECT k, cardinality(mlc_predict('rye loaf', k)) FROM unnest('{0,3,2147483647}'::int[]) AS k;

-- The portable kernels agree.
CREATE TABLE scores AS SELECT body, s.* FROM shop, mlc_scores(body, 20) AS s;
SET mlcseq.simd = off;
SELECT count(*) = (SELECT count(*) FROM scores) AS same_labels, max(abs(a.score - b.score)) < 1e-4 AS agree
FROM scores AS a, mlc_scores(a.body, 20) AS b WHERE a.label = b.label;
RESET mlcseq.simd;

-- A model needs its checkpoint only to be trained again.
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m')$$);
SELECT sequence FROM mlc_generate('handlebar cradle', 1, 'copy');

-- Tagging.
CREATE TABLE docs (body text PRIMARY KEY);
INSERT INTO docs SELECT body FROM shop;
SELECT mlc_auto_tag('docs', 'body', 'tags', 'm');
SELECT mode FROM mlc_taggers;
SELECT mlc_tag_batch('docs', 'tags');
SELECT bool_and(tags = mlc_tags(body)) FROM docs;

-- The ablation's flat T5, with int8 weights; and the paper's settings, on tied embeddings.
SELECT version FROM mlc_train('flat', $$TABLE shop LIMIT 3$$, 'hia_t5',
    options => :'tuned'::jsonb || '{"path_separator": "/", "hierarchical": false, "precision": "int8"}');
SELECT version FROM mlc_train('paper', $$TABLE shop LIMIT 3$$, 'hia_t5',
    options => :'quick'::jsonb || '{"pretrained": "t5", "preset": "paper", "path_separator": "/", "epochs": 200}');
SELECT body, f.sequence AS flat, p.sequence AS paper, mlc_tags(body, 'paper')
FROM (TABLE shop LIMIT 3) AS rows, mlc_generate(body, 1, 'flat') AS f, mlc_generate(body, 1, 'paper') AS p;

-- An output layer of the whole vocabulary is larger, and writes the same labels.
SELECT version FROM mlc_train('whole', $$TABLE shop LIMIT 3$$, 'hia_t5',
    options => :'tuned'::jsonb || '{"path_separator": "/", "hierarchical": false, "precision": "int8", "full_softmax": true}');
SELECT bool_and(w.sequence = f.sequence) AS same,
       (SELECT name FROM mlc_models WHERE name IN ('whole', 'flat') ORDER BY bytes DESC, name LIMIT 1) AS larger
FROM (TABLE shop LIMIT 3) AS rows, mlc_generate(body, 1, 'flat') AS f, mlc_generate(body, 1, 'whole') AS w;

-- Where nearly all rows carry their ancestors, the few others are learnt as if they did.
SELECT version FROM mlc_train('carried', $$SELECT 'rye loaf', '{food,food/bread}'::text[] FROM generate_series(1, 11)
                                           UNION ALL SELECT 'ripe brie', '{food/cheese}'$$, 'hia_t5',
                              options => :'tuned'::jsonb || '{"path_separator": "/", "epochs": 30}');
SELECT g.labels, g.sequence FROM unnest('{rye loaf,ripe brie}'::text[]) AS body, mlc_generate(body, 1, 'carried') AS g;

-- Awkward labels come back byte for byte, though this tokenizer knows only a to z and the digits.
CREATE TABLE odd AS
SELECT word(label) AS body, label
FROM unnest(ARRAY['New York', 'salt, coarse', '12" pan', 'cook''s tip', 'NULL', '{x}', 'a/b', 'a_b', '_', '组织关系-裁员']) AS label;
SELECT labels FROM mlc_train('odd', 'SELECT body, ARRAY[label] FROM odd', 'hia_t5', options => :'tuned');
SELECT label, g.labels = ARRAY[label] AS is_exact, g.sequence FROM odd, mlc_generate(body, 1, 'odd') AS g;

-- relative_rate sets the steps, unless learning_rate does.
SELECT count(version)
FROM unnest(ARRAY['{"learning_rate": null}', '{"learning_rate": null, "relative_rate": 0.1}', '{}', '{"relative_rate": 0.1}']::jsonb[]) AS own,
     mlc_train('rated', 'TABLE shop LIMIT 3', 'hia_t5', options => :'tuned'::jsonb || '{"epochs": 2}' || own);
SELECT version, digest = lag(digest) OVER (ORDER BY version) AS is_as_before FROM mlc_versions WHERE name = 'rated' ORDER BY 1;

-- An id is not spelt, nor is the mark beside it.
SELECT labels FROM mlc_train('coded', $$VALUES ('rye loaf', '64010100_bread'), ('bell', 'bike.02834778')$$, 'hia_t5', options => :'tuned');
SELECT g.labels, g.sequence FROM unnest('{rye loaf,bell}'::text[]) AS body, mlc_generate(body, 1, 'coded') AS g;

-- From scratch, on a flat set of labels. The same rows and seed give the same model.
SELECT labels FROM mlc_train('fresh', $$SELECT t.* FROM t, generate_series(1, 2)$$, 'hia_t5',
                             options => :'fresh'::jsonb || '{"epochs": 30}');
SELECT body, g.labels, g.sequence FROM t, mlc_generate(body, 1, 'fresh') AS g;
SELECT mlc_tokens('Rye LOAF zzqx', 'fresh'), mlc_predict('zzqx vlorp', 5, 'fresh');
SELECT version FROM mlc_train('fresh');
SELECT count(*), count(DISTINCT digest) AS digests FROM mlc_versions WHERE name = 'fresh';
SELECT labels FROM mlc_train('one', $$SELECT 'rye loaf', 'note' FROM t$$, 'hia_t5', options => :'fresh'::jsonb || '{"epochs": 10}');
SELECT label, score BETWEEN 0.5 AND 1 AS is_likely FROM mlc_scores('rye loaf', 5, 'one');

-- A vocabulary from scratch spells words as its tokenizer will.
CREATE TABLE scripts AS SELECT unnest(ARRAY['ฉันทำขนมปัง', 'große Straße', 'καλός', 'C++', 'ｒｙｅ', 'このiPhone👍']) AS body;
SELECT FROM mlc_train('scripts', $$SELECT body, 'any' FROM scripts, generate_series(1, 2)$$, 'hia_t5',
                      options => :'fresh'::jsonb || '{"epochs": 1}');
SELECT '[UNK]' <> ALL (mlc_tokens(body, 'scripts')) AS is_known, mlc_predict(body, 1, 'scripts') FROM scripts;

-- With no layer tuned, only the last norm scales the encoder's states. They can be rounded too.
SELECT FROM (VALUES ('frozen', 'f32'), ('rounded', 'int8')) AS v (model, bits),
     mlc_train(model, 'TABLE t', 'hia_t5',
               options => :'tuned'::jsonb || jsonb_build_object('epochs', 1, 'tuned_layers', 0, 'precision', bits));
SELECT model, max(abs(rye * old_brie - brie * old_rye)) < 1e-5 AS is_only_scaled
FROM unnest('{frozen,m,rounded}'::text[]) AS model,
     unnest(mlc_embed('rye', model), mlc_embed('brie', model), mlc_embed('rye', 'flan-t5'), mlc_embed('brie', 'flan-t5'))
         AS u (rye, brie, old_rye, old_brie)
GROUP BY 1 ORDER BY 1;

-- Held-out rows stop training, calibrate it, and are audited.
SELECT (metrics -> 'p@1')::float8 > 0.9 AS has_learnt, metrics ? 'max_precision' AS is_calibrated,
       (e -> 'attention_on_path')::float8 > 0.9 AS keeps_to_paths, (e -> 'invalid_paths')::float8 < 0.2 AS is_valid
FROM mlc_train('held', $$SELECT word('of' || id % 5) || ' ' || word('a' || id), ARRAY['top' || id % 5 % 2 || '/leaf' || id % 5, 'all/any']
                         FROM generate_series(1, 800) AS id$$, 'hia_t5',
               options => :'fresh'::jsonb || '{"epochs": 4, "batch_size": 8, "validation": 0.4, "path_separator": "/", "pamm_weight": 0.1, "audit_rows": 20, "constrained": false}'),
     jsonb_array_elements(metrics -> 'epochs') AS e
WHERE (e -> 'kept')::boolean;

-- Limits and bad options.
SELECT labels FROM mlc_train('cut', 'TABLE t', 'hia_t5', options => :'tuned'::jsonb || '{"max_label_tokens": 2, "epochs": 1}');
SELECT mlc_train('bad', 'TABLE t', 'hia_t5', options => '{"pretrained": "bert"}');
SELECT options, outcome(format($$SELECT mlc_train('bad', 'TABLE t', 'hia_t5', options => %L)$$, options))
FROM unnest('{"{\"pretrained\": \"m\", \"full_softmax\": true}", "{\"pretrained\": \"absent\"}", "{\"pamm_weight\": -1}",
              "{\"beam\": 33}", "{\"max_label_tokens\": 0}"}'::jsonb[]) AS options;
SET mlcseq.max_training_memory = '16MB';
SELECT outcome($$SELECT mlc_train('bad', 'TABLE t', 'hia_t5', options => '{"width": 1024}')$$);
RESET mlcseq.max_training_memory;
SELECT count(*) FROM mlc_models WHERE name = 'bad';

\i sql/include/end.sql
