/*
 * src/base is what every layer uses: errors, memory, threads, options, small containers, and the
 * image that stores a model. It knows nothing of PostgreSQL, so the core is tested without a
 * server.
 *
 * The core has no mutable global. A context is its one link to its caller, the host: the allocator,
 * the limits, the callbacks, and the first error. A function that fails records that error and
 * returns false or NULL. It has nothing to undo, because memory belongs to arenas (arena.h). Long
 * loops call mlc_poll, which is how an interrupt, or another thread's error, stops them.
 *
 * Work is split into tasks (parallel.h) that each have a random stream of their own (random.h), so
 * results do not depend on which thread takes a task. Training writes the sections of an image
 * (image.h), and prediction reads them in place, so that many processes can share one copy.
 *
 * Callbacks other than the allocator are made only on the thread that created the context, but
 * other threads may be working at the time, so a callback must always return: no longjmp, no exit.
 */
#ifndef MLC_BASE_CONTEXT_H
#define MLC_BASE_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/spill.h"

#define MLC_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum MlcStatus {
    MLC_OK,
    MLC_CANCELLED,
    MLC_OUT_OF_MEMORY,     /* the allocator refused */
    MLC_OVER_MEMORY_LIMIT, /* host.memory_limit is too low */
    MLC_OVER_FILE_LIMIT,   /* so is host.file_limit */
    MLC_DISK_FULL,
    MLC_OVER_THREAD_LIMIT, /* host.thread_limit is too low */
    MLC_BAD_OPTION,
    MLC_BAD_DATA,
    MLC_TOO_LARGE, /* input past a fixed limit */
    MLC_BAD_IMAGE,
    MLC_UNSUPPORTED,
    MLC_MISSING_FILE,
    MLC_UNREADABLE_FILE,
} MlcStatus;

/* Both strings are UTF-8. The message is a lower-case phrase; the hint is sentences, or empty. */
typedef struct MlcError {
    MlcStatus status;
    char message[512];
    char hint[512];
} MlcError;

/* Called from any thread. */
typedef struct MlcAllocator {
    void *(*allocate_zeroed)(void *context, size_t bytes);
    void (*release)(void *context, void *block, size_t bytes);
    void *context;
} MlcAllocator;

/* Any field may be zero, which means the system allocator, no limit, or no callback. */
typedef struct MlcHost {
    MlcAllocator allocator;
    size_t memory_limit;
    size_t file_limit; /* of the temporary file */
    int thread_limit;
    bool portable_kernels; /* use the portable kernels whatever the CPU offers */

    bool (*interrupted)(void *context); /* called often, so it must be cheap */
    void (*progress)(void *context, const char *phase, double done); /* done: 0 to 1, overall */
    void (*notice)(void *context, const char *message, const char *hint);
    /* A descriptor for reading and writing, which the host closes, or -1. See mlc_seal. */
    int (*open_temporary_file)(void *context);
    void *context;
} MlcHost;

/* A part of the overall progress, from 0 to 1. */
typedef struct MlcSpan {
    double from, to;
} MlcSpan;

typedef struct MlcContext {
    MlcHost host;
    MlcError error;
    bool use_avx2;
    bool use_avx512; /* counts only with use_avx2 */
    int threads;     /* how many mlc_parallel may use */

    pthread_t owner;
    pthread_mutex_t lock; /* guards error, the memory counts, spill and every arena's list */
    atomic_bool failed;
    size_t memory_used, memory_peak;
    size_t memory_estimate; /* the highest peak that was expected or refused */
    MlcSpill spill;
    atomic_bool has_sealed;

    const char *phase;
    MlcSpan phase_span;
    uint64_t phase_work;
    atomic_uint_fast64_t phase_done;
} MlcContext;

/* A context holds no resource of its own, so it needs no clean-up. It must not move once in use. */
void mlc_context_init(MlcContext *ctx, const MlcHost *host);

/* Lets a long-lived context, such as an open model's, go on after a failed call. */
void mlc_clear_error(MlcContext *ctx);

/* Keeps the first error and stops all threads at their next poll. hint may be NULL. */
void mlc_record_error(MlcContext *ctx, MlcStatus status, const char *hint, const char *format, ...)
    MLC_PRINTF(4, 5);

/* A macro, so that the compiler and the analyser can see that it is false. */
#define MLC_FAIL(...) (mlc_record_error(__VA_ARGS__), false)

void mlc_notice(MlcContext *ctx, const char *hint, const char *format, ...) MLC_PRINTF(3, 4);

/* The part of the memory limit that is set aside for reading the temporary file. */
static inline size_t mlc_mapping_allowance(const MlcContext *ctx)
{
    return ctx->host.memory_limit / 8;
}

/* Asks the host for the temporary file, if there is none yet and this thread may. */
void mlc_open_temporary_file(MlcContext *ctx);

/* False once the work has failed or been interrupted. Every long loop calls it, on any thread. */
bool mlc_poll(MlcContext *ctx);

/* The same for a loop of short steps: it polls at one step in 1,024. */
static inline bool mlc_poll_at(MlcContext *ctx, size_t step)
{
    return step % 1024 != 1023 || mlc_poll(ctx);
}

/* Starts a phase that fills span, and is complete after mlc_advance has counted work units. */
void mlc_begin_phase(MlcContext *ctx, const char *phase, MlcSpan span, uint64_t work);
void mlc_advance(MlcContext *ctx, uint64_t work);

static inline MlcSpan mlc_subspan(MlcSpan span, double from, double to)
{
    double length = span.to - span.from;
    return (MlcSpan){span.from + from * length, span.from + to * length};
}

/* One of count equal parts. */
static inline MlcSpan mlc_span_part(MlcSpan span, uint32_t index, uint32_t count)
{
    return mlc_subspan(span, (double)index / count, (index + 1.0) / count);
}

#endif
