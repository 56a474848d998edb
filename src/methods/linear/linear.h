/* The linear method: XR-Linear (Yu et al., PECOS, JMLR 2022) on TF-IDF features. */
#ifndef MLC_METHODS_LINEAR_LINEAR_H
#define MLC_METHODS_LINEAR_LINEAR_H

#include "methods/linear/options.h"
#include "methods/method.h"

#define MLC_MAX_TREES 16

/* The section "linear". */
typedef struct MlcLinearHeader {
    uint32_t tree_count;
    uint32_t loss;
    uint32_t beam;
} MlcLinearHeader;

extern const MlcMethod mlc_linear_method;

bool mlc_fit_linear(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
