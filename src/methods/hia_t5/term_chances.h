/*
 * Estimates each term's chance of being in the sequence from the few sequences that a search found.
 *
 * That chance is the sum, over all prefixes, of P(prefix) * P(the term comes next). A search
 * expands a small share of them, and the smaller the longer they are, so the bare sum would mark a
 * term down for coming late. Here the prefixes that were not expanded are taken to go on as the
 * found one did, until they pass the term's place in the order. A term whose level was never
 * offered gets its share of its parent's chance.
 */
#ifndef MLC_METHODS_HIA_T5_TERM_CHANCES_H
#define MLC_METHODS_HIA_T5_TERM_CHANCES_H

#include "methods/hia_t5/prefixes.h"

typedef struct MlcTermChance {
    double sum, weight; /* over the sequences that offered it, of its chance given its parents */
    double next;        /* that it is the next term */
    double waiting;     /* that the level has not yet come to its place */
    double chance;      /* the result */
} MlcTermChance;

/* Start it with the first two members, and reuse it. */
typedef struct MlcTermChances {
    MlcArena *arena;
    const MlcOutline *outline;
    MLC_VECTOR(MlcTermChance) terms;
    MLC_VECTOR(const MlcPrefix *) trail; /* by length */
} MlcTermChances;

bool mlc_start_term_chances(MlcTermChances *chances);

/*
 * Adds to forks, which grows in the tree's arena, those beside a sequence that must be weighed as
 * well as its own: where a level, or the sequence, might have gone on.
 */
bool mlc_list_side_forks(MlcPrefixTree *tree, const MlcPrefix *end, MlcPrefixes *forks);

/* weight is above 0. */
bool mlc_count_sequence(MlcTermChances *chances, const MlcPrefix *end, double weight);

/* Sets each term's chance, which is no more than any parent's. */
void mlc_settle_term_chances(MlcTermChances *chances);

#endif
