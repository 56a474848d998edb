/*
 * The options of mlc_auto_tag and mlc_backfill.
 *
 * A new tagger option is a field of TagOptions and a line in the table in options.c, which gives
 * its type, range and help. It is stored with the trigger, and read as row_tagger->options. One
 * that changes the labels takes effect in row_tagger.c, which both modes use. One that changes
 * which rows get them takes effect in trigger/decide.c and in batch/batch.c. If a query could use
 * it too, make it a prediction option in model/options.c instead: taggers take all of those.
 */
#ifndef MLC_PG_TAGGER_OPTIONS_H
#define MLC_PG_TAGGER_OPTIONS_H

#include "model/options.h"
#include "pg/support/core.h"
#include "pg/tagger/tagger.h"

typedef enum OnError {
    ON_ERROR_WARN,
    ON_ERROR_FAIL
} OnError;

/* Whose tags may be replaced. The option "overwrite" picks the first or the last. */
typedef enum Overwrite {
    OVERWRITE_NONE,
    OVERWRITE_OWN,
    OVERWRITE_ALL
} Overwrite;

typedef struct TagOptions {
    int64_t k; /* 0 for as many labels as fit */
    TagMode mode;
    bool overwrite; /* as parsed; replaces also tells whether it was given */
    Overwrite replaces;
    const char *when; /* in UTF-8, or NULL */
    OnError on_error;
    MlcStringList fallback;   /* one label, or none */
    const char *score_column; /* its name at mlc_auto_tag; the Tagger follows a rename */
    MlcGivenCallOptions call;
} TagOptions;

typedef struct BackfillOptions {
    int64_t batch_size;
    bool overwrite;
    Overwrite replaces;
} BackfillOptions;

/* json is in UTF-8, or NULL. The tagger supplies the default of mode. */
TagOptions parse_tag_options(Core *core, const char *json, const Tagger *tagger);

BackfillOptions parse_backfill_options(const char *json);

#endif
