/*
 * Takes out of a model the features that ended up with no weight, which most rare ones do. Each
 * would cost 25 bytes, and a text that has it three loads from memory.
 */
#ifndef MLC_SPARSE_PRUNING_H
#define MLC_SPARSE_PRUNING_H

#include "sparse/ranker.h"
#include "sparse/tfidf_fit.h"

/*
 * Keeps the commonest features, and those that one of the rankers weighs or that a row of wanted
 * has. The fit's tfidf and the rankers get new parts in arena, but its matrix stays as it is.
 * Returns each feature's new number or MLC_NO_ID, in arena, or NULL on failure.
 */
const uint32_t *mlc_prune_features(MlcArena *arena, const MlcMatrix *wanted, MlcTfidfFit *fit,
                                   MlcRanker *rankers, uint32_t ranker_count);

/* Gives the rows those numbers, in place. */
bool mlc_renumber_columns(MlcContext *ctx, const uint32_t *renumbered, uint32_t column_count,
                          MlcMatrix *matrix);

#endif
