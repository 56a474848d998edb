/*
 * Brings one row's links up to date. It adds those of the predicted labels that the row neither has
 * nor has had removed by a person, and deletes the tagger's others. A link that stays is not
 * written again, unless its score changes.
 *
 * A label gives way as in tagger/choose.h, and also if the junction table refuses its INSERT.
 */
#ifndef MLC_PG_JUNCTION_RENEW_H
#define MLC_PG_JUNCTION_RENEW_H

#include "pg/junction/junction.h"

typedef struct Renewal {
    MlcText text; /* its bytes are NULL if there is no prediction, so that links only go */
    Labels labels;
    Overwrite replaces;
    Locking locking;

    bool has_changed;
    bool is_partial; /* a link was locked, so the row is still due */
} Renewal;

/* The row must be locked, and the current role its table's owner. */
void renew_links(TaggedTable *table, TupleTableSlot *row, Renewal *renewal);

/* Whether they were predicted from the row's present text, by any model. */
bool links_fit_text(const TaggedTable *table, TupleTableSlot *row, const List *records);

/* Whether replaces leaves the tagger anything that it may do. */
bool links_may_change(TaggedTable *table, TupleTableSlot *row, Overwrite replaces);

/* For a batch, whose model is open. Sets has_tags if the tagger has been at the row before. */
bool links_are_due(TaggedTable *table, TupleTableSlot *row, Overwrite replaces, Snapshot snapshot,
                   bool *has_tags);

#endif
