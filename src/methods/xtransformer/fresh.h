/* A tokenizer and an untrained encoder, for training without a checkpoint. */
#ifndef MLC_METHODS_XTRANSFORMER_FRESH_H
#define MLC_METHODS_XTRANSFORMER_FRESH_H

#include "methods/xtransformer/options.h"

/* tokenizer is set to an image of its sections. The encoder's weights are only declared. */
bool mlc_make_fresh_matcher(MlcArena *arena, const MlcDataset *data, const MlcXtOptions *options,
                            MlcImageReader *tokenizer, MlcXtMatcher *matcher);

#endif
