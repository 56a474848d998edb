/*
 * The row trigger, which tags rows as statements write them. install.c has mlc_auto_tag and
 * mlc_stop_tagging, which create and drop it.
 *
 * The server calls mlcseq_tag_row in trigger.c. At a statement's first row, that reads the tagger
 * from its trigger. For each row it then asks this module for a Decision: the tags, their author,
 * and whether to queue the row. It records the author, adds any entry to the queue, and returns the
 * row with those tags.
 *
 * A decision depends on who wrote the row's old tags, and on what the statement does to them and to
 * the text. docs/tagging.md has the table. In immediate mode, new tags are predicted here, through
 * tagger/choose.h. In queued mode, those of an earlier text are removed and the row is left for
 * the worker. A score column is the tagger's alone: what a statement writes to it is ignored.
 *
 * That is for a column. linked_rows.h has the same for a junction table, and companion_triggers.c
 * what follows a write. author_calls.c answers mlc_is_auto and mlc_confirm.
 *
 * Whatever can run a user's code runs as the table's owner, and the option on_error says whether
 * its error ends the statement.
 */
#ifndef MLC_PG_TRIGGER_DECIDE_H
#define MLC_PG_TRIGGER_DECIDE_H

#include "commands/trigger.h"

#include "pg/provenance/author.h"

/* It lasts for one statement, and each partition has its own. */
typedef struct Decider {
    TaggedTable *table;
    bool has_sought_model; /* a model that could not be opened is not tried for every row */
} Decider;

typedef struct Decision {
    TagValue value;
    Author author;
    int64 model_hash; /* as in TagRecord */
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

/* It deletes the old row's record and copies it to old, so the decision must be recorded. */
Decision decide_update(Decider *decider, const RowUpdate *update, Authorship *old);

/* Runs an action that may fail for one row, as on_error says. Returns its error, or NULL. */
const ErrorData *decider_attempt(Decider *decider, void (*action)(void *state), void *state);

/* False if this statement has already failed to. */
bool decider_open_model(Decider *decider);

/* Leaves the row to the worker. placeholder_hash is as in QueueEntry. */
void decider_queue_row(Decider *decider, TupleTableSlot *row, int64 placeholder_hash);

/* Whether this session is restoring a dump, which brings its own records. */
bool is_restoring(void);

/* Refuses a call that is not a trigger's. */
const TriggerData *trigger_event(FunctionCallInfo fcinfo);

/* For any trigger but a column's own. Its table is NULL if that is, and in a restore. */
Decider *decider_create(TaggedTable *table);

#endif
