/*
 * src/model/learn lets a stored version follow examples without training. For each text:
 *
 * 1. nearest.h finds the examples that are most like it, by their words (bag.h) and by the model's
 *    embeddings, and fits a kernel ridge regression to those few.
 * 2. blend.h moves the model's probabilities by that regression's votes.
 *
 * Nothing is fitted ahead, so a prediction depends only on which examples there are, and not on the
 * order in which they came or on those that went. Every backend therefore gives the same answer,
 * and forgetting leaves no trace.
 *
 * This module holds the examples. One that the version was trained on only answers its own text.
 */
#ifndef MLC_MODEL_LEARN_EXAMPLE_SET_H
#define MLC_MODEL_LEARN_EXAMPLE_SET_H

#include "labels/dictionary.h"
#include "methods/method.h"
#include "model/example.h"
#include "model/learn/bag.h"

typedef struct MlcHeldExample {
    int64_t number;
    uint64_t key;
    uint32_t replaced; /* 1 + the slot of the next lower number with this key, or 0 */
    MlcList labels;    /* numbers in the set's labels */
    MlcList bag;       /* empty if the version was trained on it */
    uint32_t *places;  /* of the bag's key entries in their postings, while it counts */
    int8_t *directions[MLC_EMBEDDING_KINDS]; /* [width], of length INT8_MAX; or NULL */
} MlcHeldExample;

typedef struct MlcLabelUse {
    uint32_t examples, new_examples; /* the second leaves out those that the version learnt */
    bool is_changed;
} MlcLabelUse;

/* Start it with the first two members, and labels.arena. */
typedef struct MlcExampleSet {
    MlcArena *arena;
    uint32_t widths[MLC_EMBEDDING_KINDS]; /* 0 for a kind that the model lacks */

    MLC_VECTOR(MlcHeldExample *) slots; /* NULL where free */
    MlcIds free_slots;
    MlcKeyTable by_number, by_key; /* the payload is 1 + a slot, or 0 */

    /* The rest is of the examples that count: those that no other replaces. */
    uint32_t count, new_count;
    MLC_VECTOR(int64_t) new_numbers; /* by slot; -1 unless it counts and has a bag */
    MlcKeyTable features;            /* an id is a place in postings */
    MLC_VECTOR(MlcIds) postings;     /* slot << 8 | value, for each bag's key entries */

    MlcLabelSet labels;
    MLC_VECTOR(MlcLabelUse) uses;
    MlcIds changed_labels; /* whose uses have changed since the caller last emptied it */
} MlcExampleSet;

/* What the model makes of an example's text. */
typedef struct MlcExampleText {
    uint64_t key;
    const MlcBag *bag; /* NULL if the version was trained on the example */
    const float *directions[MLC_EMBEDDING_KINDS]; /* [width], of length 1 or 0; or NULL */
} MlcExampleText;

/* It replaces any example with the same number. After a failure, the set must not be used. */
bool mlc_insert_example(MlcExampleSet *set, const MlcExample *example, const MlcExampleText *text);

/* A number that the set lacks is passed over. */
bool mlc_delete_example(MlcExampleSet *set, int64_t number);

/* NULL if there is none. */
const MlcHeldExample *mlc_example_with_key(const MlcExampleSet *set, uint64_t key);
const MlcHeldExample *mlc_example_with_number(const MlcExampleSet *set, int64_t number);

MlcList mlc_postings_of(const MlcExampleSet *set, uint32_t feature);

#endif
