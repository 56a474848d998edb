/*
 * Gives a model examples and relabellings. cache/overlay.h makes predictions follow them.
 *
 * An example is a row with its model's next number, and of two with the same words the higher
 * counts. So a learner adds its row whatever others do. It then replaces the earlier rows with its
 * words by tombstones, but passes over one that another transaction is deleting. Forgetting has to
 * be sure, and so waits for that transaction. sweep.h clears up what is left.
 *
 * Learners do not take the lock on the model's name. They share one that only a drop waits for, and
 * take turns for the moment between reading the last number and adding the next. On Citus, which
 * orders the writes to a reference table anyway, that turn lasts until the commit.
 *
 * Every function here runs with the current role's rights, which must be the model's owner's. Texts
 * are UTF-8. The caller has called check_can_write.
 */
#ifndef MLC_PG_LEARN_LEARN_H
#define MLC_PG_LEARN_LEARN_H

#include "model/predict/overlay_input.h"
#include "pg/support/name.h"

typedef enum LearnMode {
    LEARN_STRICTLY,
    /*
     * For a tagger: drops a retired label, cuts a long text, skips one without a word, and forgets
     * also an example that is newer than the transaction's snapshot.
     */
    LEARN_WHAT_FITS,
} LearnMode;

/*
 * The example is the whole model's, and any version only decides how it is read. row has no title.
 * False if it was skipped.
 */
bool learn_example(const ModelReference *model, const MlcRow *row, LearnMode mode);

/* False if that text has none. It lives in the current memory context. The owner is not checked. */
bool find_example(const char *name, MlcText body, MlcExample *example);

/* Returns whether there was one. It does not open the model. */
bool forget_example(const char *name, MlcText body, LearnMode mode);

/*
 * For a version that has just become active, with its model locked. Runs its encoder on the
 * examples that another's has encoded, unless it was trained on them.
 */
void encode_examples(const ModelReference *version);

/*
 * Locks the model. new_label is NULL to retire the label. The plan lasts with the memory context,
 * as does the model's label_separator, which may be NULL.
 */
MlcRelabelPlan relabel(const ModelReference *model, MlcText label, const MlcText *new_label,
                       const char **separator);

/* The part of an export that holds them, as in model/overlay_bytes.h. Empty if there are none. */
MlcText export_overlay(const char *name, Snapshot snapshot);

/*
 * Adds those to the model's own, for the version that this transaction has just stored. Of two
 * examples with the same words, the one that was learnt later stays.
 */
void import_overlay(const ModelReference *version, MlcText export);

/* Of the version that examples are checked against. It is good until another model is opened. */
const MlcSchema *schema_for_examples(const ModelReference *model);

#endif
