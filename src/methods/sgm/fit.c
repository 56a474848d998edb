/* Trains SGM: the vocabulary, the rows as numbers, and then the network. */
#include "base/clock.h"
#include "methods/sgm/loss.h"
#include "methods/sgm/rows.h"
#include "methods/sgm/sgm.h"
#include "methods/sgm/word2vec.h"

/* The most values on one thread's tape, unless a single row needs more. */
#define TAPE_VALUES ((size_t)12 << 20)

/* Scoring a row, against learning it once. */
#define PREDICTION_TIME 1.0

/* For progress and max_seconds. */
#define WORD2VEC_FRACTION 0.1

/* What the first fit leaves for the second, which only writes it again. */
typedef struct Trained {
    MlcSgm sgm;
    MlcVocabulary vocabulary;
} Trained;

static MlcSgmShape shape_for(const MlcSgmOptions *options, const MlcDataset *data)
{
    uint32_t node_count = options->hierarchical ? data->nodes.label_count : data->label_count;
    return (MlcSgmShape){
        .node_count = node_count,
        .embedding_size = (uint32_t)options->embedding_size,
        .encoder_size = (uint32_t)options->encoder_size,
        .encoder_layers = (uint32_t)options->encoder_layers,
        .decoder_size = (uint32_t)options->decoder_size,
        .decoder_layers = (uint32_t)options->decoder_layers,
        .attention = options->attention,
        .global_embedding = options->global_embedding,
        .mask = options->mask,
        .constrained = options->hierarchical,
        .adds_ancestors = options->hierarchical && !data->rows_carry_ancestors,
        .max_tokens = (uint32_t)options->max_tokens,
        .max_labels = 1,
        .beam = MLC_MIN((uint32_t)options->beam, mlc_widest_sgm_beam(node_count)),
        .precision = options->precision,
    };
}

/* The values and gradients on the tape for one word, and for one step of the decoder. */
static size_t word_values(const MlcSgmShape *shape)
{
    return 4 * (size_t)shape->embedding_size +
           (2 + 26 * (size_t)shape->encoder_layers) * shape->encoder_size;
}

static size_t step_values(const MlcSgmShape *shape)
{
    return 18 * (size_t)shape->embedding_size + 20 * (size_t)shape->encoder_size +
           (10 + 24 * (size_t)shape->decoder_layers) * shape->decoder_size +
           (shape->global_embedding ? 6 : 2) * (size_t)shape->node_count + shape->max_tokens;
}

static bool number_rows(MlcArena *arena, const Trained *trained, const MlcDataset *data,
                        MlcListBuilder *words, float *weights)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcTokens tokens = {.arena = &scratch};
    for (uint32_t row = 0; data && row < data->row_count; row++) {
        size_t known;
        weights[words->starts.count - 1] = data->weights[row];
        if (!mlc_poll(arena->ctx) ||
            !mlc_read_sgm_words(&tokens, data->texts[row], trained->sgm.shape.max_tokens) ||
            !mlc_number_sgm_words(arena, &trained->vocabulary, &tokens, &words->ids, &known) ||
            (tokens.list.count == 0 && !MLC_PUSH(arena, &words->ids, MLC_SGM_UNKNOWN_WORD)) ||
            !mlc_end_list(arena, words))
            return false;
    }
    return true;
}

static bool prepare_loss_data(MlcArena *arena, const MlcFitRequest *request, Trained *trained,
                              MlcSgmLossData *loss_data)
{
    MlcSgm *sgm = &trained->sgm;
    *loss_data = (MlcSgmLossData){
        .sgm = sgm,
        .label_count = request->data->label_count,
        .word_dropout = (float)((const MlcSgmOptions *)request->options)->word_dropout};
    if (!mlc_order_sgm_targets(arena, request, &sgm->nodes, &loss_data->targets))
        return false;
    MlcLists learnt = {loss_data->targets.starts, loss_data->targets.ids, request->data->row_count};
    sgm->shape.max_labels = MLC_MAX(mlc_longest_list(learnt), 1);
    MlcListBuilder words = {0};
    float *weights = MLC_NEW(arena, float, loss_data->targets.count);
    if (!weights || !mlc_start_lists(arena, &words) ||
        !number_rows(arena, trained, request->data, &words, weights) ||
        !number_rows(arena, trained, request->held_out, &words, weights))
        return false;
    loss_data->words = mlc_built_lists(&words);
    loss_data->weights = weights;
    return true;
}

/* A row's cost is its part of the tape, in words, which follows its time closely enough. */
static bool weigh_rows(MlcArena *arena, const MlcSgmLossData *loss_data, MlcTrainingTask *task,
                       size_t *graph_bytes)
{
    const MlcSgmShape *shape = &loss_data->sgm->shape;
    uint32_t *costs = MLC_NEW(arena, uint32_t, loss_data->words.count);
    float *loss_weights = MLC_NEW(arena, float, loss_data->words.count);
    if (!costs || !loss_weights)
        return false;
    size_t step_cost = mlc_divide_up(step_values(shape), word_values(shape)), highest = 0;
    for (uint32_t row = 0; row < loss_data->words.count; row++) {
        size_t steps = mlc_list(&loss_data->targets, row).count + 1;
        size_t cost = mlc_list(&loss_data->words, row).count + steps * step_cost;
        costs[row] = (uint32_t)MLC_MIN(cost, UINT32_MAX);
        loss_weights[row] = loss_data->weights[row] * (float)steps;
        highest = MLC_MAX(highest, cost);
    }
    task->costs = costs;
    task->loss_weights = loss_weights;
    task->micro_batch_cost = (uint32_t)(TAPE_VALUES / word_values(shape));
    size_t rows = MLC_MAX((size_t)task->options->batch_size, task->held_out_count);
    size_t fullest = MLC_MAX(highest, MLC_MIN(task->micro_batch_cost, rows * highest));
    *graph_bytes = fullest * word_values(shape) * sizeof(float);
    return true;
}

static bool embed_words(MlcContext *ctx, const MlcFitRequest *request, MlcLists words,
                        MlcWeight *table)
{
    MlcBudget *budget = request->budget;
    double started = mlc_now(), seconds = budget->max_seconds * WORD2VEC_FRACTION;
    MlcWord2vec task = {.texts = {words.starts, words.ids, request->data->row_count},
                        .epochs =
                            (uint32_t)((const MlcSgmOptions *)request->options)->word2vec_epochs,
                        .seed = request->seed,
                        .deadline = seconds > 0 ? started + seconds : 0,
                        .span = mlc_subspan(request->span, 0, WORD2VEC_FRACTION)};
    if (task.epochs == 0)
        return true;
    if (!mlc_fit_word2vec(ctx, &task, table))
        return false;
    double spent = mlc_now() - started;
    budget->max_seconds -= fmin(spent, seconds);
    budget->was_hurried |= seconds > 0 && spent > seconds;
    return true;
}

static bool train(const MlcFitRequest *request, MlcArena *arena, Trained *trained)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcSgmOptions *options = request->options;
    const MlcDataset *data = request->data;
    MlcSgm *sgm = &trained->sgm;
    sgm->shape = shape_for(options, data);
    sgm->nodes =
        options->hierarchical ? data->nodes : (MlcHierarchy){.label_count = data->label_count};
    sgm->dropout = (float)options->training.dropout;
    if (options->hierarchical && sgm->nodes.edge_count == 0)
        mlc_notice(arena->ctx, "Give a taxonomy, or the option path_separator.",
                   "the option hierarchical has no effect, since no label has a parent");

    MlcSgmLossData loss_data;
    MlcTrainingTask task = {.weights = &sgm->weights,
                            .options = &options->training,
                            .row_count = data->row_count,
                            .held_out_count = request->held_out ? request->held_out->row_count : 0,
                            .prediction_time = PREDICTION_TIME,
                            .add_loss = mlc_add_sgm_loss,
                            .context = &loss_data,
                            .seed = request->seed,
                            .fingerprint = request->fingerprint,
                            .budget = request->budget,
                            .history = request->history,
                            .phase = "training the network",
                            .span = mlc_subspan(request->span, WORD2VEC_FRACTION, 1)};
    size_t graph_bytes;
    if (!mlc_choose_sgm_words(arena, data, sgm->shape.max_tokens,
                              (uint32_t)options->vocabulary_size, &trained->vocabulary,
                              &sgm->shape.word_count))
        return false;
    if (!prepare_loss_data(&scratch, request, trained, &loss_data) ||
        !weigh_rows(&scratch, &loss_data, &task, &graph_bytes))
        return false;
    if (!mlc_declare_sgm(arena, sgm))
        return false;
    mlc_expect_memory(arena->ctx,
                      mlc_training_bytes(&sgm->weights, arena->ctx->threads, graph_bytes));
    return mlc_initialise_weights(&sgm->weights, request->seed) &&
           embed_words(arena->ctx, request, loss_data.words, &sgm->words) &&
           mlc_train_network(arena->ctx, &task);
}

bool mlc_fit_sgm(const MlcFitRequest *request, MlcImageWriter *writer)
{
    MlcWarmStart *warm_start = request->warm_start;
    if (!warm_start->state) {
        warm_start->state = MLC_NEW(warm_start->arena, Trained, 1);
        if (!warm_start->state || !train(request, warm_start->arena, warm_start->state))
            return false;
    }
    const Trained *trained = warm_start->state;
    const MlcSgmShape *shape = &trained->sgm.shape;
    const MlcSgmOptions *options = request->options;
    if (options->ranking == MLC_BY_EXPECTED_F1 &&
        !mlc_add_section(writer, "sgm.expected_f1", 0, NULL, 0))
        return false;
    return mlc_add_section(writer, "sgm", 0, shape, sizeof(*shape)) &&
           mlc_write_vocabulary(writer, &trained->vocabulary) &&
           (!shape->constrained || mlc_write_hierarchy(writer, &request->data->nodes)) &&
           mlc_write_weights(writer, 0, &trained->sgm.weights, shape->precision);
}
