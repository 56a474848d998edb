/*
 * Finds the labels that are most likely to be wrong or missing, by confident learning (Northcutt
 * et al., JAIR 2021) on out-of-fold scores.
 *
 * - A row's label is wrong if its score is far below the usual one of that label's other rows. So
 *   a label that is too rare to learn is not suspect for that alone.
 * - It is also wrong if copies of the text lack it, and the scores do not take its side.
 * - A label is missing if it is likely, and is no ancestor of one that the row has. Where rows have
 *   one label each, a wrong label is reported alone.
 */
#ifndef MLC_MODEL_REVIEW_SUSPECTS_H
#define MLC_MODEL_REVIEW_SUSPECTS_H

#include "model/predict/model.h"
#include "model/train/train.h"

typedef struct MlcSuspect {
    MlcText id, text, label;
    bool is_missing;
    double score; /* from 0 to 1 */
} MlcSuspect;

typedef struct MlcSuspectSearch MlcSuspectSearch;

/* Whether all the model's members can be trained again for each fold. */
bool mlc_is_quick_to_train(const MlcModel *model);

/*
 * The trainer is new, is not neural, and has its pretrained models. It gets the model's hierarchy
 * and relabellings. The model has labels.
 */
MlcSuspectSearch *mlc_suspect_search_create(MlcArena *arena, MlcTrainer *trainer,
                                            const MlcModel *model);

/* Copies what it needs. The split is ignored, and the id may have no bytes. */
bool mlc_suspect_search_add(MlcSuspectSearch *search, const MlcRow *row, MlcText id);

/* At most n, the likeliest first. Like training, it starts threads. */
bool mlc_suspect_search_finish(MlcSuspectSearch *search, uint64_t n, const MlcSuspect **suspects,
                               size_t *count);

#endif
