/* A labelled row as the caller hands it to training or to evaluation. */
#ifndef MLC_MODEL_ROW_H
#define MLC_MODEL_ROW_H

#include "labels/reader.h"
#include "model/input.h"

#define MLC_MIN_WEIGHT 1e-6 /* a smaller one, other than 0, counts as this */
#define MLC_MAX_WEIGHT 1e6

typedef enum MlcSplit {
    MLC_SPLIT_TRAIN,
    MLC_SPLIT_VALIDATION,
    MLC_SPLIT_TEST,
} MlcSplit;

/* Text that is not valid UTF-8 is refused in a label. */
typedef struct MlcRow {
    MlcInput input;        /* with at most one title */
    const MlcText *labels; /* as given: the core splits, trims, normalises and drops repeats */
    size_t label_count;
    double weight; /* 1 by default; 0 skips the row */
    MlcSplit split;
    MlcLabelForm label_form;
    size_t null_labels;    /* the NULL elements that were left out of labels */
    bool has_known_header; /* the caller has already raised a notice about a header */
} MlcRow;

/* Equal for the rows that a join with a junction table makes of one document. */
uint64_t mlc_row_key(const MlcRow *row);

/* Visits each label that is not blank, repeats included. */
bool mlc_visit_labels(MlcLabelReader *reader, const MlcRow *row, MlcLabelVisitor visit,
                      void *context);

#endif
