/* T5s from pretrained model folders. A failure ends the test. */
#ifndef MLC_TEST_LOADED_T5_H
#define MLC_TEST_LOADED_T5_H

#include "harness.h"
#include "nn/models/t5.h"
#include "tiny_pretrained.h"

/* The weights are f32 rows. NULL, with the context's error, if the pretrained model is refused. */
MlcT5 *try_loading_t5(MlcArena *arena, const MlcFolder *folder);
MlcT5 *load_t5(MlcArena *arena, const MlcFolder *folder);

/* Sets copy to one that has been written to an image and opened again. */
void reopen_t5(MlcArena *arena, const MlcT5 *t5, MlcPrecision precision, MlcT5 *copy);

/* Makes trainable the weights that mlc_list_tuned_t5 lists, and returns them. */
MlcWeights tune_t5(MlcArena *arena, MlcT5 *t5, uint32_t top_layers);

#endif
