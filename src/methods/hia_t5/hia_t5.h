/* The method hia_t5: a T5 that writes a text's labels by name, level by level. */
#ifndef MLC_METHODS_HIA_T5_HIA_T5_H
#define MLC_METHODS_HIA_T5_HIA_T5_H

#include "methods/hia_t5/options.h"
#include "methods/method.h"

extern const MlcMethod mlc_hia_method;

bool mlc_fit_hia(const MlcFitRequest *request, MlcImageWriter *writer);

#endif
