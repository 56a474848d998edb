-- The models that each release stored still open, and give the answers that they gave then.
\i sql/include/begin.sql
\set ECHO none
\i test/stored_models/answers.sql
\set ECHO all

CREATE TABLE exports (path text, base64 text);
\copy exports FROM PROGRAM 'for f in test/stored_models/*/*.export; do printf "%s\t" "$f"; base64 <"$f" | tr -d "\n"; echo; done'
CREATE TABLE recorded (model text, text int, call text, item text, value float8);
\copy recorded FROM PROGRAM 'cat test/stored_models/*/answers.tsv'

SELECT count(mlc_import(regexp_replace(path, '.*/(.*)/(.*)\.export', '\1-\2'),
                        format($$SELECT 0, decode(base64, 'base64') FROM exports WHERE path = %L$$, path)))
FROM exports;
SELECT name, method, labels, string_agg(DISTINCT call, ' ' ORDER BY call) AS calls
FROM mlc_models LEFT JOIN recorded ON model = name GROUP BY 1, 2, 3 ORDER BY name COLLATE "C";

-- Kernels and compilers round differently. With int8, that can move an input to the next byte.
CREATE VIEW differences AS
SELECT model, text, call, item, recorded.value AS recorded, found.value AS found
FROM recorded FULL JOIN (SELECT name AS model, a.* FROM mlc_models, answers(name) AS a) AS found
     USING (model, text, call, item)
WHERE coalesce(abs(recorded.value - found.value), 1) > CASE WHEN model LIKE '%int8' THEN 0.01 ELSE 1e-4 END;
TABLE differences;
SET mlcseq.simd = off;
TABLE differences;
RESET mlcseq.simd;

-- Each can learn and be relabelled.
SELECT count(mlc_learn(name, 'tune the violin', '{strings}')) FROM mlc_models WHERE labels > 0;
SET client_min_messages = warning;
SELECT count(mlc_relabel(name, 'strings', 'music')) FROM mlc_models WHERE labels > 0;
SELECT mlc_predict('tune the violin', 1, name), count(*) FROM mlc_examples GROUP BY 1;

\i sql/include/end.sql
