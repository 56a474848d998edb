#include "model/data/respelling.h"

#include "labels/finder.h"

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
    return !has_changed || mlc_renumber_rows(store, renumbered, false) ? renumbered : NULL;
}

const uint32_t *mlc_relabel_rows(MlcArena *arena, MlcRowStore *store, MlcRelabellings relabellings,
                                 MlcLabelSpace *space)
{
    MlcLabelSet *set = &store->label_set;
    MlcRelabelled current;
    if (!mlc_relabel(store->arena, &space->dictionary, &space->hierarchy, relabellings, NULL, 0,
                     &current))
        return NULL;
    space->dictionary = current.dictionary;
    space->hierarchy = current.hierarchy;
    uint32_t *ids = MLC_NEW(arena, uint32_t, current.dictionary.count);
    for (uint32_t label = 0; ids && label < current.dictionary.count; label++) {
        if (!mlc_poll_at(arena->ctx, label) ||
            !mlc_label_set_add(set, mlc_dictionary_label(&current.dictionary, label), &ids[label]))
            return NULL;
    }
    uint32_t *moved = MLC_NEW(arena, uint32_t, set->labels.count);
    uint32_t *numbers = MLC_NEW(store->arena, uint32_t, set->labels.count);
    if (!ids || !moved || !numbers)
        return NULL;
    MlcLabelFinder finder = mlc_label_finder(arena, &space->dictionary);
    for (uint32_t id = 0; id < set->labels.count; id++) {
        MlcFoundLabel found;
        if (!mlc_poll_at(arena->ctx, id) || !mlc_find_label(&finder, set->labels.items[id], &found))
            return NULL;
        moved[id] = found.label != MLC_NO_ID ? ids[found.label] : found.is_retired ? MLC_NO_ID : id;
        numbers[id] = moved[id] == id ? found.label : MLC_NO_ID;
    }
    space->renumbered = numbers;
    return mlc_renumber_rows(store, moved, true) ? moved : NULL;
}
