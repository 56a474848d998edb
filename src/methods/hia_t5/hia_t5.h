/*
 * The method hia_t5: PAMM-HiA-T5 (Huang et al., arXiv 2109.08585). A T5 is fine-tuned to write a
 * text's labels by name, one level of the taxonomy after another.
 *
 * Training (fit.c) tokenizes the labels' names (tokenize.h), and builds the grammar that gives each
 * set of labels one target sequence (grammar.h). The loss (loss.h) is cross-entropy, plus the
 * attention that strays from each token's path in the taxonomy. Attention itself is never masked.
 *
 * Prediction (hia_t5.c) encodes the text once (decoder.h), and searches (search.h) the tree of the
 * prefixes that the grammar allows (prefixes.h). Generating returns the sequences found. Scores are
 * the labels' marginal probabilities, estimated from a search that is always constrained
 * (marginals.h), and give better tags than the best sequence does.
 *
 * The defaults depart from the paper. Decoding is constrained, in training too, and the logits
 * start from the labels' frequencies, so that the network learns only what the text adds. The
 * output layer keeps only the labels' tokens, the decoder only two layers, and the encoder's lower
 * layers are frozen, all for speed. Steps are relative (nn/train/optimiser.h). The path loss has a
 * hundredth of the weight, because in a short run it slows the learning of the labels. Even under
 * the paper's preset, it is weighed by the mean length of all targets, not of a batch's.
 */
#ifndef MLC_METHODS_HIA_T5_HIA_T5_H
#define MLC_METHODS_HIA_T5_HIA_T5_H

#include "methods/hia_t5/parts.h"
#include "methods/method.h"

extern const MlcMethod mlc_hia_method;

bool mlc_fit_hia(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
