/* Beam search over SGM's label sequences. */
#ifndef MLC_METHODS_SGM_SEARCH_H
#define MLC_METHODS_SGM_SEARCH_H

#include "methods/sgm/network.h"
#include "nn/beam.h"

typedef struct MlcSgmSearch {
    MlcList words;        /* not empty */
    const bool *eligible; /* [label_count], or NULL for all; an ancestor without rows always is */
    uint32_t label_count;

    /* [nodes + 1], or NULL. Each gains P(prefix) P(it comes next) from every prefix expanded. */
    float *label_probs;
} MlcSgmSearch;

/* Runs a beam that has been started, until it holds its ended sequences. It clears the graph. */
bool mlc_search_sgm(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmSearch *search, MlcBeam *beam);

#endif
