/*
 * The library's entry point, which needs no preloading. It hands the lower folders the hooks that
 * they cannot include.
 *
 * A folder includes only those below it in this list. The header named opens with its design.
 *
 *   api         api.h         prediction, learning, evaluation, export and import, grants, drops,
 * views dump        dump.h        pg_dump and restore job         job.h         background training
 *   train       train.h       mlc_train: a query's rows become a version
 *   trigger     decide.h      the row trigger, and the calls that install and stop it
 *   batch       batch.h       tagging stored rows: the queue, its worker, backfills
 *   provenance  provenance.h  who wrote a row's tags
 *   tagger      tagger.h      a tagger's definition, its options, and the tags for one row
 *   learn       learn.h       examples and relabellings: how they are stored and removed
 *   worker      worker.h      background workers and the launcher
 *   cache       cache.h       from a model's name to its image in memory
 *   catalog     catalog.h     the extension's tables, privileges and locks
 *   support     server.h      values, queries, roles, settings, and the server as the core's host
 */
#include "pg/support/server.h"

#include "pg/batch/tagging_worker.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/examples.h"
#include "pg/job/job.h"
#include "pg/support/settings.h"
#include "pg/worker/launcher.h"
#include "pg/worker/wake.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void);
#endif

static const WorkerHandler *const workers[WORKER_KIND_COUNT] = {
    [WORKER_TRAINING] = &training_worker,
    [WORKER_TAGGING] = &tagging_worker,
    [WORKER_UPKEEP] = &upkeep_worker,
};

static void on_model_change(const char *value, void *extra)
{
    resolve_forget();
}

void _PG_init(void)
{
    settings_define(on_model_change);
    resolve_register_callbacks();
    examples_register_callbacks();
    worker_init(workers);
    launcher_register();

    /* After an error here, the next call would define the settings a second time. */
    HOLD_INTERRUPTS();
    wake_workers();
    RESUME_INTERRUPTS();
}
