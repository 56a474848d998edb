/*
 * Prediction, for any method. A model is a view of an image, which must stay in place and be
 * aligned to MLC_CACHE_LINE, plus working memory in the arena that opened it. One thread uses it
 * at a time, and what a call returns is valid until the next call on that model.
 */
#ifndef MLC_MODEL_PREDICT_MODEL_H
#define MLC_MODEL_PREDICT_MODEL_H

#include "base/candidate.h"
#include "base/lists.h"
#include "model/options.h"
#include "model/row.h"

typedef struct MlcModel MlcModel;

/* Checks every byte that prediction could rely on. It takes time in proportion to the size. */
bool mlc_model_verify(MlcContext *ctx, const void *image, size_t bytes);

/* Opens, in constant time, an image that has passed mlc_model_verify. */
MlcModel *mlc_model_open(MlcArena *arena, const void *image, size_t bytes);

/* No call reads more of a text than this many characters. */
size_t mlc_model_max_chars(const MlcModel *model);

/*
 * Turns an input into the body that the other calls take: without markup, and cut to length. It
 * points into the input, or is valid until the next call of this function.
 */
bool mlc_model_input_text(MlcModel *model, const MlcInput *input, MlcText *body);

const char *mlc_model_method(const MlcModel *model);

/* Whether a member is neural. Without one, only a cancel or a lack of memory fails a prediction. */
bool mlc_model_is_neural(const MlcModel *model);

/* Whether a member is a transformer, and so takes milliseconds over a text. */
bool mlc_model_has_transformer(const MlcModel *model);

/* Fails for a checkpoint, as every call that needs labels does. */
bool mlc_model_check_labels(const MlcModel *model, MlcContext *ctx);

/* The rows that it learnt from, and so not the test rows. */
uint64_t mlc_model_training_rows(const MlcModel *model);

uint32_t mlc_model_label_count(const MlcModel *model);
MlcText mlc_model_label(const MlcModel *model, uint32_t label);
uint32_t mlc_model_label_support(const MlcModel *model, uint32_t label);

MlcList mlc_model_label_parents(const MlcModel *model, uint32_t label);

/* The number of a cleaned label, or MLC_NO_ID. */
uint32_t mlc_model_find_label(const MlcModel *model, MlcText label);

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
    bool fills_up;      /* eligible labels are returned even where nothing speaks for them */
    bool by_mean_score; /* the members' scores are averaged, also in an ensemble of ranks */
} MlcCallOptions;

/* What the options point to lives in arena, and errors go to that arena's run. */
bool mlc_model_parse_options(const MlcModel *model, MlcArena *arena, const char *options_json,
                             MlcCallOptions *options);

/* The second half of that, for a caller that parses them together with options of its own. */
bool mlc_model_bind_options(const MlcModel *model, MlcArena *arena,
                            const MlcGivenCallOptions *given, MlcCallOptions *options);

/*
 * At most k labels. Any k is fine: memory follows the model's size, not k. With tags_only or
 * min_precision, they are the first of the tags.
 */
bool mlc_model_predict(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                       MlcRanking *labels);

/* As many labels as fit, possibly none: those that reach min_score, or else the model's cut-off. */
bool mlc_model_tags(MlcModel *model, MlcText body, const MlcCallOptions *options,
                    MlcRanking *labels);

bool mlc_model_rank_clusters(MlcModel *model, MlcText body, uint64_t k,
                             const MlcCallOptions *options, MlcRanking *clusters);

/* A ranked cluster's eligible labels, commonest first. It leaves the ranking valid. */
bool mlc_model_cluster_labels(MlcModel *model, uint32_t cluster, const MlcCallOptions *options,
                              MlcList *labels);

/* Finds at most n label sequences. */
bool mlc_model_generate(MlcModel *model, MlcText body, uint64_t n, const MlcCallOptions *options,
                        size_t *count);

typedef struct MlcGenerated {
    MlcList labels;
    MlcText text; /* may be invalid UTF-8 */
    double log_prob;
} MlcGenerated;

/* One of those, where 0 is the best. It leaves the others valid. */
bool mlc_model_generated(MlcModel *model, size_t rank, const MlcCallOptions *options,
                         MlcGenerated *generated);

typedef struct MlcPath {
    MlcList labels; /* from a root down */
    double score;
} MlcPath;

/* At most k paths, best first. */
bool mlc_model_paths(MlcModel *model, MlcText body, uint64_t k, const MlcCallOptions *options,
                     const MlcPath **paths, size_t *count);

typedef struct MlcWordWeight {
    MlcText text;  /* part of the body, and valid UTF-8 */
    double weight; /* how far the label's log odds fall without it; above 0 */
} MlcWordWeight;

/* At most k words that spoke for the label, weightiest first. */
bool mlc_model_explain(MlcModel *model, MlcText body, MlcText label, uint64_t k,
                       const MlcCallOptions *options, const MlcWordWeight **terms, size_t *count);

/* The tokens that the model reads in body, as valid UTF-8. */
bool mlc_model_tokens(MlcModel *model, MlcText body, const MlcText **tokens, size_t *count);

/* The mean of an encoder's token states. */
bool mlc_model_embed(MlcModel *model, MlcText body, const float **values, size_t *width);

#define MLC_BATCH_TEXTS 32

/*
 * Says that calls on these texts come next, so that they can be encoded together. It changes no
 * result, and passes over all but the first MLC_BATCH_TEXTS.
 */
bool mlc_model_encode_batch(MlcModel *model, const MlcText *bodies, size_t count);

#endif
