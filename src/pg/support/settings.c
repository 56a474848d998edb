#include "pg/support/server.h"

#include <limits.h>

#include "utils/guc_tables.h"

#include "pg/support/settings.h"

#define DEFAULT_TRAINING_MEMORY_KB (2 * 1024 * 1024)
#define MIN_TRAINING_MEMORY_KB 1024
#define DEFAULT_THREADS 4
#define MAX_THREADS 256
#define DEFAULT_WORKERS 3
#define MAX_WORKERS 1024
#define DEFAULT_CACHE_SIZE_MB (8 * 1024)
#define DEFAULT_LAUNCHER_INTERVAL_S 300
#define DEFAULT_SAVE_INTERVAL_MS 60000
#define DEFAULT_PROGRESS_INTERVAL_MS 10000

/*
 * The library may first load inside a parallel plan. Without this flag the server then discards the
 * values that the session had given. Minor releases from before November 2024 lack it.
 */
#ifdef GUC_ALLOW_IN_PARALLEL
#define FLAGS GUC_ALLOW_IN_PARALLEL
#else
#define FLAGS 0
#endif

Settings settings;

struct config_generic **server_settings(int *count)
{
#if PG_VERSION_NUM >= 160000
    return get_guc_variables(count);
#else
    *count = GetNumConfigOptions();
    return get_guc_variables();
#endif
}

static bool is_connection_option(const char *name)
{
    int count = 0;
    struct config_generic **all = server_settings(&count);
    for (int i = 0; i < count; i++) {
        if (pg_strcasecmp(all[i]->name, name) == 0)
            return all[i]->reset_source == PGC_S_CLIENT;
    }
    return false;
}

/*
 * Until a setting is defined, anyone's connection option replaces the administrator's value. The
 * server refuses the option now, but falls back on the default, which may be higher than that was.
 */
static void define_limit(const char *name, const char *description, int *value, int initial,
                         int min, int max, int flags)
{
    bool was_given = is_connection_option(name);
    DefineCustomIntVariable(name, description, NULL, value, initial, min, max, PGC_SUSET,
                            FLAGS | flags, NULL, NULL, NULL);
    if (was_given && !is_connection_option(name))
        SetConfigOption(name, psprintf("%d", min), PGC_SUSET, PGC_S_CLIENT);
}

static void define_server_settings(void)
{
    DefineCustomIntVariable(
        "mlcseq.max_workers", "Sets how many background workers may be at work at once.",
        "Training leaves one of them to tagging, unless there is only one.", &settings.max_workers,
        DEFAULT_WORKERS, 1, MAX_WORKERS, PGC_SIGHUP, FLAGS, NULL, NULL, NULL);
    DefineCustomIntVariable("mlcseq.max_cache_size",
                            "Sets the size at which the model cache sheds its oldest files.", NULL,
                            &settings.max_cache_size_mb, DEFAULT_CACHE_SIZE_MB, 1, INT_MAX,
                            PGC_SIGHUP, FLAGS | GUC_UNIT_MB, NULL, NULL, NULL);
    DefineCustomIntVariable("mlcseq.launcher_interval",
                            "Sets the time between the launcher's visits to the databases.",
                            "0 means one visit, when the server starts.",
                            &settings.launcher_interval_s, DEFAULT_LAUNCHER_INTERVAL_S, 0,
                            INT_MAX / 1000, PGC_SIGHUP, FLAGS | GUC_UNIT_S, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "mlcseq.save_interval", "Sets the time between saves of a job that trains a neural model.",
        "0 saves after every step, and -1 turns saving off.", &settings.save_interval_ms,
        DEFAULT_SAVE_INTERVAL_MS, -1, INT_MAX, PGC_SIGHUP, FLAGS | GUC_UNIT_MS, NULL, NULL, NULL);
}

void settings_define(GucStringAssignHook on_model_change)
{
    DefineCustomStringVariable("mlcseq.model", "Sets the model for calls that name none.",
                               "An empty string selects the database's default model.",
                               &settings.model, "", PGC_USERSET, FLAGS, NULL, on_model_change,
                               NULL);
    define_limit("mlcseq.max_training_memory",
                 "Sets the most memory that one training run may use.",
                 &settings.max_training_memory_kb, DEFAULT_TRAINING_MEMORY_KB,
                 MIN_TRAINING_MEMORY_KB, MAX_KILOBYTES, GUC_UNIT_KB);
    define_limit("mlcseq.max_threads", "Sets the most threads that one training run may use.",
                 &settings.max_threads, DEFAULT_THREADS, 1, MAX_THREADS, 0);
    DefineCustomIntVariable(
        "mlcseq.progress_interval", "Sets the time between reports of training progress.",
        "The first comes after half of it. 0 reports every step, and -1 turns reports off.",
        &settings.progress_interval_ms, DEFAULT_PROGRESS_INTERVAL_MS, -1, INT_MAX, PGC_USERSET,
        FLAGS | GUC_UNIT_MS, NULL, NULL, NULL);
    DefineCustomBoolVariable("mlcseq.simd", "Enables the kernels written for this kind of CPU.",
                             "When off, the portable kernels are used.", &settings.simd, true,
                             PGC_USERSET, FLAGS, NULL, NULL, NULL);
    define_server_settings();
    MarkGUCPrefixReserved("mlcseq");
}
