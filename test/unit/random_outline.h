/* Random taxonomies with awkward names, and their outlines. */
#ifndef MLC_TEST_RANDOM_OUTLINE_H
#define MLC_TEST_RANDOM_OUTLINE_H

#include "methods/hia_t5/outline.h"
#include "lettered_labels.h"

/* The outlines use the tokens below this, and end with token 1. */
#define OUTLINE_TOKENS 20
#define MOST_OUTLINE_NODES 16

extern const MlcPunctuation test_punctuation;

typedef struct RandomOutline {
    MlcHierarchy nodes;
    MlcOutlinePlan plan;
    MlcOutline outline;
} RandomOutline;

/*
 * Nodes may have several parents or none. Names are drawn from so few tokens that many are equal
 * or a prefix of another; some are empty, or hold separators or digits. Rows carry any labels.
 */
RandomOutline *random_outline(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                              uint32_t length_limit);

/* The letters as tokens. */
MlcList tokens_of(MlcArena *arena, const MlcOutline *outline, MlcList letters);

/* Ends the test unless the tokens spell terms, each once and after all its parents. */
MlcList read_valid_paths(MlcArena *arena, const MlcOutline *outline, MlcList tokens);

#endif
