-- mlc_classify. The tiny model's weights are random, so a text is nearest to its own words.
\i sql/include/begin.sql

SELECT mlc_classify('rye loaf', '{rye loaf}');
SELECT version FROM train('flat', 'TABLE t', '{"validation": 0}');
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT body, mlc_classify(body, '{rye_loaf,NewChain,the-roses,oil the chain}', options => '{"min_score": 0.99999}')
FROM unnest('{rye loaf,new chain,the roses,oil the chain,bake the dough}'::text[]) AS body;

-- It agrees with mlc_embed, for labels that differ by row and by model.
SELECT mlc_import_pretrained('other', :'checkpoints' || '/roberta');
CREATE FUNCTION cosine(a real[], b real[]) RETURNS float8 LANGUAGE sql AS
'SELECT sum(x * y) / sqrt(sum(x * x) * sum(y * y)) FROM unnest(a::float8[], b::float8[]) AS v (x, y)';
SELECT count(*), bool_and(mlc_classify(body, others, model) = (
    SELECT label FROM unnest(others) AS label ORDER BY cosine(mlc_embed(body, model), mlc_embed(label, model)) DESC LIMIT 1))
FROM t, unnest('{tiny,other}'::text[]) AS model,
     LATERAL (SELECT array_agg(u.body) AS others FROM t AS u WHERE u.body <> t.body) AS o;

-- NULL means the only pretrained model that the role may use.
SELECT mlc_classify('rye loaf', '{rye loaf}');
CREATE ROLE regress_mlcseq_sorter;
SELECT mlc_grant('other', 'regress_mlcseq_sorter');
SET ROLE regress_mlcseq_sorter;
SELECT mlc_classify('rye loaf', '{the chain,rye loaf}');
SELECT mlc_classify('rye loaf', '{rye loaf}', 'tiny');
RESET ROLE;
SELECT mlc_drop('other');
DROP ROLE regress_mlcseq_sorter;

-- A label comes back as it was given, and the first wins a tie.
SELECT body, labels, quote_nullable(mlc_classify(body, labels)) AS label
FROM (VALUES (NULL, '{a}'::text[]), ('rye', NULL), ('rye', '{}'), ('', '{a}'), (' ', '{a}'), ('rye', '{NULL,""," "}'),
             ('rye', '{NULL,chain," rye "}'), ('rye', '{{chain,roses},{rye,loaf}}'), ('rye', '{RYE,rye}'), ('rye', '{___}'))
     AS v (body, labels);
SELECT mlc_classify('rye', '{rye}', 'flat');
SELECT mlc_classify('rye', '{rye}', options => '{"k": 2}');

-- More labels than are kept.
SELECT count(*) FILTER (WHERE mlc_classify('rye', ARRAY(SELECT i || ' ' || j FROM generate_series(1, 1000) AS j) || '{rye}') = 'rye')
FROM generate_series(1, 10) AS i;

\i sql/include/end.sql
