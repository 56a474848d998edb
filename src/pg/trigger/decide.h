/*
 * What becomes of a row's tags when a statement writes the row. docs/tagging.md has the table.
 *
 * In immediate mode new tags are predicted here. In queued mode, those of an earlier text are
 * removed and the row is left for the worker.
 */
#ifndef MLC_PG_TRIGGER_DECIDE_H
#define MLC_PG_TRIGGER_DECIDE_H

#include "pg/provenance/author.h"

#pragma GCC visibility push(hidden)

/* It lasts for one statement, and each partition has its own. */
typedef struct Decider {
    TaggedTable *table;
    bool has_sought_model; /* a model that could not be opened is not tried for every row */
    uint64 failures;
} Decider;

typedef struct Decision {
    NullableDatum tags;
    Author author;
    int64 model_hash;
    bool is_queued;
} Decision;

typedef struct RowUpdate {
    TupleTableSlot *before, *after;
    bool assigns_tags; /* by its SET list */

    /* In an upsert whose statement gave no tags: the proposed row, and what was decided for it. */
    TupleTableSlot *proposed;
    Decision for_proposed;
    bool may_carry; /* whether its SET list can have taken the tags from there */
} RowUpdate;

Decision decide_insert(Decider *decider, TupleTableSlot *row);

/* False if the update is of no concern to the tagger. */
bool update_matters(const Decider *decider, const RowUpdate *update);

/* It takes the old row's record, and puts what that said in old, so the decision must be recorded.
 */
Decision decide_update(Decider *decider, const RowUpdate *update, Authorship *old);

/* Runs an action that may fail for one row, as on_error says. Returns its error, or NULL. */
const ErrorData *decider_attempt(Decider *decider, void (*action)(void *state), void *state);

#pragma GCC visibility pop

#endif
