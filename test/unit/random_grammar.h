/* Random taxonomies with awkward names, and their grammars. */
#ifndef MLC_TEST_RANDOM_GRAMMAR_H
#define MLC_TEST_RANDOM_GRAMMAR_H

#include "methods/hia_t5/grammar.h"
#include "lettered_labels.h"

/* The grammars use the tokens below this, and end with token 1. */
#define GRAMMAR_TOKENS 20
#define MOST_GRAMMAR_NODES 16

extern const MlcPunctuation test_punctuation;

typedef struct RandomGrammar {
    MlcHierarchy data_nodes;
    MlcGrammarPlan plan;
    MlcGrammar grammar;
} RandomGrammar;

/*
 * Nodes may have several parents or none. Names are drawn from so few tokens that many are equal
 * or a prefix of another; some are empty, or hold separators or digits. Rows carry any labels.
 */
RandomGrammar *random_grammar(MlcArena *arena, MlcRandom *random, uint32_t most_nodes,
                              uint32_t length_limit);

/* The symbols as tokens. */
MlcList tokens_of(MlcArena *arena, const MlcGrammar *grammar, MlcList symbols);

/* Ends the test unless the tokens spell nodes, each once and after all its parents. */
MlcList read_valid_paths(MlcArena *arena, const MlcGrammar *grammar, MlcList tokens);

#endif
