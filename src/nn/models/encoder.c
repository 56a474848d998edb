/* The encoders' forward pass. */
#include "nn/models/encoder.h"

#include <inttypes.h>

#include "nn/ops/operations.h"
#include "nn/ops/rotary.h"

/* What the layers of one pass have in common. */
typedef struct Pass {
    const MlcEncoder *encoder;
    MlcSequences sequences;
    MlcTensor *sinusoids; /* only XLNet's */
    MlcTensor *bias;      /* only MPNet's */
    MlcTensor *angles[2]; /* only ModernBERT's: of the global layers, and of the local ones */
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

/* RoBERTa and MPNet count on from the padding token, and do not count one that a text spells out.
 */
static MlcTensor *embed_positions(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                                  MlcSequences sequences)
{
    uint32_t count = sequences.starts[sequences.count], padding = encoder->shape.padding_id;
    uint32_t *positions = MLC_TAKE(graph, uint32_t, count);
    if (!positions)
        return NULL;
    bool skips_padding = mlc_counts_from_padding(&encoder->shape);
    for (uint32_t i = 0; i < sequences.count; i++) {
        uint32_t next = skips_padding ? padding + 1 : 0;
        for (uint32_t at = sequences.starts[i]; at < sequences.starts[i + 1]; at++)
            positions[at] = skips_padding && ids[at] == padding ? padding : next++;
    }
    return mlc_embed(graph, &encoder->positions, positions, count);
}

static MlcTensor *embed(MlcGraph *graph, const MlcEncoder *encoder, const uint32_t *ids,
                        MlcSequences sequences)
{
    MlcTensor *x = mlc_embed(graph, &encoder->tokens, ids, sequences.starts[sequences.count]);
    if (encoder->shape.family == MLC_MODERNBERT) {
        x = mlc_layer_norm(graph, &encoder->embedding_norm, x);
    } else if (encoder->shape.family != MLC_XLNET) {
        if (encoder->types.rows)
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

static MlcAttention project(MlcGraph *graph, const Pass *pass, const MlcEncoderLayer *layer,
                            MlcTensor *states, MlcTensor *x, MlcSequences x_sequences)
{
    const MlcEncoderShape *shape = &pass->encoder->shape;
    uint32_t head_width = shape->width / shape->heads;
    MlcTensor *pairs = mlc_linear(graph, &layer->keys_and_values, states);
    return (MlcAttention){
        .queries = {mlc_linear(graph, &layer->queries, x), 0},
        .keys = {pairs, 0},
        .values = {pairs, shape->width},
        .query_sequences = x_sequences,
        .key_sequences = pass->sequences,
        .heads = shape->heads,
        .head_width = head_width,
        .scale = 1 / sqrtf((float)head_width),
        .dropout = pass->encoder->dropout,
        .term = pass->bias ? mlc_bias_term(pass->bias) : (MlcScoreTerm){0},
    };
}

/* The next states of the tokens x, in x_sequences, which attend to all the states. */
static MlcTensor *transform(MlcGraph *graph, const Pass *pass, const MlcEncoderLayer *layer,
                            MlcTensor *states, MlcTensor *x, MlcSequences x_sequences)
{
    const MlcEncoderShape *shape = &pass->encoder->shape;
    float dropout = pass->encoder->dropout;

    MlcAttention attention = project(graph, pass, layer, states, x, x_sequences);
    MlcTensor *y = shape->family == MLC_XLNET
                       ? mlc_attend_relatively(graph, &layer->relative, pass->sinusoids, attention)
                       : mlc_attend(graph, &attention);
    y = mlc_linear(graph, &layer->output, y);
    x = mlc_add_and_norm(graph, &layer->attention_norm, x, y, dropout);

    y = mlc_activate(graph, shape->activation, mlc_linear(graph, &layer->up, x));
    y = mlc_linear(graph, &layer->down, y);
    return mlc_add_and_norm(graph, &layer->feed_forward_norm, x, y, dropout);
}

/* The same for ModernBERT, whose first layer relies on the embeddings' norm. */
static MlcTensor *transform_modern(MlcGraph *graph, const Pass *pass, uint32_t index,
                                   MlcTensor *states, MlcTensor *x, MlcSequences x_sequences)
{
    const MlcEncoder *encoder = pass->encoder;
    const MlcEncoderLayer *layer = &encoder->layers[index];
    bool is_local = encoder->rotary.is_local[index];

    MlcTensor *normed = states, *normed_x = x;
    if (index > 0) {
        normed = mlc_layer_norm(graph, &layer->attention_norm, states);
        normed_x = x == states ? normed : mlc_layer_norm(graph, &layer->attention_norm, x);
    }
    MlcAttention attention = project(graph, pass, layer, normed, normed_x, x_sequences);
    attention.queries.tensor = mlc_rotate(graph, attention.queries.tensor, attention.heads,
                                          pass->angles[is_local], x_sequences);
    attention.keys.tensor = mlc_rotate(graph, attention.keys.tensor, attention.heads,
                                       pass->angles[is_local], pass->sequences);
    attention.reach = is_local ? encoder->rotary.reach : MLC_MAX_POSITIONS;
    MlcTensor *y = mlc_linear(graph, &layer->output, mlc_attend(graph, &attention));
    x = mlc_add(graph, x, mlc_dropout(graph, y, encoder->dropout));

    normed = mlc_layer_norm(graph, &layer->feed_forward_norm, x);
    y = mlc_activate(graph, encoder->shape.activation, mlc_linear(graph, &layer->up, normed));
    y = mlc_mul(graph, y, mlc_linear(graph, &layer->gate, normed));
    y = mlc_linear(graph, &layer->down, y);
    x = mlc_add(graph, x, mlc_dropout(graph, y, encoder->dropout));
    return index + 1 == encoder->shape.layers ? mlc_layer_norm(graph, &encoder->final_norm, x) : x;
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

static bool start_pass(MlcGraph *graph, const MlcEncoder *encoder, MlcSequences sequences,
                       Pass *pass)
{
    const MlcEncoderShape *shape = &encoder->shape;
    uint32_t longest = 1, head_width = shape->width / shape->heads;
    for (uint32_t i = 0; i < sequences.count; i++)
        longest = MLC_MAX(longest, mlc_sequence_length(sequences, i));
    *pass = (Pass){.encoder = encoder, .sequences = sequences};
    switch (shape->family) {
    case MLC_XLNET:
        pass->sinusoids = mlc_sinusoids(graph, longest, shape->width);
        return pass->sinusoids != NULL;
    case MLC_MPNET:
        /* MPNet adds its bias after scaling the scores, and mlc_attend before. */
        pass->bias = mlc_scale(graph, mlc_bias_by_offset(graph, &encoder->bias, longest),
                               sqrtf((float)head_width));
        return pass->bias != NULL;
    case MLC_MODERNBERT:
        for (size_t i = 0; i < MLC_COUNT_OF(pass->angles); i++)
            pass->angles[i] =
                mlc_rotary_angles(graph, longest, head_width, encoder->rotary.thetas[i]);
        return pass->angles[0] && pass->angles[1];
    default:
        return true;
    }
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
        x = pass->encoder->shape.family == MLC_MODERNBERT
                ? transform_modern(graph, pass, i, states, x, sequences)
                : transform(graph, pass, layer, states, x, sequences);
        states = mlc_keep_only(graph, mark, x);
    }
    graph->records = records;
    return states;
}

MlcTensor *mlc_run_layers(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                          MlcSequences sequences, uint32_t from, uint32_t to)
{
    Pass pass;
    return states && start_pass(graph, encoder, sequences, &pass)
               ? run_layers(graph, &pass, states, from, to, false)
               : NULL;
}

MlcTensor *mlc_summarise(MlcGraph *graph, const MlcEncoder *encoder, MlcTensor *states,
                         MlcSequences sequences, uint32_t from)
{
    Pass pass;
    if (!states || !start_pass(graph, encoder, sequences, &pass))
        return NULL;
    MlcTensor *summaries = from < encoder->shape.layers
                               ? run_layers(graph, &pass, states, from, encoder->shape.layers, true)
                               : pick_summaries(graph, &pass, states, &sequences);
    return mlc_activate(graph, MLC_TANH, mlc_linear(graph, &encoder->pooler, summaries));
}

size_t mlc_graph_bytes_per_token(const MlcEncoderShape *shape, uint32_t top_layers,
                                 uint32_t longest)
{
    bool is_xlnet = shape->family == MLC_XLNET;
    size_t width = shape->width, scores = (size_t)longest + MLC_SIMD_LANES;
    size_t values = (is_xlnet ? 20 : 10) * width + 2 * (size_t)shape->inner_width;
    if (shape->family == MLC_MODERNBERT)
        values = 16 * width + 4 * (size_t)shape->inner_width;
    if (shape->family == MLC_MPNET)
        values += 8 * (size_t)shape->heads;
    size_t untaped = values + (is_xlnet ? 3 : 1) * scores;
    size_t taped = untaped + values + (shape->heads + 1) * scores;
    /* The embeddings and the pooler together need less than a layer. */
    size_t on_tape = MLC_MIN(top_layers, shape->layers + 1) * taped;
    return (untaped + 4 * width + on_tape) * sizeof(float);
}
