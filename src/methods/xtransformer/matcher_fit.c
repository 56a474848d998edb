#include "methods/xtransformer/matcher_fit.h"

#include "base/clock.h"
#include "base/hash.h"
#include "methods/xtransformer/head_fit.h"
#include "methods/xtransformer/indexing.h"
#include "methods/xtransformer/loss.h"
#include "methods/xtransformer/memory.h"
#include "sparse/dense.h"

/* For progress reports and max_seconds, where a forward pass over the corpus takes 1. */
#define QUICK_STEP_TIME 0.01
#define TRAINING_STEP_TIME 3
#define INT8_SPEED 2.5

typedef struct Fitting {
    const MlcFitRequest *request;
    const MlcXtOptions *options;
    MlcArena *arena, *scratch;
    MlcXtFitted *fitted;

    MlcImageReader tokenizer;
    MlcXtMatcher matcher;   /* the one that is trained */
    uint32_t encoder_limit; /* its max_tokens before the option lowered that */
    uint32_t tuned_layers;
    MlcWeights tuned;
    MlcXtCorpus corpus;
    MlcLists clusters;
    float *loss_weights;

    bool has_label_text_loss, needs_first_pass, has_final_embeddings;
    MlcSpan span;
    double time_done, time_total;
    double started, first_pass_seconds;
} Fitting;

static bool open_encoder(Fitting *fitting)
{
    const MlcFitRequest *request = fitting->request;
    const MlcXtOptions *options = fitting->options;
    MlcContext *ctx = fitting->arena->ctx;
    if (!request->pretrained) {
        mlc_notice(ctx,
                   "A pretrained encoder is far more accurate. Import one with "
                   "mlc_import_pretrained, and name it in the option pretrained.",
                   "training a small transformer from scratch");
        MlcWordpieceCorpus vocabulary = {.texts = request->data->texts,
                                         .text_count = request->data->row_count,
                                         .max_tokens = (size_t)options->max_tokens,
                                         .most_words = (size_t)options->vocabulary_size};
        return mlc_declare_text_encoder(fitting->scratch, &vocabulary, (uint32_t)options->width,
                                        (uint32_t)options->layers, &fitting->tokenizer,
                                        &fitting->matcher.text);
    }
    if (!mlc_has_section(request->pretrained, "encoder"))
        return MLC_FAIL(ctx, MLC_BAD_OPTION,
                        "Name a pretrained encoder, such as a BERT, or an xtransformer model.",
                        "\"%.*s\" has no encoder that xtransformer can use",
                        MLC_QUOTE(mlc_text(options->pretrained)));
    fitting->tokenizer = *request->pretrained;
    return mlc_open_xt_encoder(fitting->scratch, request->pretrained, &fitting->matcher);
}

static bool read_corpus(Fitting *fitting)
{
    const MlcDataset *data = fitting->request->data, *held = fitting->request->held_out;
    const MlcSubwords *subwords = &fitting->matcher.text.subwords;
    uint32_t most = fitting->matcher.text.max_tokens;
    MlcArena *arena = fitting->scratch;
    MlcListBuilder ids;
    if (!mlc_start_lists(arena, &ids) ||
        !mlc_tokenize_texts(arena, subwords, most, data->texts, data->row_count, &ids) ||
        (held && !mlc_tokenize_texts(arena, subwords, most, held->texts, held->row_count, &ids)) ||
        !mlc_tokenize_texts(arena, subwords, most, data->label_texts, data->label_count, &ids))
        return false;
    MlcLists texts = mlc_built_lists(&ids);
    fitting->corpus = (MlcXtCorpus){
        {.texts = texts}, mlc_xt_row_count(fitting->request), mlc_longest_list(texts)};
    return true;
}

static bool list_tuned(Fitting *fitting)
{
    MlcXtMatcher *matcher = &fitting->matcher;
    uint32_t all = matcher->text.encoder->shape.layers + 1;
    uint32_t wanted = fitting->request->pretrained ? (uint32_t)fitting->options->tuned_layers : all;
    fitting->tuned_layers = MLC_MIN(wanted, all);
    fitting->tuned.arena = fitting->scratch;
    return fitting->tuned_layers == 0 ||
           (mlc_list_tuned(matcher->text.encoder, fitting->tuned_layers, &fitting->tuned) &&
            mlc_list_weight(&fitting->tuned, &matcher->head.matrix) &&
            mlc_list_weight(&fitting->tuned, &matcher->head.bias));
}

static uint32_t frozen_layers(const Fitting *fitting)
{
    uint32_t layers = fitting->matcher.text.encoder->shape.layers;
    return layers - MLC_MIN(fitting->tuned_layers, layers);
}

/* Notes the estimate, and gives the memory that is left to the frozen layers' states. */
static bool plan_memory(Fitting *fitting)
{
    MlcContext *ctx = fitting->arena->ctx;
    MlcXtMemory needs =
        mlc_estimate_xt_memory(fitting->request, &fitting->matcher, &fitting->corpus,
                               &fitting->tuned, fitting->tuned_layers, ctx->threads);
    mlc_expect_memory(ctx, MLC_MAX(needs.for_matcher, needs.for_rankers));
    if (fitting->tuned_layers == 0 || frozen_layers(fitting) == 0)
        return true;
    size_t limit = ctx->host.memory_limit ? ctx->host.memory_limit : SIZE_MAX;
    /* A tenth is spare, since the estimate is no bound. */
    size_t left = (limit - MLC_MIN(ctx->memory_used + needs.for_matcher, limit)) / 10 * 9;
    MlcEncoderRows *tokens = &fitting->corpus.tokens;
    MlcLists rows = {tokens->texts.starts, tokens->texts.ids, fitting->corpus.row_count};
    return mlc_start_state_cache(fitting->scratch, &rows, frozen_layers(fitting),
                                 fitting->matcher.text.width, left, &tokens->states);
}

static bool set_up(Fitting *fitting)
{
    const MlcFitRequest *request = fitting->request;
    MlcXtFitted *fitted = fitting->fitted;
    MlcXtMatcher *matcher = &fitting->matcher;
    if (!open_encoder(fitting))
        return false;
    fitting->encoder_limit = matcher->text.max_tokens;
    matcher->text.max_tokens =
        MLC_MIN((uint32_t)fitting->options->max_tokens, matcher->text.max_tokens);
    if (fitting->options->pooling != MLC_XT_POOL_AUTO)
        matcher->text.pooling =
            fitting->options->pooling == MLC_XT_POOL_MEAN ? MLC_POOL_MEAN : MLC_POOL_SUMMARY;
    if (!read_corpus(fitting) ||
        !mlc_shape_xt_tree(fitting->arena, fitting->options, request->data->label_count,
                           &fitted->tree) ||
        !mlc_declare_xt_head(fitting->scratch, mlc_cluster_count(&fitted->tree), matcher))
        return false;
    /* No weight is allocated before the estimate has been checked. */
    if (!list_tuned(fitting) || !plan_memory(fitting) ||
        !mlc_initialise_weights(&matcher->text.encoder->weights, request->seed))
        return false;

    uint32_t width = matcher->text.width, rows = fitting->corpus.row_count, last_id = 0;
    for (uint32_t row = 0; row < rows; row++)
        last_id = MLC_MAX(last_id, mlc_xt_row(request, row).id);
    size_t texts = fitting->corpus.tokens.texts.count;
    fitted->embeddings = (MlcDense){mlc_alloc(fitting->arena, texts, width * sizeof(float)), width};
    fitted->centre = MLC_NEW(fitting->arena, float, width);
    fitted->places = MLC_NEW(fitting->arena, uint32_t, (size_t)last_id + 1);
    fitting->loss_weights = MLC_NEW(fitting->scratch, float, rows);
    if (!fitted->embeddings.values || !fitted->centre || !fitted->places || !fitting->loss_weights)
        return false;
    fitted->label_directions = (MlcDense){mlc_dense_row(fitted->embeddings, rows), width};
    for (uint32_t row = 0; row < rows; row++) {
        fitted->places[mlc_xt_row(request, row).id] = row;
        fitting->loss_weights[row] = mlc_xt_row(request, row).weight;
    }
    return true;
}

static bool fits_head(const Fitting *fitting)
{
    return fitting->tuned_layers == 0 || fitting->options->warm_start;
}

/* The time of a pass whose tuned layers take this many times that of a forward pass. */
static double pass_time(const Fitting *fitting, double tuned_factor)
{
    const MlcXtCorpus *corpus = &fitting->corpus;
    double frozen = (double)frozen_layers(fitting) / fitting->matcher.text.encoder->shape.layers;
    return frozen * (1 - (double)corpus->tokens.states.text_count / corpus->row_count) +
           (1 - frozen) * tuned_factor;
}

static double last_pass_time(const Fitting *fitting)
{
    return fitting->tuned_layers > 0 ? pass_time(fitting, 1) : 0;
}

static double tuning_time(const Fitting *fitting)
{
    double epochs = mlc_epoch_count(&fitting->options->training, fitting->request->data->row_count);
    double factor = TRAINING_STEP_TIME;
    if (fitting->options->precision == MLC_PRECISION_INT8)
        factor *= INT8_SPEED;
    return fitting->tuned_layers > 0 ? epochs * pass_time(fitting, factor) : 0;
}

static MlcSpan next_span(Fitting *fitting, double time)
{
    double from = fitting->time_done / fitting->time_total;
    fitting->time_done += time;
    return mlc_subspan(fitting->span, from, fmin(fitting->time_done / fitting->time_total, 1));
}

static bool find_mean(MlcContext *ctx, MlcDense rows, uint32_t count, float *mean)
{
    MLC_SCRATCH(scratch, ctx);
    double *sums = MLC_NEW(&scratch, double, rows.width);
    for (uint32_t row = 0; sums && row < count; row++) {
        if (!mlc_poll_at(ctx, row))
            return false;
        for (uint32_t i = 0; i < rows.width; i++)
            sums[i] += mlc_dense_row(rows, row)[i];
    }
    for (uint32_t i = 0; sums && i < rows.width; i++)
        mean[i] = (float)(sums[i] / count);
    return sums != NULL;
}

/* With the option centre, centre becomes the mean of the first rows. Else it stays zeros. */
static bool find_centre(const Fitting *fitting, MlcDense rows, uint32_t count, float *centre)
{
    return !fitting->options->centre || find_mean(fitting->arena->ctx, rows, count, centre);
}

/* Names are unlike rows, so the labels' texts have a centre of their own. */
static bool embed_corpus(Fitting *fitting, MlcEncoder *encoder, bool with_labels, double time)
{
    MlcXtFitted *fitted = fitting->fitted;
    const MlcDataset *data = fitting->request->data;
    MlcDense labels = fitted->label_directions;
    uint32_t label_count = with_labels ? data->label_count : 0;
    MlcTextEncoder text = fitting->matcher.text;
    text.encoder = encoder;
    float *label_centre = MLC_NEW(fitting->scratch, float, labels.width);
    if (!label_centre ||
        !mlc_encode_corpus(fitting->arena->ctx, &text, &fitting->corpus.tokens,
                           fitting->corpus.row_count + label_count, next_span(fitting, time),
                           fitted->embeddings.values) ||
        (with_labels && !find_centre(fitting, labels, label_count, label_centre)))
        return false;
    for (uint32_t label = 0; label < label_count; label++)
        mlc_direction_from(label_centre, mlc_dense_row(labels, label), labels.width,
                           mlc_dense_row(labels, label));
    return find_centre(fitting, fitted->embeddings, data->row_count, fitted->centre);
}

static bool index_labels(Fitting *fitting)
{
    MLC_SCRATCH(scratch, fitting->arena->ctx);
    MlcXtFitted *fitted = fitting->fitted;
    uint32_t width = fitted->embeddings.width, rows = fitting->corpus.row_count;
    uint32_t count =
        fitting->options->label_embedding == MLC_XT_PIFA ? 0 : fitting->corpus.tokens.texts.count;
    MlcDense directions = {mlc_alloc(&scratch, count, width * sizeof(float)), width};
    for (uint32_t text = 0; directions.values && text < count; text++) {
        if (!mlc_poll_at(scratch.ctx, text))
            return false;
        const float *embedding = mlc_dense_row(fitted->embeddings, text);
        if (text < rows)
            mlc_direction_from(fitted->centre, embedding, width, mlc_dense_row(directions, text));
        else
            memcpy(mlc_dense_row(directions, text), embedding, width * sizeof(float));
    }
    return directions.values &&
           mlc_index_labels(fitting->arena, fitting->request, directions,
                            next_span(fitting, QUICK_STEP_TIME), &fitted->tree) &&
           mlc_list_clusters(fitting->scratch, fitting->request, &fitted->tree, &fitting->clusters);
}

static bool start_head(Fitting *fitting)
{
    const MlcXtOptions *options = fitting->options;
    const MlcFitRequest *request = fitting->request;
    MlcSpan span = next_span(fitting, QUICK_STEP_TIME);
    if (!fits_head(fitting))
        return mlc_initialise_weights(&fitting->matcher.head_weights, ~request->seed);
    float *mean = MLC_NEW(fitting->scratch, float, fitting->fitted->embeddings.width);
    MlcHeadProblem problem = {
        .embeddings = fitting->fitted->embeddings,
        .mean = mean,
        .weights = request->data->weights,
        .targets = {fitting->clusters.starts, fitting->clusters.ids, request->data->row_count},
        .solver =
            mlc_solver_options(MLC_LOSS_SQUARED_HINGE, options->tolerance, options->max_passes),
        .seed = request->seed,
    };
    return mean &&
           find_mean(fitting->arena->ctx, problem.embeddings, problem.targets.count, mean) &&
           mlc_fit_head(fitting->scratch, &problem, span, &fitting->matcher.head);
}

/* What max_seconds leaves for tuning, once the passes before and after it are paid for. */
static double seconds_to_tune(const Fitting *fitting)
{
    const MlcBudget *budget = fitting->request->budget;
    double left = budget->max_seconds - (mlc_now() - fitting->started);
    double after = last_pass_time(fitting) + budget->later_rows / fitting->corpus.row_count;
    if (fitting->needs_first_pass)
        return left - after * fitting->first_pass_seconds;
    return left * tuning_time(fitting) / (tuning_time(fitting) + after);
}

static bool tune(Fitting *fitting)
{
    const MlcFitRequest *request = fitting->request;
    MlcXtCorpus *corpus = &fitting->corpus;
    uint32_t *costs = MLC_NEW(fitting->scratch, uint32_t, corpus->row_count);
    if (!costs || !mlc_make_all_trainable(fitting->scratch, &fitting->tuned) ||
        !mlc_round_frozen_weights(fitting->scratch, &fitting->matcher.text.encoder->weights,
                                  fitting->options->precision))
        return false;
    fitting->has_final_embeddings = false;
    for (uint32_t row = 0; row < corpus->row_count; row++)
        costs[row] = mlc_list(&corpus->tokens.texts, row).count;
    fitting->matcher.text.encoder->dropout = (float)fitting->options->training.dropout;
    MlcXtLossData loss_data = {request,
                               &fitting->matcher,
                               corpus,
                               fitting->clusters,
                               (float)fitting->options->label_text_weight,
                               fitting->fitted->label_directions,
                               fitting->fitted->centre};
    /* Other kernels can round their way to other clusters, to which a saved head would not fit. */
    const MlcTree *tree = &fitting->fitted->tree;
    uint64_t clusters_hash = mlc_hash_bytes(tree->labels, tree->label_count * sizeof(uint32_t));
    MlcTrainingTask task = {.weights = &fitting->tuned,
                            .options = &fitting->options->training,
                            .row_count = request->data->row_count,
                            .held_out_count = corpus->row_count - request->data->row_count,
                            .costs = costs,
                            .loss_weights = fitting->loss_weights,
                            .micro_batch_cost = MLC_XT_MICRO_BATCH_TOKENS,
                            .add_loss = mlc_add_xt_loss,
                            .context = &loss_data,
                            .seed = request->seed,
                            .fingerprint = request->fingerprint ^ clusters_hash,
                            .budget = request->budget,
                            .history = request->history,
                            .phase = "training the matcher",
                            .span = next_span(fitting, tuning_time(fitting))};
    return mlc_train_network(fitting->arena->ctx, &task);
}

/* With no time left, a head that is fitted already goes with the frozen encoder. */
static bool tune_in_time(Fitting *fitting)
{
    MlcBudget *budget = fitting->request->budget;
    double allowed = budget->max_seconds, seconds = allowed > 0 ? seconds_to_tune(fitting) : 0;
    if (allowed > 0 && seconds <= 0 && fits_head(fitting)) {
        budget->was_hurried = true;
        return true;
    }
    budget->max_seconds = allowed > 0 ? fmax(seconds, 1e-9) : 0;
    bool is_tuned = tune(fitting);
    budget->max_seconds = allowed;
    return is_tuned;
}

/* Opens the matcher as predictions will, so that the rankers learn from what those will see. */
static bool store_matcher(const Fitting *fitting)
{
    MlcArena *arena = fitting->arena;
    MLC_SCRATCH(scratch, arena->ctx);
    MlcXtFitted *fitted = fitting->fitted;
    MlcImageWriter writer = {.arena = &scratch};
    /* A model that is trained from this one may read further. */
    MlcTextEncoder text = fitting->matcher.text;
    text.max_tokens = fitting->encoder_limit;
    if (!mlc_write_text_encoder(&writer, &fitting->tokenizer, &text, fitting->options->precision) ||
        !mlc_write_weights(&writer, MLC_XT_HEAD_INDEX, &fitting->matcher.head_weights,
                           MLC_PRECISION_F32) ||
        !mlc_reopen_image(&writer, arena, &fitted->sections))
        return false;
    fitted->max_tokens = fitting->matcher.text.max_tokens;
    return mlc_open_xt_matcher(arena, &fitted->sections, mlc_cluster_count(&fitted->tree),
                               &fitted->matcher);
}

/* It runs at the stored precision, so the frozen layers' states serve to the end. */
static bool make_first_pass(Fitting *fitting)
{
    MLC_SCRATCH(scratch, fitting->arena->ctx);
    MlcEncoder *encoder = fitting->matcher.text.encoder, stored;
    MlcPrecision precision = fitting->options->precision;
    fitting->has_final_embeddings = true;
    if (precision != encoder->shape.precision) {
        MlcImageWriter writer = {.arena = &scratch};
        MlcImageReader reader;
        if (!mlc_write_encoder(&writer, encoder, precision) ||
            !mlc_reopen_image(&writer, &scratch, &reader) ||
            !mlc_open_encoder(&scratch, &reader, &stored))
            return false;
        encoder = &stored;
    }
    double before = mlc_now();
    bool is_embedded = embed_corpus(fitting, encoder, true, 1);
    fitting->first_pass_seconds = mlc_now() - before;
    return is_embedded;
}

/* Rows that were drawn to the labels' first embeddings must still be compared with those. */
static bool make_last_pass(Fitting *fitting)
{
    if (!store_matcher(fitting))
        return false;
    return fitting->has_final_embeddings ||
           embed_corpus(fitting, fitting->fitted->matcher.text.encoder,
                        !fitting->has_label_text_loss, last_pass_time(fitting));
}

bool mlc_fit_xt_matcher(MlcArena *arena, const MlcFitRequest *request, MlcSpan span,
                        MlcXtFitted *fitted)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Fitting fitting = {.request = request,
                       .options = request->options,
                       .arena = arena,
                       .scratch = &scratch,
                       .fitted = fitted,
                       .span = span,
                       .started = mlc_now()};
    if (!set_up(&fitting))
        return false;
    fitting.has_label_text_loss =
        fitting.tuned_layers > 0 && fitting.options->label_text_weight > 0;
    fitting.needs_first_pass = fits_head(&fitting) || fitting.has_label_text_loss ||
                               fitting.options->label_embedding != MLC_XT_PIFA;
    fitting.time_total = fitting.needs_first_pass + 2 * QUICK_STEP_TIME + tuning_time(&fitting) +
                         last_pass_time(&fitting);
    if (fitting.needs_first_pass && !make_first_pass(&fitting))
        return false;
    if (!index_labels(&fitting) || !start_head(&fitting))
        return false;
    if (fitting.tuned_layers > 0 && !tune_in_time(&fitting))
        return false;
    return make_last_pass(&fitting);
}
