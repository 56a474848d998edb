/* A case file holds what PyTorch computed, as safetensors. test/reference writes them. */
#ifndef MLC_TEST_CASE_FILE_H
#define MLC_TEST_CASE_FILE_H

#include "base/lists.h"
#include "harness.h"
#include "nn/autograd/gradients.h"
#include "nn/hf/safetensors.h"

/* A tensor of this shape in a new block; or NULL, with an error. */
float *load_tensor(MlcArena *arena, const MlcSafetensors *tensors, const char *name,
                   MlcShape shape);

typedef struct CaseFile {
    MlcArena *arena;
    MlcSafetensors tensors;
} CaseFile;

/* A missing file or tensor ends the test. */
CaseFile open_case_file(MlcArena *arena, const MlcFolder *folder, const char *name);

const float *case_floats(const CaseFile *file, const char *name, size_t *count);
float case_number(const CaseFile *file, const char *name);

/* Whole numbers are stored as floats too. */
const uint32_t *case_counts(const CaseFile *file, const char *name, size_t *count);

/* The ids are the tensor NAME, and the lists' starts the tensor NAME.starts. */
MlcLists case_lists(const CaseFile *file, const char *name);

/* An environment variable, by which test/reference names a fresh case; or NULL. */
const char *case_setting(const char *name);

/* The length of the difference, as a share of the expected length. */
double relative_error(const float *actual, const float *expected, size_t count);

/* A case holds gradients under the weights' names, so they load as a pretrained model does. */
const MlcFolder *gradients_as_weights(MlcArena *arena, const MlcFolder *hf, const MlcFolder *cases,
                                      const char *name);

/* Those of the first count weights, with the values of a network that was loaded from that. */
void compare_gradients(MlcGradients *gradients, const MlcWeights *weights,
                       const MlcWeights *expected, size_t count);

#endif
