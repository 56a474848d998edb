-- Tiny models that between them have every method, section, precision and kind of tokenizer.
-- They learn made-up rows, and start from the random checkpoints of `make checkpoints`.
CREATE EXTENSION mlcseq;
\getenv checkpoints MLCSEQ_CHECKPOINTS
SELECT mlc_import_pretrained(type, :'checkpoints' || '/' || type)
FROM unnest('{bert,roberta,xlnet,t5,mpnet,modernbert,sentence-bert}'::text[]) AS type;

CREATE TABLE topics (id int, label text, parent text, words text[]);
INSERT INTO topics VALUES
    (0, 'baking', 'food', '{rye,loaf,oven}'),
    (1, 'coffee', 'food', ARRAY[U&'caf\00E9', 'bean', 'mug']),
    (2, 'tea', 'food', ARRAY[U&'\4E2D\8336', 'leaf', 'pot']),
    (3, 'cycling', 'outdoors', '{tyre,chain,bike}'),
    (4, 'garden', 'outdoors', '{rose,soil,hoe}'),
    (5, 'sailing', 'outdoors', '{mast,keel,jib}');

CREATE VIEW taxonomy AS
SELECT label, parent FROM topics UNION ALL VALUES ('tea', 'outdoors'), ('quince', 'food');

-- Two words of one topic. Every fourth row has a word of the next topic too.
CREATE VIEW learnt AS
SELECT concat_ws(' ', a.words[1 + i / 6 % 3], a.words[1 + i / 18 % 3], b.words[1 + i % 3]) AS body,
       ARRAY[a.label, b.label] AS labels, 'train' AS split
FROM generate_series(0, 53) AS i JOIN topics AS a ON a.id = i % 6
     LEFT JOIN topics AS b ON i % 4 = 0 AND b.id = (i + 1) % 6
ORDER BY i;

CREATE VIEW uneven AS TABLE learnt UNION ALL SELECT 'menu', '{food}', 'train' FROM generate_series(1, 4);

CREATE VIEW objects AS
SELECT jsonb_build_object('body', body, 'size', length(body), 'is_mixed', labels[2] IS NOT NULL,
                          'vector', ARRAY[ascii(body), length(body)]), labels
FROM learnt;

-- Held-out rows that hold only a label's name, so that the rescoring network wins and is kept.
CREATE VIEW named AS
TABLE learnt UNION ALL
(SELECT 'the ' || label || ' ' || i % 23, ARRAY[label], 'validation'
 FROM generate_series(0, 511) AS i JOIN topics ON id = i % 6 ORDER BY i);

-- More labels than candidates, with wrong ones among them, and words that every row has.
CREATE VIEW many AS
SELECT concat_ws(' ', 'the', words[1 + i / 6 % 3], 'and', 'kind' || i / 18 % 4, 'item' || i % 101) AS body,
       ARRAY[label, 'kind ' || i / 18 % 4 || ' of ' || label, CASE WHEN i % 7 = 0 THEN 'odd' END] AS labels
FROM generate_series(0, 599) AS i JOIN topics ON id = i % 6 ORDER BY i;

CREATE VIEW many_named AS
(SELECT *, 'train' AS split FROM many LIMIT 144) UNION ALL
(SELECT 'the ' || labels[2] || ' ' || body, labels[2:2], 'validation' FROM many);

CREATE VIEW paths AS
SELECT body, parent || ' > ' || label AS label FROM learnt JOIN topics ON label = labels[1] ORDER BY 1, 2;

CREATE TABLE recipes (name text, source text, method text, options jsonb);
INSERT INTO recipes VALUES
    ('linear', 'named', 'linear',
     '{"validation": 0.1, "leaf_size": 2, "branching": 2, "neighbours": 3, "min_pair_rows": 5}'),
    ('calibrated', 'many', 'linear', '{"validation": 0.1, "effort": "fast", "leaf_size": 8}'),
    ('rescored', 'many_named', 'linear',
     '{"validation": 0.1, "leaf_size": 8, "pair_weight": 0, "prefix_weight": 0, "neighbours": 2}'),
    ('pruned', 'many_named', 'linear',
     '{"validation": 0.1, "leaf_size": 8, "prune": true, "term_weighting": "supervised", "pieces": "never",
       "centroids": false, "neighbours": 0}'),
    ('paths', 'paths', 'linear', '{"path_separator": ">", "label_separator": ";"}'),
    ('meaning', 'learnt', 'linear', '{"pretrained": "bert"}'),
    ('ensemble', 'learnt', 'linear',
     '{"combine": "rank", "members": [{"loss": "logistic", "leaf_size": 3, "trees": 2},
       {"method": "sgm", "embedding_size": 8, "encoder_size": 4, "decoder_size": 8,
        "learning_rate": 0.03, "epochs": 80, "min_steps": 0}]}'),
    ('fields', 'objects', 'linear', '{}'),
    ('sgm', 'uneven', 'sgm',
     '{"hierarchical": true, "precision": "f32", "embedding_size": 8, "encoder_size": 4, "encoder_layers": 2,
       "decoder_size": 16, "learning_rate": 0.03, "epochs": 80, "min_steps": 0, "dropout": 0}'),
    ('sgm_int8', 'learnt', 'sgm',
     '{"preset": "paper", "precision": "int8", "attention": "bilinear", "embedding_size": 8,
       "encoder_size": 4, "encoder_layers": 1, "decoder_size": 16, "learning_rate": 0.03,
       "epochs": 80, "batch_size": 16, "dropout": 0}'),
    ('xtransformer', 'learnt', 'xtransformer',
     '{"pretrained": "xlnet", "precision": "f32", "pooling": "summary", "min_clusters": 3, "matcher_weight": 1,
       "learning_rate": 0.01, "epochs": 20, "min_steps": 0}'),
    ('xtransformer_int8', 'learnt', 'xtransformer',
     '{"pretrained": "bert", "precision": "int8", "min_clusters": 3, "matcher_weight": 1,
       "learning_rate": 0.01, "epochs": 20, "min_steps": 0}'),
    ('hia_t5', 'learnt', 'hia_t5',
     '{"pretrained": "t5", "precision": "f32", "tuned_layers": 3, "beam": 2, "learning_rate": 0.01, "epochs": 30,
       "min_steps": 0, "dropout": 0}'),
    ('hia_t5_int8', 'learnt', 'hia_t5',
     '{"width": 32, "layers": 1, "precision": "int8", "constrained": false, "learning_rate": 0.005,
       "epochs": 40, "min_steps": 0, "dropout": 0}');

SELECT mlc_train(name, 'TABLE ' || source, method, 'TABLE taxonomy',
                 '{"threads": 1, "validation": 0}' || options)
FROM recipes;

SELECT mlc_import('random_encoder', $$SELECT * FROM mlc_export('roberta')$$);
CREATE VIEW kept AS SELECT name FROM recipes UNION ALL VALUES ('random_encoder'), ('mpnet'), ('modernbert'),
    ('sentence-bert');
