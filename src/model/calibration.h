/*
 * Turns raw scores into probabilities, and holds the cut-offs that turn those into tags.
 *
 * The log odds are a rising function of the raw score, so no ranking changes. It blends two
 * readings of that score: as a probability, which suits the network and generating methods, and as
 * a cubed hinge loss, which suits the rankers.
 */
#ifndef MLC_MODEL_CALIBRATION_H
#define MLC_MODEL_CALIBRATION_H

#include "base/candidate.h"

/* Cut-offs are stored for each whole percent of precision. */
#define MLC_PRECISION_STEPS 100

/* Above any score. */
#define MLC_UNREACHABLE_CUT_OFF 2.0F

/* The section "calibration". */
typedef struct MlcCalibration {
    float odds_slope, margin_slope, offset;
    float cut_off; /* the one that is best for F1 */
    float precision_cut_offs[MLC_PRECISION_STEPS + 1];
} MlcCalibration;

bool mlc_calibration_is_valid(const MlcCalibration *calibration);

float mlc_log_score_of_odds(float log_odds);
float mlc_odds_of_log_score(float log_score);

float mlc_calibrate(const MlcCalibration *calibration, float log_score);

/* A held-out candidate's score, and whether it was right. */
typedef struct MlcVerdict {
    float log_score;
    bool is_right;
} MlcVerdict;

/* Sets the slopes and the offset, from raw scores. The network's are never margins. */
bool mlc_fit_calibration(MlcRun *run, const MlcVerdict *verdicts, size_t count, bool may_be_margins,
                         MlcCalibration *calibration);

/* Sets the cut-offs, from final scores. true_labels counts those that were no candidate too. */
bool mlc_fit_cut_offs(MlcRun *run, const MlcVerdict *verdicts, size_t count, uint64_t true_labels,
                      MlcCalibration *calibration);

/* The highest precision that some cut-off holds. */
double mlc_highest_precision(const MlcCalibration *calibration);

#endif
