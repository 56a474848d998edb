/* Ways besides mlc_mean_rows to make an embedding of a sequence's states. */
#ifndef MLC_NN_OPS_POOLING_H
#define MLC_NN_OPS_POOLING_H

#include "nn/autograd/graph.h"

typedef enum MlcSelection {
    MLC_SELECT_FIRST,
    MLC_SELECT_LAST,
    MLC_SELECT_LARGEST,
} MlcSelection;

/* One value of each column of each sequence: [sequences, columns]. An empty one gives zeros. */
MlcTensor *mlc_select_in_columns(MlcGraph *graph, MlcTensor *x, MlcSequences sequences,
                                 MlcSelection selection);

/* Each row at length 1. A row of zeros stays so. */
MlcTensor *mlc_unit_rows(MlcGraph *graph, MlcTensor *x);

#endif
