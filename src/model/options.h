/* The option tables that no single method owns. */
#ifndef MLC_MODEL_OPTIONS_H
#define MLC_MODEL_OPTIONS_H

#include "base/options.h"

typedef enum MlcPromote {
    MLC_PROMOTE_ALWAYS,
    MLC_PROMOTE_NEVER,
    MLC_PROMOTE_IF_BETTER,
    MLC_PROMOTE_UNLESS_WORSE,
} MlcPromote;

typedef enum MlcPreset {
    MLC_PRESET_DEFAULT,
    MLC_PRESET_PAPER,
} MlcPreset;

#define MLC_USUAL_MAX_CHARS 20000
#define MLC_MAX_MEMBERS 16
#define MLC_MIN_CANDIDATES 8
#define MLC_MAX_CANDIDATES 100
#define MLC_MAX_NEIGHBOURS 200

typedef enum MlcCombine {
    MLC_COMBINE_MEAN,
    MLC_COMBINE_RANK,
} MlcCombine;

typedef enum MlcAncestors {
    MLC_ANCESTORS_AUTO,
    MLC_ANCESTORS_ADD,
    MLC_ANCESTORS_NONE,
} MlcAncestors;

/* The options that every method takes. The host acts on the last four. */
typedef struct MlcTrainOptions {
    MlcPreset preset;
    double validation;
    int64_t validation_rows;
    bool rescore, centroids;
    int64_t candidates, neighbours;
    MlcStringList members;
    MlcCombine combine;
    const char *teacher; /* or NULL */
    int64_t max_unlabelled;
    int64_t seed;
    int64_t threads;
    double max_seconds;
    int64_t max_chars;
    const char *label_separator; /* or NULL */
    const char *path_separator;  /* or NULL */
    MlcPromote promote;
    int64_t retrain_after, keep_versions;
    bool settings;
} MlcTrainOptions;

/* To decide on promotion, the test rows go to the active version too, whose max_chars may be
 * higher. */
size_t mlc_most_chars_read(const MlcTrainOptions *options);

/* What a member of an ensemble takes besides its method's options. */
typedef struct MlcMemberOptions {
    const char *method; /* or NULL */
    int64_t seed;
} MlcMemberOptions;

/* Per-call options as they are given, before they are bound to a model's labels. */
typedef struct MlcGivenCallOptions {
    int64_t beam;
    int64_t k;
    bool tags_only;
    double min_score;
    double min_precision;
    MlcStringList under, allow, deny;
    MlcAncestors ancestors;
} MlcGivenCallOptions;

typedef struct MlcEvaluateOptions {
    MlcIntegerList k;
    const char *label_separator; /* or NULL */
} MlcEvaluateOptions;

typedef struct MlcClassifyOptions {
    double min_score;
} MlcClassifyOptions;

extern const MlcOption mlc_train_options[];
extern const MlcOption mlc_member_options[];
extern const MlcOption mlc_call_options[];
extern const MlcOption mlc_evaluate_options[];
extern const MlcOption mlc_classify_options[];

#endif
