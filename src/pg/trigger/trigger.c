/*
 * The trigger function. decide.h has the design.
 *
 * A BEFORE trigger does not see what happens to a row afterwards, so it has to foresee two things:
 * an inserted row that conflicts with a stored one, and an updated row that moves to another
 * partition, where the trigger fires again as if for a new row.
 */
#include "pg/support/server.h"

#include "access/sysattr.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "tcop/pquery.h"
#include "utils/fmgrprotos.h"
#include "utils/partcache.h"

#include "pg/batch/write.h"
#include "pg/provenance/counts.h"
#include "pg/provenance/sweep.h"
#include "pg/trigger/decide.h"
#include "pg/trigger/linked_rows.h"
#include "pg/trigger/upsert.h"

PG_FUNCTION_INFO_V1(mlcseq_tag_row);

typedef struct MovingRow {
    Decision decision; /* without its tags, which the row has */
    Fingerprint fingerprint;
    ItemPointerData source, record_of_source;
} MovingRow;

/* A trigger's fn_extra lasts for one statement, and each partition has its own. */
typedef struct TriggerState {
    Decider decider;
    MemoryContext statement; /* shared by all its partitions */
    bool is_restoring;

    /* The last row that was inserted, if it can conflict with a stored one. */
    ProposedRow *proposed;
    Decision for_proposed;
    ItemPointerData record_of_proposed;
    bool knows_upsert, may_carry;
    bool has_other_unique_index; /* than the primary key that fingerprints use */

    EState *executor;
    ExprState *bounds; /* of the partition, or NULL */

    /* While a row is on its way to another partition, this is in moving_rows. */
    dlist_node in_moving_rows;
    bool is_moving;
    MovingRow moving;
    MemoryContextCallback on_end;
} TriggerState;

static dlist_head moving_rows = DLIST_STATIC_INIT(moving_rows);

static void forget_moving_row(void *argument)
{
    TriggerState *state = argument;
    if (state->is_moving)
        dlist_delete(&state->in_moving_rows);
    state->is_moving = false;
}

static bool is_outermost_trigger(void)
{
    return DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, 0)) == 1;
}

/* A row of COPY FROM is inserted or fails, so what foresees a conflict can be left out. */
static bool is_fired_by_copy(void)
{
    if (!ActivePortal || list_length(ActivePortal->stmts) != 1)
        return false;
    const Node *statement = linitial_node(PlannedStmt, ActivePortal->stmts)->utilityStmt;
    return statement && IsA(statement, CopyStmt) && ((const CopyStmt *)statement)->is_from &&
           is_outermost_trigger();
}

static TriggerState *create_state(const TriggerData *event, MemoryContext context)
{
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    Relation table = event->tg_relation;
    const Tagger *tagger = tagger_from_trigger(RelationGetRelid(table), event->tg_trigger);
    if (!tagger)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("trigger \"%s\" on \"%s\" was not made by mlc_auto_tag",
                       event->tg_trigger->tgname, RelationGetRelationName(table)),
                errhint("Drop the trigger, and call mlc_auto_tag."));

    TriggerState *state = palloc0(sizeof(TriggerState));
    state->decider.table = tagged_table_create(tagger, table);
    state->statement = context;
    state->is_restoring = is_restoring();
    bool is_copy = is_fired_by_copy();
    state->decider.table->provenance.is_bulk_load = is_copy;
    if (table->rd_rel->relhasindex && !is_copy)
        state->proposed = proposed_row_create(table);
    state->has_other_unique_index =
        fingerprint_uses_primary_key(state->decider.table->fingerprinter) &&
        bms_num_members(RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_KEY)) >
            state->decider.table->key->count;
    state->on_end = (MemoryContextCallback){.func = forget_moving_row, .arg = state};
    MemoryContextRegisterResetCallback(context, &state->on_end);
    MemoryContextSwitchTo(caller_context);
    return state;
}

static const Tagger *tagger_of(const TriggerState *state)
{
    return state->decider.table->row_tagger->tagger;
}

/* Returns where the record is. */
static ItemPointerData carry_out(TriggerState *state, Relation relation, TupleTableSlot *row,
                                 const Decision *decision, bool conflicts)
{
    TaggedTable *table = state->decider.table;
    if (decision->author == AUTHOR_NONE && !conflicts)
        record_placeholder(table, row, decision->value.tags);
    if (decision->is_queued)
        decider_queue_row(&state->decider, row,
                          decision->author == AUTHOR_NONE
                              ? tag_column_hash(&table->row_tagger->tags, decision->value.tags)
                              : 0);
    ItemPointerData record =
        record_author(table, row, decision->value.tags, decision->author, decision->model_hash);
    /* A restore may have loaded the records of rows that are yet to come. */
    if (ItemPointerIsValid(&record) && !state->is_restoring)
        sweep_now_and_then(table->row_tagger, relation);
    return record;
}

/* Waits for a transaction that is writing that row, as the insert itself is about to. */
static bool fetch_conflicting_row(const TriggerState *state, Relation relation, TupleTableSlot *row,
                                  TupleTableSlot *stored)
{
    const TaggedTable *table = state->decider.table;
    Datum values[INDEX_MAX_KEYS];
    bool uses_key = fingerprint_uses_primary_key(table->fingerprinter);
    if (uses_key && !row_key_read(table->key, row, values))
        return false;
    for (;;) {
        SnapshotData dirty = {.snapshot_type = SNAPSHOT_DIRTY};
        if (uses_key ? !row_key_fetch(table->key, relation, values, &dirty, stored)
                     : !proposed_row_fetch_conflicting(state->proposed, relation, &dirty, stored))
            return false;
        TransactionId writer = TransactionIdIsValid(dirty.xmin) ? dirty.xmin : dirty.xmax;
        if (!TransactionIdIsValid(writer))
            return true;
        ItemPointerData location = stored->tts_tid;
        ExecClearTuple(stored);
        if (dirty.speculativeToken)
            SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
        else
            XactLockTableWait(writer, relation, &location, XLTW_InsertIndexUnique);
    }
}

/* Nobody else can delete it, and the command that wrote it cannot lock it. */
static bool is_own_new_row(TupleTableSlot *stored)
{
    bool is_null = false;
    return TransactionIdIsCurrentTransactionId(
        DatumGetTransactionId(slot_getsysattr(stored, MinTransactionIdAttributeNumber, &is_null)));
}

/* False if it has just been deleted. */
static bool keep_from_deletion(Relation relation, TupleTableSlot *stored)
{
    TM_FailureData failure;
    ItemPointerData location = stored->tts_tid;
    return table_tuple_lock(relation, &location, GetActiveSnapshot(), stored,
                            GetCurrentCommandId(true), LockTupleKeyShare, LockWaitBlock, 0,
                            &failure) == TM_Ok;
}

/* Whether stored has the fingerprint that row, which conflicts with it, has with these tags. */
static bool has_same_fingerprint(const TaggedTable *table, TupleTableSlot *stored,
                                 TupleTableSlot *row, NullableDatum tags)
{
    const Fingerprinter *fingerprinter = table->fingerprinter;
    if (!fingerprint_same_labels(fingerprinter, tags_in(table, stored), tags))
        return false;
    if (fingerprint_text_differs(fingerprinter, stored, row))
        return false;
    return fingerprint_uses_primary_key(fingerprinter) ||
           !fingerprint_key_differs(fingerprinter, stored, row);
}

typedef enum Conflict {
    CONFLICT_NONE,
    CONFLICT_FOUND,    /* so the row will not be inserted */
    CONFLICT_WITH_SAME /* and its record would be taken for the stored row's */
} Conflict;

static Conflict foresee_conflict(const TriggerState *state, Relation relation, TupleTableSlot *row,
                                 const Decision *decision)
{
    TaggedTable *table = state->decider.table;
    if (!state->proposed || (decision->author == AUTHOR_NONE && decision->value.tags.isnull))
        return CONFLICT_NONE;
    TupleTableSlot *stored = table_slot_create(relation, NULL);
    bool is_found = fetch_conflicting_row(state, relation, row, stored);
    bool is_same = is_found && decision->author != AUTHOR_NONE &&
                   has_same_fingerprint(table, stored, row, decision->value.tags);
    /* Were it deleted before the insert, a person's row would inherit the tagger's record. */
    if (is_same && decision->author == AUTHOR_PERSON && !is_own_new_row(stored) &&
        find_author(table, stored, SnapshotSelf).author == AUTHOR_TAGGER)
        is_same = keep_from_deletion(relation, stored);
    /* Only the count depends on the other unique indexes. */
    if (!is_found && state->has_other_unique_index && decision->author == AUTHOR_TAGGER)
        is_found = proposed_row_fetch_conflicting(state->proposed, relation, SnapshotSelf, stored);
    ExecDropSingleTupleTableSlot(stored);
    if (is_same)
        return CONFLICT_WITH_SAME;
    return is_found ? CONFLICT_FOUND : CONFLICT_NONE;
}

static void count_decision(const TriggerState *state, bool had_taggers_tags,
                           const Decision *decision)
{
    bool has_them = are_taggers_tags(decision->author, decision->model_hash,
                                     &state->decider.table->row_tagger->tags, decision->value.tags);
    counts_add(tagger_of(state)->id,
               (TagCounts){.tagged = has_them && !had_taggers_tags,
                           .corrected = had_taggers_tags && decision->author == AUTHOR_PERSON});
}

/* Another trigger can cancel a move at either end, or change the row's text or key on the way. */
static bool is_moving_row(const TriggerState *source, const Fingerprint *arrived)
{
    const MovingRow *moving = &source->moving;
    if (arrived->content_hash != moving->fingerprint.content_hash &&
        arrived->key_hash != moving->fingerprint.key_hash)
        return false;
    Relation partition = table_open(tagger_of(source)->table, NoLock);
    TupleTableSlot *row = table_slot_create(partition, NULL);
    ItemPointerData location = moving->source;
    bool has_left = !table_tuple_fetch_row_version(partition, &location, SnapshotSelf, row);
    ExecDropSingleTupleTableSlot(row);
    table_close(partition, NoLock);
    return has_left;
}

static bool receive_moving_row(const TriggerState *state, TupleTableSlot *row, Decision *decision)
{
    const TaggedTable *table = state->decider.table;
    dlist_mutable_iter each;
    dlist_foreach_modify(each, &moving_rows)
    {
        TriggerState *source = dlist_container(TriggerState, in_moving_rows, each.cur);
        if (source->statement != state->statement || tagger_of(source)->id != tagger_of(state)->id)
            continue;
        forget_moving_row(source);
        Fingerprint arrived = fingerprint_of(table->fingerprinter, row, tags_in(table, row));
        if (!is_moving_row(source, &arrived))
            continue;
        if (ItemPointerIsValid(&source->moving.record_of_source))
            provenance_remove(&source->decider.table->provenance, source->moving.record_of_source);
        *decision = source->moving.decision;
        decision->value = value_in(table, row);
        return true;
    }
    return false;
}

static TagValue on_insert(TriggerState *state, const TriggerData *event)
{
    const TaggedTable *table = state->decider.table;
    TupleTableSlot *row = event->tg_trigslot;
    Decision decision;
    if (receive_moving_row(state, row, &decision)) {
        (void)carry_out(state, event->tg_relation, row, &decision, false);
        return decision.value;
    }
    /* The dump brings these tags' records, before or after the rows. */
    if (state->is_restoring && !tag_column_is_null(&table->row_tagger->tags, tags_in(table, row)))
        return value_in(table, row);

    decision = decide_insert(&state->decider, row);
    ItemPointerSetInvalid(&state->record_of_proposed);
    if (state->proposed) {
        proposed_row_set(state->proposed, row, &table->row_tagger->tags, decision.value);
        state->for_proposed = decision;
    }
    Conflict conflict = foresee_conflict(state, event->tg_relation, row, &decision);
    if (conflict == CONFLICT_NONE)
        count_decision(state, false, &decision);
    if (conflict != CONFLICT_WITH_SAME)
        state->record_of_proposed =
            carry_out(state, event->tg_relation, row, &decision, conflict == CONFLICT_FOUND);
    return decision.value;
}

static bool may_carry(TriggerState *state)
{
    const Tagger *tagger = tagger_of(state);
    if (!state->knows_upsert)
        state->may_carry = !is_outermost_trigger() ||
                           upsert_may_carry(state->decider.table->row_tagger->root, tagger->table,
                                            get_attname(tagger->table, tagger->tag_column, false));
    state->knows_upsert = true;
    return state->may_carry;
}

static void find_proposed_row(TriggerState *state, Relation relation, RowUpdate *update)
{
    const TaggedTable *table = state->decider.table;
    TupleTableSlot *proposed =
        state->proposed ? proposed_row_conflicting_with(state->proposed, relation, update->before)
                        : NULL;
    if (!proposed)
        return;
    if (ItemPointerIsValid(&state->record_of_proposed))
        provenance_remove(&table->provenance, state->record_of_proposed);
    if (state->for_proposed.author != AUTHOR_PERSON) {
        update->proposed = proposed;
        update->may_carry = may_carry(state);
        update->for_proposed = state->for_proposed;
        update->for_proposed.value = value_in(table, proposed);
    }
}

static bool leaves_partition(TriggerState *state, Relation relation, TupleTableSlot *row)
{
    if (!tagger_of(state)->is_inherited)
        return false;
    if (!state->executor) {
        MemoryContext caller_context = MemoryContextSwitchTo(state->statement);
        state->executor = CreateExecutorState();
        state->bounds = ExecPrepareCheck(RelationGetPartitionQual(relation), state->executor);
        MemoryContextSwitchTo(caller_context);
    }
    ExprContext *context = GetPerTupleExprContext(state->executor);
    ResetExprContext(context);
    context->ecxt_scantuple = row;
    return !ExecCheck(state->bounds, context);
}

/* An earlier trigger may have changed the tags that a batch wrote, or even the text. */
static Decision own_write(const TaggedTable *table, const RowUpdate *update, int64 model_hash)
{
    bool is_stale = fingerprint_text_differs(table->fingerprinter, update->before, update->after);
    return (Decision){.value = value_in(table, update->after),
                      .author = AUTHOR_TAGGER,
                      .model_hash = is_stale ? 0 : model_hash};
}

/* The row keeps a record where it is until it has arrived. */
static void send_moving_row(TriggerState *state, const RowUpdate *update, const Authorship *old,
                            const Decision *decision)
{
    TaggedTable *table = state->decider.table;
    state->moving = (MovingRow){
        .decision = *decision,
        .fingerprint = fingerprint_of(table->fingerprinter, update->after, decision->value.tags),
        .source = update->before->tts_tid,
        .record_of_source = record_author(table, update->before, tags_in(table, update->before),
                                          old->author, old->model_hash),
    };
    state->is_moving = true;
    dlist_push_head(&moving_rows, &state->in_moving_rows);
}

static TagValue on_update(TriggerState *state, const TriggerData *event)
{
    const TaggedTable *table = state->decider.table;
    Relation relation = event->tg_relation;
    int column = table->row_tagger->tags.number - FirstLowInvalidHeapAttributeNumber;
    RowUpdate update = {
        .before = event->tg_trigslot,
        .after = event->tg_newslot,
        .assigns_tags = bms_is_member(column, event->tg_updatedcols),
    };
    forget_moving_row(state);
    find_proposed_row(state, relation, &update);
    bool is_moving = leaves_partition(state, relation, update.after);

    Decision decision;
    Authorship old = {.author = AUTHOR_NONE};
    int64 model_hash = 0;
    bool is_own = tag_write_claim(tagger_of(state), event->tg_trigtuple->t_self, &model_hash);
    if (is_own)
        decision = own_write(table, &update, model_hash);
    else if (is_moving || update_matters(&state->decider, &update))
        decision = decide_update(&state->decider, &update, &old);
    else
        return (TagValue){tags_in(table, update.after), value_in(table, update.before).score};

    if (!is_own)
        count_decision(state,
                       are_taggers_tags(old.author, old.model_hash, &table->row_tagger->tags,
                                        tags_in(table, update.before)),
                       &decision);
    if (is_moving)
        send_moving_row(state, &update, &old, &decision);
    else
        (void)carry_out(state, relation, update.after, &decision, false);
    return decision.value;
}

/* Its columns may have been dropped from the junction table, which leaves this trigger. */
static void on_linked_row(FmgrInfo *function, const TriggerData *event)
{
    Decider *decider = function->fn_extra;
    if (!decider) {
        MemoryContext caller_context = MemoryContextSwitchTo(function->fn_mcxt);
        Relation table = event->tg_relation;
        const Tagger *tagger = tagger_from_trigger(RelationGetRelid(table), event->tg_trigger);
        decider = decider_create(tagger ? tagged_table_create(tagger, table) : NULL);
        function->fn_extra = decider;
        MemoryContextSwitchTo(caller_context);
    }
    if (decider->table)
        linked_row_was_written(decider, event);
}

Datum mlcseq_tag_row(PG_FUNCTION_ARGS)
{
    const TriggerData *event = trigger_event(fcinfo);
    if (OidIsValid(event->tg_trigger->tgconstrrelid)) {
        on_linked_row(fcinfo->flinfo, event);
        return PointerGetDatum(NULL);
    }
    if (!fcinfo->flinfo->fn_extra)
        fcinfo->flinfo->fn_extra = create_state(event, fcinfo->flinfo->fn_mcxt);
    TriggerState *state = fcinfo->flinfo->fn_extra;

    bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
    HeapTuple tuple = is_update ? event->tg_newtuple : event->tg_trigtuple;
    TagValue value = is_update ? on_update(state, event) : on_insert(state, event);
    return PointerGetDatum(tag_column_modify(&state->decider.table->row_tagger->tags,
                                             is_update ? event->tg_newslot : event->tg_trigslot,
                                             tuple, value));
}
