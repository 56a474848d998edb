/*
 * The method sgm (Yang et al., COLING 2018): an LSTM, trained from scratch, emits a text's labels
 * one after another, so that each can depend on those before it.
 *
 * Training (fit.c) chooses a vocabulary, may embed it (word2vec.h), puts each row's labels in order
 * (rows.h), and trains the network (network.h) with teacher forcing (loss.h). The order matters:
 * shuffled, a set's probability is spread over its orders, and the best sequence stops early.
 *
 * Prediction (sgm.c) runs a beam search (search.h). Generating ranks its sequences (ranking.h). A
 * label's score is the sum, over the expanded prefixes, of P(prefix) P(the label comes next). That
 * ranks labels which no sequence emitted, and gives better tags than the best sequence does. Each
 * step scores every label, so the method suits up to a few thousand.
 *
 * The defaults are far smaller than the paper's, and add weight decay and dropout of whole words.
 * The global embedding's gate has a sigmoid, as in the authors' code.
 */
#ifndef MLC_METHODS_SGM_SGM_H
#define MLC_METHODS_SGM_SGM_H

#include "methods/method.h"
#include "methods/sgm/options.h"

extern const MlcMethod mlc_sgm_method;

bool mlc_fit_sgm(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
