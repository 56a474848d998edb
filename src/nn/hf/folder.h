/*
 * Reads a pretrained model's settings and weights from a Hugging Face folder. This code knows the
 * files, and nn/models knows what each architecture calls its parts.
 *
 * A model's importer reads its shape from config.json, declares its weights, checks that they will
 * fit in memory, and then finds each by name. That only gives a weight its source. Tensors are read
 * from safetensors files one at a time, as the image is finished, so that memory holds them once.
 * Pickled weights are never read, since they are programs.
 *
 * All that a folder holds is untrusted. Each setting has bounds, a tensor must have the declared
 * shape before memory is taken for it, and each value must be finite.
 */
#ifndef MLC_NN_HF_FOLDER_H
#define MLC_NN_HF_FOLDER_H

#include "nn/hf/config.h"
#include "nn/hf/safetensors.h"
#include "nn/ops/layers.h"
#include "nn/ops/norm.h"

typedef struct MlcHfFolder {
    MlcArena *arena;
    MlcConfig config;
    MlcSafetensors tensors;
    const char *prefix;
    char scope[128];
} MlcHfFolder;

/* The weights' sources live in arena, and outlast closing the folder. NULL on failure. */
MlcHfFolder *mlc_open_hf_folder(MlcArena *arena, const MlcFolder *folder);

/* The same for a subfolder with a config.json and a model.safetensors. */
MlcHfFolder *mlc_open_hf_subfolder(MlcArena *arena, const MlcFolder *folder, const char *name);

void mlc_close_hf_folder(MlcHfFolder *hf);

/* Fails at once unless there is memory to load the declared weights and make their image. */
bool mlc_expect_weights(const MlcWeights *weights);

/* Tensors are found with or without this before their names, such as "bert.". */
void mlc_set_model_prefix(MlcHfFolder *hf, const char *prefix);

/* What comes before the names in the calls that follow, such as "encoder.layer.3.". */
void mlc_set_scope(MlcHfFolder *hf, const char *format, ...) MLC_PRINTF(2, 3);

bool mlc_folder_has_weight(MlcHfFolder *hf, const char *name);

/*
 * Points a declared weight at up to three tensors that each hold an equal part of its rows, or
 * where it has one row, of its columns. A tensor's axes after the first count as one. The names end
 * with NULL.
 */
bool mlc_load_weight(MlcHfFolder *hf, MlcWeight *weight, const char *const *names);

/* The same from tensors that hold their parts transposed. */
bool mlc_load_transposed(MlcHfFolder *hf, MlcWeight *weight, const char *const *names);

/* The same from some of the rows of one tensor. */
bool mlc_load_slice(MlcHfFolder *hf, MlcWeight *weight, const char *name, uint32_t first_row,
                    uint32_t all_rows);

/* These add ".weight" to each name, and ".bias" where one is declared. */
bool mlc_load_linear(MlcHfFolder *hf, MlcLinear *layer, const char *const *names);
bool mlc_load_norm(MlcHfFolder *hf, MlcNorm *norm, const char *name);

#endif
