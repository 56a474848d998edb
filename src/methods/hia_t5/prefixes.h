/*
 * The tree of all the sequences that a grammar allows, grown where a search goes. A sequence
 * writes a node only after all its parents, and in the grammar's order, so never twice. A node
 * that needs a child gets one, unless the length limit comes first.
 */
#ifndef MLC_METHODS_HIA_T5_PREFIXES_H
#define MLC_METHODS_HIA_T5_PREFIXES_H

#include "methods/hia_t5/grammar.h"

/* The nodes of a prefix, from the last back. */
typedef struct MlcWritten {
    const struct MlcWritten *previous;
    uint32_t node;
} MlcWritten;

typedef struct MlcPrefix {
    struct MlcPrefix *parent; /* NULL for the root, which is empty */
    uint32_t length, symbol;  /* its last; the root's counts as MLC_NEXT_LEVEL */

    const MlcWritten *written; /* those that a separator has ended */
    MlcList level;             /* the nodes of this level that may still be written, ascending */
    MlcList nodes;    /* those that may be next, and start with the symbols since the separator */
    uint32_t matched; /* the count of those symbols */
    float prior;      /* what prob would be if the nodes' frequencies were all there was to know */

    struct MlcPrefix *choices; /* one for each symbol that may follow; NULL until it is expanded */
    uint32_t choice_count;

    /* The rest is the decoder's. */
    float prob;    /* of its symbol among its parent's choices: above 0; at first 1 */
    uint32_t slot; /* at first MLC_NO_ID */
} MlcPrefix;

typedef MLC_VECTOR(MlcPrefix *) MlcPrefixes;

static inline bool mlc_list_prefix(MlcArena *arena, MlcPrefixes *list, MlcPrefix *prefix)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    return MLC_PUSH(arena, list, prefix);
}

/* Start it as (MlcPrefixTree){.arena = ..., .grammar = ...}. Releasing that arena ends it. */
typedef struct MlcPrefixTree {
    MlcArena *arena;
    const MlcGrammar *grammar;
    MlcPrefix root;

    MlcPool pool;
    MlcIds counts; /* by symbol; all zero between calls */
    MlcIds ids;
} MlcPrefixTree;

bool mlc_start_prefix_tree(MlcPrefixTree *tree);

/* Gives a prefix its choices, unless it has them. Only one that ends in MLC_END has none. */
bool mlc_expand_prefix(MlcPrefixTree *tree, MlcPrefix *prefix);

/* Follows the symbols that have no alternative, up to a branch point or an end. NULL on failure. */
MlcPrefix *mlc_follow_forced(MlcPrefixTree *tree, MlcPrefix *prefix);

/* An expanded prefix's choice of this symbol, or NULL. */
MlcPrefix *mlc_choice_of(const MlcPrefix *prefix, uint32_t symbol);

/* Extends a set of labels' nodes, given as a flag for each, to all their ancestors. */
void mlc_allow_ancestors(const MlcGrammar *grammar, bool *is_allowed);

/* Whether a sequence of allowed nodes can take this choice, given that it came to the parent. */
bool mlc_is_allowed_choice(const MlcPrefix *choice, const bool *is_allowed);

#endif
