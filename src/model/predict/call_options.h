/* Binds per-call options to one model's labels. */
#ifndef MLC_MODEL_PREDICT_CALL_OPTIONS_H
#define MLC_MODEL_PREDICT_CALL_OPTIONS_H

#include "base/bits.h"
#include "model/predict/model.h"

/* Per-call options, parsed for one model. All zeros means the defaults. */
typedef struct MlcCallOptions {
    int64_t beam;
    int64_t k; /* caps any answer, unless it is 0 */
    bool tags_only;
    double min_score;
    double min_precision;
    MlcAncestors ancestors;

    /* NULL for all. The second goes by the members' numbers. */
    const bool *eligible, *eligible_trained;
    uint32_t eligible_count, eligible_trained_count;
    uint64_t eligible_hash; /* as in MlcScoreRequest */
    /* Those and their ancestors, through which a generated sequence may have to pass. */
    const bool *passable_trained;
    bool fills_up;        /* eligible labels are returned even where nothing speaks for them */
    bool by_mean_score;   /* the members' scores are averaged, also in an ensemble of ranks */
    bool ignores_novelty; /* scores do not fall for a text that is unlike the rows */
} MlcCallOptions;

/* What the options point to lives in arena, and errors go to that arena's context. */
bool mlc_model_parse_options(const MlcModel *model, MlcArena *arena, const char *options_json,
                             MlcCallOptions *options);

/* The second half of that, for a caller that parses them together with options of its own. */
bool mlc_model_bind_options(const MlcModel *model, MlcArena *arena,
                            const MlcGivenCallOptions *given, MlcCallOptions *options);

/* Restricts options to some labels. What they then point to lives in arena, but for eligible. */
bool mlc_set_eligible(const MlcModel *model, MlcArena *arena, const bool *eligible,
                      MlcCallOptions *options);

static inline uint64_t mlc_capped(uint64_t k, const MlcCallOptions *options)
{
    return options->k > 0 ? MLC_MIN(k, (uint64_t)options->k) : k;
}

static inline bool mlc_wants_tags(const MlcCallOptions *options)
{
    return options->tags_only || options->min_precision > 0;
}

#endif
