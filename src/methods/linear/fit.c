/*
 * Trains the linear method: features, label embeddings, trees, and a ranker for each tree. With a
 * pretrained model, each tree has a ranker for each kind of dense part, and unlabelled rows are
 * given pseudo-labels before those are trained.
 */
#include "base/clock.h"
#include "methods/linear/dense_weight.h"
#include "methods/linear/embedder.h"
#include "methods/linear/kept_rows.h"
#include "methods/linear/linear.h"
#include "methods/linear/training_texts.h"
#include "methods/linear/neighbours.h"
#include "methods/linear/outliers.h"
#include "methods/linear/pieces.h"
#include "methods/linear/pseudo_labels.h"
#include "sparse/pruning.h"
#include "text/words.h"

/* The logistic loss is far flatter than the hinge. At the same cost, rare labels learn nothing. */
#define LOGISTIC_COST_FACTOR 30.0F

/* For progress reports: where two steps end, and the embeddings' fraction of the second. */
#define FEATURES_DONE 0.12
#define TREES_DONE 0.3
#define EMBEDDING_FRACTION 0.25

/* Of a first fit that runs the encoder: the fraction of its time that this takes. */
#define ENCODING_FRACTION 0.95

/* An unlabelled row has up to this many neighbours, but no more than its label is likely to fill.
 */
#define MOST_NEIGHBOURS 10
#define FEWEST_NEIGHBOURS 2
#define ROWS_PER_NEIGHBOUR 8

/* The weights of the dense parts, by kind, unless held-out rows show that less is better. */
static const float usual_weights[MLC_EMBEDDING_KINDS] = {1.5F, 1.7F};

/* What the first fit decides or computes for the later ones. */
typedef struct WarmStart {
    MlcLinearOptions options; /* with the pieces settled, since the fits share one calibration */
    MlcTrainingTexts texts;
    MlcEmbedder *embedder;
    float weights[MLC_EMBEDDING_KINDS]; /* 0 until chosen */
    MlcLists graph;                     /* of the unlabelled rows */
    const bool *is_outlier;             /* by unlabelled row */
} WarmStart;

typedef struct Fitting {
    const MlcFitRequest *request;
    WarmStart *warm;
    const MlcLinearOptions *options;
    MlcImageWriter *writer;
    MlcArena *scratch;
    MlcSpan span; /* what is left after any encoding */

    MlcSharedRows *shared; /* or NULL */
    MlcFitTexts own;
    MlcTfidfFit
        features; /* its matrix has all the texts' rows, but counts only those of the examples */
    MlcExamples examples;
    MlcDenseHeader *dense_header;

    MlcTree trees[MLC_MAX_TREES];
    uint32_t tree_count;
    double deadline; /* by mlc_now, or 0 */
} Fitting;

/* The places of the labels' texts that the reranker wants, which are the corpus's last. */
static bool list_label_texts(const Fitting *fitting, MlcList *places)
{
    uint32_t labels = fitting->shared ? fitting->own.data.label_id_count : 0;
    uint32_t *ids = MLC_NEW(fitting->scratch, uint32_t, labels);
    *places = (MlcList){ids, 0};
    for (uint32_t label = 0; ids && label < labels; label++) {
        if (fitting->shared->is_wanted[label])
            ids[places->count++] = fitting->warm->texts.corpus.source.count - labels + label;
    }
    return ids != NULL;
}

static bool fit_features(Fitting *fitting)
{
    const MlcDataset *data = &fitting->own.data;
    MlcTrainingTexts *all = &fitting->warm->texts;
    MlcTfidfFit *features = &fitting->features;
    MlcTfidfRequest request = {&all->corpus, fitting->own.places, .label_count = data->label_count,
                               .seals_matrix = !fitting->options->pretrained};
    if (fitting->options->term_weighting == MLC_WEIGH_BY_LABELS)
        request.labels = &data->labels;
    all->has_label_texts = fitting->shared != NULL;
    if (!mlc_read_training_texts(fitting->request, fitting->options,
                                 mlc_subspan(fitting->span, 0, FEATURES_DONE), all) ||
        !list_label_texts(fitting, &request.further) ||
        !mlc_fit_tfidf(&request, fitting->writer->arena,
                       fitting->shared ? fitting->shared->arena : fitting->scratch, features) ||
        !mlc_check_features(fitting->scratch->ctx, features, &fitting->options->features))
        return false;
    features->matrix.row_count = data->row_count;
    fitting->examples =
        (MlcExamples){&features->matrix, data->weights, data->labels, data->label_count};
    return true;
}

static bool share_rows(Fitting *fitting, const uint32_t *renumbered)
{
    MlcSharedRows *shared = fitting->shared;
    MlcTfidfFit *features = &fitting->features;
    uint32_t labels = fitting->own.data.label_id_count, columns = features->tfidf.feature_count;
    shared->tfidf = features->tfidf;
    shared->renumbered = renumbered;
    shared->rows = features->matrix;
    shared->rows.row_count = fitting->request->data->row_count;
    shared->label_texts =
        (MlcMatrix){MLC_NEW(shared->arena, MlcSparseRow, labels), labels, columns, {0}};
    if (!shared->label_texts.rows)
        return false;
    for (uint32_t label = 0, next = 0; label < labels; label++) {
        if (shared->is_wanted[label])
            shared->label_texts.rows[label] = features->further.rows[next++];
    }
    return mlc_renumber_columns(shared->arena->ctx, renumbered, columns, &shared->label_texts);
}

static bool prune_features(Fitting *fitting, MlcRanker *rankers)
{
    const uint32_t *renumbered =
        mlc_prune_features(fitting->writer->arena, &fitting->features.further, &fitting->features,
                           rankers, fitting->tree_count);
    return renumbered && (!fitting->shared || share_rows(fitting, renumbered));
}

static bool vectorize_label_texts(const Fitting *fitting, MlcArena *arena, MlcMatrix *features)
{
    const MlcDataset *data = fitting->request->data;
    *features = (MlcMatrix){MLC_NEW(arena, MlcSparseRow, data->label_count),
                            data->label_count,
                            fitting->features.tfidf.feature_count,
                            {0}};
    MlcTokens tokens = {.arena = arena};
    MlcVectorizer vectorizer = {.arena = arena};
    MlcPool pool = {0};
    for (uint32_t label = 0; features->rows && label < data->label_count; label++) {
        MlcSparseRow row;
        if (!mlc_poll(arena->ctx) || !mlc_read_words(&tokens, data->label_texts[label]) ||
            !mlc_vectorize(&vectorizer, &fitting->features.tfidf, &tokens, &row))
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
    MlcMatrix label_features = {0}, rows = fitting->features.matrix;
    MlcExamples examples = fitting->examples;
    /* The labels' own texts have no dense part. */
    rows.dense = alpha == 1 ? rows.dense : (MlcDense){0};
    examples.rows = &rows;
    return (alpha == 1 || vectorize_label_texts(fitting, &scratch, &label_features)) &&
           mlc_embed_labels(arena, &examples, &label_features, alpha, MLC_EMBEDDING_ENTRIES, span,
                            embeddings);
}

/* Builds all the trees before any ranker, so that the embeddings are gone by then. */
static bool build_trees(Fitting *fitting, MlcSpan span)
{
    MlcArena *arena = fitting->writer->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcTree *trees = fitting->trees;
    MlcMatrix embeddings = {0};
    if (trees[0].node_count > 1 &&
        !embed_labels(fitting, &scratch, mlc_subspan(span, 0, EMBEDDING_FRACTION), &embeddings))
        return false;
    for (uint32_t i = 0; i < fitting->tree_count; i++) {
        MlcClusterOptions options = {.kind = fitting->options->clustering,
                                     .max_rounds = MLC_CLUSTER_ROUNDS,
                                     .seed = mlc_derive_seed(fitting->request->seed, i),
                                     .leaves_self_out = true};
        MlcSpan part =
            mlc_span_part(mlc_subspan(span, EMBEDDING_FRACTION, 1), i, fitting->tree_count);
        trees[i] = trees[0];
        if (!mlc_cluster_labels(arena, &embeddings, fitting->request->data->support, &options, part,
                                &trees[i]))
            return false;
    }
    return true;
}

static MlcRankerOptions options_for_tree(const Fitting *fitting, uint32_t tree)
{
    const MlcLinearOptions *options = fitting->options;
    bool is_hinge = options->loss == MLC_LOSS_SQUARED_HINGE;
    MlcRankerOptions ranker_options = {
        .solver = mlc_solver_options(options->loss, options->tolerance, options->max_passes),
        .cost = (float)options->cost * (is_hinge ? 1 : LOGISTIC_COST_FACTOR),
        .threshold = (float)options->min_weight,
        .negatives = options->negatives,
        .matcher_beam = (uint32_t)options->beam,
        .seed = mlc_derive_seed(fitting->request->seed, MLC_MAX_TREES + tree),
    };
    ranker_options.solver.deadline = fitting->deadline;
    return ranker_options;
}

static bool fit_ranker(const Fitting *fitting, MlcArena *arena, uint32_t tree, MlcSpan span,
                       MlcRanker *ranker)
{
    MlcRankerOptions options = options_for_tree(fitting, tree);
    *ranker = (MlcRanker){.tree = fitting->trees[tree]};
    return mlc_fit_ranker(arena, &fitting->examples, &options, span, ranker);
}

static bool write_rankers(Fitting *fitting, MlcEmbeddingKind kind, MlcSpan span)
{
    MlcRanker rankers[MLC_MAX_TREES];
    for (uint32_t i = 0; i < fitting->tree_count; i++) {
        if (!fit_ranker(fitting, fitting->writer->arena, i,
                        mlc_span_part(span, i, fitting->tree_count), &rankers[i]))
            return false;
    }
    if (mlc_prunes(fitting->options) && !prune_features(fitting, rankers))
        return false;
    for (uint32_t i = 0; i < fitting->tree_count; i++) {
        if (!mlc_write_ranker(fitting->writer, mlc_ranker_index(kind, i), &rankers[i]))
            return false;
    }
    return !fitting->dense_header ||
           mlc_write_kept_rows(fitting->writer, kind, &fitting->examples, fitting->request);
}

static bool has_unlabelled_rows(const Fitting *fitting)
{
    return fitting->own.places.count > fitting->own.data.row_count;
}

/* Whether training runs the encoder. The fast effort does so only to label rows. */
static bool runs_encoder(const Fitting *fitting)
{
    return fitting->options->effort != MLC_EFFORT_FAST || has_unlabelled_rows(fitting);
}

/* rows has the directions of the fit's texts, and held_out those of the other labelled rows. */
static bool survey_unlabelled_rows(const Fitting *fitting, MlcDense rows, MlcDense held_out)
{
    MlcArena *arena = fitting->request->warm_start->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    WarmStart *warm = fitting->warm;
    uint32_t count = fitting->own.data.unlabelled_count, labelled = fitting->own.data.row_count;
    uint32_t held_out_count = held_out.values ? fitting->request->held_out->row_count : 0;
    uint32_t k = count / ROWS_PER_NEIGHBOUR / fitting->own.data.label_count;
    MlcDense unlabelled = {mlc_dense_row(rows, labelled), rows.width};
    MlcSpan span = mlc_subspan(fitting->span, 0, 0);
    float *cosines = MLC_NEW(&scratch, float, count);
    if (!cosines || !mlc_link_neighbours(arena, unlabelled, count,
                                         MLC_MAX(MLC_MIN(k, MOST_NEIGHBOURS), FEWEST_NEIGHBOURS),
                                         span, &warm->graph))
        return false;
    if (!mlc_raise_to_nearest(arena->ctx, unlabelled, count, rows, labelled, span, cosines) ||
        !mlc_raise_to_nearest(arena->ctx, unlabelled, count, held_out, held_out_count, span,
                              cosines))
        return false;
    warm->is_outlier = mlc_flag_outliers(arena, &warm->graph, cosines, rows, labelled);
    return warm->is_outlier != NULL;
}

/* The first fit encodes the texts that the later ones will need too, so that progress is even. */
static bool start_embedder(Fitting *fitting)
{
    MLC_SCRATCH(scratch, fitting->scratch->ctx);
    const MlcFitRequest *request = fitting->request;
    WarmStart *warm = fitting->warm;
    warm->embedder = mlc_embedder_create(request, fitting->own.texts, fitting->own.places.count);
    if (!warm->embedder || !runs_encoder(fitting))
        return warm->embedder != NULL;

    MlcSpan span = mlc_subspan(request->span, 0, ENCODING_FRACTION);
    double held_out = request->held_out ? request->held_out->row_count : 0;
    double split = fitting->own.places.count / (fitting->own.places.count + held_out);
    MlcDense rows, others = {0};
    fitting->span = mlc_subspan(request->span, ENCODING_FRACTION, 1);
    if (!mlc_embed_texts(warm->embedder, MLC_ENCODER_EMBEDDING, fitting->own.texts,
                         fitting->own.places.count, mlc_subspan(span, 0, split), &scratch, &rows))
        return false;
    if (request->held_out &&
        !mlc_embed_texts(warm->embedder, MLC_ENCODER_EMBEDDING, request->held_out->texts,
                         request->held_out->row_count, mlc_subspan(span, split, 1), &scratch,
                         &others))
        return false;
    return !has_unlabelled_rows(fitting) || survey_unlabelled_rows(fitting, rows, others);
}

/* The first fit chooses the weight, if the options leave it open. */
static bool weigh_dense_part(Fitting *fitting, MlcEmbeddingKind kind, MlcSpan span)
{
    MlcContext *ctx = fitting->scratch->ctx;
    float *weight = &fitting->warm->weights[kind];
    MlcWeightSearch search = {&fitting->examples, fitting->request->data->row_count, fitting->trees,
                              options_for_tree(fitting, 0)};
    if (*weight == 0) {
        *weight = usual_weights[kind];
        if (!mlc_choose_dense_weight(ctx, &search, span, weight))
            return false;
    }
    fitting->dense_header->kinds[kind].weight = *weight;
    return mlc_weigh_dense_part(ctx, &fitting->features.matrix, fitting->own.places.count, *weight);
}

/* Replaces the matrix's dense part with one in arena. The first to be attached shapes the trees. */
static bool attach_dense_part(Fitting *fitting, MlcArena *arena, MlcEmbeddingKind kind,
                              MlcSpan span)
{
    MlcMatrix *matrix = &fitting->features.matrix;
    MlcEmbedder *embedder = fitting->warm->embedder;
    bool is_first = matrix->dense.width == 0;
    bool is_stored = kind == MLC_STATIC_EMBEDDING || fitting->options->effort != MLC_EFFORT_FAST;
    if (!mlc_embed_texts(embedder, kind, fitting->own.texts, fitting->own.places.count,
                         mlc_subspan(span, 0, 0), arena, &matrix->dense))
        return false;
    if (is_stored && !mlc_write_embedding_kind(embedder, kind, &fitting->dense_header->kinds[kind],
                                               fitting->writer))
        return false;
    if (is_first && (!mlc_weigh_dense_part(arena->ctx, matrix, fitting->own.places.count, 1) ||
                     !build_trees(fitting, mlc_subspan(span, 0, 0.3))))
        return false;
    return weigh_dense_part(fitting, kind, mlc_subspan(span, 0.3, 1));
}

static bool label_unlabelled_rows(Fitting *fitting, MlcSpan span)
{
    MLC_SCRATCH(scratch, fitting->scratch->ctx);
    MlcRanker teacher;
    MlcSelfTraining training = {&teacher,
                                (uint32_t)fitting->options->beam,
                                &fitting->warm->graph,
                                fitting->warm->is_outlier,
                                fitting->request->data->row_count,
                                (float)fitting->options->unlabelled_weight,
                                mlc_subspan(span, 0.5, 1)};
    if (!fit_ranker(fitting, &scratch, 0, mlc_subspan(span, 0, 0.5), &teacher) ||
        !mlc_add_pseudo_labels(fitting->scratch, &training, &fitting->examples))
        return false;
    fitting->features.matrix.row_count = fitting->own.places.count;
    return true;
}

/* The better kind comes first, since it shapes the trees and labels the unlabelled rows. */
static bool fit_with_dense_parts(Fitting *fitting, MlcSpan span)
{
    MLC_SCRATCH(scratch, fitting->scratch->ctx);
    const MlcLinearOptions *options = fitting->options;
    MlcDenseHeader *header = fitting->dense_header =
        MLC_NEW(fitting->writer->arena, MlcDenseHeader, 1);
    if (!header)
        return false;
    header->max_tokens = (uint32_t)options->max_tokens;
    header->cascade_margin = (float)options->cascade_margin;

    if (runs_encoder(fitting)) {
        if (!attach_dense_part(fitting, &scratch, MLC_ENCODER_EMBEDDING, mlc_subspan(span, 0, 0.2)))
            return false;
        if (has_unlabelled_rows(fitting) &&
            !label_unlabelled_rows(fitting, mlc_subspan(span, 0.2, 0.3)))
            return false;
        if (options->effort != MLC_EFFORT_FAST &&
            !write_rankers(fitting, MLC_ENCODER_EMBEDDING, mlc_subspan(span, 0.3, 0.6)))
            return false;
        mlc_arena_release(&scratch);
        span = mlc_subspan(span, 0.6, 1);
    }
    if (options->effort != MLC_EFFORT_BEST &&
        (!attach_dense_part(fitting, &scratch, MLC_STATIC_EMBEDDING, mlc_subspan(span, 0, 0.4)) ||
         !write_rankers(fitting, MLC_STATIC_EMBEDDING, mlc_subspan(span, 0.4, 1))))
        return false;
    return mlc_write_dense_part(fitting->warm->embedder, header, fitting->request->held_out,
                                mlc_subspan(span, 1, 1), fitting->writer);
}

/* Supervised weights would rest a short text on one word, and many pieces stand out by chance. */
static MlcTermWeighting choose_term_weighting(const MlcFitRequest *request, bool uses_pieces)
{
    return mlc_prunes(request->options) && !uses_pieces &&
                   !mlc_has_short_texts_and_few_labels(request->data)
               ? MLC_WEIGH_BY_LABELS
               : MLC_WEIGH_BY_IDF;
}

static WarmStart *find_warm_start(const MlcFitRequest *request)
{
    MlcWarmStart *given = request->warm_start;
    if (given->state)
        return given->state;
    WarmStart *warm = MLC_NEW(given->arena, WarmStart, 1);
    bool uses_pieces;
    if (!warm || !mlc_choose_pieces(given->arena->ctx, request, &uses_pieces))
        return NULL;
    warm->options = mlc_settle_pieces(request->options, uses_pieces);
    if (warm->options.term_weighting == MLC_WEIGH_AUTO)
        warm->options.term_weighting = choose_term_weighting(request, uses_pieces);
    warm->weights[MLC_STATIC_EMBEDDING] = (float)warm->options.vector_weight;
    warm->weights[MLC_ENCODER_EMBEDDING] = (float)warm->options.embedding_weight;
    given->state = warm;
    return warm;
}

static bool shape_trees(Fitting *fitting)
{
    const MlcLinearOptions *options = fitting->options;
    MlcArena *arena = fitting->writer->arena;
    MlcLinearHeader *header = MLC_NEW(arena, MlcLinearHeader, 1);
    if (!header ||
        !mlc_shape_tree(arena, fitting->request->data->label_count, (uint32_t)options->leaf_size,
                        (uint32_t)options->branching, fitting->trees))
        return false;
    fitting->tree_count = fitting->trees[0].node_count > 1 ? (uint32_t)options->trees : 1;
    *header = (MlcLinearHeader){fitting->tree_count, options->loss, (uint32_t)options->beam};
    return mlc_add_section(fitting->writer, "linear", 0, header, sizeof(*header));
}

bool mlc_fit_linear(const MlcFitRequest *request, MlcImageWriter *writer)
{
    MlcContext *ctx = writer->arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    WarmStart *warm = find_warm_start(request);
    if (!warm)
        return false;
    const MlcLinearOptions *options = &warm->options;
    Fitting fitting = {request,
                       warm,
                       options,
                       writer,
                       &scratch,
                       .span = request->span,
                       .shared = mlc_prunes(options) ? request->shared : NULL};
    if (!shape_trees(&fitting) ||
        !mlc_list_fit_texts(&scratch, request, options, &warm->texts, &fitting.own))
        return false;
    if (options->pretrained && !warm->embedder && !start_embedder(&fitting))
        return false;
    /* Encoding cannot be cut short, and must not leave the solver no time at all. */
    if (request->budget->max_seconds > 0)
        fitting.deadline = mlc_now() + request->budget->max_seconds;
    if (!fit_features(&fitting))
        return false;
    MlcSpan tree_span = mlc_subspan(fitting.span, FEATURES_DONE, TREES_DONE);
    MlcSpan ranker_span = mlc_subspan(fitting.span, TREES_DONE, 1);
    bool is_fitted =
        options->pretrained
            ? fit_with_dense_parts(&fitting, mlc_subspan(fitting.span, FEATURES_DONE, 1))
            : build_trees(&fitting, tree_span) &&
                  write_rankers(&fitting, MLC_STATIC_EMBEDDING, ranker_span);
    request->budget->was_hurried |= fitting.deadline > 0 && mlc_now() > fitting.deadline;
    return is_fitted && mlc_write_tfidf(writer, &fitting.features.tfidf);
}
