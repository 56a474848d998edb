-- A jsonb object as a text.
\i sql/include/begin.sql

-- The label takes the name, the price and the flag together. The note is noise.
CREATE TABLE products AS
SELECT id, word('kind' || id % 3) || ' ' || word('brand' || id % 17) AS name,
       (SELECT string_agg(word('noise' || hashint4(id * 20 + i) % 99), ' ') FROM generate_series(1, 12) AS i) AS note,
       price, is_used, 'kind' || id % 3 || CASE WHEN is_used THEN '_used' WHEN price > 500 THEN '_dear' ELSE '' END AS label
FROM generate_series(1, 900) AS id,
     LATERAL (SELECT abs(hashint4(id)) % 100000 / 100.0 AS price, hashint4(-id) % 4 = 0 AS is_used) AS more;
CREATE VIEW objects AS SELECT to_jsonb(p) AS body, label, id FROM products AS p;
CREATE FUNCTION accuracy(model text, query text) RETURNS float8 LANGUAGE sql AS
$$SELECT value FROM mlc_evaluate(model, query) WHERE metric = 'p@1'$$;
CREATE FUNCTION scores(body jsonb, model text = 'm') RETURNS text LANGUAGE sql AS
'SELECT array_agg(s)::text FROM mlc_scores(body, 3, model) AS s';

-- A key and a copy of the label are left out, and the noise weighs least.
SELECT metrics -> 'fields' -> 'id' AS id, metrics -> 'fields' -> 'label' AS label,
       metrics -> 'fields' -> 'note' < '0.2' AS noise_is_light
FROM mlc_train('m', 'SELECT body, label FROM objects WHERE id <= 600');
SELECT accuracy('m', $$SELECT body - 'label', label FROM objects WHERE id > 600$$) > 0.93 AS as_jsonb,
       accuracy('m', $$SELECT body::text, label FROM objects WHERE id > 600$$) > 0.93 AS as_text;
SELECT FROM train('same', 'SELECT body::json, label FROM objects WHERE id <= 600', '{"threads": 1}');
SELECT digest('same') = digest('m');

SELECT jsonb_build_object('name', word('kind1'), 'price', 900, 'is_used', false) AS dear \gset
SELECT mlc_predict(:'dear'::jsonb, 1, 'm'), mlc_tags(:'dear'::jsonb || '{"price": -5}', 'm'),
       mlc_predict(:'dear'::jsonb || '{"price": 1e300}', 1, 'm') AS huge,
       mlc_tags(:'dear'::jsonb || '{"is_used": true}', 'm') AS used;
SELECT term FROM mlc_explain(:'dear'::jsonb, 'kind1_dear', 3, 'm') ORDER BY term COLLATE "C";
SELECT token FROM unnest(mlc_tokens(:'dear'::jsonb, 'm')) AS token ORDER BY token COLLATE "C";
SELECT (SELECT count(*) FROM mlc_predict_paths(:'dear'::jsonb, 2, 'm')) AS paths,
       (SELECT count(*) FROM mlc_rank_clusters(:'dear'::jsonb, 1, 'm')) AS clusters;

-- Untidy objects give the same scores.
SELECT bool_and(scores(untidy) = scores(:'dear'))
FROM unnest(ARRAY[:'dear'::jsonb || '{"note": null, "id": 7, "label": "kind2", "other": {"a": [1]}}',
                  :'dear'::jsonb || '{"note": " ", "price": "900.00", "is_used": "FALSE"}',
                  jsonb_build_object('Name', '<b>' || word('kind1') || '</b>', 'PRICE', 9e2, 'isUsed', false),
                  jsonb_build_object('name', ARRAY[word('kind1')], 'price', 900, 'is used', false),
                  to_jsonb(:'dear'::text)]) AS untidy;
SELECT mlc_predict('{}'::jsonb, 1, 'm'), mlc_predict('{"name": null}'::jsonb, 1, 'm'),
       mlc_predict('null'::jsonb, 1, 'm'), mlc_predict(NULL::jsonb, 1, 'm'),
       mlc_predict(:'dear'::jsonb || '{"price": "ask", "is_used": true}', 1, 'm');

-- An untyped value is still text. For a model with fields it may spell an object, and else it is the main field.
SELECT FROM train('plain', 'TABLE t');
PREPARE untyped AS SELECT mlc_predict($1, 1, 'm');
SELECT parameter_types FROM pg_prepared_statements;
EXECUTE untyped(:'dear');
DEALLOCATE untyped;
SELECT mlc_predict('rye loaf', 1, 'plain'), mlc_predict('rye loaf'::varchar, 1, 'plain'),
       mlc_predict(NULL, 1, 'plain'), mlc_tags(body => '{"rye loaf', model => 'plain') IS NOT NULL;
SELECT scores(to_jsonb(word('kind1'))) = scores(jsonb_build_object('name', word('kind1'))) AS main_field,
       scores('{"a": "rye <i>loaf</i>", "b": 7}', 'plain') = scores('"rye loaf"', 'plain') AS strings;
CREATE DOMAIN document AS jsonb;
SELECT mlc_predict(:'dear'::document, 1, 'm');

\set VERBOSITY terse
SELECT mlc_predict('{"headline": "x"}'::jsonb, 1, 'm');
\set VERBOSITY default
SELECT mlc_predict('["x"]'::jsonb, 1, 'm');
SELECT mlc_predict((repeat('{"a":', 40) || '1' || repeat('}', 40))::jsonb, 1, 'm');
SELECT outcome($$SELECT mlc_predict('{"name": ', 1, 'm')$$);
SELECT FROM train('bad', $$SELECT jsonb_build_object('id', id), label FROM products$$);
SELECT FROM train('bad', $$SELECT jsonb_build_object('k' || id, 1), 'a' FROM generate_series(1, 1001) AS id$$);
SELECT scores(:'dear' || jsonb_object_agg('k' || i, i)) = scores(:'dear') FROM generate_series(1, 5000) AS i;

-- A field that decides the label is used where it is given, and not needed.
SELECT FROM train('coded', $$SELECT body - '{id,label}'::text[] || jsonb_build_object('shelf', word(label)), label
                             FROM objects WHERE id <= 600$$);
SELECT accuracy('coded', 'SELECT body, label FROM objects WHERE id > 600') > 0.85 AS without,
       mlc_predict(jsonb_build_object('shelf', word('kind2_used')), 1, 'coded');

-- Each type alone decides a label.
CREATE TABLE typed AS
SELECT id, class::text AS label, jsonb_build_object(
    'day', date '2020-01-01' + class * 400 + id, 'size', jsonb_build_object('width', class * 1000 + id + 0.5),
    'tags', ARRAY['colour ' || class * 4 + id % 4, 'common'], 'shop', hashint4(class * 5 + id % 5),
    'parts', (ARRAY[class * 9 + id % 9, 100, 101])[:1 + id % 3], 'vector', vector,
    'pgvector', translate(vector::text, '{}', '[]')) AS body
FROM generate_series(1, 300) AS id, LATERAL (SELECT abs(hashint4(id)) % 3 AS class) AS c,
     LATERAL (SELECT array_agg((5 + (i % 3 = class)::int + hashint4(id * 9 + i) % 100 / 150.0)::real) AS vector
              FROM generate_series(1, 8) AS i) AS v;
SET client_min_messages = warning;
SELECT sum(rows)
FROM unnest('{day,size,tags,shop,parts,vector,pgvector}'::text[]) AS key,
     train(key, format('SELECT jsonb_build_object(%L, body -> %1$L), label FROM typed WHERE id %% 7 > 0', key));
SELECT key, avg((mlc_tags(jsonb_build_object(key, body -> key), key) = ARRAY[label])::int) > 0.9 AS is_learnt
FROM unnest('{day,size,tags,shop,parts,vector,pgvector}'::text[]) AS key, typed WHERE id % 7 = 0
GROUP BY key ORDER BY key;
RESET client_min_messages;
SELECT scores('{"day": "2021-06-01"}', 'day') = scores('{"day": "2021-06-01T02:00:00.5+02:00"}', 'day');
SELECT term FROM mlc_explain('{"size": {"width": 2100}}'::jsonb, '2', 1, 'size')
UNION ALL SELECT term FROM typed, mlc_explain(body, label, 1, 'vector') WHERE id = 1;
SELECT mlc_predict('{"vector": [1, 2]}'::jsonb, 1, 'vector');
SELECT mlc_predict('words', 1, 'vector');

-- Untidy columns keep their types: an embedding with one NaN, and numbers that are mostly NaN.
CREATE TABLE untidy AS
SELECT id, (id % 3)::text AS label, CASE WHEN id % 3 > 0 THEN 'NaN' ELSE abs(hashint4(id)) % 9999 / 10.0 END::float8 AS x,
       (SELECT array_agg(CASE WHEN id = 5 AND i = 1 THEN 'NaN' ELSE (i % 3 = id % 3)::int + hashint4(id * 999 + i) % 999 / 999.0 END::real)
        FROM generate_series(1, 99) AS i) AS v
FROM generate_series(1, 300) AS id;
SELECT FROM train('nan', $$SELECT jsonb_build_object('v', v), label FROM untidy WHERE id <= 60$$, '{"validation": 0}');
SELECT accuracy('nan', $$SELECT jsonb_build_object('v', v), label FROM untidy WHERE id > 250$$) > 0.9;
SELECT mlc_predict(jsonb_build_object('v', v), 1, 'nan') FROM untidy WHERE id = 5;
SET client_min_messages = warning;
SELECT FROM train('nan', $$SELECT jsonb_build_object('x', x), ARRAY[width_bucket(x, '{500,1000}'::float8[])] FROM untidy$$);
SELECT x, mlc_predict(jsonb_build_object('x', x), 1, 'nan') FROM unnest('{123.45,876.54,NaN}'::float8[]) AS x;

-- A foreign key is a category: by its name, or by its repeats, though a sample of the rows shows few.
SELECT FROM train('brand_id', $$SELECT jsonb_build_object('brand_id', i % 100), ARRAY[i % 100 % 3] FROM generate_series(1, 400) AS i$$);
SELECT FROM train('seller', $$SELECT jsonb_build_object('seller', i % 1000), ARRAY[i % 1000 % 3] FROM generate_series(1, 8000) AS i$$,
                  '{"effort": "fast", "validation": 0}');
SELECT key, avg((mlc_predict(jsonb_build_object(key, i), 1, key) = ARRAY[(i % 3)::text])::int) > 0.8 AS is_learnt
FROM unnest('{brand_id,seller}'::text[]) AS key, generate_series(1, 99) AS i GROUP BY key ORDER BY key;

-- The weights of a few rows do not flatter the metrics. These labels are random.
SELECT avg((metrics ->> 'p@1')::float8) < 0.58 AS is_chance
FROM generate_series(1, 6) AS s, mlc_train('chance', format($$
    SELECT jsonb_object_agg('f' || j, word(j || '/' || hashint4(%1$s * 1000000 + i * 999 + j) %% 6)), ARRAY[hashint4(-i - %1$s * 999) %% 2 = 0]
    FROM generate_series(1, 80) AS i, generate_series(1, 20) AS j GROUP BY i ORDER BY i$$, s));

-- Labels in one string are a copy too. In a list of the labels themselves, their names are not.
SELECT metrics -> 'fields'
FROM mlc_train('joined', $$SELECT jsonb_build_object('body', body, 'tags', array_to_string(labels, ', ')), labels
                           FROM generated WHERE id <= 100$$);
SELECT FROM train('names', $$SELECT jsonb_build_object('name', body, 'note', word(body)), body FROM t$$);
SELECT mlc_predict('{"name": "roses"}'::jsonb, 1, 'names');
RESET client_min_messages;

-- Examples keep their fields, through exports and reruns.
SET client_min_messages = warning;
\set example '{"name": "green \\"kite\\"", "price": 12.50, "is_used": true, "more": {"a": [1, 2], "b": [{"c": "é"}, [], null, "d"]}}'
SELECT mlc_learn('m', :'example'::jsonb, '{toy}'), mlc_learn('m', '{"name": "red ball", "id": 1}', '{toy}');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('m')$$);
SELECT name, body, labels FROM mlc_examples WHERE name = 'copy' ORDER BY body COLLATE "C";
SELECT mlc_tags(:'example'::jsonb - 'more', 'copy'), mlc_forget('copy', :'example'::jsonb || '{"price": 13}'),
       mlc_forget('copy', '{"note": "red ball", "id": 1}');
SELECT mlc_forget(name, body) FROM mlc_examples WHERE name = 'copy';
SELECT mlc_learn('m', body - 'id', '{toy}') FROM objects WHERE id = 1;
SELECT rows, labels FROM mlc_train('m');
SELECT mlc_predict('{"name": "kite"}'::jsonb, 1, 'm');
SELECT rows, labels FROM train('m', 'SELECT name, label FROM products WHERE id <= 600', '{"promote": "always"}');
SELECT mlc_predict('kite', 1, 'm');

-- The reviews give objects back, with their ids.
SELECT count(*), bool_and(r.body::jsonb = o.body)
FROM mlc_review('same', 'SELECT body, NULL::text, id FROM objects WHERE id > 600', 5) AS r
JOIN objects AS o ON o.id::text = r.id;
SELECT id, body::jsonb -> 'id' AS in_body, label, problem
FROM mlc_suspects('same', $$SELECT body - 'label', CASE id WHEN 300 THEN 'kind1_used' ELSE label END, id FROM objects$$, 1);

-- A title is a field. A model of either kind can teach the other, and be compared with it.
SELECT metrics -> 'fields' FROM mlc_train('titled', $$SELECT NULL::jsonb, labels, body AS title FROM t$$);
SELECT metrics -> 'fields' -> 'id' AS id
FROM mlc_train('student', $$SELECT body - 'label', NULL::text FROM objects$$, options => '{"teacher": "same"}');
SELECT FROM train('reader', $$SELECT name, NULL::text FROM products$$, '{"teacher": "same"}');
SELECT FROM train('pupil', $$SELECT jsonb_build_object('a', body), NULL::text FROM t$$, '{"teacher": "plain"}');
SELECT accuracy('student', 'SELECT body, label FROM objects') > 0.85, left((mlc_predict(word('kind2'), 1, 'reader'))[1], 5),
       mlc_predict('{"a": "brake pads"}'::jsonb, 1, 'pupil');
SELECT metrics ? 'not_promoted' AS not_promoted
FROM mlc_train('m', $$SELECT body, label, CASE WHEN id > 600 THEN 'test' END AS split FROM objects$$,
               options => '{"promote": "if_better"}');

-- Every method, and a pretrained model, for which an object is lines of keys and values.
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT mlc_embed('{"name": "rye loaf"}'::jsonb, 'tiny') = mlc_embed('name: rye loaf', 'tiny'),
       mlc_classify('{"name": "rye loaf"}'::jsonb, '{"name: rye loaf",chain}', 'tiny'),
       mlc_classify('{}'::jsonb, '{a}', 'tiny');
CREATE VIEW few AS SELECT body, CASE WHEN id <= 60 THEN label END FROM objects WHERE id <= 80;
SELECT method, rows
FROM (VALUES ('linear', '{"pretrained": "tiny"}'),
             ('sgm', '{"epochs": 1, "min_steps": 0, "embedding_size": 4, "encoder_size": 4, "decoder_size": 4}'),
             ('xtransformer', '{"epochs": 1, "min_steps": 0, "pretrained": "tiny", "max_tokens": 16}'),
             ('hia_t5', '{"epochs": 1, "min_steps": 0, "width": 32, "layers": 1, "max_tokens": 16}')) AS v (method, options),
     mlc_train(method, 'TABLE few', method, options => options::jsonb);
SELECT model, cardinality(mlc_predict(:'dear'::jsonb, 2, model)),
       scores(:'dear', model) = scores(:'dear'::jsonb || '{"id": 3}', model) AS ignores_key,
       scores(:'dear', model) <> scores(:'dear'::jsonb || '{"name": "the"}', model) AS reads_name,
       (SELECT coalesce(bool_and(term ~ '^\w+: '), true) FROM mlc_explain(:'dear'::jsonb, 'kind1', 9, model)) AS names_fields
FROM unnest('{linear,sgm,xtransformer,hia_t5}'::text[]) AS model;
SELECT count(*) FROM mlc_generate(:'dear'::jsonb, 1, 'sgm');

-- Unknown words cost a row its tags only in a field that matters.
CREATE TABLE stock AS
SELECT jsonb_build_object('name', word('colour' || i % 7) || ' ' || word('item' || i % 9), 'wireless', i % 4 = 0,
                          'blurb', word('praise' || get_byte(sha256(int4send(i)), 0) % 5) || ' value') AS item,
       array_remove(ARRAY['kind' || i % 3, CASE WHEN i % 4 = 0 THEN 'cordless' END], NULL) AS tags
FROM generate_series(1, 300) AS i;
SELECT FROM mlc_train('stock', 'TABLE stock');
SELECT field, ARRAY(SELECT unnest(mlc_tags(item, 'stock')) ORDER BY 1) AS tags
FROM unnest('{blurb,name}'::text[]) AS field,
     LATERAL (SELECT jsonb_build_object('name', word('colour1') || ' ' || word('item1'), 'wireless', true,
                                        'blurb', word('praise1') || ' value')
                     || jsonb_build_object(field, 'Stereo sound with a long battery life')) AS changed (item);

\i sql/include/end.sql
