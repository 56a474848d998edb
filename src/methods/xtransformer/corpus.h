/*
 * The texts of one training as token ids: its rows, then the held-out rows, then the labels' own.
 * It can keep the states with which the rows leave the frozen layers, so that those run only once.
 */
#ifndef MLC_METHODS_XTRANSFORMER_CORPUS_H
#define MLC_METHODS_XTRANSFORMER_CORPUS_H

#include "methods/method.h"
#include "methods/xtransformer/matcher.h"
#include "sparse/matrix.h"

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

/* Start it zeroed, which keeps nothing. */
typedef struct MlcStateCache {
    uint32_t layer;      /* whose input it holds */
    uint32_t text_count; /* it has room for this many of the first texts */
    bool *is_kept;       /* [text_count] */
    int16_t *units;      /* [their tokens, width] */
    float *scales;       /* [their tokens] */
} MlcStateCache;

typedef struct MlcXtCorpus {
    MlcLists texts;
    uint32_t row_count; /* with the held-out rows */
    uint32_t longest;
    MlcPooling pooling;
    MlcStateCache cache;
} MlcXtCorpus;

/* Sets the first three members. */
bool mlc_read_xt_corpus(MlcArena *arena, const MlcFitRequest *request, const MlcSubwords *subwords,
                        uint32_t max_tokens, MlcXtCorpus *corpus);

/* Makes room for as many rows as most_bytes hold. Their number changes no result. */
bool mlc_start_state_cache(MlcArena *arena, MlcXtCorpus *corpus, uint32_t layer, uint32_t width,
                           size_t most_bytes);

/* The embeddings of some texts. Threads may call it at once, for different texts. */
MlcTensor *mlc_embed_picked(MlcGraph *graph, const MlcXtCorpus *corpus, const MlcEncoder *encoder,
                            const uint32_t *picks, uint32_t count);

/* Sets the first rows of embeddings, on all threads. */
bool mlc_embed_corpus(MlcContext *ctx, const MlcXtCorpus *corpus, const MlcEncoder *encoder,
                      uint32_t count, MlcSpan span, MlcDense embeddings);

#endif
