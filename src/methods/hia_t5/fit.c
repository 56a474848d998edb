/* Trains hia_t5: the tokenizer and the T5 to start from, the rows as tokens, and the loop. */
#include <inttypes.h>

#include "methods/hia_t5/audit.h"
#include "methods/hia_t5/hia_t5.h"
#include "methods/hia_t5/tokenize.h"

/* The most on one thread's tape, unless a single row needs more. Costs are counted in kilobytes. */
#define TAPE_BYTES ((size_t)384 << 20)
#define COST_BYTES 1024

/* Scoring a row, and decoding it without the constraint, against learning it once. */
#define PREDICTION_TIME 1.0
#define AUDIT_TIME 2.0

/* What the first fit leaves for the second, which only writes it again. */
typedef struct Trained {
    MlcHia hia;
    MlcImageReader subwords; /* the image that holds the tokenizer */
    MlcList old_tokens;      /* of the starting point's output layer, unless that has them all */
} Trained;

static bool find_old_tokens(const MlcImageReader *reader, Trained *trained)
{
    size_t count = 0;
    const MlcHiaHeader *header = mlc_read_exact(reader, "hia_t5", 0, sizeof(*header), 1);
    const uint32_t *tokens = mlc_read_array(reader, "outline.tokens", 0, sizeof(*tokens), &count);
    if (!header || !tokens)
        return false;
    /* A pretrained model may bring these sections too, and then nothing has verified them. */
    uint32_t vocabulary = trained->hia.t5.shape.vocabulary;
    bool is_valid = count <= vocabulary;
    for (size_t i = 0; is_valid && i < count; i++)
        is_valid = tokens[i] < vocabulary;
    if (!header->full_softmax)
        trained->old_tokens = (MlcList){tokens, (uint32_t)count};
    return is_valid || MLC_DAMAGED(reader->ctx, "outline.tokens");
}

static bool start_from_pretrained(MlcArena *arena, const MlcFitRequest *request, Trained *trained)
{
    const MlcHiaOptions *options = request->options;
    MlcHia *hia = &trained->hia;
    trained->subwords = *request->pretrained;
    if (!mlc_has_section(request->pretrained, "t5"))
        return MLC_FAIL(
            arena->ctx, MLC_BAD_OPTION,
            "Import one, such as t5-small or flan-t5-small, with mlc_import_pretrained.",
            "option \"pretrained\" must name a T5 or a model of hia_t5, which \"%s\" is not",
            options->pretrained);
    /* A decoder that was trained here needs all its layers. */
    bool is_trained = mlc_has_section(request->pretrained, "hia_t5");
    uint32_t layers = is_trained ? UINT32_MAX : (uint32_t)options->decoder_layers;
    MlcT5 whole;
    if (!mlc_open_subwords(request->pretrained, &hia->subwords) ||
        !mlc_open_t5(arena, request->pretrained, &whole) ||
        !mlc_thin_t5_decoder(arena, &whole, layers, &hia->t5))
        return false;
    if (is_trained && !find_old_tokens(request->pretrained, trained))
        return false;
    uint32_t outputs = hia->t5.shape.outputs, old_count = trained->old_tokens.count;
    bool is_whole =
        old_count ? outputs == old_count : outputs == 0 || outputs == hia->t5.shape.vocabulary;
    return (is_whole && mlc_hia_tokenizer_fits(hia)) || MLC_DAMAGED(arena->ctx, "t5");
}

static bool start_from_scratch(MlcArena *arena, const MlcFitRequest *request, Trained *trained)
{
    const MlcHiaOptions *options = request->options;
    MlcHia *hia = &trained->hia;
    mlc_notice(arena->ctx,
               "A pretrained one is far more accurate. Import it with mlc_import_pretrained, and "
               "name it in the option \"pretrained\".",
               "training a small T5 from scratch");
    const MlcDataset *data = request->data;
    MlcWordpieceCorpus vocabulary = {.texts = data->texts,
                                     .text_count = data->row_count,
                                     .max_tokens = (size_t)options->max_tokens,
                                     .most_words = (size_t)options->vocabulary_size,
                                     .names = data->node_names,
                                     .name_count = data->nodes.label_count,
                                     .marks = "0123456789_/-*:.,'&+#()"};
    if (!mlc_train_wordpiece(arena, &vocabulary, &trained->subwords, &hia->subwords))
        return false;
    hia->t5.shape = mlc_fresh_t5_shape(
        hia->subwords.size, (uint32_t)mlc_round_up(options->width, 32), (uint32_t)options->layers);
    hia->t5.shape.end_id = MLC_WORDPIECE_SEP_ID;
    return true;
}

/* The output layer depends on the grammar. */
static bool finish_t5(MlcArena *arena, const MlcFitRequest *request, Trained *trained)
{
    MlcHia *hia = &trained->hia;
    MlcList symbols = {hia->grammar.tokens, hia->grammar.header.symbol_count};
    if (hia->header.full_softmax && trained->old_tokens.count > 0)
        return MLC_FAIL(arena->ctx, MLC_BAD_OPTION, "Start from a pretrained T5 instead.",
                        "full_softmax needs a whole output layer, which \"%s\" has dropped",
                        ((const MlcHiaOptions *)request->options)->pretrained);
    if (request->pretrained)
        return hia->header.full_softmax ||
               mlc_narrow_t5_output(&hia->t5, symbols, trained->old_tokens);
    MlcT5Shape shape = hia->t5.shape;
    shape.outputs = hia->header.full_softmax ? shape.vocabulary : symbols.count;
    return mlc_declare_t5(arena, shape, &hia->t5);
}

/* The training rows, and then the held-out ones. */
typedef struct Rows {
    MlcArena *arena;
    MlcListBuilder texts;
    MlcTargetSequences targets;
    MLC_VECTOR(float) weights;
} Rows;

static bool add_rows(Rows *rows, const MlcHia *hia, const MlcDataset *data)
{
    MlcArena *arena = rows->arena;
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll_at(arena->ctx, row) || !MLC_PUSH(arena, &rows->weights, data->weights[row]))
            return false;
    }
    return mlc_tokenize_texts(arena, &hia->subwords, hia->header.max_tokens, data->texts,
                              data->row_count, &rows->texts) &&
           mlc_add_targets(arena, &hia->grammar, &data->labels, &rows->targets);
}

static bool prepare_loss_data(MlcArena *arena, const MlcFitRequest *request, MlcHia *hia,
                              MlcHiaLossData *loss_data)
{
    const MlcHiaOptions *options = request->options;
    Rows rows = {.arena = arena};
    if (!mlc_start_lists(arena, &rows.texts) || !add_rows(&rows, hia, request->data))
        return false;
    if (rows.targets.cut_rows > 0)
        mlc_notice(arena->ctx,
                   "Raise the option \"max_label_tokens\", or shorten the labels' names.",
                   "the labels of %" PRIu32 " of the rows take more than %" PRId64
                   " tokens, so the rarest of them are not learnt",
                   rows.targets.cut_rows, options->max_label_tokens);
    /* No sequence need be longer than any that was learnt. */
    uint32_t *limit = &hia->grammar.header.length_limit;
    *limit = MLC_MIN(*limit, mlc_longest_list(mlc_built_lists(&rows.targets.symbols)));
    double mean_length = (double)rows.targets.symbols.ids.count / request->data->row_count;
    bool has_paths = hia->grammar.hierarchy.edge_count > 0;

    if (request->held_out && !add_rows(&rows, hia, request->held_out))
        return false;
    *loss_data = (MlcHiaLossData){
        .hia = hia,
        .texts = mlc_built_lists(&rows.texts),
        .nodes = mlc_built_lists(&rows.targets.nodes),
        .symbols = mlc_built_lists(&rows.targets.symbols),
        .weights = rows.weights.items,
        /* The task takes a mean over tokens, and the mask loss is a mean over rows. */
        .path_weight = has_paths ? (float)(options->pamm_weight * mean_length) : 0,
    };
    return true;
}

/* A row's cost is its part of the tape, which follows its time closely enough. */
static bool weigh_rows(MlcArena *arena, const MlcHiaLossData *loss_data, uint32_t top_layers,
                       MlcTrainingTask *task, size_t *graph_bytes)
{
    uint32_t longest =
        MLC_MAX(mlc_longest_list(loss_data->texts), mlc_longest_list(loss_data->symbols));
    MlcT5TokenBytes bytes = mlc_t5_token_bytes(&loss_data->hia->t5.shape, top_layers, longest);
    uint32_t *costs = MLC_NEW(arena, uint32_t, loss_data->texts.count);
    float *loss_weights = MLC_NEW(arena, float, loss_data->texts.count);
    if (!costs || !loss_weights)
        return false;
    size_t highest = 0;
    for (uint32_t row = 0; row < loss_data->texts.count; row++) {
        size_t length = mlc_list(&loss_data->symbols, row).count;
        size_t cost =
            mlc_list(&loss_data->texts, row).count * bytes.of_text + length * bytes.of_target;
        costs[row] = (uint32_t)MLC_MIN(mlc_divide_up(cost, COST_BYTES), UINT32_MAX);
        loss_weights[row] = loss_data->weights[row] * (float)length;
        highest = MLC_MAX(highest, cost);
    }
    task->costs = costs;
    task->loss_weights = loss_weights;
    task->micro_batch_cost = TAPE_BYTES / COST_BYTES;
    size_t rows = MLC_MIN((size_t)task->options->batch_size, task->row_count);
    *graph_bytes = MLC_MAX(highest, MLC_MIN(TAPE_BYTES, rows * highest));
    return true;
}

/* The peak is in training, or else when the weights are packed and then copied into the image. */
static bool prepare_weights(const MlcFitRequest *request, MlcT5 *t5, const MlcWeights *tuned,
                            size_t graph_bytes)
{
    MlcPrecision precision = ((const MlcHiaOptions *)request->options)->precision;
    MlcContext *ctx = tuned->arena->ctx;
    size_t training = mlc_training_bytes(tuned, ctx->threads, graph_bytes);
    size_t stored = mlc_weights_bytes(&t5->weights, precision);
    size_t writing = mlc_weights_bytes(tuned, MLC_PRECISION_F32) + 2 * stored;
    size_t frozen = stored - mlc_weights_bytes(tuned, precision);
    mlc_expect_memory(ctx, frozen + MLC_MAX(training, writing));
    return mlc_initialise_weights(&t5->weights, request->seed) &&
           mlc_make_all_trainable(t5->weights.arena, tuned) &&
           mlc_round_frozen_weights(t5->weights.arena, &t5->weights, precision);
}

/* Embeddings that are the output layer too must be trained. */
static uint32_t tuned_layers(const MlcFitRequest *request, const MlcT5 *t5)
{
    const MlcHiaOptions *options = request->options;
    return request->pretrained && t5->shape.outputs ? (uint32_t)options->tuned_layers
                                                    : t5->shape.encoder_layers + 1;
}

static bool train_t5(const MlcFitRequest *request, MlcHia *hia)
{
    MLC_SCRATCH(scratch, hia->t5.weights.arena->ctx);
    const MlcHiaOptions *options = request->options;
    uint32_t top_layers = tuned_layers(request, &hia->t5), rows = request->data->row_count;
    uint32_t held_out = request->held_out ? request->held_out->row_count : 0;
    uint32_t audited = MLC_MIN(held_out, (uint32_t)options->audit_rows);
    double learnt = (double)rows * (double)options->training.epochs;
    double audit_start = learnt / (learnt + AUDIT_TIME * audited);

    MlcTrainingOptions training = options->training;
    training.relative_steps = training.learning_rate == 0;
    if (training.relative_steps)
        training.learning_rate = options->relative_rate;
    MlcHiaLossData loss_data;
    MlcWeights tuned = {.arena = &scratch};
    MlcTrainingTask task = {.weights = &tuned,
                            .options = &training,
                            .row_count = rows,
                            .held_out_count = held_out,
                            .prediction_time = PREDICTION_TIME,
                            .add_loss = mlc_add_hia_loss,
                            .context = &loss_data,
                            .seed = request->seed,
                            .fingerprint = request->fingerprint,
                            .budget = request->budget,
                            .history = request->history,
                            .phase = "training the network",
                            .span = mlc_subspan(request->span, 0, audit_start)};
    size_t graph_bytes;
    hia->t5.dropout = (float)options->training.dropout;
    if (!prepare_loss_data(&scratch, request, hia, &loss_data) ||
        !weigh_rows(&scratch, &loss_data, top_layers, &task, &graph_bytes))
        return false;
    if (!mlc_list_tuned_t5(&hia->t5, top_layers, &tuned) ||
        !prepare_weights(request, &hia->t5, &tuned, graph_bytes))
        return false;
    if (!mlc_train_network(scratch.ctx, &task))
        return false;
    return audited == 0 ||
           mlc_audit_hia(scratch.ctx, &loss_data, (MlcRange){rows, (size_t)rows + held_out},
                         audited, mlc_subspan(request->span, audit_start, 1), request->history);
}

static bool train(MlcArena *arena, const MlcFitRequest *request, Trained *trained)
{
    const MlcHiaOptions *options = request->options;
    MlcHia *hia = &trained->hia;
    hia->header = (MlcHiaHeader){.max_tokens = (uint32_t)options->max_tokens,
                                 .beam = (uint32_t)options->beam,
                                 .constrained = options->constrained,
                                 .full_softmax = options->full_softmax};
    if (request->pretrained ? !start_from_pretrained(arena, request, trained)
                            : !start_from_scratch(arena, request, trained))
        return false;
    if (!mlc_build_hia_grammar(arena, request->data, options, hia) ||
        !finish_t5(arena, request, trained))
        return false;
    return train_t5(request, hia);
}

bool mlc_fit_hia(const MlcFitRequest *request, MlcImageWriter *writer)
{
    MlcWarmStart *warm_start = request->warm_start;
    if (!warm_start->state) {
        warm_start->state = MLC_NEW(warm_start->arena, Trained, 1);
        if (!warm_start->state || !train(warm_start->arena, request, warm_start->state))
            return false;
    }
    const Trained *trained = warm_start->state;
    const MlcHia *hia = &trained->hia;
    return mlc_add_section(writer, "hia_t5", 0, &hia->header, sizeof(hia->header)) &&
           mlc_copy_subwords(&trained->subwords, writer) &&
           mlc_write_grammar(writer, &hia->grammar) &&
           mlc_write_t5(writer, &hia->t5, ((const MlcHiaOptions *)request->options)->precision);
}
