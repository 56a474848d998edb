/* Decides whether a linear model uses pieces of words. */
#ifndef MLC_METHODS_LINEAR_PIECES_H
#define MLC_METHODS_LINEAR_PIECES_H

#include "methods/linear/options.h"

bool mlc_choose_pieces(MlcContext *ctx, const MlcFitRequest *request, bool *uses_pieces);

#endif
