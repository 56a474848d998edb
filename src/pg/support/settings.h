/* The mlcseq.* settings. */
#ifndef MLC_PG_SUPPORT_SETTINGS_H
#define MLC_PG_SUPPORT_SETTINGS_H

typedef struct Settings {
    char *model; /* empty for the database's default */
    int max_training_memory_kb;
    int max_threads;
    int max_workers;
    int max_cache_size_mb;
    int launcher_interval_s;  /* 0 for one round, at the start */
    int progress_interval_ms; /* negative for no reports */
    int save_interval_ms;     /* negative for no saving */
    bool simd;
} Settings;

extern Settings settings;

/* The hook is called whenever mlcseq.model is set. */
void settings_define(GucStringAssignHook on_model_change);

/* Every setting that this process knows, not only those above. */
struct config_generic **server_settings(int *count);

#endif
