/* Measures how far a trained network keeps to the hierarchy by itself. */
#ifndef MLC_METHODS_HIA_T5_AUDIT_H
#define MLC_METHODS_HIA_T5_AUDIT_H

#include "base/parallel.h"
#include "methods/hia_t5/loss.h"

/*
 * Adds two figures to the history, from at most this many rows, evenly spread over the range.
 *
 * attention_on_path: the fraction of the decoder's self-attention that lies on the path mask, as it
 * reads the true sequences; a mean over tokens, heads and layers.
 * invalid_paths: the fraction of the names in greedy sequences without the constraint that are no
 * label's, or are a label's whose parent is missing. It is NaN for a constrained network, which
 * has never had to learn that.
 */
bool mlc_audit_hia(MlcContext *ctx, const MlcHiaLossData *loss_data, MlcRange rows, size_t most,
                   MlcSpan span, MlcHistory *history);

#endif
