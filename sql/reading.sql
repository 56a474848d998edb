-- Words as people type them, and texts with markup.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE TABLE typed (body text, label text);
INSERT INTO typed VALUES ('mi crédito', 'billing'), ('θέλω ακύρωση', 'cancel'), ('iade kırık', 'return'),
    (U&'\06A9\06CC\0641', 'bags'), ('má', 'cheek'), ('mà', 'but'), ('мой', 'my'), ('мои', 'mine');
SELECT * FROM train('typed', 'TABLE typed', '{"pieces": "never"}');
SELECT want, mlc_predict(body, 1, 'typed')
FROM (VALUES ('CREDITO', 'billing'), ('cr&eacute;dito', 'billing'), ('ΑΚΥΡΩΣΗ', 'cancel'), ('İade', 'return'),
             ('KIRIK', 'return'), (U&'\0643\064E\064A\0640\0641', 'bags'), ('má', 'cheek'), ('MÀ', 'but'),
             ('мой', 'my'), ('мои', 'mine')) AS v (body, want);

-- Every method that learns its own words folds them, and none sees markup.
SELECT count(*)
FROM unnest('{linear,sgm,xtransformer,hia_t5}'::text[]) AS method,
     mlc_train(method, 'TABLE typed UNION ALL TABLE typed', method,
               options => CASE WHEN method <> 'linear' THEN '{"epochs": 1, "min_steps": 0}'::jsonb END);
SELECT method, mlc_tokens('<p>CREDITO <b>KIRIK</b> мой</p>', method) FROM unnest('{linear,sgm,xtransformer,hia_t5}'::text[]) AS method;

-- Pieces carry typos and compounds, but one that is shared by chance counts for nothing.
SELECT * FROM train('base', 'SELECT body, labels FROM t');
SELECT * FROM train('whole', 'SELECT body, labels FROM t', '{"pieces": "never"}');
SELECT body, mlc_predict(body, 1, 'base') AS pieces, mlc_predict(body, 1, 'whole') AS whole
FROM unnest('{sourdough,rroses,handbrake,chimney,charm}'::text[]) AS body;

-- Markup changes no model, metric or explanation. The style sheet is longer than max_chars, and is toasted.
CREATE FUNCTION page(body text) RETURNS text LANGUAGE sql
RETURN '<html><style>' || repeat('.chain { color: red } ', 10000) || '</style><p>' || body || '</p></html>';
CREATE TABLE pages AS SELECT page(body) AS body, labels FROM t;
SELECT * FROM train('pages', 'TABLE pages');
SELECT digest('pages') = digest('base') AS same;
SELECT * FROM mlc_evaluate('base', 'TABLE pages') EXCEPT SELECT * FROM mlc_evaluate('base', 'TABLE t');
SELECT array(SELECT e::text FROM mlc_explain(page('pr&#117;ne <i>roses</i>'), 'garden', model => 'base') AS e) =
       array(SELECT e::text FROM mlc_explain('prune roses', 'garden', model => 'base') AS e) AS same;
SELECT mlc_tokens('if a<b or c>d, ask <ann@example.com>', 'base');
SELECT mlc_tokens('![](data:image/png;base64,' || repeat('AbC+', 100000) || ') rye', 'base');

-- Nor in a taxonomy.
SELECT version FROM (VALUES ('named', 'Crème'), ('marked', '<b>Cr&egrave;me</b>')) AS v (model, name),
     mlc_train(model, 'TABLE t', taxonomy => format($$SELECT 'sweet' AS label, NULL::text AS parent, %L AS name$$, name));
SELECT digest('named') = digest('marked') AS same, mlc_predict('CREME', 1, 'marked');

-- A tagger reads each column on its own.
CREATE TABLE docs (title text, body text, tags text[]);
SELECT FROM mlc_auto_tag('docs', ARRAY['title', 'body']::name[], 'tags', 'base', '{"k": 1}');
INSERT INTO docs VALUES (page('prune roses'), page('the')), ('<p>the</p><!--', page('rye loaf'));
SELECT tags FROM docs;
DROP TABLE docs;

-- A title with no body is a text.
CREATE VIEW titles AS SELECT NULL::text AS body, labels, body AS title FROM t UNION ALL SELECT NULL, '{garden}', NULL;
SELECT * FROM train('titles', 'TABLE titles');
SELECT mlc_predict('prune roses', 1, 'titles'), value FROM mlc_evaluate('titles', 'TABLE titles') WHERE metric = 'rows';

-- A model of 1.0.0 keeps accents and markup.
CREATE TABLE exports (name text, base64 text);
\copy exports FROM PROGRAM 'for m in linear sgm; do printf "%s\t" $m; base64 <test/stored_models/1.0.0/$m.export | tr -d "\n"; echo; done'
SELECT count(mlc_import('old_' || name, format($$SELECT 0, decode(base64, 'base64') FROM exports WHERE name = %L$$, name)))
FROM exports;
SELECT name, mlc_tokens('<p>Crème kırık</p>', 'old_' || name) FROM exports;

\i sql/include/end.sql
