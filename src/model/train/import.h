/* A pretrained model is a model of one member and no labels, which only reads and embeds text. */
#ifndef MLC_MODEL_TRAIN_IMPORT_H
#define MLC_MODEL_TRAIN_IMPORT_H

#include "base/files.h"

/* The verified image of a Hugging Face folder, in arena. */
const uint8_t *mlc_pretrained_image(MlcArena *arena, const MlcFolder *folder, size_t *bytes);

#endif
