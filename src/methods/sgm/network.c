/*
 *     h_i = [forward(x)_i ; backward(x)_i]
 *     s_t = LSTM(s_{t-1}, [g(y_{t-1}) ; c_{t-1}])
 *     c_t = sum_i softmax_i(v . tanh(W s_t + U h_i)) h_i       or, bilinear, softmax_i(h_i . W s_t)
 *     y_t = softmax(W_o tanh(W_d [s_t ; c_t]) + mask)
 *
 * The paper leaves the start open. Here s_0 is a layer over the encoder's last states, and c_0 is
 * the mean of the h_i, which gives every word a short path to the loss.
 */
#include "methods/sgm/network.h"

#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

#define WORD_STDDEV 0.1F
#define CLASS_STDDEV 0.5F
#define RECENT_WORDS 1024

static bool declare_plain(MlcSgm *sgm, MlcWeight *weight, uint32_t rows, uint32_t columns,
                          float stddev)
{
    MlcWeight shape = {.role = MLC_ROLE_PLAIN, .rows = rows, .columns = columns, .stddev = stddev};
    return mlc_declare_weight(&sgm->weights, weight, shape);
}

static bool declare_encoder(MlcSgm *sgm)
{
    const MlcSgmShape *shape = &sgm->shape;
    MlcWeights *weights = &sgm->weights;
    MlcWeight words = {.role = MLC_ROLE_TABLE,
                       .rows = shape->word_count,
                       .columns = shape->embedding_size,
                       .stddev = WORD_STDDEV};
    bool declared = mlc_declare_weight(weights, &sgm->words, words);
    for (uint32_t i = 0; i < shape->encoder_layers; i++) {
        uint32_t inputs = i == 0 ? shape->embedding_size : 2 * shape->encoder_size;
        declared = declared &&
                   mlc_declare_lstm(weights, &sgm->forward[i], inputs, shape->encoder_size) &&
                   mlc_declare_lstm(weights, &sgm->backward[i], inputs, shape->encoder_size);
    }
    return declared && mlc_declare_linear(weights, &sgm->bridge, 2 * shape->encoder_size,
                                          shape->decoder_size, true, 0);
}

static bool declare_attention(MlcSgm *sgm)
{
    MlcWeights *weights = &sgm->weights;
    uint32_t size = sgm->shape.encoder_size, decoder_size = sgm->shape.decoder_size;
    if (sgm->shape.attention == MLC_SGM_BILINEAR)
        return mlc_declare_linear(weights, &sgm->query, decoder_size, 2 * size, true, 0);
    return mlc_declare_linear(weights, &sgm->query, decoder_size, size, true, 0) &&
           mlc_declare_linear(weights, &sgm->key, 2 * size, size, false, 0) &&
           declare_plain(sgm, &sgm->score_vector, 1, size, 1 / sqrtf((float)size));
}

bool mlc_declare_sgm(MlcArena *arena, MlcSgm *sgm)
{
    const MlcSgmShape *shape = &sgm->shape;
    MlcWeights *weights = &sgm->weights;
    *weights = (MlcWeights){.arena = arena};
    uint32_t embedding = shape->embedding_size, context = 2 * shape->encoder_size;
    uint32_t size = shape->decoder_size, classes = shape->node_count + 1;
    bool declared = declare_encoder(sgm) &&
                    declare_plain(sgm, &sgm->start, 1, embedding, CLASS_STDDEV) &&
                    declare_plain(sgm, &sgm->classes, classes, embedding, CLASS_STDDEV) &&
                    (!shape->global_embedding ||
                     mlc_declare_linear(weights, &sgm->gate, 2 * embedding, embedding, true, 0));
    for (uint32_t i = 0; i < shape->decoder_layers; i++)
        declared = declared && mlc_declare_lstm(weights, &sgm->decoder[i],
                                                i == 0 ? embedding + context : size, size);
    return declared && declare_attention(sgm) &&
           mlc_declare_linear(weights, &sgm->readout, size + context, size, true, 0) &&
           mlc_declare_linear(weights, &sgm->output, size, classes, true, 0);
}

/* 0, 1, 2 and so on. */
static uint32_t *count_up(MlcGraph *graph, uint32_t count)
{
    uint32_t *numbers = MLC_TAKE(graph, uint32_t, count);
    for (uint32_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    return numbers;
}

/*
 * Embeds each word once, and sets *picks to each token's row. A repeat that is missed in the small
 * table gets a row of its own. Training drops out each token apart, so there every token has one.
 */
static MlcTensor *embed_words(MlcGraph *graph, const MlcSgm *sgm, const uint32_t *words,
                              uint32_t count, uint32_t **picks)
{
    *picks = NULL;
    if (graph->records)
        return mlc_embed(graph, &sgm->words, words, count);
    uint32_t *distinct = MLC_TAKE(graph, uint32_t, count), distinct_count = 0;
    uint32_t latest_rows[RECENT_WORDS] = {0};
    *picks = MLC_TAKE(graph, uint32_t, count);
    if (!distinct || !*picks)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *row = &latest_rows[words[i] % RECENT_WORDS];
        if (*row >= distinct_count || distinct[*row] != words[i]) {
            *row = distinct_count++;
            distinct[*row] = words[i];
        }
        (*picks)[i] = *row;
    }
    return mlc_embed(graph, &sgm->words, distinct, distinct_count);
}

bool mlc_sgm_encode(MlcGraph *graph, const MlcSgm *sgm, const uint32_t *words, MlcSequences texts,
                    MlcSgmState *state)
{
    uint32_t *picks;
    MlcTensor *h = embed_words(graph, sgm, words, texts.starts[texts.count], &picks), *ends = NULL;
    for (uint32_t i = 0; i < sgm->shape.encoder_layers; i++, picks = NULL) {
        MlcLstmState forward = {0}, backward = {0};
        MlcTensor *x = mlc_dropout(graph, h, sgm->dropout);
        MlcTensor *ahead =
            mlc_run_lstm_on_picks(graph, &sgm->forward[i], x, picks, texts, false, &forward);
        MlcTensor *back =
            mlc_run_lstm_on_picks(graph, &sgm->backward[i], x, picks, texts, true, &backward);
        h = MLC_CONCAT(graph, ahead, back);
        ends = MLC_CONCAT(graph, forward.hidden, backward.hidden);
    }
    *state = (MlcSgmState){.memory = {h, h, texts, NULL}, .owners = count_up(graph, texts.count)};
    if (sgm->shape.attention == MLC_SGM_ADDITIVE) {
        state->memory.keys = mlc_linear(graph, &sgm->key, h);
        state->memory.score_vector = mlc_weight_tensor(graph, &sgm->score_vector);
    }
    MlcTensor *first = mlc_activate(graph, MLC_TANH, mlc_linear(graph, &sgm->bridge, ends));
    for (uint32_t i = 0; i < sgm->shape.decoder_layers; i++)
        state->layers[i].hidden = first;
    state->context = mlc_mean_rows(graph, h, texts);
    return mlc_poll(graph->ctx);
}

bool mlc_sgm_plan_step(MlcGraph *graph, uint32_t count, uint32_t length, MlcSgmStep *step)
{
    *step = (MlcSgmStep){count, length, MLC_TAKE(graph, uint32_t, count),
                         MLC_TAKE(graph, uint32_t, (size_t)count * length)};
    return step->from && step->labels;
}

/*
 * g(y): the embedding e of the last label. The global embedding blends it with the mean embedding
 * m under the last step's distribution, by the gate sigmoid(W [e ; m]).
 */
static MlcTensor *embed_last_label(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmStep *step,
                                   MlcTensor *last_logits)
{
    uint32_t *last = MLC_TAKE(graph, uint32_t, step->count);
    for (size_t i = 0; last && i < step->count; i++)
        last[i] = step->length > 0 ? step->labels[(i + 1) * step->length - 1] : 0;
    if (step->length == 0)
        return mlc_embed(graph, &sgm->start, last, step->count);
    MlcTensor *own = mlc_embed(graph, &sgm->classes, last, step->count);
    if (!sgm->shape.global_embedding)
        return own;
    MlcTensor *probs =
        mlc_softmax(graph, mlc_gather_rows(graph, last_logits, step->from, step->count));
    MlcTensor *mean = mlc_matmul(graph, probs, mlc_weight_tensor(graph, &sgm->classes), false);
    return mlc_blend(graph, mlc_linear(graph, &sgm->gate, MLC_CONCAT(graph, own, mean)), own, mean);
}

/* is_emitted is all false before and after. */
static void mask_orphans(const MlcSgm *sgm, MlcList emitted, bool *is_emitted, float *logits)
{
    for (uint32_t i = 0; i < emitted.count; i++)
        is_emitted[emitted.ids[i]] = true;
    for (uint32_t node = 0; node < sgm->shape.node_count; node++) {
        MlcList parents = mlc_parents(&sgm->nodes, node);
        bool has_path = parents.count == 0;
        for (uint32_t i = 0; i < parents.count; i++)
            has_path |= is_emitted[parents.ids[i]];
        logits[node] = has_path ? logits[node] : MLC_MASKED;
    }
    for (uint32_t i = 0; i < emitted.count; i++)
        is_emitted[emitted.ids[i]] = false;
}

/* A masked logit gets no probability and so no gradient: the tape need not know of it. */
static bool apply_masks(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmStep *step,
                        MlcTensor *logits)
{
    size_t flag_count = sgm->nodes.edge_count > 0 ? sgm->shape.node_count : 0;
    bool *is_emitted = MLC_TAKE(graph, bool, flag_count);
    if (!logits || !is_emitted)
        return false;
    memset(is_emitted, 0, flag_count);
    for (size_t row = 0; row < step->count; row++) {
        MlcList emitted = {step->labels + row * step->length, step->length};
        if (flag_count > 0)
            mask_orphans(sgm, emitted, is_emitted, mlc_row_of(logits, row));
        for (uint32_t i = 0; sgm->shape.mask && i < emitted.count; i++)
            mlc_row_of(logits, row)[emitted.ids[i]] = MLC_MASKED;
    }
    return true;
}

bool mlc_sgm_decode(MlcGraph *graph, const MlcSgm *sgm, const MlcSgmStep *step, MlcSgmState *state)
{
    uint32_t *owners = MLC_TAKE(graph, uint32_t, step->count);
    MlcSequences single_tokens = {count_up(graph, step->count + 1), step->count};
    if (!owners || !single_tokens.starts)
        return false;
    for (uint32_t i = 0; i < step->count; i++)
        owners[i] = state->owners[step->from[i]];
    state->owners = owners;

    MlcTensor *label = embed_last_label(graph, sgm, step, state->logits);
    MlcTensor *s =
        MLC_CONCAT(graph, label, mlc_gather_rows(graph, state->context, step->from, step->count));
    for (uint32_t i = 0; i < sgm->shape.decoder_layers; i++) {
        MlcLstmState *layer = &state->layers[i];
        layer->hidden = mlc_gather_rows(graph, layer->hidden, step->from, step->count);
        layer->cell = mlc_gather_rows(graph, layer->cell, step->from, step->count);
        s = mlc_run_lstm(graph, &sgm->decoder[i], mlc_dropout(graph, s, sgm->dropout),
                         single_tokens, false, layer);
    }
    state->context =
        mlc_attend_additively(graph, &state->memory, mlc_linear(graph, &sgm->query, s), owners);
    MlcTensor *both = mlc_dropout(graph, MLC_CONCAT(graph, s, state->context), sgm->dropout);
    MlcTensor *readout = mlc_activate(graph, MLC_TANH, mlc_linear(graph, &sgm->readout, both));
    state->logits = mlc_linear(graph, &sgm->output, readout);
    return apply_masks(graph, sgm, step, state->logits);
}
