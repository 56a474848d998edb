/*
 * The trigger. In immediate mode it writes the tags. In queued mode it blanks those that a new text
 * has made obsolete and queues the row's key, and the worker fills only blank rows. So the row
 * itself tells whether someone has tagged it in the meantime.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "commands/trigger.h"
#include "utils/datum.h"
#include "utils/rel.h"

#include "pg/citus.h"
#include "pg/tag_attempt.h"
#include "pg/tag_key.h"
#include "pg/tag_queue.h"
#include "pg/tag_row.h"

PG_FUNCTION_INFO_V1(mlcseq_tag_row);

/* A trigger's fn_extra lasts for one statement, and each partition has its own. */
typedef struct TriggerState {
    RowTagger *row_tagger;
    const RowKey *key;     /* in queued mode, unless the primary key has been dropped */
    bool has_sought_model; /* a model that could not be opened is not tried for every row */
    uint64 failures;
} TriggerState;

typedef struct RowWork {
    TriggerState *state;
    TupleTableSlot *row;
    void (*step)(struct RowWork *work);

    /* What has been decided. An error leaves it as far as it got. */
    bool meets_condition;
    bool sets_tags;
    NullableDatum tags;
    Datum key_to_queue; /* or 0 */
} RowWork;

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
    state->row_tagger = row_tagger_create(tagger, RelationGetDescr(table));
    if (tagger->mode == TAG_MODE_QUEUED)
        state->key = row_key_find(state->row_tagger->root, tagger->table);
    MemoryContextSwitchTo(caller_context);
    return state;
}

static bool column_changes(const TriggerData *event, AttrNumber column)
{
    NullableDatum before = row_value(event->tg_trigslot, column);
    NullableDatum after = row_value(event->tg_newslot, column);
    if (before.isnull || after.isnull)
        return before.isnull != after.isnull;
    /* The first test knows an untouched value without fetching it from TOAST. */
    const FormData_pg_attribute *type = TupleDescAttr(event->tg_relation->rd_att, column - 1);
    return !datumIsEqual(before.value, after.value, type->attbyval, type->attlen) &&
           !datum_image_eq(before.value, after.value, type->attbyval, type->attlen);
}

static bool any_changes(const TriggerData *event, const AttrNumber *columns, int count)
{
    for (int i = 0; i < count; i++) {
        if (column_changes(event, columns[i]))
            return true;
    }
    return false;
}

/* By its SET list, or through an earlier trigger. */
static bool update_assigns(const TriggerData *event, AttrNumber column)
{
    return bms_is_member(column - FirstLowInvalidHeapAttributeNumber, event->tg_updatedcols) ||
           column_changes(event, column);
}

static bool update_needs_tags(const TriggerState *state, const TriggerData *event, bool is_untagged)
{
    const RowTagger *row_tagger = state->row_tagger;
    const Tagger *tagger = row_tagger->tagger;
    if (!any_changes(event, tagger->text_columns, tagger->text_column_count)) {
        /* The row may be waiting in the queue under its old key. */
        return is_untagged && state->key &&
               any_changes(event, state->key->columns, state->key->count);
    }
    if (update_assigns(event, tagger->tag_column))
        return is_untagged;
    return is_untagged || row_tagger->options.overwrite;
}

static void find_key(RowWork *work)
{
    const TriggerState *state = work->state;
    if (!row_tagger_has_text(state->row_tagger, work->row))
        return;
    citus_check_can_queue(state->row_tagger->root);
    if (!state->key)
        report_missing_key(state->row_tagger->root);
    work->key_to_queue = row_key_print(state->key, work->row);
}

static void find_tags(RowWork *work)
{
    TriggerState *state = work->state;
    RowTagger *row_tagger = state->row_tagger;
    if (!state->has_sought_model && row_tagger_has_text(row_tagger, work->row)) {
        state->has_sought_model = true;
        row_tagger_open_model(row_tagger);
    }
    Datum tags = 0;
    if (row_tagger->model && row_tagger_predict(row_tagger, work->row, &tags)) {
        work->tags = (NullableDatum){.value = tags};
        work->sets_tags = true;
    }
}

static void decide(RowWork *work)
{
    RowTagger *row_tagger = work->state->row_tagger;
    work->meets_condition = row_tagger_meets_condition(row_tagger, work->row);
    if (!work->meets_condition)
        return;
    if (row_tagger->tagger->mode == TAG_MODE_QUEUED)
        find_key(work);
    else
        find_tags(work);
}

static void blank_tags(RowWork *work)
{
    work->tags = tag_column_blank(&work->state->row_tagger->tags);
    work->sets_tags = true;
}

static void run_step_as_owner(void *argument)
{
    RowWork *work = argument;
    Caller caller = row_tagger_become_owner(work->state->row_tagger);
    work->step(work);
    restore_caller(&caller);
}

/* A subtransaction and a change of role cost a good part of a prediction, so most rows get none. */
static void run_step(RowWork *work, void (*step)(RowWork *))
{
    TriggerState *state = work->state;
    const RowTagger *row_tagger = state->row_tagger;
    work->step = step;
    if (state->has_sought_model && !row_tagger->needs_guard) {
        step(work);
    } else if (row_tagger->options.on_error == ON_ERROR_FAIL) {
        run_step_as_owner(work);
    } else {
        const ErrorData *error = attempt(run_step_as_owner, work);
        if (error)
            warn_of_untagged_row(row_tagger->root, error, &state->failures);
    }
}

Datum mlcseq_tag_row(PG_FUNCTION_ARGS)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq_internal.tag_row can only be called as a trigger"),
                errhint("Install it with mlc_auto_tag."));
    const TriggerData *event = (TriggerData *)fcinfo->context;
    if (!fcinfo->flinfo->fn_extra)
        fcinfo->flinfo->fn_extra = create_state(event, fcinfo->flinfo->fn_mcxt);
    TriggerState *state = fcinfo->flinfo->fn_extra;
    const TagColumn *column = &state->row_tagger->tags;

    bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
    HeapTuple tuple = is_update ? event->tg_newtuple : event->tg_trigtuple;
    TupleTableSlot *row = is_update ? event->tg_newslot : event->tg_trigslot;
    NullableDatum given = row_value(row, column->number);
    bool is_untagged = tag_column_is_untagged(column, given);
    if (!(is_update ? update_needs_tags(state, event, is_untagged) : is_untagged))
        return PointerGetDatum(tuple);

    RowWork work = {.state = state, .row = row};
    run_step(&work, decide);

    /* Tags that belong to the old text go even if there are no new ones. */
    bool cannot_stay = !is_untagged || (given.isnull && column->is_not_null);
    if (work.meets_condition && cannot_stay && !work.sets_tags)
        run_step(&work, blank_tags);
    if (work.key_to_queue)
        tag_queue_add(state->row_tagger->tagger, work.key_to_queue);
    if (work.sets_tags) {
        int number = column->number;
        tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(event->tg_relation), 1, &number,
                                          &work.tags.value, &work.tags.isnull);
    }
    return PointerGetDatum(tuple);
}
