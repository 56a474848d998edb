#include "model/data/respelling.h"

static bool choose_style(const MlcRowStore *store, MlcText separator, MlcPathStyle *style)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    const MlcLabelSet *set = &store->label_set;
    uint32_t *uses = MLC_NEW(&scratch, uint32_t, set->labels.count);
    if (!uses)
        return false;
    for (size_t i = 0; i < store->labels.ids.count; i++)
        uses[store->labels.ids.items[i]]++;
    /* The rows outrank the taxonomy, since it is their labels that an answer is compared with. */
    MlcStyleVotes of_rows = {0}, of_taxonomy = {0};
    for (size_t id = 0; id < set->labels.count; id++) {
        if (!mlc_poll_at(scratch.ctx, id))
            return false;
        mlc_vote_on_style(separator, set->labels.items[id], uses[id] ? uses[id] : 1,
                          uses[id] ? &of_rows : &of_taxonomy);
    }
    if (of_rows.space_before == 0 && of_rows.space_after == 0) {
        of_rows.space_before = of_taxonomy.space_before;
        of_rows.space_after = of_taxonomy.space_after;
    }
    *style = mlc_elect_style(separator, of_rows);
    return true;
}

/* In place, since a list can only shrink. */
static bool renumber_rows(MlcRowStore *store, const uint32_t *renumbered)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    uint32_t *last_rows = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count); /* plus one */
    if (!last_rows)
        return false;
    size_t *starts = store->labels.starts.items, from = 0, to = 0;
    uint32_t *ids = store->labels.ids.items;
    for (uint32_t row = 1; row <= store->rows.count; row++) {
        if (!mlc_poll_at(scratch.ctx, row))
            return false;
        for (; from < starts[row]; from++) {
            uint32_t label = renumbered[ids[from]];
            if (label != MLC_NO_ID && last_rows[label] != row) {
                last_rows[label] = row;
                ids[to++] = label;
            }
        }
        starts[row] = to;
    }
    store->labels.ids.count = to;
    return true;
}

const uint32_t *mlc_respell_labels(MlcArena *arena, MlcRowStore *store, MlcText path_separator)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcLabelSet *set = &store->label_set;
    size_t count = set->labels.count;
    uint32_t *renumbered = MLC_NEW(arena, uint32_t, count);
    MlcTidier tidier = {.arena = &scratch};
    if (!renumbered ||
        (path_separator.length > 0 && !choose_style(store, path_separator, &tidier.style)))
        return NULL;
    bool has_changed = false;
    for (uint32_t id = 0; id < count; id++) {
        MlcText tidy;
        renumbered[id] = MLC_NO_ID;
        if (!mlc_poll_at(arena->ctx, id) ||
            !mlc_tidy_label(&tidier, set->labels.items[id], &tidy) ||
            !mlc_check_label_length(arena->ctx, tidy) ||
            (tidy.length > 0 && !mlc_label_set_add(set, tidy, &renumbered[id])))
            return NULL;
        has_changed |= renumbered[id] != id;
    }
    return !has_changed || renumber_rows(store, renumbered) ? renumbered : NULL;
}
