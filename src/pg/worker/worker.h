/*
 * Background workers, each of which serves one queue in one database and then exits. They agree
 * through locks, and so need no preloading.
 *
 * The work is recorded in the queue's table, and a launch only asks a worker to look. If no process
 * is free, the next launch makes up for it, or another session's first call (wake.h), or the
 * launcher (launcher.h). What a worker does is its WorkerHandler, which module.c supplies.
 *
 * Where one worker serves a whole database, a user's trigger or lock could hold up everyone's rows.
 * So if every such worker has been in a user's code for a while, the one that waits for its turn
 * goes ahead as a stand-in, on what they are not working on.
 */
#ifndef MLC_PG_WORKER_WORKER_H
#define MLC_PG_WORKER_WORKER_H

#include "postmaster/bgworker.h"

/* A number, so that asking for a worker needs none of its code. It is passed between processes. */
typedef enum WorkerKind {
    WORKER_TRAINING,
    WORKER_TAGGING,
    WORKER_UPKEEP,
    WORKER_KIND_COUNT
} WorkerKind;

typedef struct WorkerHandler {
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

    /* For wake.h: the queue in the schema mlcseq, or NULL, and a test of it that runs no SQL. */
    const char *queue_table;
    bool (*queue_has_work)(Oid table);
} WorkerHandler;

/* For _PG_init. The handlers are static. */
void worker_init(const WorkerHandler *const by_kind[WORKER_KIND_COUNT]);
const WorkerHandler *worker_handler(WorkerKind kind);

/*
 * Makes sure that a worker looks at this database's queue afterwards. Both are cheap while a
 * worker is already waiting for its turn. If no process is free they warn, once, and
 * worker_launch returns false.
 */
void worker_launch_at_commit(WorkerKind kind);
bool worker_launch(WorkerKind kind);

/* Whether one is at work in this database, or waiting for its turn. */
bool worker_is_there(WorkerKind kind);

/* For work that may as well be lost. A transaction starts the last one that it asked for. */
void worker_start_once_at_commit(const BackgroundWorker *worker);

/* Between these a worker may be held up for any time. They do nothing in another process. */
void worker_begin_user_code(void);
void worker_end_user_code(void);

bool worker_is_stand_in(void);

/* Within work: launches the next worker, so that it can stand in. */
void worker_keep_one_waiting(void);

/* Within work: whether this one has had its turn, and has no slot or one that another wants. */
bool worker_should_hand_over(void);

/*
 * Within work: whether the server starts this worker again, a second after an error or a
 * termination. It does by default, except one that runs long, which has to bound its attempts.
 */
void worker_restart_after_failure(bool restart);

/* Within work: exits, and leaves the queue to a new process. */
void worker_hand_over(void) __attribute__((noreturn));

/* For the launcher. */
bool worker_start(WorkerKind kind, Oid database, BackgroundWorkerHandle **handle);
BackgroundWorker worker_template(const char *name, const char *function);
void worker_connect(Oid database);

/* Overrides what a database's owner can set for everyone who connects. */
void worker_pin_settings(void);

/* Rereads the configuration, if the server has been told to. */
void worker_reload_settings(void);

#endif
