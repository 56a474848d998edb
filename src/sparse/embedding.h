/*
 * Label embeddings, by which labels are clustered. PIFA (positive instance feature aggregation) is
 * the sum of a label's rows, each divided by the root of its label count, scaled to length 1.
 */
#ifndef MLC_SPARSE_EMBEDDING_H
#define MLC_SPARSE_EMBEDDING_H

#include "base/lists.h"
#include "sparse/matrix.h"

typedef struct MlcExamples {
    const MlcMatrix *rows; /* each of length 1 or 0 */
    const float *weights;  /* [rows] */
    MlcLists labels;       /* by row */
    uint32_t label_count;
} MlcExamples;

/*
 * Gives alpha * PIFA + (1 - alpha) * label_features for each label. label_features may be NULL
 * where alpha is 1, and else has the rows' columns and dense width. The sparse part of PIFA keeps
 * only its largest max_entries values, which carry its direction and are quicker to cluster.
 */
bool mlc_embed_labels(MlcArena *arena, const MlcExamples *examples, const MlcMatrix *label_features,
                      float alpha, uint32_t max_entries, MlcSpan span, MlcMatrix *embeddings);

#endif
