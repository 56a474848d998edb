#include "pg/support/server.h"

#include "pg/junction/edits.h"
#include "pg/junction/renew.h"
#include "pg/provenance/sweep.h"
#include "pg/tagger/learning.h"
#include "pg/trigger/linked_rows.h"

/* A move to another partition comes as a deletion, and then an insert by the same command. */
typedef struct Departure {
    CommandId command;
    TaggedTable *source;
    ItemPointerData location;
    LinkedRow id;
    int64 text_hash;
    const struct WrittenRow *arrival; /* once it has come */
} Departure;

/* The latest of each tagger, in the transaction's memory. */
static List *departures;
static FullTransactionId departures_transaction;

typedef struct WrittenRow {
    Decider *decider;
    const TriggerData *event;
    TupleTableSlot *row; /* its latest version */
    Overwrite replaces;
    bool is_queued;
} WrittenRow;

static Departure *departure_for(int64 tagger, bool adds)
{
    if (!FullTransactionIdEquals(departures_transaction, GetTopFullTransactionId()))
        departures = NIL;
    departures_transaction = GetTopFullTransactionId();
    for (int i = 0; i < list_length(departures); i++) {
        Departure *known = list_nth(departures, i);
        if (known->id.tagger == tagger)
            return known;
    }
    if (!adds)
        return NULL;
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    departures = lappend(departures, palloc0(sizeof(Departure)));
    MemoryContextSwitchTo(caller_context);
    return llast(departures);
}

static void after_delete(const WrittenRow *written)
{
    TaggedTable *table = written->decider->table;
    TupleTableSlot *row = written->event->tg_trigslot;
    LinkedRow id;
    if (!linked_row_of(table, row, &id))
        return;
    if (HeapTupleHeaderIndicatesMovedPartitions(written->event->tg_trigtuple->t_data)) {
        *departure_for(id.tagger, true) = (Departure){GetActiveSnapshot()->curcid,
                                                      table,
                                                      row->tts_tid,
                                                      id,
                                                      fingerprint_text(table->fingerprinter, row),
                                                      NULL};
        return;
    }
    forget_linked_row(table, row, id);
    unlink_row(table, row);
}

/* Takes away what was for its old text. Its links still have its old key. */
static void clear_departed(void *argument)
{
    const Departure *departure = argument;
    const RowTagger *row_tagger = departure->source->row_tagger;
    Relation source = table_open(row_tagger->tagger->table, NoLock);
    TupleTableSlot *row = table_slot_create(source, NULL);
    ItemPointerData location = departure->location;
    if (table_tuple_fetch_row_version(source, &location, SnapshotAny, row)) {
        const WrittenRow *arrival = departure->arrival;
        if (!move_example(links_of_row(departure->source, row), row,
                          arrival->decider->table->row_tagger, arrival->row))
            forget_linked_row(departure->source, row, departure->id);
        if (row_tagger->options.replaces != OVERWRITE_NONE)
            renew_links(departure->source, row,
                        &(Renewal){.replaces = row_tagger->options.replaces});
    }
    ExecDropSingleTupleTableSlot(row);
    table_close(source, NoLock);
}

/* Its links follow it only after this trigger, so a new text is left to the worker. */
static bool receive_departed(WrittenRow *written, LinkedRow id)
{
    Departure *known = departure_for(id.tagger, false);
    if (!known || !known->source || known->command != GetActiveSnapshot()->curcid)
        return false;
    Departure departure = *known;
    departure.arrival = written;
    known->source = NULL;
    const TaggedTable *table = written->decider->table;
    if (fingerprint_text(table->fingerprinter, written->row) != departure.text_hash)
        (void)decider_attempt(written->decider, clear_departed, &departure);
    move_link_records(departure.id, id);
    written->is_queued = row_tagger_has_text(table->row_tagger, written->row) &&
                         !links_fit_text(table, written->row, link_records_read(id, SnapshotSelf));
    return true;
}

static void predict_step(void *argument)
{
    WrittenRow *written = argument;
    Decider *decider = written->decider;
    TaggedTable *table = decider->table;
    RowTagger *row_tagger = table->row_tagger;
    Renewal renewal = {.replaces = written->replaces, .locking = LOCKING_WAIT};
    if (!links_may_change(table, written->row, renewal.replaces))
        return;

    if (!row_tagger_meets_condition(row_tagger, written->row)) {
        renewal.replaces = Min(renewal.replaces, OVERWRITE_OWN);
    } else if (row_tagger->tagger->mode == TAG_MODE_QUEUED) {
        written->is_queued = row_tagger_has_text(row_tagger, written->row);
    } else if (row_tagger_has_text(row_tagger, written->row)) {
        if (decider_open_model(decider)) {
            renewal.text = copy_text(row_tagger_read_text(row_tagger, written->row));
            renewal.labels = row_tagger_labels_of(row_tagger, renewal.text, NIL);
        } else {
            renewal.replaces = Min(renewal.replaces, OVERWRITE_OWN);
        }
    }
    if (renewal.text.bytes || TRIGGER_FIRED_BY_UPDATE(written->event->tg_event))
        renew_links(table, written->row, &renewal);
    written->is_queued |= renewal.is_partial && table->key;
}

/* The tagger's links are for another text, whether or not new ones can be had. */
static void clear_step(void *argument)
{
    const WrittenRow *written = argument;
    renew_links(written->decider->table, written->row, &(Renewal){.replaces = OVERWRITE_OWN});
}

static void learn_step(void *argument)
{
    const WrittenRow *written = argument;
    learn_from_persons_links(written->decider->table, written->row);
}

static void after_insert(WrittenRow *written, LinkedRow id)
{
    if (receive_departed(written, id))
        return;
    /* An earlier trigger's statements may have left newer ones, and even predicted the row. */
    clear_link_records(id, GetActiveSnapshot());
    written->replaces = Min(written->replaces, OVERWRITE_OWN);
    if (!links_fit_text(written->decider->table, written->row, link_records_read(id, SnapshotSelf)))
        (void)decider_attempt(written->decider, predict_step, written);
}

static void after_update(WrittenRow *written, LinkedRow id)
{
    TaggedTable *table = written->decider->table;
    TupleTableSlot *before = written->event->tg_trigslot, *after = written->event->tg_newslot;
    LinkedRow old;
    bool had_key = linked_row_of(table, before, &old);
    if (had_key && old.key_hash != id.key_hash)
        move_link_records(old, id);

    if (had_key && !fingerprint_text_differs(table->fingerprinter, before, after)) {
        /* It may be waiting in the queue under its old key. */
        written->is_queued = table->row_tagger->tagger->mode == TAG_MODE_QUEUED &&
                             !links_fit_text(table, after, link_records_read(id, SnapshotSelf));
        return;
    }
    bool has_example =
        move_example(links_of_row(table, written->row), before, table->row_tagger, written->row);
    if (!has_example)
        forget_linked_row(table, before, id);
    if (decider_attempt(written->decider, predict_step, written) &&
        written->replaces != OVERWRITE_NONE)
        (void)decider_attempt(written->decider, clear_step, written);
    if (!has_example)
        attempt_to_learn(table->row_tagger, learn_step, written);
}

static bool update_concerns_links(const TaggedTable *table, const TriggerData *event)
{
    TupleTableSlot *before = event->tg_trigslot, *after = event->tg_newslot;
    return fingerprint_text_differs(table->fingerprinter, before, after) ||
           (table->key && row_key_differs(table->key, before, after)) ||
           (table->linked_key && row_key_differs(table->linked_key, before, after));
}

/* An earlier trigger may have changed the row again, or deleted it. */
static bool fetch_latest(Relation relation, ItemPointerData location, TupleTableSlot *row)
{
    if (table_tuple_fetch_row_version(relation, &location, SnapshotSelf, row))
        return true;
    TableScanDesc scan = table_beginscan_tid(relation, SnapshotSelf);
    table_tuple_get_latest_tid(scan, &location);
    table_endscan(scan);
    return table_tuple_fetch_row_version(relation, &location, SnapshotSelf, row);
}

static void report_unusable(void *table)
{
    check_junction_is_usable(table);
}

void linked_row_was_written(Decider *decider, const TriggerData *event)
{
    TaggedTable *table = decider->table;
    bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
    WrittenRow written = {decider, event, .replaces = table->row_tagger->options.replaces};
    if (is_update && !update_concerns_links(table, event))
        return;
    if (!junction_is_usable(table)) {
        (void)decider_attempt(decider, report_unusable, table);
        return;
    }
    if (TRIGGER_FIRED_BY_DELETE(event->tg_event)) {
        after_delete(&written);
        return;
    }

    LinkedRow id;
    written.row = table_slot_create(event->tg_relation, NULL);
    if (fetch_latest(event->tg_relation,
                     (is_update ? event->tg_newslot : event->tg_trigslot)->tts_tid, written.row) &&
        linked_row_of(table, written.row, &id)) {
        if (is_update)
            after_update(&written, id);
        else
            after_insert(&written, id);
        if (written.is_queued)
            decider_queue_row(decider, written.row, 0);
        sweep_now_and_then(table->row_tagger, event->tg_relation);
    }
    ExecDropSingleTupleTableSlot(written.row);
}
