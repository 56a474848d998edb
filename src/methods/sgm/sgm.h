/* The method sgm: labels as a sequence, from a network that is trained from scratch. */
#ifndef MLC_METHODS_SGM_SGM_H
#define MLC_METHODS_SGM_SGM_H

#include "methods/method.h"
#include "methods/sgm/options.h"

extern const MlcMethod mlc_sgm_method;

bool mlc_fit_sgm(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
