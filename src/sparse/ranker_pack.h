/* Turns weights that were trained node by node into a ranker's records, feature by feature. */
#ifndef MLC_SPARSE_RANKER_PACK_H
#define MLC_SPARSE_RANKER_PACK_H

#include "sparse/node_fit.h"
#include "sparse/ranker.h"

/*
 * nodes is [tree.node_count]. Sets the ranker's roots and records, which live in arena. spent may
 * be NULL, or is released as soon as nodes has been read, which lowers the peak of memory.
 */
bool mlc_pack_ranker(MlcArena *arena, const MlcNodeWeights *nodes, MlcArena *spent,
                     MlcRanker *ranker);

#endif
