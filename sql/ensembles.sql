-- Several members in one version.
\i sql/include/begin.sql
SET client_min_messages = warning;

CREATE TABLE docs AS SELECT * FROM generated;
CREATE FUNCTION fit(model text, options jsonb) RETURNS void LANGUAGE sql AS $$
    SELECT train(model, 'SELECT body, labels FROM docs WHERE NOT held_out',
                 '{"validation": 0, "rescore": false}' || options)
$$;
CREATE VIEW scored AS
SELECT name, id, s.* FROM mlc_models, docs, mlc_scores(body, 1, name) AS s WHERE held_out;

-- The mean lies between the members' own scores. The model's options reach its members.
SELECT fit('soft', '{"cost": 0.1, "pair_weight": 0}'), fit('hard', '{"cost": 5, "pair_weight": 0}'),
       fit('both', '{"cost": 5, "pair_weight": 0, "members": [{"cost": 0.1}, {"seed": 0}]}');
SELECT count(*) > 100 AS compared,
       bool_and(b.score BETWEEN least(s.score, h.score) - 1e-3 AND greatest(s.score, h.score) + 1e-3)
           AS between,
       avg(abs(b.score - s.score)) > 0.01 AND avg(abs(b.score - h.score)) > 0.01 AS neither
FROM scored AS b JOIN scored AS s USING (id, label) JOIN scored AS h USING (id, label)
WHERE (b.name, s.name, h.name) = ('both', 'soft', 'hard');

-- Either way of combining learns the task, and is calibrated afterwards.
SELECT fit(combine, jsonb_build_object('combine', combine) || '{"validation": 0.1, "rescore": true,
           "members": [{"leaf_size": 8}, {"method": "linear", "loss": "logistic"}]}')
FROM unnest('{mean,rank}'::text[]) AS combine;
SELECT model, min(value) FILTER (WHERE metric = 'p@1') > 0.9 AS learnt,
       min(value) FILTER (WHERE metric = 'calibration_error') < 0.05 AS calibrated
FROM unnest('{mean,rank}'::text[]) AS model,
     mlc_evaluate(model, 'SELECT body, labels FROM docs WHERE held_out')
GROUP BY model ORDER BY model;
SELECT digest('mean') <> digest('rank') AS differ;
SELECT (SELECT count(*) FROM mlc_explain(body, labels[1], 1, 'mean')) AS terms,
       (SELECT count(*) FROM mlc_rank_clusters(body, 2, 'mean')) AS clusters
FROM docs WHERE id = 1;

-- Ranks are the same for any text, so without calibration the members' scores choose the tags.
SELECT version FROM train('ranks', 'TABLE t', '{"combine": "rank", "members": [{}, {"cost": 2}]}');
SELECT mlc_tags('rye loaf', 'ranks'), cardinality(mlc_tags('rye loaf', 'ranks', '{"min_score": 0.5}')) AS by_rank;
SELECT (metrics -> 'micro_precision')::float8 > 0.9 AS is_measured_so
FROM mlc_train('ranks', 'SELECT body, labels FROM docs',
               options => '{"preset": "paper", "combine": "rank", "members": [{}, {"cost": 2}]}');

-- A member's seed is the model's plus its place, unless it has its own.
SELECT fit('implied', '{"seed": 3, "members": [{}, {}]}'), fit('given', '{"members": [{"seed": 3}, {"seed": 4}]}'),
       fit('twins', '{"members": [{"seed": 3}, {"seed": 3}]}');
SELECT digest('implied') = digest('given') AS same, digest('given') <> digest('twins') AS differ;

-- A rerun inherits the members as they were given, with their nulls. A given list replaces them.
CREATE FUNCTION rerun(options jsonb = NULL) RETURNS jsonb LANGUAGE sql AS $$
    SELECT mlc_train('m', options => options);
    SELECT recipe -> 'options' FROM mlc_versions WHERE name = 'm' AND active;
$$;
SELECT version FROM train('m', 'TABLE t', '{"cost": 5, "members": [{"cost": null}, {}]}');
SELECT rerun();
SELECT count(*) AS versions, count(DISTINCT digest) AS digests FROM mlc_versions WHERE name = 'm';
SELECT rerun('{"members": [{"cost": 2}], "combine": "rank"}');
SELECT rerun('{"members": null, "combine": null}');
SELECT rerun();

SELECT options, outcome(format('SELECT train(''bad'', ''TABLE t'', %L)', options))
FROM unnest(ARRAY['{"members": []}', '{"members": "two"}', '{"members": [1]}',
                  '{"members": [{"kost": 1}]}', '{"members": [{"method": "lineal"}]}',
                  '{"members": [{"members": [{}]}]}', '{"combine": "median"}']) AS options;
SELECT train('bad', 'TABLE t', jsonb_build_object('members', jsonb_agg('{}'::jsonb)))
FROM generate_series(1, 17);

\i sql/include/end.sql
