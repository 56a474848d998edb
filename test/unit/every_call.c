#include "every_call.h"

#include "base/hash.h"
#include "model/predict/abilities.h"
#include "model/predict/explain.h"
#include "model/predict/generate.h"
#include "model/predict/label_name.h"
#include "model/predict/paths.h"
#include "model/predict/predict.h"
#include "topics.h"

static void note_text(Calls *calls, MlcText text)
{
    calls->print = mlc_mix(calls->print ^ mlc_hash_bytes(text.bytes, text.length));
}

static void note_valid_text(Calls *calls, MlcText text)
{
    assert_true(mlc_is_valid_text(text));
    note_text(calls, text);
}

static void note_number(Calls *calls, double number, double low, double high)
{
    assert_that(isfinite(number) && number >= low && number <= high, "%g is not from %g to %g",
                number, low, high);
    note_text(calls, (MlcText){(const char *)&number, sizeof(number)});
}

static void note_labels(Calls *calls, MlcList labels)
{
    for (uint32_t i = 0; i < labels.count; i++) {
        assert_true(labels.ids[i] < mlc_model_label_count(calls->model));
        note_valid_text(calls, mlc_model_label(calls->model, labels.ids[i]));
    }
}

static void note_ranking(Calls *calls, MlcRanking ranking)
{
    for (const MlcCandidate *item = ranking.items; ranking.count-- > 0; item++) {
        note_labels(calls, (MlcList){&item->id, 1});
        note_number(calls, mlc_score(*item), 0, 1);
        assert_true(!calls->options.eligible || calls->options.eligible[item->id]);
    }
}

static bool call_predict(Calls *calls)
{
    MlcRanking ranking;
    if (!mlc_model_predict(calls->model, calls->body, calls->k, &calls->options, &ranking))
        return false;
    assert_true(ranking.count <= calls->k);
    note_ranking(calls, ranking);
    return true;
}

static bool call_tags(Calls *calls)
{
    MlcRanking tags;
    if (!mlc_model_tags(calls->model, calls->body, &calls->options, &tags))
        return false;
    note_ranking(calls, tags);
    return true;
}

static bool call_paths(Calls *calls)
{
    const MlcPath *paths;
    size_t count;
    if (!mlc_model_paths(calls->model, calls->body, calls->k, &calls->options, &paths, &count))
        return false;
    assert_true(count <= calls->k);
    for (size_t i = 0; i < count; i++) {
        note_labels(calls, paths[i].labels);
        note_number(calls, paths[i].score, 0, 1);
        assert_int_equal(mlc_model_label_parents(calls->model, paths[i].labels.ids[0]).count, 0);
    }
    return true;
}

static bool call_clusters(Calls *calls)
{
    MlcRanking clusters;
    if (!mlc_model_rank_clusters(calls->model, calls->body, calls->k, &calls->options, &clusters))
        return false;
    assert_true(clusters.count <= calls->k);
    for (size_t i = 0; i < clusters.count; i++) {
        MlcList labels;
        if (!mlc_model_cluster_labels(calls->model, clusters.items[i].id, &(MlcCallOptions){0},
                                      &labels))
            return false;
        note_labels(calls, labels);
        note_number(calls, mlc_score(clusters.items[i]), 0, 1);
    }
    return true;
}

static bool call_generate(Calls *calls)
{
    size_t count, most = MLC_MIN(calls->k, 2);
    if (!mlc_model_generate(calls->model, calls->body, most, &calls->options, &count))
        return false;
    assert_true(count <= most);
    for (size_t rank = 0; rank < count; rank++) {
        MlcGenerated generated;
        if (!mlc_model_generated(calls->model, rank, &calls->options, &generated))
            return false;
        note_labels(calls, generated.labels);
        note_text(calls, generated.text);
        note_number(calls, generated.log_prob, -INFINITY, 0);
    }
    return true;
}

static bool call_embed(Calls *calls)
{
    const float *values;
    size_t width;
    if (!mlc_model_embed(calls->model, calls->body, &values, &width))
        return false;
    for (size_t i = 0; i < width; i++)
        note_number(calls, values[i], -INFINITY, INFINITY);
    return true;
}

static bool call_tokens(Calls *calls)
{
    const MlcText *tokens;
    size_t count;
    if (!mlc_model_tokens(calls->model, calls->body, &tokens, &count))
        return false;
    for (size_t i = 0; i < count; i++)
        note_valid_text(calls, tokens[i]);
    return true;
}

static bool call_explain(Calls *calls)
{
    uint32_t labels = mlc_model_label_count(calls->model);
    if (!calls->explains || labels == 0)
        return true;
    MlcText label = mlc_model_label(calls->model, labels * 2 / 3);
    const MlcWordWeight *terms;
    size_t count;
    if (!mlc_model_explain(calls->model, calls->body, label, calls->k, &calls->options, &terms,
                           &count))
        return false;
    assert_true(count <= calls->k);
    for (size_t i = 0; i < count; i++) {
        note_valid_text(calls, terms[i].text);
        note_number(calls, terms[i].weight, 0, INFINITY);
    }
    return true;
}

static bool call_label_name(Calls *calls)
{
    static const char *const labels[] = {"gone", " t0001\u200B", "none such"};
    for (size_t i = 0; i < MLC_COUNT_OF(labels); i++) {
        MlcText name;
        if (!mlc_model_label_name(calls->model, mlc_text(labels[i]), &name))
            return false;
        if (name.length > 0)
            note_valid_text(calls, name);
    }
    return true;
}

bool make_every_call(Calls *calls)
{
    static bool (*const kinds[])(Calls *) = {call_tokens, call_predict,  call_tags,
                                             call_paths,  call_clusters, call_generate,
                                             call_embed,  call_explain,  call_label_name};
    calls->print = 0;
    for (size_t i = 0; i < MLC_COUNT_OF(kinds); i++) {
        if (!served_if_able(calls->ctx, kinds[i](calls)))
            return false;
    }
    return true;
}
