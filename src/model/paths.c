/* Paths from a root, which go on for as long as one child holds most of its parent's chance. */
#include <math.h>

#include "base/bits.h"
#include "model/open_model.h"

/* Shared parents can make the number of paths grow exponentially. */
#define MAX_PATHS 100000

/* A child is sure if it has at least half of its parent's score. */
#define SURE_CHILD_LOG_SHARE (-0.693F)

/* Leaves the labels that have no sure child. Parents come before their children. */
static bool keep_path_ends(MlcModel *model)
{
    MlcCandidates *labels = &model->labels;
    MlcIds *places = &model->places;
    if (!MLC_RESERVE(model->arena, places, model->dictionary.count) ||
        !MLC_RESERVE(model->arena, &model->ids, labels->count))
        return false;
    uint32_t *is_passed = memset(model->ids.items, 0, labels->count * sizeof(uint32_t));
    for (uint32_t i = 0; i < labels->count; i++)
        places->items[labels->items[i].id] = i + 1;
    for (size_t i = 0; i < labels->count; i++) {
        MlcList parents = mlc_parents(&model->hierarchy, labels->items[i].id);
        for (uint32_t j = 0; j < parents.count; j++) {
            uint32_t place = places->items[parents.ids[j]];
            if (place && labels->items[i].log_score >=
                             labels->items[place - 1].log_score + SURE_CHILD_LOG_SHARE)
                is_passed[place - 1] = true;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < labels->count; i++) {
        places->items[labels->items[i].id] = 0;
        if (!is_passed[i])
            labels->items[kept++] = labels->items[i];
    }
    labels->count = kept;
    return true;
}

/* Only lengths are set for now, since the ids may still move. */
static bool add_path(MlcModel *model, const uint32_t *upwards, uint32_t length, MlcCandidate end)
{
    MlcIds *ids = &model->ids;
    if (!MLC_RESERVE(model->arena, ids, ids->count + length))
        return false;
    for (uint32_t i = length; i-- > 0;)
        ids->items[ids->count++] = upwards[i];
    return MLC_PUSH(model->arena, &model->paths, (MlcPath){{NULL, length}, mlc_score(end)});
}

static bool add_paths_to(MlcModel *model, MlcCandidate end, size_t most)
{
    uint32_t upwards[MLC_MAX_DEPTH] = {end.id}, parents_done[MLC_MAX_DEPTH] = {0};
    for (uint32_t length = 1; length > 0 && model->paths.count < most;) {
        MlcList parents = mlc_parents(&model->hierarchy, upwards[length - 1]);
        if (parents.count == 0 && (!mlc_poll_at(model->arena->run, model->paths.count) ||
                                   !add_path(model, upwards, length, end)))
            return false;
        if (parents_done[length - 1] < parents.count) {
            upwards[length] = parents.ids[parents_done[length - 1]++];
            parents_done[length++] = 0;
        } else {
            length--;
        }
    }
    return true;
}

bool mlc_model_paths(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                     const MlcPath **paths, size_t *count)
{
    size_t most = MLC_MIN(k, MAX_PATHS);
    if (!mlc_weigh_labels(model, body, most, options) ||
        !mlc_add_ancestors(&model->answerer, &model->labels))
        return false;
    mlc_filter_labels(&model->labels, options->eligible, options->min_score);
    if (!keep_path_ends(model))
        return false;

    model->paths.count = model->ids.count = 0;
    for (size_t i = 0; i < model->labels.count; i++) {
        if (!add_paths_to(model, model->labels.items[i], most))
            return false;
    }
    const uint32_t *next = model->ids.items;
    for (size_t i = 0; i < model->paths.count; i++) {
        model->paths.items[i].labels.ids = next;
        next += model->paths.items[i].labels.count;
    }
    *paths = model->paths.items;
    *count = model->paths.count;
    return true;
}
