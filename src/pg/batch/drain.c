#include "pg/support/server.h"

#include "catalog/index.h"

#include "pg/batch/drain.h"
#include "pg/batch/rekey.h"
#include "pg/batch/steps.h"
#include "pg/catalog/citus.h"
#include "pg/support/query.h"
#include "pg/support/subtransaction.h"

/* An entry that has been deleted from the queue, and its row. */
typedef struct TakenEntry {
    QueueEntry *entry;
    BatchRow row;
} TakenEntry;

typedef struct Step {
    Batch *batch;
    Drain *drain;
    List *taken;
    bool has_lost_rows; /* whose key is no longer the table's */
} Step;

typedef struct KeyParsing {
    const TaggedTable *table;
    const QueueEntry *entry;
    Datum values[INDEX_MAX_KEYS];
} KeyParsing;

static void parse_key(void *argument)
{
    KeyParsing *parsing = argument;
    row_key_parse(parsing->table->key, parsing->entry->key, parsing->values);
}

static void parse_key_as_owner(void *argument)
{
    Caller caller = row_tagger_become_owner(((KeyParsing *)argument)->table->row_tagger);
    parse_key(argument);
    restore_caller(&caller);
}

static bool claim_entry(Step *step, QueueEntry *entry, BatchRow row)
{
    if (!tag_queue_delete(entry))
        return false;
    TakenEntry *taken = palloc(sizeof(TakenEntry));
    *taken = (TakenEntry){entry, row};
    step->taken = lappend(step->taken, taken);
    return true;
}

static void take_entry(Step *step, const Partition *partition, QueueEntry *entry)
{
    /* A key may no longer parse, as after an enum's value has been renamed. */
    const RowKey *key = partition->table->key;
    KeyParsing parsing = {.table = partition->table, .entry = entry};
    BatchRow row = {
        .partition = key->table, .state = ROW_LEFT, .placeholder_hash = entry->placeholder_hash};
    if (row_key_is_plain(key))
        parse_key(&parsing);
    else
        row.error = try_in_subtransaction(parse_key_as_owner, &parsing);

    if (row.error) {
        row.state = ROW_FAILED;
    } else if (row_key_fetch(key, partition->relation, parsing.values, GetActiveSnapshot(),
                             partition->row) &&
               batch_wants_row(step->batch, partition, &row)) {
        row.state = ROW_FOUND;
        row.location = partition->row->tts_tid;
    }
    if ((row.state == ROW_FOUND && row_is_locked(partition)) || !claim_entry(step, entry, row))
        step->drain->passed_over++;
}

static void claim_failed_entries(Step *step, const List *entries, const ErrorData *error)
{
    BatchRow row = {.state = ROW_FAILED, .error = (ErrorData *)error};
    for (int i = 0; i < list_length(entries); i++)
        step->drain->passed_over += !claim_entry(step, list_nth(entries, i), row);
}

static void report_detached(void *index)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("partition \"%s\" was detached while the row waited",
                   get_rel_name(IndexGetRelation(*(Oid *)index, false))),
            errhint("Call mlc_backfill once it is attached again."));
}

/* entries have the same index. */
static void take_entries(Step *step, const List *entries)
{
    Oid index = ((const QueueEntry *)linitial(entries))->key_index;
    const Tagger *tagger = step->batch->root->row_tagger->tagger;
    switch (find_key_index(tagger, index)) {
    case INDEX_IS_LOST:
        step->has_lost_rows = true;
        return;
    case INDEX_IS_UNAVAILABLE:
        step->drain->passed_over += (uint64)list_length(entries);
        return;
    case INDEX_IS_DETACHED:
        claim_failed_entries(step, entries, try_in_subtransaction(report_detached, &index));
        return;
    case INDEX_IS_CURRENT:
        break;
    }
    Partition partition = batch_open_partition(step->batch, IndexGetRelation(index, false));
    for (int i = 0; i < list_length(entries); i++)
        take_entry(step, &partition, list_nth(entries, i));
    batch_close_partition(&partition);
}

static int compare_indexes(const ListCell *a, const ListCell *b)
{
    Oid first = ((const QueueEntry *)lfirst(a))->key_index;
    Oid second = ((const QueueEntry *)lfirst(b))->key_index;
    return (first > second) - (first < second);
}

static int compare_rows(const ListCell *a, const ListCell *b)
{
    BatchRow *first = &((TakenEntry *)lfirst(a))->row, *second = &((TakenEntry *)lfirst(b))->row;
    if (first->partition != second->partition)
        return first->partition > second->partition ? 1 : -1;
    return ItemPointerCompare(&first->location, &second->location);
}

/* A row that was queued twice is tagged for its first entry. */
static List *distinct_rows(List *taken)
{
    List *rows = NIL;
    list_sort(taken, compare_rows);
    for (int i = 0; i < list_length(taken); i++) {
        BatchRow *row = &((TakenEntry *)list_nth(taken, i))->row;
        if (row->state == ROW_FOUND && i > 0 &&
            compare_rows(list_nth_cell(taken, i - 1), list_nth_cell(taken, i)) == 0)
            row->state = ROW_LEFT;
        rows = lappend(rows, row);
    }
    return rows;
}

/* A row that was given up and is queued again has a new start. */
static void settle_entries(const Tagger *tagger, Drain *drain, const List *taken)
{
    List *keys = NIL;
    for (int i = 0; i < list_length(taken); i++)
        keys = lappend(keys, DatumGetPointer(((TakenEntry *)list_nth(taken, i))->entry->key));
    tag_queue_clear_failures(tagger->id, keys);

    for (int i = 0; i < list_length(taken); i++) {
        const TakenEntry *each = list_nth(taken, i);
        if (each->row.state == ROW_BUSY)
            tag_queue_retry(tagger->id, each->entry, NULL);
        if (each->row.state != ROW_FAILED)
            continue;
        warn_of_untagged_row(tagger->table, each->row.error, &drain->failures);
        if (drain->gives_up_at_once)
            tag_queue_give_up(tagger->id, each->entry->key, each->row.error->message);
        else
            tag_queue_retry(tagger->id, each->entry, each->row.error->message);
    }
    drain->taken += (uint64)list_length(taken);
}

static List *read_entries(const Tagger *tagger, Drain *drain, int limit)
{
    push_statement_snapshot();
    List *entries = tag_queue_read(tagger->id, &drain->position, drain->until, limit);
    PopActiveSnapshot();
    drain->is_finished = list_length(entries) < limit;
    return entries;
}

/* They are queued anew, so the pass goes on to include them. */
static void find_lost_rows(Batch *batch, Drain *drain)
{
    if (!requeue_lost_rows(batch)) {
        drain->passed_over++;
        return;
    }
    drain->until = GetCurrentTimestamp();
    drain->is_finished = false;
}

static void fail_entries(const Tagger *tagger, Drain *drain, const List *entries,
                         const ErrorData *error)
{
    Step step = {.drain = drain};
    claim_failed_entries(&step, entries, error);
    settle_entries(tagger, drain, step.taken);
}

static void report_no_key(void *tagger)
{
    report_missing_key(((const Tagger *)tagger)->table);
}

void drain_step(const Tagger *tagger, Drain *drain, int limit)
{
    List *entries = read_entries(tagger, drain, limit);
    if (!entries)
        return;
    citus_check_can_queue(tagger->table);
    Step step = {.batch = batch_begin(tagger), .drain = drain};
    if (!step.batch->root->key) {
        (void)batch_end(step.batch);
        fail_entries(tagger, drain, entries, try_in_subtransaction(report_no_key, (void *)tagger));
        return;
    }

    list_sort(entries, compare_indexes);
    for (int next = 0; next < list_length(entries);) {
        List *alike = list_make1(list_nth(entries, next++));
        while (next < list_length(entries) &&
               compare_indexes(list_head(alike), list_nth_cell(entries, next)) == 0)
            alike = lappend(alike, list_nth(entries, next++));
        take_entries(&step, alike);
    }
    tag_rows(step.batch, distinct_rows(step.taken));
    settle_entries(tagger, drain, step.taken);
    if (step.has_lost_rows)
        find_lost_rows(step.batch, drain);
    drain->changed += step.batch->changed;
    drain->tagged += batch_end(step.batch);
}

void drain_fail(const Tagger *tagger, Drain *drain, int limit, const ErrorData *error)
{
    fail_entries(tagger, drain, read_entries(tagger, drain, limit), error);
}
