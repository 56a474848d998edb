/*
 * The tree of all the sequences that an outline allows, grown where a search goes. A sequence
 * writes a term only after all its parents, and in the outline's order, so never twice. A term
 * that needs a child gets one, unless the length limit comes first.
 */
#ifndef MLC_METHODS_HIA_T5_PREFIXES_H
#define MLC_METHODS_HIA_T5_PREFIXES_H

#include "methods/hia_t5/outline.h"

/* The terms of a prefix, from the last back. */
typedef struct MlcWritten {
    const struct MlcWritten *previous;
    uint32_t term;
} MlcWritten;

typedef struct MlcPrefix {
    struct MlcPrefix *parent; /* NULL for the root, which is empty */
    uint32_t length, letter;  /* its last; the root's counts as MLC_BETWEEN */

    const MlcWritten *written; /* those that a separator has ended */
    MlcList level;             /* the terms of this level that may still be written, ascending */
    MlcList terms;  /* those that may be next, and start with the letters since the separator */
    uint32_t spelt; /* the count of those letters */
    float prior;    /* what chance would be if the terms' shares were all there was to know */

    struct MlcPrefix *choices; /* one for each letter that may follow; NULL until it is expanded */
    uint32_t choice_count;

    /* The rest is the decoder's. */
    float chance;  /* of its letter among its parent's choices: above 0; at first 1 */
    uint32_t slot; /* at first MLC_NO_ID */
} MlcPrefix;

typedef MLC_VECTOR(MlcPrefix *) MlcPrefixes;

static inline bool mlc_list_prefix(MlcArena *arena, MlcPrefixes *list, MlcPrefix *prefix)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    return MLC_PUSH(arena, list, prefix);
}

/* Start it as (MlcPrefixTree){.arena = ..., .outline = ...}. Releasing that arena ends it. */
typedef struct MlcPrefixTree {
    MlcArena *arena;
    const MlcOutline *outline;
    MlcPrefix root;

    MlcPool pool;
    MlcIds counts; /* by letter; all zero between calls */
    MlcIds ids;
} MlcPrefixTree;

bool mlc_plant_prefixes(MlcPrefixTree *tree);

/* Gives a prefix its choices, unless it has them. Only one that ends in MLC_END has none. */
bool mlc_expand_prefix(MlcPrefixTree *tree, MlcPrefix *prefix);

/* Follows the letters that have no alternative, up to a fork or an end. NULL on failure. */
MlcPrefix *mlc_follow_forced(MlcPrefixTree *tree, MlcPrefix *prefix);

/* An expanded prefix's choice of this letter, or NULL. */
MlcPrefix *mlc_choice_of(const MlcPrefix *prefix, uint32_t letter);

/* Extends a set of labels' terms, given as a flag for each, to all their ancestors. */
void mlc_open_ancestors(const MlcOutline *outline, bool *is_open);

/* Whether a sequence of open terms can take this choice, given that it came to the parent. */
bool mlc_is_open_choice(const MlcPrefix *choice, const bool *is_open);

#endif
