/* An imported checkpoint: a tokenizer and a network, without labels. */
#ifndef MLC_METHODS_PRETRAINED_H
#define MLC_METHODS_PRETRAINED_H

#include "base/files.h"
#include "methods/method.h"

/*
 * Reads a Hugging Face folder, and adds one member's sections, all but "method". It first checks
 * the memory limit against the peak, which is twice the f32 weights with mlc_finish_image's copy.
 */
bool mlc_import_folder(const MlcFolder *folder, MlcImageWriter *writer);

/* It has only open, read and embed, and is not among mlc_methods. */
extern const MlcMethod mlc_pretrained_method;

#endif
