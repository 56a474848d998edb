/* What a label for one row would be worth, before the row is compared with others. */
#ifndef MLC_MODEL_REVIEW_WORTH_H
#define MLC_MODEL_REVIEW_WORTH_H

#include "model/predict/model.h"
#include "model/review/coverage.h"
#include "model/review/text_sample.h"

/*
 * Sets rows [count]. A row weighs more if the model is unsure of it, or gives it a label that has
 * few rows, and nothing if it is junk. Its group is that label or its best one, or else the
 * number of labels.
 */
bool mlc_weigh_texts(MlcModel *model, const MlcKeyedText *texts, size_t count, MlcCoveredRow *rows);

#endif
