/*
 * Tiny Hugging Face models with random weights, which transformers loads too. Their tokenizers
 * spell out words by letters and digits. test/tools/write_checkpoints.c writes them for other
 * tests.
 */
#ifndef MLC_TEST_TINY_PRETRAINED_H
#define MLC_TEST_TINY_PRETRAINED_H

#include "base/files.h"

#define TINY_WIDTH 16
#define TINY_LAYERS 2
#define TINY_POSITIONS 64

/* The model types in the order of MlcFamily, and then NULL. */
extern const char *const tiny_model_types[];

/* The original T5 and the gated one, which serve as model types too, and then NULL. */
extern const char *const tiny_t5_types[];

/*
 * Another model type: the BERT with sentence-transformers' modules. It reads TINY_LIMIT tokens that
 * start with the prompt "q1 ", and has max pooling, a Dense layer with tanh, and Normalize.
 */
#define TINY_SENTENCE_TYPE "sentence-bert"
#define TINY_LIMIT 12
#define TINY_DENSE_WIDTH 10

/* Only the model type must be set. Every way of storing holds the same values exactly. */
typedef struct TinyPretrained {
    const char *model_type;
    uint64_t seed;
    const char *storage; /* "F32", which is the default, "F16" or "BF16" */
    bool is_sharded;
    bool has_prefix;       /* such as "bert." */
    bool has_greek_norms;  /* gamma and beta */
    const char *settings;  /* a JSON object that overrides config.json, but changes no tensor */
    const char *leave_out; /* the tensors whose names hold this */
} TinyPretrained;

/* A folder in memory. A failure ends the program. */
MlcFolder make_tiny_pretrained(MlcArena *arena, TinyPretrained tiny);

/* A copy in which a file has these contents, with ' for ", or is missing where they are NULL. */
MlcFolder with_file(MlcArena *arena, MlcFolder folder, const char *name, const char *contents);

/* Writes such a folder to disk, and makes any directories that are missing. */
bool save_folder(const MlcFolder *folder, const char *path);

#endif
