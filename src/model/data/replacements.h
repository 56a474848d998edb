/* What the taxonomy's column replaced_by does to the labels. */
#ifndef MLC_MODEL_DATA_REPLACEMENTS_H
#define MLC_MODEL_DATA_REPLACEMENTS_H

#include "labels/relabel.h"
#include "model/data/label_space.h"
#include "model/data/row_store.h"

/* Both have the numbers of the store's label set. */
typedef struct MlcReplacement {
    uint32_t label, new_label;
    bool is_split; /* the label has other replacements too. mlc_plan_replacements sets it */
} MlcReplacement;

typedef MLC_VECTOR(MlcReplacement) MlcReplacementList;

void mlc_renumber_replacements(MlcReplacementList *replacements, const uint32_t *renumbered);

/*
 * Drops the replacements of a label that replaces itself, or that the user has relabelled, and
 * makes relabellings of the rest, in arena. A label that is split is retired, since nothing says
 * which part a row belongs to.
 */
bool mlc_plan_replacements(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                           const MlcRelabellingList *own, MlcReplacementList *replacements,
                           MlcRelabellingList *planned);

/* kept is the former labels of a dictionary that this one was relabelled from, or NULL. */
bool mlc_keep_only_former(MlcArena *arena, const MlcFormerLabels *kept, MlcDictionary *dictionary);

#endif
