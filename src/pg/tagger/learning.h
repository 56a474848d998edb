/*
 * The option "learn": passes a row's text and labels to learn/learn.h, as the table's owner. A
 * failure ends the user's statement only if on_error says so.
 *
 * An example's text is the one that the tagger reads, but is not cut to a version's length. So a
 * row still finds its example after the model has been trained with other options.
 */
#ifndef MLC_PG_TAGGER_LEARNING_H
#define MLC_PG_TAGGER_LEARNING_H

#include "pg/tagger/row_tagger.h"

/* For mlc_auto_tag. */
void check_can_learn(const RowTagger *row_tagger);

/* For a tagger that is replaced or, without a successor, stopped. caller is the SQL function. */
void mention_kept_examples(const Tagger *old, const RowTagger *successor, Oid caller);

/* The rest do nothing without the option. This one is for what has to be read beforehand. */
void attempt_to_learn(RowTagger *row_tagger, void (*action)(void *state), void *state);

/*
 * values have the tag column's type, and their labels are taken together. False if there is no
 * example, as for a row that has no text or does not meet the condition.
 */
bool learn_from_row(RowTagger *row_tagger, TupleTableSlot *row, const Datum *values, int count);

typedef struct ExampleLabels {
    const MlcText *items;
    size_t count;
    int64 hash; /* 0 if there is no example, and for nothing else */
} ExampleLabels;

/* Those that the row's text has now, whoever gave them. Only within attempt_to_learn. */
ExampleLabels example_of_row(const RowTagger *row_tagger, TupleTableSlot *row);

/* value has the tag column's type. The result has no hash. */
ExampleLabels labels_without(const RowTagger *row_tagger, ExampleLabels labels, Datum value);

/* As learn_from_row, with the labels of an example. */
bool relearn_from_row(RowTagger *row_tagger, TupleTableSlot *row, ExampleLabels labels);

void forget_row(RowTagger *row_tagger, TupleTableSlot *row);

#endif
