-- Versions, the default model, and dropping.
\i sql/include/begin.sql

-- Each of these models has one label, which tells it from the others.
CREATE FUNCTION make(model text, label text) RETURNS int LANGUAGE sql AS
$$SELECT version FROM train(model, format('SELECT body, %L FROM t', label))$$;
CREATE FUNCTION answer(model text = NULL) RETURNS text LANGUAGE sql AS
$$SELECT (mlc_predict('loaf', 1, model))[1]$$;

SELECT make('a', 'a1'), make('b', 'b1'), make('a', 'a2'), make('a', 'a3');
SELECT name, version, is_default FROM mlc_models ORDER BY name;
SELECT name, version, active, label FROM mlc_versions JOIN mlc_labels USING (name, version)
ORDER BY name, version;
SELECT answer(), answer('a'), answer('a@1'), answer('a@2'), answer('b');

SELECT answer('c');
SELECT answer('a@4');
SELECT answer('a@0');
SELECT name, outcome(format('SELECT answer(%L)', name))
FROM unnest('{A,"",@1,a@,a@-1,a@1x,a@1@1,a@2147483648,a@99999999999999999999}'::text[]) AS name;

-- Any version can be made the active one.
SELECT mlc_promote('a@1');
SELECT answer('a'), version FROM mlc_models WHERE name = 'a';
SELECT mlc_promote('a');
SELECT outcome($$SELECT mlc_promote('a@4')$$), outcome($$SELECT mlc_promote('c@1')$$),
       outcome('SELECT mlc_promote(NULL)');
SELECT mlc_promote('a@3');
SELECT mlc_prewarm('a@2') = bytes AS by_name, mlc_prewarm() > 0 AS by_default
FROM mlc_versions WHERE name = 'a' AND version = 2;

-- An argument comes before the setting, and the setting before the default.
SET mlcseq.model = 'a@2';
SELECT answer(), answer('b');
SET mlcseq.model = 'c';
SELECT answer();
RESET mlcseq.model;
SELECT mlc_set_default('b');
SELECT answer();
SELECT mlc_set_default('a@1');
SELECT outcome($$SELECT mlc_set_default('c')$$), outcome('SELECT mlc_set_default(NULL)');

-- Dropping a version. Its number is not used again.
SELECT mlc_drop('a@3');
SELECT mlc_drop('a@2');
SELECT outcome($$SELECT answer('a@2')$$), outcome($$SELECT mlc_drop('a@2')$$);
SELECT make('a', 'a4');
SELECT mlc_drop('a@3'), mlc_drop('a@1');
SELECT make('a', 'a5');
SELECT DISTINCT version FROM mlcseq.chunks WHERE name = 'a' ORDER BY version;

-- No other model takes the place of a dropped default, until one is trained as the only one.
SELECT mlc_drop('b');
SELECT answer();
SELECT make('b', 'b again');
SELECT answer();
SELECT mlc_drop('a'), mlc_import_pretrained('tiny', :'checkpoints' || '/bert'), make('b', 'b alone');
SELECT answer();

-- A tagger takes a default that nobody chose only while there is no other model.
CREATE TABLE notes (body text);
CREATE FUNCTION tag_notes() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM mlc_auto_tag('notes', 'body', 'tags');
    RETURN (SELECT model FROM mlc_taggers);
END
$$;
SELECT tag_notes();
SELECT make('a', 'a again'), answer();
SELECT tag_notes();
SET mlcseq.model = 'a';
SELECT tag_notes();
RESET mlcseq.model;
SELECT mlc_set_default('b'), tag_notes();
DROP TABLE notes;

SELECT outcome($$SELECT mlc_drop('c')$$), outcome('SELECT mlc_drop(NULL)');
SELECT mlc_drop(name) FROM mlc_models;
SELECT * FROM stored_rows;

-- With the longest name too, a chunk fits its page and nothing is toasted.
SELECT FROM train(repeat('n', 63), 'SELECT body, labels FROM generated', '{"validation": 0}');
SELECT coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0) AS toasted FROM pg_class WHERE oid = 'mlcseq.chunks'::regclass;

\i sql/include/end.sql
