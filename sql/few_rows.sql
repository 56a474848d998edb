-- Scores and tags from a few examples of each label, and from names.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE FUNCTION draw(seed text, n int) RETURNS int LANGUAGE sql IMMUTABLE
RETURN (get_byte(sha256(seed::bytea), 0) * 256 + get_byte(sha256(seed::bytea), 1)) % n;

-- A third of a text's words are of its label or the next one, and the rest are noise.
CREATE TABLE requests AS
SELECT n, word('kind' || kind) AS label,
       (SELECT string_agg(CASE WHEN i % 3 = 0
                               THEN word('own' || kind * 5 + draw(kind || '.' || n || '.' || i, 10))
                               ELSE word('any' || draw(kind || '/' || n || '/' || i, 300)) END, ' ')
        FROM generate_series(1, 9) AS i) AS body
FROM generate_series(1, 40) AS kind, generate_series(1, 60) AS n;

-- With equally many examples of each label, what is reported holds on new rows.
CREATE FUNCTION trial(examples int, OUT is_calibrated boolean, OUT report_holds boolean,
                      OUT tags_keep_up boolean, OUT most_tags int) LANGUAGE plpgsql AS $$
DECLARE
    reported jsonb := (SELECT metrics FROM mlc_train('few',
        format('SELECT body, label FROM requests WHERE n <= %s', examples)));
    tested jsonb := (SELECT jsonb_object_agg(metric, value)
                     FROM mlc_evaluate('few', 'SELECT body, label FROM requests WHERE n > 30'));
BEGIN
    SELECT abs(avg(score) - avg((s.label = r.label)::int)) < 0.12,
           max(cardinality(mlc_tags(body, 'few')))
    INTO is_calibrated, most_tags FROM requests r, mlc_scores(body, 1, 'few') s WHERE n > 30;
    report_holds := (reported -> 'micro_f1')::float8 < (tested -> 'micro_f1')::float8 + 0.06;
    tags_keep_up := (tested -> 'micro_f1')::float8 > (tested -> 'p@1')::float8 - 0.04;
END
$$;
SELECT examples, trial.* FROM unnest('{3,5,10,14,25}'::int[]) AS examples, trial(examples);

-- With one label a row, the scores are those of one choice.
SELECT max(total) <= 1.0001 AS at_most_one
FROM requests, LATERAL (SELECT sum(score) AS total FROM mlc_scores(body, 20, 'few')) AS s;

-- One example of each label leaves nothing to hold out, and still gives tags.
SELECT metrics FROM mlc_train('single', 'SELECT body, labels[1] FROM t WHERE body ~ ''^(rye|new|prune)''');
SELECT mlc_tags('a sour rye loaf', 'single'), mlc_tags('zzqx vlorp', 'single');

-- A name, an alias and a description each count, and a label's first example takes nothing away.
CREATE VIEW names AS
SELECT 'X1' AS label, 'sailing' AS name, '{yachts}'::text[] AS aliases, 'regatta harbour' AS description;
SELECT FROM mlc_train('before', 'SELECT body, label FROM requests WHERE n <= 20', taxonomy => 'TABLE names');
SELECT FROM mlc_train('after', $$SELECT body, label FROM requests WHERE n <= 20
                                 UNION ALL VALUES ('reef the main before the gale', 'X1')$$,
                      taxonomy => 'TABLE names');
SELECT body, before.label, after.label, after.score >= before.score - 0.01 AS no_worse
FROM unnest('{sailing,yachts,regatta harbour}'::text[]) AS body,
     mlc_scores(body, 1, 'before') AS before, mlc_scores(body, 1, 'after') AS after;

-- So does the name of a label that has children, and each of many names in one text.
CREATE VIEW places AS
SELECT word('town' || i) AS label, 'Norway' AS parent FROM generate_series(1, 30) AS i
UNION ALL VALUES ('Norway', NULL);
SELECT FROM mlc_train('places', 'SELECT body, label FROM requests WHERE n <= 20', taxonomy => 'TABLE places');
SELECT mlc_predict('Norway', 1, 'places');
SELECT mlc_predict(string_agg(label, ' '), 40, 'places') @> array_agg(label) AS all_found FROM places;

-- So is a name whose every word many other names have.
CREATE VIEW goods_by_colour AS
SELECT word('colour' || i) || ' ' || word('article' || j) AS label FROM generate_series(1, 30) AS i, generate_series(1, 30) AS j;
SELECT FROM mlc_train('shop', 'SELECT body, label FROM requests WHERE n <= 5', taxonomy => 'TABLE goods_by_colour');
SELECT bool_and(mlc_predict(label, 1, 'shop') = ARRAY[label]) AS each_is_first FROM goods_by_colour;

-- A number that is a label is no name for it.
SELECT FROM mlc_train('keys', $$VALUES ('rye loaf', 1), ('sour dough', 1), ('brake pads', 2), ('new chain', 2)$$);
SELECT mlc_predict('2', 1, 'keys');

-- A text with several answers has their frequencies, by weight, also among other rows.
SELECT FROM mlc_train('votes', $$
    SELECT 'same words', CASE WHEN i % 5 = 0 THEN 'no' ELSE 'yes' END, 1 AS weight FROM generate_series(1, 500) i
    UNION ALL SELECT 'other words', CASE WHEN i % 2 = 0 THEN 'no' ELSE 'yes' END, 1 + i % 2 * 2 FROM generate_series(1, 500) i
    UNION ALL SELECT body, label, 1 FROM requests WHERE n <= 5$$);
SELECT body, label, round(score::numeric, 1) AS score
FROM unnest('{Same words!,other words}'::text[]) AS body, mlc_scores(body, 2, 'votes');

-- The less a text is like the rows, the lower its score.
SELECT FROM mlc_train('all', 'SELECT body, label FROM requests');
SELECT foreign_words, score < lag(score) OVER (ORDER BY foreign_words) AS is_lower,
       mlc_tags(text, 'all', '{"min_precision": 0.8}') <> '{}' AS is_tagged
FROM unnest('{0,10,40}'::int[]) AS foreign_words,
     concat_ws(' ', word('own11'), word('own12'), word('own17'), word('own18'), word('any1'),
               (SELECT string_agg(repeat('z', i), ' ') FROM generate_series(1, foreign_words) i)) AS text,
     mlc_scores(text, 1, 'all');

-- A parent is as likely as its children together, with one label a row or more.
CREATE TABLE goods AS
SELECT top || ' ' || word('item' || i % 50) || ' ' || word('maker' || i % 49) AS body,
       'dept' || top || '/sort' || draw('sort' || i, 6) AS path, 'offer' || draw('offer' || i, 2) AS offer
FROM generate_series(1, 1500) AS i, word('top' || i % 3) AS top;
SELECT FROM mlc_train('one', 'SELECT body, path FROM goods', options => '{"path_separator": "/"}');
SELECT FROM mlc_train('two', 'SELECT body, ARRAY[path, offer] FROM goods', options => '{"path_separator": "/"}');
SELECT model, avg(score) > 0.9 AS is_sure
FROM unnest('{one,two}'::text[]) AS model, goods,
     mlc_scores(body, 1, model, jsonb_build_object('ancestors', 'add', 'allow', split_part(path, '/', 1)))
GROUP BY model ORDER BY model;
SELECT max(cardinality(mlc_tags(body, 'one', '{"ancestors": "add", "min_score": 0.05}'))) AS one_path
FROM goods;

-- A short word or two in common with a name or a row makes no tag, in any language.
CREATE TABLE subjects AS
SELECT unnest('{Age of the Crusades,Iron Age,Roman Iron Age,Great Wall of China,trade routes,Vikings,mummies,art,
                Geschichte der Stadt,Burgen und Schlösser,история и культура,中国的长城}'::text[]) AS label;
SELECT FROM mlc_train('no_rows', taxonomy => 'TABLE subjects');
SELECT FROM mlc_train('two_rows', $$VALUES ('Birka and its traders', '{Vikings,trade routes}'::text[]),
                                           ('The tomb of Tutankhamun', '{mummies}')$$, taxonomy => 'TABLE subjects');
SELECT title, mlc_tags(title, 'no_rows') AS no_rows, mlc_tags(title, 'two_rows') AS two_rows
FROM unnest('{Cats and dogs,The joy of cooking,Hunde und Katzen,кошки и собаки,我的猫很可爱,
              Studies in the Iron Age of Finland,Understanding contemporary art,Traders at Birka}'::text[]) AS title;

-- Nor does a common label come along with one that the text names.
SELECT FROM mlc_train('hobbies', $$TABLE t UNION ALL VALUES ('bread', '{baking}'::text[]), ('scones', '{baking}'),
                                                            ('cake with roses', '{baking,garden}')$$,
                      taxonomy => $$SELECT unnest('{baking,cycling,garden,sailing}'::text[]) AS label$$);
SELECT mlc_tags('sailing', 'hobbies') AS named, mlc_tags('a loaf', 'hobbies') AS learnt;

\i sql/include/end.sql
