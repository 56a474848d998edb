/* Runs independent tasks on up to ctx->threads threads, of which the caller is one. */
#ifndef MLC_BASE_PARALLEL_H
#define MLC_BASE_PARALLEL_H

#include "base/context.h"

#define MLC_MAX_THREADS 256

/* worker is below ctx->threads, and no two tasks run at once with the same worker. */
typedef bool (*MlcTask)(void *context, size_t task, int worker);

/*
 * Tasks start in order, so put the longest first. No task starts after one has failed. The other
 * threads block all signals, and have ended by the time this returns. A task must not call it.
 */
bool mlc_parallel(MlcContext *ctx, size_t tasks, MlcTask task, void *context);

/* The items from and up to, but not including, to. */
typedef struct MlcRange {
    size_t from, to;
} MlcRange;

/* The items of one task, where each task takes batch of the total. */
static inline MlcRange mlc_batch(size_t task, size_t batch, size_t total)
{
    size_t from = task * batch;
    return (MlcRange){from, total - from < batch ? total : from + batch};
}

#endif
