/* The process that a preloaded library adds, so that no queue has to wait for a call. */
#ifndef MLC_PG_WORKER_LAUNCHER_H
#define MLC_PG_WORKER_LAUNCHER_H

#include "pg/worker/worker.h"

/* For _PG_init. It starts nothing unless the library is being preloaded. */
void launcher_register(void);

extern const WorkerHandler upkeep_worker;

#endif
