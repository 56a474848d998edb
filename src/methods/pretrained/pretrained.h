/*
 * A pretrained model: a tokenizer and a transformer from a Hugging Face folder, without labels.
 *
 * Importing compiles the tokenizer, loads the weights and any sentence-transformers modules, and
 * stores them as the one member of an ordinary model image, in f32. So it is cached, dumped and
 * exported like any other model, and nothing reads the folder again.
 *
 * Its sections are those that a trained xtransformer or hia_t5 member has for the same parts. A
 * method that is given the option "pretrained" opens them through MlcFitRequest.pretrained, and
 * copies what it keeps. By itself a pretrained model can only embed texts.
 */
#ifndef MLC_METHODS_PRETRAINED_H
#define MLC_METHODS_PRETRAINED_H

#include "base/files.h"
#include "methods/method.h"

/*
 * Reads a Hugging Face folder, and adds one member's sections, all but "method". It first checks
 * the memory limit against the peak. The weights' values are read only by mlc_finish_image, so the
 * folder must last until then.
 */
bool mlc_import_folder(const MlcFolder *folder, MlcImageWriter *writer);

/* It has only open, read and embed, and is not among mlc_methods. */
extern const MlcMethod mlc_pretrained_method;

#endif
