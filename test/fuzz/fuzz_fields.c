/* Any bytes, as an object for a model or a training, or as the fields that a model makes of one. */
#include "../unit/objects.h"
#include "model/predict/explain.h"
#include "model/predict/overlay_input.h"
#include "model/predict/predict.h"
#include "target.h"
#include "text/fields.h"
#include "uses.h"

#define OPTIONS "{\"threads\": 1, \"validation\": 0}"
#define TRAINS_ONE_IN 16

static MlcTrained trained;
static Topics few;

void make_seeds(Seeds *seeds)
{
    Topics topics = make_object_topics(seeds->arena, 12, 3);
    trained = train(seeds->arena, &topics, OPTIONS);
    few = topics;
    few.row_count = 2;
    MlcText object = make_object(seeds->arena, SAMPLE_ENTRIES), fields;
    REQUIRE(mlc_model_stored_text(open_trained(seeds->arena, &trained), object, &fields));
    add_seed(seeds, object);
    add_seed(seeds, fields);
    add_seed(seeds, make_object(seeds->arena, "sbody|面包 c++|vvector|[1e-30,9e99,0]|nday|-1e9|"));
}

static bool predict_soundly(MlcModel *model, MlcText body)
{
    MlcRanking ranking;
    const MlcText *tokens;
    const MlcWordWeight *terms;
    size_t count;
    if (!mlc_model_predict(model, body, 3, &(MlcCallOptions){0}, &ranking))
        return false;
    for (size_t i = 0; i < ranking.count; i++)
        REQUIRE(mlc_score(ranking.items[i]) >= 0 && mlc_score(ranking.items[i]) <= 1);
    return mlc_model_tokens(model, body, &tokens, &count) &&
           mlc_model_explain(model, body, mlc_model_label(model, 0), 3, &(MlcCallOptions){0},
                             &terms, &count);
}

bool try_input(MlcArena *arena, MlcText input)
{
    MlcModel *model = mlc_model_open(arena, trained.image, trained.image_bytes);
    if (input.length % TRAINS_ONE_IN == 0) {
        MlcRow rows[] = {few.rows[0], few.rows[1]};
        Topics topics = few;
        rows[0].input.body = input;
        topics.rows = rows;
        model = train_soundly(arena, &topics, OPTIONS);
    }
    MlcText body;
    uint64_t key;
    return model && mlc_example_key(arena->ctx, input, &key) &&
           (!mlc_has_fields(input) || predict_soundly(model, input)) &&
           mlc_model_stored_text(model, input, &body) && predict_soundly(model, body);
}
