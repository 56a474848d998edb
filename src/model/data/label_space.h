/*
 * The labels of the model that is being trained, and the way into data/.
 *
 * The caller's rows are copied into a row store, which numbers labels as it meets them. After the
 * last row, taxonomy.h tidies the labels, checks them for the usual mistakes of a query, and
 * numbers them for good: that is the label space. near_duplicates.h then groups the rows that must
 * not be parted by a split, and sample.h gives each fit its rows in the form that methods take.
 */
#ifndef MLC_MODEL_DATA_LABEL_SPACE_H
#define MLC_MODEL_DATA_LABEL_SPACE_H

#include "labels/hierarchy.h"

/* Every label of the model: those of the rows that are learnt from, and those of the taxonomy. */
typedef struct MlcLabelSpace {
    MlcDictionary dictionary; /* without support, which depends on the fit */
    MlcHierarchy hierarchy;
    const uint32_t
        *renumbered;       /* from the store's numbers; MLC_NO_ID for labels of test rows alone */
    uint32_t learnt_count; /* the labels that have rows */
    bool rows_carry_ancestors;

    /* By label, and cut to max_chars. */
    const bool *is_listed;
    const MlcText *names; /* a line each; the label itself where it has no name */
    const MlcText *texts; /* the names and then the descriptions */
} MlcLabelSpace;

#endif
