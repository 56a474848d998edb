/*
 * Distillation with hard labels: a stored model tags the unlabelled texts, which become rows.
 *
 * A teacher that has learnt a held-out row passes that row's labels on through the texts around
 * it. So the given rows that it knows are marked, and folds.h keeps them from being measured.
 */
#ifndef MLC_MODEL_TRAIN_TEACHER_H
#define MLC_MODEL_TRAIN_TEACHER_H

#include "labels/relabel.h"
#include "model/data/row_store.h"
#include "model/example.h"

/* All that it points to is in place until training ends. */
typedef struct MlcTeacher {
    const void *image; /* verified, and with labels */
    size_t bytes;
    MlcRelabellings relabellings;
    MlcLearntExamples examples;
} MlcTeacher;

/*
 * Takes the store's unlabelled texts. One for which a single-label teacher has no tag counts as
 * skipped.
 */
bool mlc_teach(MlcRowStore *store, const MlcTeacher *given, MlcSpan span);

#endif
