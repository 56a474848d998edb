/* Without preloading, no worker starts after a restart until a session uses the extension. */
#ifndef MLC_PG_WORKER_WAKE_H
#define MLC_PG_WORKER_WAKE_H

/* Starts a worker for each queue that has work and none. It never waits. */
void wake_workers(void);

#endif
