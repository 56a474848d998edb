/* The texts of one training: its rows, then the held-out rows, then the labels' own. */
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

typedef struct MlcXtCorpus {
    MlcCorpus tokens;
    uint32_t row_count; /* with the held-out rows */
    uint32_t longest;
} MlcXtCorpus;

#endif
