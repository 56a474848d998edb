/*
 * The server as the core's host: its limits, interrupts, notices and errors.
 *
 * The core's memory comes from malloc, so a Core belongs to a memory context and is released with
 * it, whether the statement ends well or not.
 */
#ifndef MLC_PG_SUPPORT_CORE_H
#define MLC_PG_SUPPORT_CORE_H

#include "storage/fd.h"

#include "base/arena.h"
#include "pg/support/progress.h"

typedef struct Core {
    MlcContext ctx;
    MlcArena arena;
    Progress *progress;        /* only in training, which alone starts threads */
    ErrorData *callback_error; /* caught in a callback, to be raised once the core has returned */
    File temporary_file;       /* 0 until the core asks for it */
    int temporary_descriptor;
    Oid temporary_tablespace; /* from temp_tablespaces, if that is set */
    MemoryContext context;
    MemoryContextCallback release;
} Core;

/* All allocate in the current memory context. The first has no limit on memory. */
Core *core_create(void);
Core *core_create_for_import(void);
Core *core_create_for_training(Progress *progress);

/* Raises the error of the core call that just failed, and leaves the context usable. */
void core_raise(Core *core) __attribute__((noreturn));

static inline void core_check(Core *core, bool succeeded)
{
    if (unlikely(!succeeded || core->callback_error))
        core_raise(core);
}

#endif
