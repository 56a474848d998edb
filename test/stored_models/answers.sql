-- What a stored model must go on answering. An item that has no number of its own has the value 1.
CREATE FUNCTION answers(model text) RETURNS TABLE (text int, call text, item text, value float8)
LANGUAGE plpgsql AS $$
DECLARE
    body text;
    query text;
BEGIN
    text := 0;
    FOREACH body IN ARRAY ARRAY['rye loaf', U&'CAF\00C9 bean, \4E2D\8336', 'cycling', 'the and the', 'quince',
        'kind 2 of garden: rose, rose, soil and the hoe, ' || (SELECT string_agg('item' || i, ' ') FROM generate_series(1, 70) AS i)
    ] LOOP
        text := text + 1;
        FOR call, query IN VALUES
            ('tokens', $q$SELECT mlc_tokens($1, $2)::text, 1$q$),
            ('scores', $q$SELECT * FROM mlc_scores($1, 100, $2)$q$),
            ('tags', $q$SELECT unnest(mlc_tags($1, $2)), 1$q$),
            ('precise', $q$SELECT unnest(mlc_tags($1, $2, '{"min_precision": 0.8}')), 1$q$),
            ('under', $q$SELECT * FROM mlc_scores($1, 2, $2, '{"under": "outdoors", "deny": "tea"}')$q$),
            ('ancestors', $q$SELECT * FROM mlc_scores($1, 2, $2, '{"ancestors": "add"}')$q$),
            ('respelt', $q$SELECT * FROM mlc_scores($1, 2, $2, '{"allow": "food>tea"}') WHERE $2 LIKE '%paths'$q$),
            ('explain', $q$SELECT * FROM mlc_explain($1, 'baking', 1, $2) WHERE $1 = 'rye loaf'$q$),
            ('paths', $q$SELECT path::text, score FROM mlc_predict_paths($1, 1, $2)$q$),
            ('clusters', $q$SELECT labels::text, score FROM mlc_rank_clusters($1, 100, $2)$q$),
            ('generate', $q$SELECT sequence, exp(log_prob) FROM mlc_generate($1, 1, $2)$q$),
            ('embed', $q$SELECT i::text, (mlc_embed($1, $2))[i] FROM generate_series(1, 3) AS i$q$)
        LOOP
            BEGIN
                FOR item, value IN EXECUTE query USING body, model LOOP
                    RETURN NEXT;
                END LOOP;
            EXCEPTION WHEN feature_not_supported THEN
                NULL;
            END;
        END LOOP;
    END LOOP;
END
$$;
