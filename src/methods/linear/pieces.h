/* Decides whether a linear model uses pieces of words. */
#ifndef MLC_METHODS_LINEAR_PIECES_H
#define MLC_METHODS_LINEAR_PIECES_H

#include "methods/linear/options.h"

bool mlc_choose_pieces(MlcContext *ctx, const MlcFitRequest *request, bool *uses_pieces);

/* As with requests and product names. Such rows usually get pieces. */
bool mlc_has_short_texts_and_few_labels(const MlcDataset *data);

/* The options for a model with pieces, or for one without. */
MlcLinearOptions mlc_settle_pieces(const MlcLinearOptions *given, bool uses_pieces);

#endif
