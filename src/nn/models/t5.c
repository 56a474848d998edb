/* T5's forward pass. */
#include "nn/models/t5.h"

#include "nn/ops/operations.h"

static uint32_t attention_width(const MlcT5Shape *shape)
{
    return shape->heads * shape->head_width;
}

static MlcTensor *add_branch(MlcGraph *graph, const MlcT5 *t5, MlcTensor *x, const MlcLinear *last,
                             MlcTensor *branch)
{
    return mlc_add(graph, x, mlc_dropout(graph, mlc_linear(graph, last, branch), t5->dropout));
}

static MlcTensor *feed_forward(MlcGraph *graph, const MlcT5 *t5, const MlcT5Layer *layer,
                               MlcTensor *x)
{
    MlcTensor *normed = mlc_rms_norm(graph, &layer->feed_forward_norm, x);
    MlcTensor *y = mlc_activate(graph, t5->shape.activation, mlc_linear(graph, &layer->up, normed));
    if (t5->shape.is_gated)
        y = mlc_mul(graph, y, mlc_linear(graph, &layer->gate, normed));
    return add_branch(graph, t5, x, &layer->down, mlc_dropout(graph, y, t5->dropout));
}

static MlcTensor *project_self(MlcGraph *graph, const MlcT5Layer *layer, MlcTensor *x)
{
    return mlc_linear(graph, &layer->self_inputs, mlc_rms_norm(graph, &layer->self_norm, x));
}

/* The keys are followed by the values. */
static MlcAttention attention_between(const MlcT5 *t5, MlcTensor *queries,
                                      MlcSequences query_sequences, MlcColumns keys,
                                      MlcSequences key_sequences)
{
    return (MlcAttention){
        .queries = {queries, 0},
        .keys = keys,
        .values = {keys.tensor, keys.first + attention_width(&t5->shape)},
        .query_sequences = query_sequences,
        .key_sequences = key_sequences,
        .heads = t5->shape.heads,
        .head_width = t5->shape.head_width,
        .scale = 1,
        .dropout = t5->dropout,
    };
}

static MlcTensor *encode_once(MlcGraph *graph, const MlcT5 *t5, const MlcT5Layer *layer,
                              MlcTensor *x, MlcSequences sequences, MlcTensor *bias)
{
    MlcTensor *projected = project_self(graph, layer, x);
    MlcColumns keys = {projected, attention_width(&t5->shape)};
    MlcAttention attention = attention_between(t5, projected, sequences, keys, sequences);
    attention.term = mlc_bias_term(bias);
    x = add_branch(graph, t5, x, &layer->self_output, mlc_attend(graph, &attention));
    return feed_forward(graph, t5, layer, x);
}

static MlcTensor *embed(MlcGraph *graph, const MlcT5 *t5, const uint32_t *ids, uint32_t count)
{
    const MlcWeight *table = &t5->embeddings.matrix;
    return mlc_dropout(graph, mlc_embed(graph, table, ids, count),
                       table->trained ? t5->dropout : 0);
}

static MlcTensor *finish(MlcGraph *graph, const MlcT5 *t5, const MlcT5Stack *stack, MlcTensor *x)
{
    return mlc_dropout(graph, mlc_rms_norm(graph, &stack->final_norm, x), t5->dropout);
}

MlcTensor *mlc_t5_encode(MlcGraph *graph, const MlcT5 *t5, const uint32_t *ids,
                         MlcSequences sequences)
{
    uint32_t longest = 1;
    for (uint32_t i = 0; i < sequences.count; i++)
        longest = MLC_MAX(longest, mlc_sequence_length(sequences, i));
    MlcTensor *bias = mlc_bias_by_offset(graph, &t5->encoder.bias, longest);
    MlcTensor *x = bias ? embed(graph, t5, ids, sequences.starts[sequences.count]) : NULL;

    MlcMark mark = graph->next;
    bool records = graph->records;
    for (uint32_t i = 0; x && i < t5->shape.encoder_layers; i++) {
        const MlcT5Layer *layer = &t5->encoder.layers[i];
        graph->records = records && layer->self_inputs.matrix.trained;
        x = mlc_keep_only(graph, mark, encode_once(graph, t5, layer, x, sequences, bias));
    }
    graph->records = records;
    return finish(graph, t5, &t5->encoder, x);
}

bool mlc_t5_project_memory(MlcGraph *graph, const MlcT5 *t5, MlcTensor *encoded, MlcSequences texts,
                           MlcT5Memory *memory)
{
    *memory = (MlcT5Memory){texts, MLC_TAKE(graph, MlcTensor *, t5->shape.decoder_layers)};
    for (uint32_t i = 0; memory->pairs && i < t5->shape.decoder_layers; i++) {
        memory->pairs[i] = mlc_linear(graph, &t5->decoder.layers[i].cross_pairs, encoded);
        if (!memory->pairs[i])
            return false;
    }
    return memory->pairs != NULL;
}

/* What the layers of one step have in common. */
typedef struct Step {
    const MlcT5Memory *memory;
    MlcSequences by_text;
    MlcPrefixAttention self; /* with the first layer's cache */
} Step;

static MlcTensor *decode_once(MlcGraph *graph, const MlcT5 *t5, const Step *step, uint32_t index,
                              MlcTensor *x)
{
    const MlcT5Layer *layer = &t5->decoder.layers[index];
    MlcPrefixAttention self = step->self;
    self.projected = project_self(graph, layer, x);
    if (self.cache)
        self.cache += (size_t)index * 2 * attention_width(&t5->shape);
    x = add_branch(graph, t5, x, &layer->self_output, mlc_attend_to_prefixes(graph, &self));

    MlcTensor *queries =
        mlc_linear(graph, &layer->cross_queries, mlc_rms_norm(graph, &layer->cross_norm, x));
    MlcColumns keys = {step->memory->pairs[index], 0};
    MlcAttention cross = attention_between(t5, queries, step->by_text, keys, step->memory->texts);
    x = add_branch(graph, t5, x, &layer->cross_output, mlc_attend(graph, &cross));
    return feed_forward(graph, t5, layer, x);
}

MlcTensor *mlc_t5_decode(MlcGraph *graph, const MlcT5 *t5, const MlcT5Memory *memory,
                         const MlcT5Tokens *tokens)
{
    Step step = {memory, tokens->by_text,
                 .self = {.heads = t5->shape.heads,
                          .head_width = t5->shape.head_width,
                          .dropout = t5->dropout,
                          .cache = tokens->cache,
                          .cache_stride = mlc_t5_cache_stride(&t5->shape),
                          .path_loss = tokens->path_loss}};
    if (!mlc_trace_chains(graph, tokens->previous, tokens->first, tokens->count, &step.self.chains))
        return NULL;
    step.self.bias = mlc_bias_by_offset(graph, &t5->decoder.bias, step.self.chains.longest);

    MlcMark mark = graph->next;
    MlcTensor *x = embed(graph, t5, tokens->ids + tokens->first, tokens->count - tokens->first);
    for (uint32_t i = 0; x && i < t5->shape.decoder_layers; i++)
        x = mlc_keep_only(graph, mark, decode_once(graph, t5, &step, i, x));
    return finish(graph, t5, &t5->decoder, x);
}

MlcTensor *mlc_t5_logits(MlcGraph *graph, const MlcT5 *t5, MlcTensor *states)
{
    if (t5->shape.rescales)
        states = mlc_scale(graph, states, 1 / sqrtf((float)t5->shape.width));
    return mlc_linear(graph, t5->shape.outputs ? &t5->output : &t5->embeddings, states);
}

MlcT5TokenBytes mlc_t5_token_bytes(const MlcT5Shape *shape, uint32_t top_layers, uint32_t longest)
{
    size_t width = shape->width, inner = attention_width(shape);
    size_t scores = ((size_t)longest + MLC_SIMD_LANES) * (shape->heads + 2);
    /* Values and their gradients, of each part of a layer. */
    size_t self = 2 * (4 * width + 4 * inner) + scores,
           cross = 2 * (4 * width + 2 * inner) + scores;
    size_t feed = 2 * (4 * width + (shape->is_gated ? 5 : 3) * (size_t)shape->inner_width);
    size_t tuned = MLC_MIN(top_layers, shape->encoder_layers) + 1;
    size_t of_text = tuned * (self + feed) + (size_t)shape->decoder_layers * 4 * inner;
    size_t of_target = shape->decoder_layers * (self + cross + feed) +
                       4 * (size_t)(shape->outputs ? shape->outputs : shape->vocabulary);
    return (MlcT5TokenBytes){(of_text + 10 * width) * sizeof(float),
                             (of_target + 10 * width) * sizeof(float)};
}
