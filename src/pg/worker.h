/*
 * Background workers, each of which serves one queue in one database and then exits.
 *
 * The queue's rows are the promise, and a launch is only a prompt: one that finds no free process
 * is made up for by the next, or by the launcher.
 */
#ifndef MLC_PG_WORKER_H
#define MLC_PG_WORKER_H

#include "postmaster/bgworker.h"

#pragma GCC visibility push(hidden)

#define MAX_WORKER_KINDS 4

typedef struct WorkerKind {
    const char *name; /* "mlcseq " and this make the backend_type in pg_stat_activity */

    /*
     * Several long-running workers may serve a database, but they leave one of mlcseq.max_workers
     * to the others. Of those others, one of a kind works in a database at a time.
     */
    bool runs_long;

    /* Called in a transaction with a snapshot, and only where the extension is installed. */
    bool (*has_work)(void);

    /* Called outside a transaction, as a superuser, with search_path pinned. */
    void (*work)(void);
} WorkerKind;

/* Call it from _PG_init, with a kind that is static. */
void worker_register_kind(const WorkerKind *kind);

/*
 * Makes sure that a worker looks at this database's queue afterwards. Both are cheap while a
 * worker is already waiting for its turn. worker_launch returns false if no process is free.
 */
void worker_launch_at_commit(const WorkerKind *kind);
bool worker_launch(const WorkerKind *kind);

/*
 * Within work: whether the server starts this worker again, a second after an error or a
 * termination. It does not by default, since the caller has to bound the attempts.
 */
void worker_restart_after_failure(bool restart);

/* Within work: exits, and leaves the queue to a new process. */
void worker_hand_over(void) __attribute__((noreturn));

/* For the launcher. */
int worker_kind_count(void);
bool worker_start(int kind_number, Oid database, BackgroundWorkerHandle **handle);
BackgroundWorker worker_template(const char *name, const char *function);
void worker_connect(Oid database);

/* Rereads the configuration, if the server has been told to. */
void worker_reload_settings(void);

/* Sleeps until the latch is set or the time is up, and serves interrupts. */
void nap(long milliseconds);

#pragma GCC visibility pop

#endif
