#include "methods/linear/parts.h"

#include "sparse/tfidf_fit.h"

/*
 * Most rows are negatives, so a hinge ranker's intercept ends up near -1. Starting it there lets
 * the bias feature be small, and a small one saves a third of the passes: all rows share it.
 */
#define HINGE_PRIOR (-1.0F)
#define HINGE_BIAS 0.3F
#define LOGISTIC_BIAS 1.0F

/* In the order of their enums. */
const char *const mlc_clustering_names[] = {"spherical", "plain", NULL};
const char *const mlc_negatives_names[] = {"teacher", "matcher", "both", NULL};

MlcCorpusSource mlc_corpus_source(const MlcText *texts, uint32_t count,
                                  const MlcFeatureOptions *options)
{
    uint32_t min_rows = (uint32_t)options->min_pair_rows;
    MlcCorpusSource corpus = {
        .texts = texts,
        .count = count,
        .spec.weights = {[MLC_FEATURE_WORD] = 1,
                         [MLC_FEATURE_PAIR] = (float)options->pair_weight,
                         [MLC_FEATURE_PREFIX] = (float)options->prefix_weight,
                         [MLC_FEATURE_LEADING] = (float)options->leading_weight},
        .spec.prefix_chars = (uint32_t)options->prefix_chars,
        .spec.leading_words = (uint32_t)options->leading_words,
        .min_rows = {(uint32_t)options->min_word_rows, min_rows, min_rows, min_rows},
    };
    if (options->piece_weight > 0) {
        corpus.spec.weights[MLC_FEATURE_PREFIX] = (float)options->piece_weight;
        corpus.spec.prefix_chars = MLC_PIECES;
        corpus.min_rows[MLC_FEATURE_PREFIX] = corpus.min_rows[MLC_FEATURE_WORD];
    }
    return corpus;
}

bool mlc_check_features(MlcContext *ctx, const MlcTfidfFit *fit, const MlcFeatureOptions *options)
{
    return fit->tfidf.feature_count > 0 ||
           MLC_FAIL(ctx, MLC_BAD_DATA, "Lower the option min_word_rows.",
                    "no word is in %u or more of the %u rows", (uint32_t)options->min_word_rows,
                    fit->matrix.row_count);
}

bool mlc_fit_features(const MlcText *texts, uint32_t count, const MlcFeatureOptions *options,
                      MlcSpan span, MlcArena *model_arena, MlcTfidf *tfidf, MlcArena *matrix_arena,
                      MlcMatrix *matrix)
{
    MlcCorpusSource source = mlc_corpus_source(texts, count, options);
    MlcTfidfFit fit;
    if (!mlc_fit_tfidf_to_texts(&source, span, model_arena, matrix_arena, &fit))
        return false;
    *tfidf = fit.tfidf;
    *matrix = fit.matrix;
    return mlc_check_features(model_arena->ctx, &fit, options);
}

MlcSolverOptions mlc_solver_options(MlcLoss loss, double tolerance, int64_t max_passes)
{
    bool is_hinge = loss == MLC_LOSS_SQUARED_HINGE;
    return (MlcSolverOptions){.loss = loss,
                              .tolerance = (float)tolerance,
                              .max_passes = (uint32_t)max_passes,
                              .bias = is_hinge ? HINGE_BIAS : LOGISTIC_BIAS,
                              .prior = is_hinge ? HINGE_PRIOR : 0};
}
