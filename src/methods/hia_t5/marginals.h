/*
 * Estimates each node's probability of being in the sequence from the few sequences that a search
 * found.
 *
 * That probability is the sum, over all prefixes, of P(prefix) * P(the node comes next). A search
 * expands a small fraction of them, and the smaller the longer they are, so the bare sum would mark
 * a node down for coming late. Here the prefixes that were not expanded are taken to go on as the
 * found one did, until they pass the node's place in the order. A node whose level was never
 * offered gets its frequency times its parent's probability.
 */
#ifndef MLC_METHODS_HIA_T5_MARGINALS_H
#define MLC_METHODS_HIA_T5_MARGINALS_H

#include "methods/hia_t5/prefixes.h"

typedef struct MlcMarginal {
    double sum,
        weight;     /* over the sequences that offered it, of its probability given its parents */
    double next;    /* that it is the next node */
    double waiting; /* that the level has not yet come to its place */
    double prob;    /* the result */
} MlcMarginal;

/* Start it with the first two members, and reuse it. */
typedef struct MlcMarginals {
    MlcArena *arena;
    const MlcGrammar *grammar;
    MLC_VECTOR(MlcMarginal) nodes;
    MLC_VECTOR(const MlcPrefix *) path; /* by length */
} MlcMarginals;

bool mlc_start_marginals(MlcMarginals *marginals);

/*
 * Adds to branches, which grows in the tree's arena, those beside a sequence that must be
 * weighed as well as its own: where a level, or the sequence, might have gone on.
 */
bool mlc_list_side_branches(MlcPrefixTree *tree, const MlcPrefix *end, MlcPrefixes *branches);

/* weight is above 0. */
bool mlc_count_sequence(MlcMarginals *marginals, const MlcPrefix *end, double weight);

/* Sets each node's probability, which is no more than any parent's. */
void mlc_finish_marginals(MlcMarginals *marginals);

#endif
