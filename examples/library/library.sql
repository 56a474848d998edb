-- A library in plain SQL. Its subjects are a SKOS vocabulary, and its catalogue is a CSV file.
-- Run it in this folder with: createdb library && psql library -qAtf library.sql
\set ON_ERROR_STOP on
CREATE EXTENSION mlcseq;

CREATE TABLE subjects (label text, parent text, name text, aliases text[], description text, replaced_by text);
\copy subjects FROM PROGRAM 'mlcseq-skos subjects.ttl --lang en' CSV HEADER ENCODING 'UTF8'

-- The subjects are in Annif's form, "<uri> <uri>", and a book that has none is unlabelled.
CREATE TABLE books (title text, subjects text);
\copy books FROM 'books.csv' CSV HEADER ENCODING 'UTF8'

SELECT FROM mlc_train('library', 'SELECT title, subjects FROM books', taxonomy => 'TABLE subjects');
SELECT FROM mlc_auto_tag('books', 'title', 'suggested', 'library', '{"when": "subjects IS NULL"}');
CALL mlc_backfill('books', 'suggested');

-- No title so far has the word "mushrooms", but the vocabulary does.
INSERT INTO books (title) VALUES ('Wild mushrooms'), ('Soups from boletes');

SELECT title || ': ' || string_agg(mlc_label_name(label), ', ' ORDER BY label)
FROM books, unnest(suggested) AS label
GROUP BY title ORDER BY title;
