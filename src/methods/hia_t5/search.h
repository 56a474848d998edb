/* Beam searches over the decoder's sequences. With a width of 1, both are greedy. */
#ifndef MLC_METHODS_HIA_T5_SEARCH_H
#define MLC_METHODS_HIA_T5_SEARCH_H

#include "methods/hia_t5/decoder.h"
#include "methods/hia_t5/prefixes.h"
#include "nn/beam.h"

/*
 * A search among the sequences that the grammar allows. Its probabilities are renormalised over the
 * symbols that may come next. Set the first members, and call mlc_start_hia_search.
 */
typedef struct MlcHiaSearch {
    MlcHiaDecoder *decoder; /* with its text started */
    const bool *is_allowed; /* by node, with all their ancestors; or NULL for all */
    bool goes_deep;         /* a sequence does not end while it can open a level */

    MlcPrefixTree tree;
    MlcPrefixes offered;          /* a hypothesis's token is its place here */
    MlcPrefixes wanted, branches; /* of one step: those that it is for, and all that it weighs */
    MlcIds slots;
} MlcHiaSearch;

/* The search's memory is in arena. */
bool mlc_start_hia_search(MlcArena *arena, MlcHiaSearch *search);

/* Runs a beam that has been started, until it holds its ended sequences. There is at least one. */
bool mlc_run_hia_search(MlcHiaSearch *search, MlcBeam *beam);

static inline MlcPrefix *mlc_prefix_of(const MlcHiaSearch *search, const MlcHypothesis *hypothesis)
{
    return search->offered.items[hypothesis->token];
}

/* Sets the probabilities of the choices at search->wanted, in one step of the decoder at most. */
bool mlc_weigh_branches(MlcHiaSearch *search, bool speculates);

/* The same as mlc_run_hia_search with no constraint. A hypothesis's tokens are the vocabulary's. */
bool mlc_search_hia_unconstrained(MlcHiaDecoder *decoder, MlcBeam *beam);

#endif
