/* The process that a preloaded library adds, so that no queue has to wait for a call. */
#ifndef MLC_PG_WORKER_LAUNCHER_H
#define MLC_PG_WORKER_LAUNCHER_H

#pragma GCC visibility push(hidden)

/* For _PG_init. It starts nothing unless the library is being preloaded. */
void launcher_register(void);

#pragma GCC visibility pop

#endif
