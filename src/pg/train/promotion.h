/* Whether a new version becomes the active one, by the option "promote". */
#ifndef MLC_PG_TRAIN_PROMOTION_H
#define MLC_PG_TRAIN_PROMOTION_H

#include "pg/catalog/catalog.h"
#include "pg/train/train.h"

#pragma GCC visibility push(hidden)

/* The key in a version's metrics that says why training did not make it active. */
#define NOT_PROMOTED_KEY "not_promoted"

/* That reason, as a sentence, or NULL to make it active. row is NULL for a new model. */
const char *reason_not_to_promote(Training *training, const ModelRow *row);

#pragma GCC visibility pop

#endif
