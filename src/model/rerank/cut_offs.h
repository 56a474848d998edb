/* The scores from which labels are given as tags. */
#ifndef MLC_MODEL_RERANK_CUT_OFFS_H
#define MLC_MODEL_RERANK_CUT_OFFS_H

#include "base/candidate.h"

/* Cut-offs are stored for each whole percent of precision. */
#define MLC_PRECISION_STEPS 100

typedef struct MlcCutOffs {
    float for_f1;
    float for_precision[MLC_PRECISION_STEPS + 1]; /* above 1 where none holds it */
} MlcCutOffs;

bool mlc_cut_offs_are_valid(const MlcCutOffs *cut_offs);

/* A held-out candidate's score, and whether it was right. */
typedef struct MlcScoredLabel {
    float log_score;
    bool is_right;
} MlcScoredLabel;

/* Fewer held-out labels than this cannot show a precision of 0.9, even with no wrong tag. */
#define MLC_FEWEST_HELD_OUT_LABELS 25

/*
 * true_labels counts those that were no candidate too. With too few, the cut-off for a precision is
 * that precision itself: the scores are taken at their word.
 */
bool mlc_fit_cut_offs(MlcContext *ctx, const MlcScoredLabel *scored, size_t count,
                      uint64_t true_labels, MlcCutOffs *cut_offs);

/* The highest precision that some cut-off holds. */
double mlc_highest_precision(const MlcCutOffs *cut_offs);

#endif
