/* What the user says about the labels, and the dictionary and hierarchy that follow from it. */
#ifndef MLC_MODEL_DATA_TAXONOMY_H
#define MLC_MODEL_DATA_TAXONOMY_H

#include "labels/relabel.h"
#include "model/data/label_space.h"
#include "model/data/replacements.h"
#include "model/data/row_store.h"

/* One row of a taxonomy. A label may have many. */
typedef struct MlcTaxon {
    MlcText label;
    MlcText parent;       /* empty for none */
    const MlcText *names; /* its name and aliases */
    size_t name_count;
    const MlcText *descriptions;
    size_t description_count;
    MlcText name;        /* the one to show; empty for none */
    MlcText replaced_by; /* empty for none */
} MlcTaxon;

typedef struct MlcLabelNotes {
    MlcBytes names, descriptions; /* a line each */
    MlcText name;                 /* the one to show */
    bool is_listed;
} MlcLabelNotes;

/* Labels have the numbers of the store's label set. Start it with the first three members. */
typedef struct MlcTaxonomy {
    MlcRowStore *store;
    const char *path_separator; /* or NULL */
    bool names_have_meaning;    /* to a pretrained model */
    bool rests_on_names;        /* the query gave no row a label, though examples may have one */
    bool has_labels;
    MLC_VECTOR(MlcLabelNotes) notes;
    MLC_VECTOR(MlcEdge) edges;
    MlcReplacementList replacements;
    MlcRelabellingList relabellings; /* the user's own, which win over the replacements */
    MlcPool shown_names;
} MlcTaxonomy;

bool mlc_add_taxon(MlcTaxonomy *taxonomy, const MlcTaxon *taxon);

/*
 * Call it once, after the last given row and taxon. It tidies the labels and joins the rows of a
 * junction join, so the store may shrink. It refuses or reports what seems to be misread.
 */
bool mlc_settle_rows(MlcTaxonomy *taxonomy);

/* Call it next, after any examples and rows of a teacher. It applies the replacements and the
 * relabellings. With no row to learn from, it makes rows of names. */
bool mlc_settle_labels(MlcTaxonomy *taxonomy, MlcLabelSpace *space);

#endif
