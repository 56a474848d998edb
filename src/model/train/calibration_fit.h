/* Fits the parts of a calibration, in this order, on any number of held-out rows. */
#ifndef MLC_MODEL_TRAIN_CALIBRATION_FIT_H
#define MLC_MODEL_TRAIN_CALIBRATION_FIT_H

#include "model/rerank/calibration.h"
#include "model/train/holdout.h"

/*
 * How far the names of labels that are not rare raise the log likelihood, for each true label.
 * is_single_label must be set.
 */
bool mlc_judge_names(MlcContext *ctx, const MlcHeldOutRows *rows, const MlcCalibration *calibration,
                     double *gain);

/* Sets the weights and the coverage. */
bool mlc_fit_weights(MlcContext *ctx, const MlcHeldOutRows *rows, MlcCalibration *calibration);

/* Fits each half on its rows. It can fail to be valid. */
bool mlc_fit_reranker(MlcContext *ctx, const MlcHeldOutRows *rows, uint64_t seed,
                      MlcReranker *reranker);

/* The half that never saw a row. */
const MlcRerankerHalf *mlc_other_half(const MlcReranker *reranker, size_t row);

/* Sets the corrections. gain is how far the reranker raised the rows' log likelihood. */
bool mlc_fit_corrections(MlcContext *ctx, const MlcHeldOutRows *rows, const MlcReranker *reranker,
                         MlcCalibration *calibration, double *gain);

#endif
