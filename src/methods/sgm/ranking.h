/*
 * Minimum Bayes risk decoding. The likeliest set of labels is the best guess at being wholly right,
 * but the set that agrees most with all the likely ones has more of its labels right.
 */
#ifndef MLC_METHODS_SGM_RANKING_H
#define MLC_METHODS_SGM_RANKING_H

#include "methods/method.h"

/* Reorders a beam's sequences, which come likeliest first, by their expected F1. */
bool mlc_rank_by_expected_f1(MlcContext *ctx, MlcSequence *sequences, size_t count);

#endif
