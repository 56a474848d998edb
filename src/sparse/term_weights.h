/*
 * Supervised term weighting (Debole and Sebastiani, 2003). A feature's information is the
 * Kullback-Leibler divergence of its rows' labels from those of all rows. Each row is judged by the
 * others, so a feature that only one row has says nothing.
 */
#ifndef MLC_SPARSE_TERM_WEIGHTS_H
#define MLC_SPARSE_TERM_WEIGHTS_H

#include "sparse/corpus.h"

typedef struct MlcTermWeights {
    const float *information; /* by the corpus's feature: in nats, for each label of a row */
    float base;               /* what a feature that says nothing counts as */
} MlcTermWeights;

/* labels are those of the first texts, which are places in the corpus. The result is in arena. */
bool mlc_fit_term_weights(MlcArena *arena, const MlcCorpus *corpus, const uint32_t *texts,
                          const MlcLists *labels, uint32_t label_count, MlcTermWeights *weights);

/* What a feature's idf is multiplied by: from 1 to about 10. */
float mlc_term_weight(const MlcTermWeights *weights, uint32_t feature);

#endif
