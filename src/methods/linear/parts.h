/* The parts of the linear method that xtransformer's ranker is made of too. */
#ifndef MLC_METHODS_LINEAR_PARTS_H
#define MLC_METHODS_LINEAR_PARTS_H

#include "methods/method.h"
#include "sparse/solver.h"
#include "sparse/tfidf_fit.h"

/* Longer label embeddings take longer to cluster, and gain little. */
#define MLC_EMBEDDING_ENTRIES 64
#define MLC_CLUSTER_ROUNDS 20

extern const char *const mlc_clustering_names[];
extern const char *const mlc_negatives_names[];

typedef struct MlcFeatureOptions {
    double pair_weight, prefix_weight, leading_weight;
    double piece_weight; /* above 0, pieces take the place of prefixes */
    int64_t prefix_chars, leading_words;
    int64_t min_word_rows, min_pair_rows;
} MlcFeatureOptions;

/* clang-format off */
#define MLC_FEATURE_OPTION(holder, field, kind, value)                                             \
    .name = #field, .type = MLC_OPTION_##kind, .offset = offsetof(holder, features.field),         \
    .initial = (value)

/* Rows of an option table, for a holder with a member `features`. */
#define MLC_FEATURE_OPTIONS(holder)                                                                \
    {MLC_FEATURE_OPTION(holder, pair_weight, NUMBER, 0.5), .min = 0, .max = 10,                    \
     .help = "The weight of word pairs, where words have 1. 0 leaves them out."},                  \
    {MLC_FEATURE_OPTION(holder, prefix_weight, NUMBER, 0.7), .min = 0, .max = 10,                  \
     .help = "The weight of word prefixes, which stand in for stems."},                            \
    {MLC_FEATURE_OPTION(holder, leading_weight, NUMBER, 0.6), .min = 0, .max = 10,                 \
     .help = "The extra weight of a text's first words."},                                         \
    {MLC_FEATURE_OPTION(holder, prefix_chars, INTEGER, 5), .min = 1, .max = MLC_MAX_PREFIX_CHARS,  \
     .help = "The length of a prefix."},                                                           \
    {MLC_FEATURE_OPTION(holder, leading_words, INTEGER, 8), .min = 1, .max = 1000,                 \
     .help = "How many words count as the first."},                                                \
    {MLC_FEATURE_OPTION(holder, min_word_rows, INTEGER, 1), .min = 1, .max = 1e6,                  \
     .help = "Words in fewer rows are dropped."},                                                  \
    {MLC_FEATURE_OPTION(holder, min_pair_rows, INTEGER, 2), .min = 1, .max = 1e6,                  \
     .help = "The same for word pairs, prefixes and first words."}
/* clang-format on */

MlcCorpusSource mlc_corpus_source(const MlcText *texts, uint32_t count,
                                  const MlcFeatureOptions *options);

/* Fails where no feature is left. */
bool mlc_check_features(MlcContext *ctx, const MlcTfidfFit *fit, const MlcFeatureOptions *options);

/* Reads, fits and checks, for texts that are fitted only once. */
bool mlc_fit_features(const MlcText *texts, uint32_t count, const MlcFeatureOptions *options,
                      MlcSpan span, MlcArena *model_arena, MlcTfidf *tfidf, MlcArena *matrix_arena,
                      MlcMatrix *matrix);

MlcSolverOptions mlc_solver_options(MlcLoss loss, double tolerance, int64_t max_passes);

/* The peak bytes of fitting the features and this many trees. */
size_t mlc_estimate_linear_memory(const MlcDataset *data, const MlcFeatureOptions *options,
                                  uint32_t trees, int threads);

#endif
