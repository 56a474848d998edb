/* A case file holds what PyTorch computed, as safetensors. test/reference writes them. */
#ifndef MLC_TEST_CASE_FILE_H
#define MLC_TEST_CASE_FILE_H

#include "base/lists.h"
#include "harness.h"
#include "nn/safetensors.h"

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

#endif
