/* The library's entry point. It needs no preloading, and loading it reads no table. */
#include "postgres.h"

#include "fmgr.h"

#include "pg/resolve.h"
#include "pg/settings.h"

PG_MODULE_MAGIC;

#if PG_VERSION_NUM < 160000
PGDLLEXPORT void _PG_init(void);
#endif

void _PG_init(void)
{
    settings_define();
    resolve_register_callbacks();
}
