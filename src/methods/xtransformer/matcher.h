/*
 * The matcher: a tokenizer, an encoder whose states are pooled into one embedding, and a linear
 * head that gives each cluster of labels a margin.
 */
#ifndef MLC_METHODS_XTRANSFORMER_MATCHER_H
#define MLC_METHODS_XTRANSFORMER_MATCHER_H

#include "base/top.h"
#include "methods/method.h"
#include "nn/embed/text_encoder.h"
#include "sparse/matrix.h"

#define MLC_XT_HEAD_INDEX 1 /* of the head's section "weights" */

/* It must not move once it is made. Threads may share it. */
typedef struct MlcXtMatcher {
    MlcTextEncoder text;
    MlcWeights head_weights;
    MlcLinear head; /* [clusters, width] */
} MlcXtMatcher;

/*
 * Opens matcher->text, which a pretrained model has too. A T5 will not do. The matcher's head takes
 * the place of any Dense layers and scaling, so those are left out.
 */
bool mlc_open_xt_encoder(MlcArena *arena, const MlcImageReader *reader, MlcXtMatcher *matcher);

/* The head holds nothing until it is read, fitted or initialised. */
bool mlc_declare_xt_head(MlcArena *arena, uint32_t clusters, MlcXtMatcher *matcher);

/* The whole matcher. The head is small, so it stays f32 whatever the precision. */
bool mlc_open_xt_matcher(MlcArena *arena, const MlcImageReader *reader, uint32_t clusters,
                         MlcXtMatcher *matcher);

static inline uint32_t mlc_xt_row_count(const MlcFitRequest *request)
{
    return request->data->row_count + (request->held_out ? request->held_out->row_count : 0);
}

typedef struct MlcXtRow {
    MlcText text;
    MlcList labels;
    float weight;
    uint32_t id;
} MlcXtRow;

/* The held-out rows are numbered on from the others. */
static inline MlcXtRow mlc_xt_row(const MlcFitRequest *request, uint32_t row)
{
    const MlcDataset *data = request->data;
    if (row >= data->row_count) {
        row -= data->row_count;
        data = request->held_out;
    }
    return (MlcXtRow){data->texts[row], mlc_list(&data->labels, row), data->weights[row],
                      data->ids[row]};
}

/* The texts of one training: its rows, then the held-out rows, then the labels' own. */
typedef struct MlcXtCorpus {
    MlcEncoderRows tokens;
    uint32_t row_count; /* with the held-out rows */
    uint32_t longest;
} MlcXtCorpus;

/* Working memory for one thread. Start it as (MlcClusterPicker){.graph = mlc_graph_in(...)}. */
typedef struct MlcClusterPicker {
    MlcGraph graph;
    MlcTop top;
    MlcCandidates best;
} MlcClusterPicker;

/* Leaves the k best clusters for an embedding in picker->best. k is from 1 to their number. */
bool mlc_pick_clusters(MlcClusterPicker *picker, const MlcLinear *head, const float *embedding,
                       size_t k);

#endif
