/*
 * An outline says how a set of labels is written as one sequence of tokens (Huang et al., 2021):
 * the labels and their ancestors by name, breadth first, with "_" within a level and "/" between
 * levels.
 *
 *     food _ bikes / bread _ cheese _ tyres / rye <end>
 *
 * What a sequence names are terms. They are numbered in the order in which they are written, so a
 * set has one sequence. No two terms are spelt alike and no spelling holds a separator, so a
 * sequence has one set. A label that some rows hold only by way of a descendant is two terms: the
 * ancestor, and under it a leaf, "<name> itself", for the rows that carry the label.
 *
 * The tokens that sequences use are renumbered as letters.
 */
#ifndef MLC_METHODS_HIA_T5_OUTLINE_H
#define MLC_METHODS_HIA_T5_OUTLINE_H

#include "labels/hierarchy.h"

/* A name is cut to this many tokens. A spelling may add a parent's name, a word and a number. */
#define MLC_MAX_NAME_TOKENS 16
#define MLC_MAX_SPELLING (2 * MLC_MAX_NAME_TOKENS + 11)

/* The highest length_limit, and so the most letters in a sequence, with its end. */
#define MLC_MAX_LENGTH_LIMIT 1024
#define MLC_MAX_SEQUENCE (MLC_MAX_LENGTH_LIMIT + MLC_MAX_SPELLING + 1)

/* The first letters, each of which ends a name. */
enum {
    MLC_END,
    MLC_WITHIN,
    MLC_BETWEEN,
    MLC_SEPARATOR_COUNT,
};

typedef struct MlcOutlineTerm {
    uint32_t node;
    uint16_t is_label;    /* 1 if it stands for the label, 0 if only for an ancestor */
    uint16_t needs_child; /* 1 for such an ancestor whose children have no other parent */
    uint32_t first_child, child_count; /* the terms whose last parent it is */
    float share;                       /* of the rows with its last parent, those with it too */
} MlcOutlineTerm;

/* The section "outline". */
typedef struct MlcOutlineHeader {
    uint32_t term_count, root_count, letter_count, node_count;
    uint32_t length_limit; /* no term follows this many letters */
} MlcOutlineHeader;

typedef struct MlcOutline {
    MlcOutlineHeader header;
    const MlcOutlineTerm *terms;
    MlcHierarchy hierarchy; /* of the terms */
    MlcLists spellings;     /* by term, in letters */
    const uint32_t *tokens; /* by letter */
} MlcOutline;

/* Tokens. None of the others is a separator, and the digits all differ. */
typedef struct MlcPunctuation {
    uint32_t separators[MLC_SEPARATOR_COUNT];
    uint32_t stand_in; /* for a separator in a name, and for an empty name */
    uint32_t itself;
    uint32_t digits[10];
} MlcPunctuation;

typedef struct MlcOutlinePlan {
    const MlcHierarchy *nodes; /* the labels, and then their other ancestors */
    uint32_t label_count;
    MlcLists names; /* by node, in tokens */
    MlcLists rows;  /* their labels; of two siblings, the one with more rows comes first */
    MlcPunctuation punctuation;
    uint32_t length_limit;
    bool is_flat;           /* only the labels are written, as one level */
    bool implies_ancestors; /* a row counts as carrying its labels' ancestors, whether or not it
                               does */
} MlcOutlinePlan;

bool mlc_build_outline(MlcArena *arena, const MlcOutlinePlan *plan, MlcOutline *outline);

/* The writer borrows the outline, header and all. */
bool mlc_write_outline(MlcImageWriter *writer, const MlcOutline *outline);
bool mlc_read_outline(const MlcImageReader *reader, uint32_t label_count, uint32_t token_count,
                      MlcOutline *outline);

/* Start it zeroed. */
typedef struct MlcOutlineTargets {
    MlcListBuilder terms, letters; /* by row; the letters end with MLC_END */
    uint32_t cut_rows;             /* that lost their rarest labels to the length limit */
} MlcOutlineTargets;

/* Adds the sequences of rows of labels. */
bool mlc_add_targets(MlcArena *arena, const MlcOutline *outline, const MlcLists *rows,
                     MlcOutlineTargets *targets);

/*
 * The path mask of the terms' sequence: [length, length], where length counts the letters with the
 * end. The decoder's input 0 is its start, and input i is letter i - 1. A separator belongs to the
 * term after it. An input's path is the start, its term so far, and that term's ancestors; the last
 * input, which predicts the end, has all the others.
 */
void mlc_mark_paths(const MlcOutline *outline, MlcList terms, uint32_t length, bool *on_path);

/* What any sequence of tokens says. Start it as (MlcReading){.arena = ...}, and reuse it. */
typedef struct MlcReading {
    MlcArena *arena;
    MlcIds terms;     /* in the order written, without repeats */
    uint32_t names;   /* all that it holds, whether or not they spell a term */
    uint32_t invalid; /* of those: no term's, or a term's with a parent that is not written */
} MlcReading;

/* It reads up to the first end. */
bool mlc_read_sequence(const MlcOutline *outline, MlcList tokens, MlcReading *reading);

#endif
