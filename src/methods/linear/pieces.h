/* Decides whether a linear model uses pieces of words. */
#ifndef MLC_METHODS_LINEAR_PIECES_H
#define MLC_METHODS_LINEAR_PIECES_H

#include "methods/linear/options.h"

/*
 * The request's options, with a piece_weight of 0 where pieces are not to be used. NULL on failure.
 * The first fit decides for the later ones, since they share one calibration.
 */
const MlcLinearOptions *mlc_settle_pieces(MlcArena *arena, const MlcFitRequest *request);

#endif
