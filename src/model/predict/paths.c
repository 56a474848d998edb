#include "model/predict/paths.h"

#include "base/bits.h"
#include "model/predict/open_model.h"
#include "model/predict/predict.h"

/* Shared parents can make the number of paths grow exponentially. */
#define MAX_PATHS 100000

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
        if (parents.count == 0 && (!mlc_poll_at(model->arena->ctx, model->paths.count) ||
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
    MlcGoal goal = {MLC_MIN(mlc_capped(k, options), MAX_PATHS), options->min_score, true};
    MlcCallOptions with_ancestors = *options;
    with_ancestors.ancestors = MLC_ANCESTORS_ADD;
    if (mlc_wants_tags(options))
        goal.min_score = mlc_tag_cut_off(model->cut_offs, &with_ancestors);
    MlcRanking ends;
    if (!mlc_rank_labels(model, body, goal, options, &ends))
        return false;

    model->paths.count = model->ids.count = 0;
    for (size_t i = 0; i < ends.count; i++) {
        if (!add_paths_to(model, ends.items[i], goal.k))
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
