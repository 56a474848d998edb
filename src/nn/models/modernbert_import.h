/* What sets a ModernBERT folder apart from the other encoders'. */
#ifndef MLC_NN_MODELS_MODERNBERT_IMPORT_H
#define MLC_NN_MODELS_MODERNBERT_IMPORT_H

#include "nn/models/encoder.h"

/* Sets a declared encoder's rotary shape, and finds all its weights but the pooler's. */
bool mlc_load_modernbert(MlcHfFolder *hf, MlcEncoder *encoder);

#endif
