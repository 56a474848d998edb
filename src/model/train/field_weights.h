/*
 * Chooses the fields' weights, with small linear models on a sample of the rows, which are compared
 * on held-out rows by the reciprocal rank of the first true label.
 *
 * A field starts with what it gains alone, against the best field's gain. That overrates one that
 * repeats another, so the heaviest are then halved and doubled in turn, and move towards the
 * better.
 */
#ifndef MLC_MODEL_TRAIN_FIELD_WEIGHTS_H
#define MLC_MODEL_TRAIN_FIELD_WEIGHTS_H

#include "model/data/row_store.h"
#include "model/train/schema_fit.h"

/* By the rows outside fold, or by all. A weight of 0 stays, and the heaviest becomes 1. */
bool mlc_weigh_fields(const MlcRowStore *store, uint8_t fold, const MlcTrainOptions *options,
                      MlcSchemaDraft *draft);

#endif
