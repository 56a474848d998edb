/* Measures a model on the test rows of a training. */
#ifndef MLC_MODEL_EVAL_TESTING_H
#define MLC_MODEL_EVAL_TESTING_H

#include "labels/relabel.h"
#include "labels/metrics.h"
#include "model/data/row_store.h"

/* The store must have test rows. The metrics live in its arena. */
bool mlc_measure_test_rows(const MlcRowStore *store, const void *verified_image, size_t bytes,
                           MlcRelabellings relabellings, MlcSpan span, MlcMetrics *metrics);

#endif
