/* The background worker that tags queued rows. */
#ifndef MLC_PG_BATCH_TAGGING_WORKER_H
#define MLC_PG_BATCH_TAGGING_WORKER_H

#include "pg/worker/worker.h"

extern const WorkerHandler tagging_worker;

#endif
