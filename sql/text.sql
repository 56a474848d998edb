-- What a model reads in a text.
\i sql/include/begin.sql

SELECT * FROM train('base', 'SELECT body, labels FROM t');

-- Nothing to read.
SELECT body, mlc_predict(body), (SELECT count(*) FROM mlc_scores(body)) AS scores,
       (SELECT count(*) FROM mlc_rank_clusters(body)) AS clusters
FROM unnest(ARRAY['', '   ', '?!', 'zzqx vlorp', NULL]) AS body;
SELECT mlc_tokens(''), mlc_tokens('?!'), mlc_tokens(NULL);

CREATE FUNCTION scores(body text, model text) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(s::text, ' ') FROM mlc_scores(body, 5, model) AS s);

-- Spaces and case.
SELECT scores(body, 'base') = scores('rye loaf', 'base') AS same
FROM unnest(ARRAY[E'Rye\r\nLOAF\n', U&'rye\00A0loaf', E'\trye  loaf ']) AS body;

-- Composed and decomposed accents.
SELECT * FROM train('accents', $$VALUES (U&'cr\00E8me br\00FBl\00E9e', 'sweet'),
                                        ('onion soup', 'savoury')$$);
SELECT mlc_predict(U&'cre\0300me', 1, 'accents'),
       scores(U&'CRE\0300ME', 'accents') = scores(U&'cr\00E8me', 'accents') AS same;

-- Scripts without spaces.
SELECT * FROM train('chinese', $$VALUES ('我喜欢烤面包', 'baking'), ('自行车链条坏了', 'cycling')$$);
SELECT mlc_predict('今天烤面包', 1, 'chinese'), mlc_predict('新的链条', 1, 'chinese');
SELECT * FROM train('japanese', $$VALUES ('パンを焼くのが好きです', 'baking'),
                                         ('自転車のチェーンが壊れた', 'cycling')$$);
SELECT mlc_predict('今日はパンを焼く', 1, 'japanese'), mlc_predict('新しいチェーン', 1, 'japanese');
SELECT * FROM train('thai', $$VALUES ('ฉันชอบอบขนมปัง', 'baking'), ('โซ่จักรยานเสีย', 'cycling')$$);
SELECT mlc_predict('วันนี้อบขนมปัง', 1, 'thai'), mlc_predict('จักรยานใหม่', 1, 'thai');

-- Short words.
SELECT * FROM train('short', $$VALUES ('EU rules', 'europe'), ('US rules', 'america'),
    ('5G rules', 'telecom'), ('C rules', 'c'), ('C++ rules', 'cpp'), ('C# rules', 'csharp')$$);
SELECT body, mlc_predict(body, 1, 'short') FROM unnest('{EU,US,5G,C,C++,C#}'::text[]) AS body;

-- Huge text: in memory, compressed, and stored apart without compression.
SELECT mlc_predict(repeat('rye loaf ', 2000000), 1), mlc_predict(repeat('x', 20000000));
CREATE TABLE huge (compressed text, apart text);
ALTER TABLE huge ALTER apart SET STORAGE EXTERNAL;
INSERT INTO huge SELECT body, body FROM repeat('rye loaf ', 2000000) AS body;
SELECT mlc_predict(compressed, 1), mlc_predict(apart, 1) FROM huge;
SELECT * FROM train('huge', $$SELECT body, labels FROM t UNION ALL SELECT apart, '{baking}' FROM huge
                              UNION ALL SELECT repeat('x', 20000000), '{garden}'$$);

-- Only max_chars characters are read, however many bytes they take and however they are stored.
SELECT * FROM train('brief', 'SELECT body, labels FROM t', '{"max_chars": 25}');
TRUNCATE huge;
INSERT INTO huge SELECT body, body
FROM concat(repeat('🚲', 19), ' rosesloaf', repeat(' loaf', 100000)) AS body;
SELECT mlc_predict(compressed, 1, 'brief'), mlc_predict(apart, 1, 'brief'),
       mlc_predict(apart || '', 1, 'brief'), 'loaf' = ANY (mlc_tokens(apart, 'brief')) AS read_on
FROM huge;

-- A title is the text's first line.
SELECT * FROM train('titled', $$SELECT body, labels, 'Note ' || labels[1] AS title FROM t$$);
SELECT * FROM train('joined', $$SELECT 'Note ' || labels[1] || E'\n' || body, labels FROM t$$);
SELECT * FROM train('untitled', 'SELECT body, labels, NULL AS title FROM t');
SELECT digest('titled') = digest('joined') AS joined, digest('untitled') = digest('base') AS untitled;

-- Training reads no more than max_chars.
SELECT version FROM (VALUES ('cut', 'left(body, 20)'), ('uncut', 'body')) AS v (name, text),
     train(name, format('SELECT %s, labels FROM t', text), '{"max_chars": 20, "validation": 0}');
SELECT digest('cut') = digest('uncut');

-- Any string type will do.
CREATE DOMAIN prose AS varchar(100);
SELECT * FROM train('domain', 'SELECT body::prose, labels FROM t');
SELECT * FROM train('name', 'SELECT body::name, labels FROM t');
SELECT digest('domain') = digest('base') AS domain, digest('name') = digest('base') AS name;

\i sql/include/end.sql
