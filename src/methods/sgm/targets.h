/* Puts each row's labels in the order that SGM learns to emit them. */
#ifndef MLC_METHODS_SGM_TARGETS_H
#define MLC_METHODS_SGM_TARGETS_H

#include "methods/method.h"
#include "methods/sgm/options.h"

/*
 * A list for each training row, and then for each held-out row. Where nodes has edges, a list holds
 * its labels' ancestors too, each before its children.
 */
bool mlc_order_sgm_targets(MlcArena *arena, const MlcFitRequest *request, const MlcHierarchy *nodes,
                           MlcLists *targets);

#endif
