/* The option tables that no single method owns. */
#ifndef MLC_MODEL_OPTIONS_H
#define MLC_MODEL_OPTIONS_H

#include "base/options.h"

typedef enum MlcPromote {
    MLC_PROMOTE_ALWAYS,
    MLC_PROMOTE_NEVER,
    MLC_PROMOTE_IF_BETTER,
} MlcPromote;

/* The options that every method takes. The host acts on the last two. */
typedef struct MlcTrainOptions {
    double validation;
    int64_t seed;
    int64_t threads;
    int64_t max_chars;
    const char *label_separator; /* or NULL */
    MlcPromote promote;
    bool settings;
} MlcTrainOptions;

/* Per-call options as they are given, before they are bound to a model's labels. */
typedef struct MlcGivenCallOptions {
    int64_t beam;
    double min_score;
    MlcStringList allow, deny;
} MlcGivenCallOptions;

typedef struct MlcEvaluateOptions {
    MlcIntegerList k;
    const char *label_separator; /* or NULL */
} MlcEvaluateOptions;

extern const MlcOption mlc_train_options[];
extern const MlcOption mlc_call_options[];
extern const MlcOption mlc_evaluate_options[];

#endif
