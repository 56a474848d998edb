/*
 * Finds rows that are copies or near copies of each other, so that they can be held out together.
 * Were one learnt and the other held out, the model would seem surer than it is on new text.
 */
#ifndef MLC_MODEL_COPIES_H
#define MLC_MODEL_COPIES_H

#include "model/row_store.h"

/* A uniformly random key for each row, which its copies share. It depends on the seed. */
uint64_t *mlc_group_copies(MlcArena *arena, MlcRowStore *store, uint64_t seed);

#endif
