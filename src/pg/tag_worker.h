/* The background worker that tags queued rows. */
#ifndef MLC_PG_TAG_WORKER_H
#define MLC_PG_TAG_WORKER_H

#include "pg/worker.h"

#pragma GCC visibility push(hidden)

extern const WorkerKind tagging_worker;

#pragma GCC visibility pop

#endif
