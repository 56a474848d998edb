/*
 * The library's entry point. It needs no preloading.
 *
 * The server loads libraries into one namespace, so the headers of this folder hide their symbols.
 */
#include "pg/support/server.h"

#include "pg/batch/tagging_worker.h"
#include "pg/cache/resolve.h"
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
    worker_init(workers);
    launcher_register();

    /* After an error here, the next call would define the settings a second time. */
    HOLD_INTERRUPTS();
    wake_workers();
    RESUME_INTERRUPTS();
}
