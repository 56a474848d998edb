/* A layer of long short-term memory, run over whole sequences as one operation. */
#ifndef MLC_NN_OPS_LSTM_H
#define MLC_NN_OPS_LSTM_H

#include "nn/ops/layers.h"

/* Both matrices have 4 * width rows: the input, forget, candidate and output gates. */
typedef struct MlcLstm {
    MlcLinear input;
    MlcWeight recurrent;
} MlcLstm;

/* Both are [sequences, width]. NULL stands for zeros. */
typedef struct MlcLstmState {
    MlcTensor *hidden, *cell;
} MlcLstmState;

bool mlc_declare_lstm(MlcWeights *weights, MlcLstm *lstm, uint32_t inputs, uint32_t width);

/*
 * [tokens, inputs] to [tokens, width], reading each sequence from its first token or from its last.
 * state goes in as the one before the sequences, and comes out as the one after.
 * Where the graph records, the weights must be trained ones.
 */
MlcTensor *mlc_run_lstm(MlcGraph *graph, const MlcLstm *lstm, MlcTensor *inputs,
                        MlcSequences sequences, bool reverses, MlcLstmState *state);

/* The same where token i has the input in row picks[i], so a repeated one is projected once. */
MlcTensor *mlc_run_lstm_on_picks(MlcGraph *graph, const MlcLstm *lstm, MlcTensor *inputs,
                                 const uint32_t *picks, MlcSequences sequences, bool reverses,
                                 MlcLstmState *state);

#endif
