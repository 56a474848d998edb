/* The encoders' forward pass. */
#include "nn/models/encoder.h"

#include <inttypes.h>

#include "nn/ops/operations.h"

/* What the layers of one pass have in common. */
typedef struct Pass {
    const MlcEncoder *encoder;
    MlcSequences sequences;
    MlcTensor *sinusoids; /* only XLNet's */
} Pass;

static bool check_input(MlcContext *ctx, const MlcEncoderShape *shape, const uint32_t *ids,
                        MlcSequences sequences)
{
    for (uint32_t i = 0; i < sequences.count; i++) {
        uint32_t length = mlc_sequence_length(sequences, i), most = mlc_longest_sequence(shape);
        if (length < 1 || length > most)
            return MLC_FAIL(ctx, MLC_BAD_DATA, NULL,
                            "the encoder reads from 1 to %" PRIu32 " tokens, not %" PRIu32, most,
                            length);
    }
    for (uint32_t i = 0; i < sequences.starts[sequences.count]; i++) {
        if (ids[i] >= shape->vocabulary)
            return MLC_FAIL(ctx, MLC_BAD_DATA, NULL, "the encoder has no token %" PRIu32, ids[i]);
    }
    return true;
}

/* RoBERTa counts on from its padding token, and does not count one that a text spells out. */
static MlcTensor *embed_positions(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                                  MlcSequences sequences)
{
    uint32_t count = sequences.starts[sequences.count], padding = encoder->shape.padding_id;
    uint32_t *positions = MLC_TAKE(graph, uint32_t, count);
    if (!positions)
        return NULL;
    bool is_roberta = encoder->shape.family == MLC_ROBERTA;
    for (uint32_t i = 0; i < sequences.count; i++) {
        uint32_t next = is_roberta ? padding + 1 : 0;
        for (uint32_t at = sequences.starts[i]; at < sequences.starts[i + 1]; at++)
            positions[at] = is_roberta && ids[at] == padding ? padding : next++;
    }
    return mlc_embed(graph, &encoder->positions, positions, count);
}

static MlcTensor *embed(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                        MlcSequences sequences)
{
    MlcTensor *x = mlc_embed(graph, &encoder->tokens, ids, sequences.starts[sequences.count]);
    if (encoder->shape.family != MLC_XLNET) {
        if (encoder->shape.family != MLC_DISTILBERT)
            x = mlc_add_bias(graph, &encoder->types, x);
        MlcTensor *positions = embed_positions(graph, encoder, ids, sequences);
        x = mlc_add_and_norm(graph, &encoder->embedding_norm, positions, x, 0);
    }
    return mlc_dropout(graph, x, encoder->dropout);
}

MlcTensor *mlc_embed_tokens(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                            MlcSequences sequences)
{
    if (!check_input(graph->ctx, &encoder->shape, ids, sequences))
        return NULL;
    bool records = graph->records;
    MlcMark mark = graph->next;
    graph->records = records && encoder->tokens.trained;
    MlcTensor *x = mlc_keep_only(graph, mark, embed(graph, encoder, ids, sequences));
    graph->records = records;
    return x;
}

/* The next states of the tokens x, in x_sequences, which attend to all the states. */
static MlcTensor *transform(MlcGraph *graph, const Pass *pass, const MlcEncoderLayer *layer,
                            MlcTensor *states, MlcTensor *x, MlcSequences x_sequences)
{
    const MlcEncoderShape *shape = &pass->encoder->shape;
    float dropout = pass->encoder->dropout;
    uint32_t head_width = shape->width / shape->heads;

    MlcTensor *pairs = mlc_linear(graph, &layer->keys_and_values, states);
    MlcAttention attention = {
        .queries = {mlc_linear(graph, &layer->queries, x), 0},
        .keys = {pairs, 0},
        .values = {pairs, shape->width},
        .query_sequences = x_sequences,
        .key_sequences = pass->sequences,
        .heads = shape->heads,
        .head_width = head_width,
        .scale = 1 / sqrtf((float)head_width),
        .dropout = dropout,
    };
    MlcTensor *y = shape->family == MLC_XLNET
                       ? mlc_attend_relatively(graph, &layer->relative, pass->sinusoids, attention)
                       : mlc_attend(graph, &attention);
    y = mlc_linear(graph, &layer->output, y);
    x = mlc_add_and_norm(graph, &layer->attention_norm, x, y, dropout);

    y = mlc_activate(graph, shape->activation, mlc_linear(graph, &layer->up, x));
    y = mlc_linear(graph, &layer->down, y);
    return mlc_add_and_norm(graph, &layer->feed_forward_norm, x, y, dropout);
}

/* The summary tokens' states, each as a sequence of its own. */
static MlcTensor *pick_summaries(MlcGraph *graph, const Pass *pass, MlcTensor *states,
                                 MlcSequences *picked)
{
    uint32_t count = pass->sequences.count;
    uint32_t *rows = MLC_TAKE(graph, uint32_t, count);
    uint32_t *starts = MLC_TAKE(graph, uint32_t, (size_t)count + 1);
    if (!rows || !starts)
        return NULL;
    bool is_last = pass->encoder->shape.family == MLC_XLNET;
    for (uint32_t i = 0; i < count; i++)
        rows[i] = is_last ? pass->sequences.starts[i + 1] - 1 : pass->sequences.starts[i];
    for (uint32_t i = 0; i <= count; i++)
        starts[i] = i;
    *picked = (MlcSequences){starts, count};
    return mlc_gather_rows(graph, states, rows, count);
}

static Pass start_pass(MlcGraph *graph, const MlcEncoder *encoder, MlcSequences sequences)
{
    Pass pass = {encoder, sequences, NULL};
    if (encoder->shape.family == MLC_XLNET) {
        uint32_t longest = 1;
        for (uint32_t i = 0; i < sequences.count; i++)
            longest = MLC_MAX(longest, mlc_sequence_length(sequences, i));
        pass.sinusoids = mlc_sinusoids(graph, longest, encoder->shape.width);
    }
    return pass;
}

static MlcTensor *run_layers(MlcGraph *graph, const Pass *pass, MlcTensor *states, uint32_t from,
                             uint32_t to, bool ends_with_summaries)
{
    bool records = graph->records;
    MlcMark mark = graph->next;
    for (uint32_t i = from; states && i < to; i++) {
        const MlcEncoderLayer *layer = &pass->encoder->layers[i];
        graph->records = records && layer->output.matrix.trained;
        MlcSequences sequences = pass->sequences;
        MlcTensor *x = ends_with_summaries && i + 1 == to
                           ? pick_summaries(graph, pass, states, &sequences)
                           : states;
        states = mlc_keep_only(graph, mark, transform(graph, pass, layer, states, x, sequences));
    }
    graph->records = records;
    return states;
}

MlcTensor *mlc_run_layers(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                          MlcSequences sequences, uint32_t from, uint32_t to)
{
    Pass pass = start_pass(graph, encoder, sequences);
    return run_layers(graph, &pass, states, from, to, false);
}

MlcTensor *mlc_summarise(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                         MlcSequences sequences, uint32_t from)
{
    if (!states)
        return NULL;
    Pass pass = start_pass(graph, encoder, sequences);
    MlcTensor *summaries = from < encoder->shape.layers
                               ? run_layers(graph, &pass, states, from, encoder->shape.layers, true)
                               : pick_summaries(graph, &pass, states, &sequences);
    return mlc_activate(graph, MLC_TANH, mlc_linear(graph, &encoder->pooler, summaries));
}

size_t mlc_graph_bytes_per_token(const MlcEncoderShape *shape, uint32_t top_layers,
                                 uint32_t longest)
{
    bool is_xlnet = shape->family == MLC_XLNET;
    size_t width = shape->width, scores = (size_t)longest + 8;
    size_t values = (is_xlnet ? 20 : 10) * width + 2 * (size_t)shape->inner_width;
    size_t untaped = values + (is_xlnet ? 3 : 1) * scores;
    size_t taped = untaped + values + (shape->heads + 1) * scores;
    /* The embeddings and the pooler together need less than a layer. */
    size_t on_tape = MLC_MIN(top_layers, shape->layers + 1) * taped;
    return (untaped + 4 * width + on_tape) * sizeof(float);
}
