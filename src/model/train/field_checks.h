/*
 * Finds the fields that would make a model look better on its rows than it is in use, as to_jsonb
 * of a whole row brings them, and names each in a notice.
 *
 * - A key is left out. Where rows were entered label by label, it would seem to tell them apart.
 * - A copy of the labels is left out, since a row that needs labels has none.
 * - Any other field that decides the labels may be a sound one, so it is only flagged.
 */
#ifndef MLC_MODEL_TRAIN_FIELD_CHECKS_H
#define MLC_MODEL_TRAIN_FIELD_CHECKS_H

#include "model/data/row_store.h"
#include "model/train/schema_fit.h"

/* The store's rows are still objects. A field that is left out gets a weight of 0. */
bool mlc_check_fields(const MlcRowStore *store, MlcSchemaDraft *draft);

#endif
