/*
 * The library's entry point. It needs no preloading.
 *
 * The server loads libraries into one namespace, so the headers of this folder hide their symbols.
 */
#include "pg/support/server.h"

#include "pg/cache/resolve.h"
#include "pg/job/job.h"
#include "pg/support/settings.h"
#include "pg/tagger/model_use.h"
#include "pg/worker/launcher.h"
#include "pg/worker/wake.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void);
#endif

void _PG_init(void)
{
    settings_define();
    resolve_register_callbacks();
    worker_register_kind(&training_worker);
    tagging_init();
    launcher_register();

    /* After an error here, the next call would define the settings a second time. */
    HOLD_INTERRUPTS();
    wake_workers();
    RESUME_INTERRUPTS();
}
