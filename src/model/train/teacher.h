/*
 * Distillation with hard labels: a stored model tags the unlabelled texts, which become rows.
 *
 * A teacher that has learnt a held-out row passes that row's labels on through the texts around
 * it. So the given rows that it knows are marked, and folds.h keeps them from being measured.
 */
#ifndef MLC_MODEL_TRAIN_TEACHER_H
#define MLC_MODEL_TRAIN_TEACHER_H

#include "model/data/row_store.h"

/*
 * Takes the store's unlabelled texts. One for which a single-label teacher has no guess counts as
 * skipped. The image is verified, and has labels.
 */
bool mlc_teach(MlcRowStore *store, const void *image, size_t bytes, MlcSpan span);

#endif
