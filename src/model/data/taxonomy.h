/* What the user says about the labels, and the dictionary and hierarchy that follow from it. */
#ifndef MLC_MODEL_DATA_TAXONOMY_H
#define MLC_MODEL_DATA_TAXONOMY_H

#include "labels/hierarchy.h"
#include "model/data/row_store.h"

/* One row of a taxonomy. A label may have many. */
typedef struct MlcTaxon {
    MlcText label;
    MlcText parent;       /* empty for none */
    const MlcText *names; /* its name and aliases */
    size_t name_count;
    const MlcText *descriptions;
    size_t description_count;
} MlcTaxon;

typedef struct MlcLabelNotes {
    MlcBytes names, descriptions; /* a line each */
    bool is_listed;
} MlcLabelNotes;

/* Labels have the numbers of the store's label set. Start it with the first two members. */
typedef struct MlcTaxonomy {
    MlcRowStore *store;
    const char *path_separator; /* or NULL */
    MLC_VECTOR(MlcLabelNotes) notes;
    MLC_VECTOR(MlcEdge) edges;
} MlcTaxonomy;

bool mlc_add_taxon(MlcTaxonomy *taxonomy, const MlcTaxon *taxon);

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

/*
 * Call it once, after the last row and taxon. It tidies the labels and joins the rows of a junction
 * join, so the store may shrink. It refuses or reports what seems to be misread.
 */
bool mlc_settle_labels(MlcTaxonomy *taxonomy, MlcLabelSpace *space);

#endif
