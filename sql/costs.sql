-- What the planner takes a call to cost, and how often a constant text is embedded.
\i sql/include/begin.sql

SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/bert');
SELECT FROM train('flat', 'TABLE t', '{"validation": 0}');
SELECT FROM mlc_train('tuned', 'TABLE t', 'xtransformer', options => '{"pretrained": "tiny", "tuned_layers": 0, "validation": 0}');
SELECT FROM mlc_train('lstm', 'TABLE t', 'sgm', options =>
    '{"validation": 0, "epochs": 1, "min_steps": 0, "embedding_size": 4, "encoder_size": 4, "decoder_size": 4}');
SELECT metrics - 'epochs' AS metrics FROM mlc_train('mixed', 'TABLE t', options => '{"validation": 0, "members": [{},
    {"method": "xtransformer", "pretrained": "tiny", "tuned_layers": 0}]}');
SELECT mlc_import('copy', $$SELECT * FROM mlc_export('mixed')$$);
ANALYZE t;

-- In the units of COST, to the nearest hundred.
CREATE FUNCTION cost_per_row(call text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE format('EXPLAIN (FORMAT json) SELECT %s FROM test.t', call) INTO plan;
    RETURN round(((plan#>>'{0,Plan,Total Cost}')::numeric - (plan#>>'{0,Plan,Startup Cost}')::numeric - 1) / 6 / 0.0025, -2);
END
$$;
SELECT model, cost_per_row(format('mlc_predict(body, 1, %L)', model)) AS predict,
       cost_per_row(format('mlc_tags(body, %L)', model)) AS tags,
       cost_per_row(format('(SELECT max(score) FROM mlc_scores(body, 1, %L))', model)) AS scores
FROM unnest('{flat,lstm,tuned,tuned@1,mixed,copy,NULL,absent,tuned@2,tuned@x,no name}'::text[]) AS model;
SET mlcseq.model = tuned;
SELECT call, cost_per_row(call)
FROM unnest(ARRAY['mlc_tags(body)', 'mlc_tags(body, labels[1])', 'mlc_tokens(body)', 'mlc_embed(body)',
                  $$mlc_embed('rye')$$, $$mlc_classify(body, labels)$$]) AS call;

-- A plan tells nothing about another role's model.
CREATE ROLE regress_mlcseq_planner;
GRANT USAGE ON SCHEMA test TO regress_mlcseq_planner;
GRANT SELECT ON t TO regress_mlcseq_planner;
SET ROLE regress_mlcseq_planner;
SELECT cost_per_row('mlc_tags(body)');
RESET ROLE;
DROP OWNED BY regress_mlcseq_planner;
DROP ROLE regress_mlcseq_planner;

-- Each constant or parameter is embedded once, whatever is embedded in between.
SET mlcseq.model = tiny;
SET plan_cache_mode = force_generic_plan;
PREPARE two (text, text) AS SELECT count(DISTINCT mlc_embed($1)), count(DISTINCT mlc_embed($2)) FROM t;
SET client_min_messages = debug1;
SELECT bool_and(mlc_embed('rye') <> mlc_embed('chain')) FROM t;
SELECT count(DISTINCT mlc_embed(body)) FROM t;
EXECUTE two('a', 'an');
RESET client_min_messages;

-- In PL/pgSQL, a call outlives its statement, and must notice a new version.
CREATE FUNCTION embed_rye() RETURNS real[] LANGUAGE plpgsql AS $$BEGIN RETURN mlc_embed('rye'); END$$;
BEGIN;
SELECT embed_rye() = mlc_embed('rye', 'tiny@1');
SELECT mlc_import_pretrained('tiny', :'checkpoints' || '/roberta');
SELECT embed_rye() = mlc_embed('rye', 'tiny@2');
COMMIT;

\i sql/include/end.sql
