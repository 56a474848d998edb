-- Replaced labels, the names of labels, and URIs as labels.
\i sql/include/begin.sql
CREATE TABLE subjects (label text, parent text, name text, aliases text[], replaced_by text);
INSERT INTO subjects VALUES
    ('food', NULL, ' Food & <drink> ', NULL, NULL),
    ('baking', 'food', 'Baking', '{pastry}', ''),
    ('bread', 'food', 'Loaves', '{sourdough}', 'baking'),
    ('buns', 'bread', NULL, NULL, 'bread'),
    ('cycling', NULL, NULL, '{bikes}', 'cycling'),
    ('plants', NULL, '[0, 10]', NULL, 'garden'),
    ('pastimes', NULL, 'Hobbies', NULL, '{baking,cycling}');
CREATE TABLE docs (body text, tags text[]);
INSERT INTO docs VALUES
    ('knead the dough', '{bread}'), ('cinnamon and icing', '{buns}'), ('oil the chain', '{cycling,pastimes}'),
    ('prune the roses', '{plants}'), ('collect stamps', '{pastimes}');
SELECT rows, labels FROM mlc_train('old', 'TABLE docs', taxonomy => 'TABLE subjects');
SELECT label, support, mlc_label_name(label, 'old') FROM mlc_labels WHERE name = 'old' ORDER BY label;
SELECT body, mlc_predict(body, 1, 'old')
FROM unnest('{dough,icing,roses,sourdough,loaves,buns}'::text[]) AS body;
SELECT array(SELECT unnest(mlc_predict('hobbies', 2, 'old')) ORDER BY 1) AS of_the_split;

-- The version remembers the replacements and the names, also through an export.
SELECT FROM mlc_import('copy', 'SELECT n, chunk FROM mlc_export(''old'')');
SELECT mlc_predict('oil the chain', 5, 'copy', '{"allow": ["buns", "pastimes"]}') AS allowed,
       mlc_predict('dough', 5, 'copy', '{"under": "plants"}') AS under;
SELECT mlc_predict('dough', 5, 'copy', '{"under": "pastimes"}');
SELECT * FROM mlc_evaluate('copy', $$VALUES ('dough', '{bread}'), ('roses', '{plants}')$$) WHERE metric = 'p@1';
SELECT replace(label, E'\u200B', '~') AS label, mlc_label_name(label, 'copy')
FROM unnest(ARRAY['buns', E' baking\u200B', 'pastimes', 'unheard of', '', NULL]) AS label;
SELECT length(mlc_label_name(repeat('x', 5000), 'copy'));
SELECT mlc_label_name('baking', 'none');
SELECT mlc_train('bad', 'TABLE docs', taxonomy => $$
    SELECT * FROM (VALUES ('bread', 'buns'), ('buns', 'bread')) AS t (label, replaced_by)$$);

-- A name does not become a label, and a new query does not lose the taxonomy in silence.
SELECT mlc_learn('old', 'a fine dinner', '{"food & <drink>"}');
SELECT labels FROM mlc_train('old', 'TABLE docs');

SET client_min_messages = warning;
SELECT FROM mlc_train('paths', $$VALUES ('knead', 'Food > Bread')$$, options => '{"path_separator": ">"}');
SELECT mlc_label_name('Food>Bread', 'paths');
RESET client_min_messages;

-- Annif's subject column gives the same model as an array of the URIs.
CREATE TABLE records (body text, subjects text, uris text[]);
INSERT INTO records VALUES
    ('knead the dough', '<http://example.org/zebra>', '{http://example.org/zebra}'),
    ('a loaf by bike', E' <http://example.org/zebra>\t<urn:x:a,b> ', '{http://example.org/zebra,"urn:x:a,b"}'),
    ('oil the chain', '<urn:x:a,b>, <https://example.org/#c>', '{"urn:x:a,b",https://example.org/#c}');
SELECT labels FROM mlc_train('annif', 'SELECT body, subjects FROM records');
SET client_min_messages = warning;
SELECT FROM mlc_train('array', 'SELECT body, uris FROM records');
SELECT FROM mlc_train('split', $$SELECT body, array(SELECT '<' || unnest(uris) || '>') FROM records$$);
SELECT count(DISTINCT digest) FROM mlc_versions WHERE name IN ('annif', 'array', 'split');
SELECT * FROM mlc_evaluate('annif', 'SELECT body, subjects FROM records') WHERE metric = 'p@1';
SELECT mlc_predict('dough', 5, 'annif', '{"deny": "<http://example.org/zebra> <urn:x:a,b>"}') AS denied,
       mlc_predict('chain', 5, 'annif', '{"allow": ["<http://example.org/zebra>"]}') AS allowed;

-- A URI's words are no name, and other strings in angle brackets are left alone.
SELECT mlc_predict('zebra example org', 1, 'annif');
SELECT mlc_train('bad', taxonomy => $$SELECT '<http://example.org/zebra>' AS label$$);
SELECT FROM mlc_train('others', $$
    VALUES ('a', '<b> <i>'), ('b', '<xsl:if>'), ('c', '<5'), ('d', '<http://example.org/> and more')$$);
SELECT label FROM mlc_labels WHERE name = 'others' ORDER BY label COLLATE "C";
\i sql/include/end.sql
