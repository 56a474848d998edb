/*
 * A grammar says how a set of labels is written as one sequence of tokens (Huang et al., 2021):
 * the labels and their ancestors by name, breadth first, with "_" within a level and "/" between
 * levels.
 *
 *     food _ bikes / bread _ cheese _ tyres / rye <end>
 *
 * A sequence names nodes. They are numbered in the order in which they are written, so a set has
 * one sequence. No two have the same label tokens, and none holds a separator, so a sequence has
 * one set. Each stands for a data node: a label or an ancestor, as MlcDataset numbers them. A label
 * that some rows hold only by way of a descendant is two nodes: the ancestor, and under it a leaf,
 * "<name> itself", for the rows that carry the label.
 *
 * The few tokens that sequences use are renumbered from 0, as the grammar's symbols.
 */
#ifndef MLC_METHODS_HIA_T5_GRAMMAR_H
#define MLC_METHODS_HIA_T5_GRAMMAR_H

#include "labels/hierarchy.h"

/* A name is cut to this many tokens. A node may add a parent's name, a word and a number. */
#define MLC_MAX_NAME_TOKENS 16
#define MLC_MAX_LABEL_TOKENS (2 * MLC_MAX_NAME_TOKENS + 11)

/* The highest length_limit, and so the most symbols in a sequence, with its end. */
#define MLC_MAX_LENGTH_LIMIT 1024
#define MLC_MAX_SEQUENCE (MLC_MAX_LENGTH_LIMIT + MLC_MAX_LABEL_TOKENS + 1)

/* The first symbols, each of which ends a name. */
enum {
    MLC_END,
    MLC_SAME_LEVEL,
    MLC_NEXT_LEVEL,
    MLC_SEPARATOR_COUNT,
};

typedef struct MlcTargetNode {
    uint32_t data_node;
    uint16_t is_label;    /* 1 if it stands for the label, 0 if only for an ancestor */
    uint16_t needs_child; /* 1 for such an ancestor whose children have no other parent */
    uint32_t first_child, child_count; /* the nodes whose last parent it is */
    float frequency;                   /* of the rows with its last parent, those with it too */
} MlcTargetNode;

/* The section "outline". */
typedef struct MlcGrammarHeader {
    uint32_t node_count, root_count, symbol_count, data_node_count;
    uint32_t length_limit; /* no node follows this many symbols */
} MlcGrammarHeader;

typedef struct MlcGrammar {
    MlcGrammarHeader header;
    const MlcTargetNode *nodes;
    MlcHierarchy hierarchy; /* of the nodes */
    MlcLists token_lists;   /* by node, in symbols */
    const uint32_t *tokens; /* by symbol */
} MlcGrammar;

/* Tokens. None of the others is a separator, and the digits all differ. */
typedef struct MlcPunctuation {
    uint32_t separators[MLC_SEPARATOR_COUNT];
    uint32_t stand_in; /* for a separator in a name, and for an empty name */
    uint32_t itself;
    uint32_t digits[10];
} MlcPunctuation;

typedef struct MlcGrammarPlan {
    const MlcHierarchy *data_nodes; /* the labels, and then their other ancestors */
    uint32_t label_count;
    MlcLists names; /* by data node, in tokens */
    MlcLists rows;  /* their labels; of two siblings, the one with more rows comes first */
    MlcPunctuation punctuation;
    uint32_t length_limit;
    bool is_flat;           /* only the labels are written, as one level */
    bool implies_ancestors; /* a row counts as carrying its labels' ancestors, whether or not it
                               does */
} MlcGrammarPlan;

bool mlc_build_grammar(MlcArena *arena, const MlcGrammarPlan *plan, MlcGrammar *grammar);

/* The writer borrows the grammar, header and all. */
bool mlc_write_grammar(MlcImageWriter *writer, const MlcGrammar *grammar);
bool mlc_read_grammar(const MlcImageReader *reader, uint32_t label_count, uint32_t token_count,
                      MlcGrammar *grammar);

/* Start it zeroed. */
typedef struct MlcTargetSequences {
    MlcListBuilder nodes, symbols; /* by row; the symbols end with MLC_END */
    uint32_t cut_rows;             /* that lost their rarest labels to the length limit */
} MlcTargetSequences;

/* Adds the sequences of rows of labels. */
bool mlc_add_targets(MlcArena *arena, const MlcGrammar *grammar, const MlcLists *rows,
                     MlcTargetSequences *targets);

/*
 * The path mask of the nodes' sequence: [length, length], where length counts the symbols with the
 * end. The decoder's input 0 is its start, and input i is symbol i - 1. A separator belongs to the
 * node after it. An input's path is the start, its node so far, and that node's ancestors; the last
 * input, which predicts the end, has all the others.
 */
void mlc_mark_paths(const MlcGrammar *grammar, MlcList nodes, uint32_t length, bool *on_path);

/* What any sequence of tokens says. Start it as (MlcParsedSequence){.arena = ...}, and reuse it. */
typedef struct MlcParsedSequence {
    MlcArena *arena;
    MlcIds nodes;     /* in the order written, without repeats */
    uint32_t names;   /* all that it holds, whether or not they name a node */
    uint32_t invalid; /* of those: no node's, or a node's with a parent that is not written */
} MlcParsedSequence;

/* It reads up to the first end. */
bool mlc_parse_sequence(const MlcGrammar *grammar, MlcList tokens, MlcParsedSequence *parsed);

#endif
