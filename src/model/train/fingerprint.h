/* Tells one fit's input from another's, so that a fit resumes only its own work. */
#ifndef MLC_MODEL_TRAIN_FINGERPRINT_H
#define MLC_MODEL_TRAIN_FINGERPRINT_H

#include "methods/method.h"

/* Mixes the method and the request's rows, options and seed into hash. */
bool mlc_fingerprint(MlcContext *ctx, const MlcMethod *method, const MlcFitRequest *request,
                     uint64_t *hash);

#endif
