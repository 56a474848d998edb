/*
 * Reads a pretrained model's settings and weights from a Hugging Face folder. This code knows the
 * files, and nn/models knows what each architecture calls its parts.
 *
 * A model's importer reads its shape from config.json, declares its weights, checks that they will
 * fit in memory, and then fills each by name. Tensors come from safetensors files (safetensors.h),
 * one at a time, and are widened to f32. Pickled weights are never read, since they are programs.
 *
 * All that a folder holds is untrusted. Each setting has bounds, a tensor must have the declared
 * shape before memory is taken for it, and each value must be finite.
 */
#ifndef MLC_NN_HF_FOLDER_H
#define MLC_NN_HF_FOLDER_H

#include "base/files.h"
#include "nn/ops/layers.h"
#include "nn/ops/norm.h"

typedef struct MlcHfFolder MlcHfFolder;

/* The weights that it loads live in arena. Close it before releasing that. NULL on failure. */
MlcHfFolder *mlc_open_hf_folder(MlcArena *arena, const MlcFolder *folder);
void mlc_close_hf_folder(MlcHfFolder *hf);

/*
 * Keys of config.json. Where one is missing or null, *value stays as it is, so set the default
 * first. A count whose default is below its least value is required.
 */
bool mlc_config_count(MlcHfFolder *hf, const char *key, uint32_t least, uint32_t most,
                      uint32_t *value);
bool mlc_config_number(MlcHfFolder *hf, const char *key, float least, float most, float *value);
bool mlc_config_flag(MlcHfFolder *hf, const char *key, bool *value);

/* For a flag that is supported only while it is off. */
bool mlc_config_forbid(MlcHfFolder *hf, const char *key);

/* The place of a string among choices, which end with NULL. A default past them is required. */
bool mlc_config_choice(MlcHfFolder *hf, const char *key, const char *const *choices,
                       uint32_t *value);

/* Fails at once unless there is memory to load the declared weights and make their image. */
bool mlc_expect_weights(const MlcWeights *weights);

/* Tensors are found with or without this before their names, such as "bert.". */
void mlc_set_model_prefix(MlcHfFolder *hf, const char *prefix);

/* What comes before the names in the calls that follow, such as "encoder.layer.3.". */
void mlc_set_scope(MlcHfFolder *hf, const char *format, ...) MLC_PRINTF(2, 3);

bool mlc_folder_has_weight(MlcHfFolder *hf, const char *name);

/*
 * Fills a declared weight from tensors that each hold an equal part of its rows, or where it has
 * one row, of its columns. A tensor's axes after the first count as one. The names end with NULL.
 */
bool mlc_load_weight(MlcHfFolder *hf, MlcWeight *weight, const char *const *names);
#define MLC_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The same from tensors that hold their parts transposed. */
bool mlc_load_transposed(MlcHfFolder *hf, MlcWeight *weight, const char *const *names);

/* These add ".weight" to each name, and ".bias" where one is declared. */
bool mlc_load_linear(MlcHfFolder *hf, MlcLinear *layer, const char *const *names);
bool mlc_load_norm(MlcHfFolder *hf, MlcNorm *norm, const char *name);

#endif
