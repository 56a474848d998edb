/* Loads an encoder from a Hugging Face checkpoint. */
#ifndef MLC_NN_MODELS_ENCODER_IMPORT_H
#define MLC_NN_MODELS_ENCODER_IMPORT_H

#include "nn/hf/folder.h"
#include "nn/models/encoder.h"

/* Give it the checkpoint's arena. A pooler that the checkpoint lacks gets fresh values. */
bool mlc_load_encoder(MlcArena *arena, MlcHfFolder *checkpoint, MlcFamily family,
                      MlcEncoder *encoder);

#endif
