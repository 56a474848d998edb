/* Trains the linear method: features, label embeddings, and then a tree and a ranker per tree. */
#include "base/clock.h"
#include "methods/linear/linear.h"
#include "methods/linear/name_rows.h"
#include "methods/linear/pieces.h"
#include "text/words.h"

/* The logistic loss is far flatter than the hinge. At the same cost, rare labels learn nothing. */
#define LOGISTIC_COST_FACTOR 30.0F

/* For progress reports: where two steps end, and the embeddings' fraction of the second. */
#define FEATURES_DONE 0.12
#define TREES_DONE 0.3
#define EMBEDDING_FRACTION 0.25

typedef struct Fitting {
    const MlcFitRequest *request;
    const MlcLinearOptions *options;
    MlcImageWriter *writer;
    MlcArena *scratch;
    MlcDataset data; /* the request's, and the rows made of names */
    MlcTfidf tfidf;
    MlcMatrix matrix;
    MlcExamples examples;
    double deadline; /* by mlc_now, or 0 */
} Fitting;

static bool fit_features(Fitting *fitting)
{
    const MlcDataset *data = &fitting->data;
    fitting->data = *fitting->request->data;
    if ((fitting->options->name_weight > 0 &&
         !mlc_add_name_rows(fitting->scratch, (float)fitting->options->name_weight,
                            &fitting->data)) ||
        !mlc_fit_features(data->texts, data->row_count, &fitting->options->features,
                          mlc_subspan(fitting->request->span, 0, FEATURES_DONE),
                          fitting->writer->arena, &fitting->tfidf, fitting->scratch,
                          &fitting->matrix))
        return false;
    fitting->examples =
        (MlcExamples){&fitting->matrix, data->weights, data->labels, data->label_count};
    return mlc_write_tfidf(fitting->writer, &fitting->tfidf);
}

static bool vectorize_label_texts(const Fitting *fitting, MlcArena *arena, MlcMatrix *features)
{
    const MlcDataset *data = fitting->request->data;
    *features = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, data->label_count),
                            data->label_count,
                            fitting->tfidf.feature_count,
                            {0}};
    MlcTokens tokens = {.arena = arena};
    MlcVectorizer vectorizer = {.arena = arena};
    MlcPool pool = {0};
    for (uint32_t label = 0; features->rows && label < data->label_count; label++) {
        MlcSparseRow row;
        if (!mlc_poll(arena->ctx) || !mlc_read_words(&tokens, data->label_texts[label]) ||
            !mlc_vectorize(&vectorizer, &fitting->tfidf, &tokens, &row))
            return false;
        MlcEntry *kept = mlc_pool_take(arena, &pool, row.count * sizeof(MlcEntry));
        if (!kept)
            return false;
        features->rows[label] =
            (MlcSparseRow){memcpy(kept, row.entries, row.count * sizeof(MlcEntry)), row.count};
    }
    return features->rows != NULL;
}

static bool embed_labels(const Fitting *fitting, MlcArena *arena, MlcSpan span,
                         MlcMatrix *embeddings)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const float alphas[] = {[MLC_EMBED_PIFA] = 1,
                            [MLC_EMBED_TEXT] = 0,
                            [MLC_EMBED_BLEND] = (float)fitting->options->alpha};
    float alpha = alphas[fitting->options->label_embedding];
    MlcMatrix label_features = {0};
    return (alpha == 1 || vectorize_label_texts(fitting, &scratch, &label_features)) &&
           mlc_embed_labels(arena, &fitting->examples, &label_features, alpha,
                            MLC_EMBEDDING_ENTRIES, span, embeddings);
}

/* Builds all the trees before any ranker, so that the embeddings are gone by then. */
static bool build_trees(const Fitting *fitting, uint32_t count, MlcSpan span, MlcTree *trees)
{
    MlcArena *arena = fitting->writer->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcMatrix embeddings = {0};
    if (trees[0].node_count > 1 &&
        !embed_labels(fitting, &scratch, mlc_subspan(span, 0, EMBEDDING_FRACTION), &embeddings))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        MlcClusterOptions options = {.kind = fitting->options->clustering,
                                     .max_rounds = MLC_CLUSTER_ROUNDS,
                                     .seed = mlc_derive_seed(fitting->request->seed, i),
                                     .leaves_self_out = true};
        trees[i] = trees[0];
        if (!mlc_cluster_labels(arena, &embeddings, fitting->request->data->support, &options,
                                mlc_span_part(mlc_subspan(span, EMBEDDING_FRACTION, 1), i, count),
                                &trees[i]))
            return false;
    }
    return true;
}

static bool fit_ranker(const Fitting *fitting, uint32_t index, const MlcTree *tree, MlcSpan span)
{
    const MlcLinearOptions *options = fitting->options;
    bool is_hinge = options->loss == MLC_LOSS_SQUARED_HINGE;
    MlcRankerOptions ranker_options = {
        .solver = mlc_solver_options(options->loss, options->tolerance, options->max_passes),
        .cost = (float)options->cost * (is_hinge ? 1 : LOGISTIC_COST_FACTOR),
        .threshold = (float)options->min_weight,
        .negatives = options->negatives,
        .matcher_beam = (uint32_t)options->beam,
        .seed = mlc_derive_seed(fitting->request->seed, MLC_MAX_TREES + index),
    };
    ranker_options.solver.deadline = fitting->deadline;
    MlcRanker ranker = {.tree = *tree};
    return mlc_fit_ranker(fitting->writer->arena, &fitting->examples, &ranker_options, span,
                          &ranker) &&
           mlc_write_ranker(fitting->writer, index, &ranker);
}

bool mlc_fit_linear(const MlcFitRequest *request, MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    const MlcLinearOptions *options = mlc_settle_pieces(&scratch, request);
    if (!options)
        return false;
    Fitting fitting = {
        .request = request, .options = options, .writer = writer, .scratch = &scratch};
    if (request->budget->max_seconds > 0)
        fitting.deadline = mlc_now() + request->budget->max_seconds;
    MlcTree trees[MLC_MAX_TREES];
    MlcLinearHeader *header = MLC_NEW(writer->arena, MlcLinearHeader, 1);
    if (!header ||
        !mlc_shape_tree(writer->arena, request->data->label_count, (uint32_t)options->leaf_size,
                        (uint32_t)options->branching, trees))
        return false;
    uint32_t count = trees[0].node_count > 1 ? (uint32_t)options->trees : 1;
    *header = (MlcLinearHeader){count, options->loss, (uint32_t)options->beam};

    MlcContext *ctx = scratch.ctx;
    if (!mlc_expect_memory(ctx,
                           mlc_estimate_linear_memory(request->data, &options->features,
                                                      (uint32_t)options->trees, ctx->threads)) ||
        !mlc_add_section(writer, "linear", 0, header, sizeof(*header)) || !fit_features(&fitting))
        return false;
    if (!build_trees(&fitting, count, mlc_subspan(request->span, FEATURES_DONE, TREES_DONE), trees))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (!fit_ranker(&fitting, i, &trees[i],
                        mlc_span_part(mlc_subspan(request->span, TREES_DONE, 1), i, count)))
            return false;
    }
    request->budget->was_hurried |= fitting.deadline > 0 && mlc_now() > fitting.deadline;
    return true;
}
