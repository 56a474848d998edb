#include "model/data/replacements.h"

#include "labels/finder.h"

typedef struct Fate {
    uint32_t new_label; /* plus one; any of them */
    bool is_split, is_kept;
} Fate;

void mlc_renumber_replacements(MlcReplacementList *replacements, const uint32_t *renumbered)
{
    size_t kept = 0;
    for (size_t i = 0; i < replacements->count; i++) {
        MlcReplacement old = replacements->items[i];
        MlcReplacement now = {renumbered[old.label], renumbered[old.new_label], old.is_split};
        if (now.label != MLC_NO_ID && now.new_label != MLC_NO_ID)
            replacements->items[kept++] = now;
    }
    replacements->count = kept;
}

/* By label of the space. */
static Fate *find_fates(MlcArena *arena, const MlcLabelSpace *space, const MlcRelabellingList *own,
                        const MlcReplacementList *replacements)
{
    Fate *fates = MLC_NEW(arena, Fate, space->dictionary.count);
    MlcLabelFinder finder = mlc_label_finder(arena, &space->dictionary);
    for (size_t i = 0; fates && i < own->count; i++) {
        MlcFoundLabel found;
        if (!mlc_poll_at(arena->ctx, i) || !mlc_find_label(&finder, own->items[i].label, &found))
            return NULL;
        if (found.label != MLC_NO_ID)
            fates[found.label].is_kept = true;
    }
    for (size_t i = 0; fates && i < replacements->count; i++) {
        MlcReplacement replacement = replacements->items[i];
        Fate *fate = &fates[space->renumbered[replacement.label]];
        fate->is_kept |= replacement.label == replacement.new_label;
        fate->is_split |= fate->new_label != 0 && fate->new_label != replacement.new_label + 1;
        fate->new_label = replacement.new_label + 1;
    }
    return fates;
}

static void mention_split_rows(const MlcRowStore *store, const MlcLabelSpace *space,
                               const Fate *fates)
{
    size_t uses = 0;
    uint32_t first = MLC_NO_ID;
    for (size_t i = 0; i < store->labels.ids.count; i++) {
        uint32_t label = space->renumbered[store->labels.ids.items[i]];
        if (label != MLC_NO_ID && fates[label].is_split && !fates[label].is_kept && uses++ == 0)
            first = label;
    }
    if (uses > 0)
        mlc_notice(store->arena->ctx, "Give each such row the replacement that fits it.",
                   "labels with several replacements, such as \"%.*s\", are left out of the rows "
                   "(%zu in all)",
                   MLC_QUOTE(mlc_dictionary_label(&space->dictionary, first)), uses);
}

bool mlc_plan_replacements(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                           const MlcRelabellingList *own, MlcReplacementList *replacements,
                           MlcRelabellingList *planned)
{
    if (replacements->count == 0)
        return true;
    const Fate *fates = find_fates(arena, space, own, replacements);
    if (!fates || !MLC_RESERVE(arena, planned, replacements->count))
        return false;
    const MlcText *labels = store->label_set.labels.items;
    size_t kept = 0;
    for (size_t i = 0; i < replacements->count; i++) {
        MlcReplacement replacement = replacements->items[i];
        Fate fate = fates[space->renumbered[replacement.label]];
        if (fate.is_kept)
            continue;
        replacement.is_split = fate.is_split;
        replacements->items[kept] = replacement;
        planned->items[kept++] = (MlcRelabelling){
            labels[replacement.label], fate.is_split ? mlc_text("") : labels[replacement.new_label],
            .is_rename = space->renumbered[replacement.new_label] == MLC_NO_ID};
    }
    planned->count = replacements->count = kept;
    mention_split_rows(store, space, fates);
    return true;
}

bool mlc_keep_only_former(MlcArena *arena, const MlcFormerLabels *kept, MlcDictionary *dictionary)
{
    if (!kept || kept == dictionary->former) {
        dictionary->former = kept;
        return true;
    }
    MLC_SCRATCH(scratch, arena->ctx);
    MlcLabelFinder finder = mlc_label_finder(&scratch, dictionary);
    MlcFormerLabels *former = MLC_NEW(arena, MlcFormerLabels, 1);
    uint32_t *current = MLC_NEW(arena, uint32_t, kept->names.count);
    if (!former || !current)
        return false;
    for (uint32_t i = 0; i < kept->names.count; i++) {
        MlcFoundLabel found;
        if (!mlc_poll_at(arena->ctx, i) ||
            !mlc_find_label(&finder, mlc_dictionary_label(&kept->names, i), &found))
            return false;
        current[i] = found.label;
    }
    *former = (MlcFormerLabels){kept->names, current};
    dictionary->former = former;
    return true;
}
