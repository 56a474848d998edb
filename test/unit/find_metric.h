#ifndef MLC_TEST_FIND_METRIC_H
#define MLC_TEST_FIND_METRIC_H

#include "harness.h"
#include "labels/metrics.h"

/* A missing metric ends the test. */
double metric(const MlcMetrics *metrics, const char *name);

#endif
