/* Opens an imported checkpoint, to read and embed texts. */
#include "methods/pretrained/pretrained.h"

#include <float.h>

#include "nn/models/encoder.h"
#include "nn/models/t5.h"
#include "nn/ops/operations.h"
#include "text/subword/subwords.h"

#define MAX_TOKENS 512

typedef struct Pretrained {
    MlcSubwords subwords;
    bool is_t5;
    union {
        MlcEncoder encoder;
        MlcT5 t5;
    };
    MlcGraph graph;
} Pretrained;

static MlcView *open_pretrained(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count)
{
    (void)label_count;
    Pretrained *pretrained = MLC_NEW(arena, Pretrained, 1);
    if (!pretrained || !mlc_open_subwords(reader, &pretrained->subwords))
        return NULL;
    bool is_t5 = pretrained->is_t5 = mlc_has_section(reader, "t5");
    if (is_t5 ? !mlc_open_t5(arena, reader, &pretrained->t5)
              : !mlc_open_encoder(arena, reader, &pretrained->encoder))
        return NULL;
    if (pretrained->subwords.size >
        (is_t5 ? pretrained->t5.shape.vocabulary : pretrained->encoder.shape.vocabulary)) {
        mlc_record_damage(reader->ctx, is_t5 ? "t5" : "encoder");
        return NULL;
    }
    pretrained->graph = mlc_graph_in(arena);
    return pretrained;
}

static bool read_subwords(MlcView *view, MlcText text, MlcTokens *tokens)
{
    const Pretrained *pretrained = view;
    uint32_t longest =
        pretrained->is_t5 ? MAX_TOKENS : mlc_longest_sequence(&pretrained->encoder.shape);
    return mlc_read_subwords(&pretrained->subwords, text, MLC_MIN(longest, MAX_TOKENS), tokens);
}

static bool embed(MlcView *view, const MlcTokens *tokens, const float **values, size_t *width)
{
    Pretrained *pretrained = view;
    MlcGraph *graph = &pretrained->graph;
    mlc_clear_graph(graph);
    uint32_t starts[] = {0, (uint32_t)tokens->list.count};
    uint32_t *ids = MLC_TAKE(graph, uint32_t, starts[1]);
    if (!ids)
        return false;
    for (uint32_t i = 0; i < starts[1]; i++)
        ids[i] = (uint32_t)tokens->list.items[i].id;

    MlcSequences text = {starts, 1};
    MlcTensor *states = pretrained->is_t5 ? mlc_t5_encode(graph, &pretrained->t5, ids, text)
                                          : mlc_encode(graph, &pretrained->encoder, ids, text);
    MlcTensor *mean = mlc_mean_rows(graph, states, text);
    if (!mean)
        return false;
    *values = mean->values;
    *width = mean->columns;
    return mlc_all_within(*values, *width, -FLT_MAX, FLT_MAX) || MLC_DAMAGED(graph->ctx, "weights");
}

const MlcMethod mlc_pretrained_method = {
    .name = "pretrained",
    .abilities = MLC_IS_NEURAL | MLC_RUNS_TRANSFORMER | MLC_CAN_EMBED,
    .open = open_pretrained,
    .read = read_subwords,
    .embed = embed,
};
