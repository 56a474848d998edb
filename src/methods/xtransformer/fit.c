/* Trains X-Transformer: the matcher once, and then the rankers in every fit. */
#include "base/clock.h"
#include "base/parallel.h"
#include "methods/linear/kept_rows.h"
#include "methods/xtransformer/matcher_fit.h"
#include "methods/xtransformer/xtransformer.h"
#include "sparse/dense.h"

#define BATCH_ROWS 256

/* For progress and max_seconds: the matcher's fraction of a first fit, and two steps' ends. */
#define MATCHER_FRACTION 0.97
#define FEATURES_DONE 0.05
#define MATCHING_DONE 0.1

typedef struct Worker {
    _Alignas(MLC_CACHE_LINE) MlcClusterPicker picker;
} Worker;

typedef struct Fitting {
    const MlcDataset *data;
    const MlcXtOptions *options;
    const MlcXtFitted *fitted;
    MlcArena *scratch;

    /* The rows, and with the option label_rows, then each label's own text. */
    MlcMatrix matrix;
    MlcExamples examples;

    MlcNegatives negatives;
    uint32_t matches_per_row;
    uint32_t *matches; /* [data->row_count][matches_per_row] */
    Worker *workers;
} Fitting;

static const float *embedding_of(const Fitting *fitting, size_t row)
{
    const MlcXtFitted *fitted = fitting->fitted;
    return mlc_dense_row(fitted->embeddings, fitted->places[fitting->data->ids[row]]);
}

static bool list_examples(Fitting *fitting, const MlcText **all_texts)
{
    const MlcDataset *data = fitting->data;
    size_t rows = data->row_count, total = data->labels.starts[rows];
    uint32_t added = fitting->options->label_rows ? data->label_count : 0;
    MlcText *texts = MLC_NEW(fitting->scratch, MlcText, rows + added);
    float *weights = MLC_NEW(fitting->scratch, float, rows + added);
    size_t *starts = MLC_NEW(fitting->scratch, size_t, rows + added + 1);
    uint32_t *labels = MLC_NEW(fitting->scratch, uint32_t, total + added);
    if (!texts || !weights || !starts || !labels)
        return false;
    memcpy(texts, data->texts, rows * sizeof(*texts));
    memcpy(weights, data->weights, rows * sizeof(*weights));
    memcpy(starts, data->labels.starts, (rows + 1) * sizeof(*starts));
    memcpy(labels, data->labels.ids, total * sizeof(*labels));
    for (uint32_t label = 0; label < added; label++) {
        texts[rows + label] = data->label_texts[label];
        weights[rows + label] = 1;
        labels[total + label] = label;
        starts[rows + label + 1] = total + label + 1;
    }
    MlcLists lists = {starts, labels, data->row_count + added};
    fitting->examples = (MlcExamples){&fitting->matrix, weights, lists, data->label_count};
    *all_texts = texts;
    return true;
}

static bool join_embeddings(Fitting *fitting)
{
    const MlcXtFitted *fitted = fitting->fitted;
    MlcMatrix *matrix = &fitting->matrix;
    uint32_t width = fitted->embeddings.width, rows = fitting->data->row_count;
    matrix->dense =
        (MlcDense){mlc_alloc(fitting->scratch, matrix->row_count, width * sizeof(float)), width};
    for (uint32_t row = 0; matrix->dense.values && row < matrix->row_count; row++) {
        if (!mlc_poll_at(fitting->scratch->ctx, row))
            return false;
        float *dense = mlc_dense_row(matrix->dense, row);
        if (row < rows)
            mlc_direction_from(fitted->centre, embedding_of(fitting, row), width, dense);
        else
            memcpy(dense, mlc_dense_row(fitted->label_directions, row - rows),
                   width * sizeof(float));
        mlc_join_parts(matrix->rows[row], dense, width, (float)fitting->options->embedding_weight);
    }
    return matrix->dense.values != NULL;
}

static bool match_batch(void *context, size_t batch, int worker)
{
    const Fitting *fitting = context;
    MlcClusterPicker *picker = &fitting->workers[worker].picker;
    MlcRange rows = mlc_batch(batch, BATCH_ROWS, fitting->data->row_count);
    for (size_t row = rows.from; row < rows.to; row++) {
        if (!mlc_pick_clusters(picker, &fitting->fitted->matcher.head, embedding_of(fitting, row),
                               fitting->matches_per_row))
            return false;
        for (size_t i = 0; i < fitting->matches_per_row; i++)
            fitting->matches[row * fitting->matches_per_row + i] = picker->best.items[i].id;
    }
    mlc_advance(fitting->scratch->ctx, 1);
    return true;
}

/* The clusters to which the matcher sends each row. A label's own text is sent nowhere. */
static bool match_rows(Fitting *fitting, MlcSpan span, MlcLists *matches)
{
    MlcArena *scratch = fitting->scratch;
    const MlcTree *tree = &fitting->fitted->tree;
    uint32_t rows = fitting->data->row_count, clusters = mlc_cluster_count(tree);
    fitting->negatives = fitting->options->negatives;
    if (fitting->negatives == MLC_NEGATIVES_TEACHER && clusters == tree->label_count)
        fitting->negatives = MLC_NEGATIVES_BOTH; /* or no ranker would see a negative */
    *matches = (MlcLists){0};
    if (fitting->negatives == MLC_NEGATIVES_TEACHER)
        return true;

    fitting->matches_per_row = MLC_MIN((uint32_t)fitting->options->beam, clusters);
    fitting->matches = MLC_NEW(scratch, uint32_t, (size_t)rows * fitting->matches_per_row);
    fitting->workers = MLC_NEW(scratch, Worker, scratch->ctx->threads);
    size_t *starts = MLC_NEW(scratch, size_t, (size_t)rows + 1);
    if (!fitting->matches || !fitting->workers || !starts)
        return false;
    for (int i = 0; i < scratch->ctx->threads; i++)
        fitting->workers[i].picker.graph = mlc_graph_in(scratch);
    for (size_t row = 0; row <= rows; row++)
        starts[row] = row * fitting->matches_per_row;
    *matches = (MlcLists){starts, fitting->matches, rows};
    size_t batches = mlc_divide_up(rows, BATCH_ROWS);
    mlc_begin_phase(scratch->ctx, "matching rows to clusters", span, batches);
    return mlc_parallel(scratch->ctx, batches, match_batch, fitting);
}

/* deadline goes by mlc_now, and is 0 for none. */
static bool fit_rankers(const MlcFitRequest *request, const MlcXtFitted *fitted, MlcSpan span,
                        double deadline, MlcImageWriter *writer)
{
    MLC_SCRATCH(scratch, writer->arena->ctx);
    const MlcXtOptions *options = request->options;
    Fitting fitting = {
        .data = request->data, .options = options, .fitted = fitted, .scratch = &scratch};
    const MlcText *texts;
    MlcTfidf tfidf;
    MlcLists matches;
    if (!list_examples(&fitting, &texts) ||
        !mlc_fit_features(texts, fitting.examples.labels.count, &options->features,
                          mlc_subspan(span, 0, FEATURES_DONE), writer->arena, &tfidf, &scratch,
                          &fitting.matrix) ||
        !join_embeddings(&fitting) ||
        !match_rows(&fitting, mlc_subspan(span, FEATURES_DONE, MATCHING_DONE), &matches))
        return false;
    MlcRankerOptions solving = {
        .solver =
            mlc_solver_options(MLC_LOSS_SQUARED_HINGE, options->tolerance, options->max_passes),
        .cost = (float)options->cost,
        .threshold = (float)options->min_weight,
        .negatives = fitting.negatives,
        .seed = request->seed,
    };
    solving.solver.deadline = deadline;
    MlcRanker ranker = {.tree = fitted->tree};
    if (options->vote &&
        (!mlc_add_section(writer, "xtransformer.vote", 0, NULL, 0) ||
         !mlc_write_kept_rows(writer, MLC_ENCODER_EMBEDDING, &fitting.examples, request)))
        return false;
    return mlc_fit_cluster_rankers(writer->arena, &fitting.examples, &matches, &solving,
                                   mlc_subspan(span, MATCHING_DONE, 1), &ranker) &&
           mlc_write_tfidf(writer, &tfidf) && mlc_write_ranker(writer, 0, &ranker);
}

static bool write_matcher(const MlcXtOptions *options, const MlcXtFitted *fitted,
                          MlcImageWriter *writer)
{
    MlcXtHeader *header = MLC_NEW(writer->arena, MlcXtHeader, 1);
    if (!header)
        return false;
    *header =
        (MlcXtHeader){fitted->max_tokens, (uint32_t)options->beam, fitted->matcher.text.pooling,
                      (float)options->embedding_weight, (float)options->matcher_weight};
    const MlcImageReader *stored = &fitted->sections;
    for (uint32_t i = 0; i < stored->section_count; i++) {
        const MlcSectionEntry *entry = &stored->sections[i];
        if (!mlc_add_section(writer, entry->name, entry->index, stored->bytes + entry->offset,
                             entry->bytes))
            return false;
    }
    return mlc_add_section(writer, "xtransformer", 0, header, sizeof(*header)) &&
           mlc_add_section(writer, "xtransformer.centre", 0, fitted->centre,
                           fitted->embeddings.width * sizeof(float));
}

/* So that options that leave no feature are refused before the long steps, and not after. */
static bool check_features(MlcContext *ctx, const MlcFitRequest *request)
{
    MLC_SCRATCH(scratch, ctx);
    const MlcFeatureOptions *features = &((const MlcXtOptions *)request->options)->features;
    MlcTfidf tfidf;
    MlcMatrix matrix;
    return features->min_word_rows == 1 ||
           mlc_fit_features(request->data->texts, request->data->row_count, features,
                            mlc_subspan(request->span, 0, 0), &scratch, &tfidf, &scratch, &matrix);
}

bool mlc_fit_xtransformer(const MlcFitRequest *request, MlcImageWriter *writer)
{
    MlcWarmStart *warm_start = request->warm_start;
    MlcBudget *budget = request->budget;
    MlcSpan span = request->span;
    double deadline = budget->max_seconds > 0 ? mlc_now() + budget->max_seconds : 0;
    if (!warm_start->state) {
        budget->max_seconds *= MATCHER_FRACTION;
        warm_start->state = MLC_NEW(warm_start->arena, MlcXtFitted, 1);
        if (!warm_start->state || !check_features(writer->arena->ctx, request) ||
            !mlc_fit_xt_matcher(warm_start->arena, request, mlc_subspan(span, 0, MATCHER_FRACTION),
                                warm_start->state))
            return false;
        span = mlc_subspan(span, MATCHER_FRACTION, 1);
    }
    if (!write_matcher(request->options, warm_start->state, writer) ||
        !fit_rankers(request, warm_start->state, span, deadline, writer))
        return false;
    budget->was_hurried |= deadline > 0 && mlc_now() > deadline;
    return true;
}
