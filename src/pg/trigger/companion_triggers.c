/*
 * The functions of the triggers in tagger/companions.h.
 *
 * A column's tagger learns after the row has been written, since until then a conflict or another
 * trigger can drop or change it. It goes by the records that the tagger's own trigger has left, and
 * never by the lack of one, so that it cannot take a prediction for a person's tags.
 */
#include "pg/support/server.h"

#include "access/sysattr.h"

#include "pg/junction/edits.h"
#include "pg/support/table.h"
#include "pg/tagger/companions.h"
#include "pg/tagger/learning.h"
#include "pg/trigger/linked_rows.h"

PG_FUNCTION_INFO_V1(mlcseq_follow_row);
PG_FUNCTION_INFO_V1(mlcseq_watch_link);

static TaggedTable *table_with_tagger(Relation table, int64 id)
{
    const Tagger *tagger = tagger_with_id(table, id);
    return tagger ? tagged_table_create(tagger, table) : NULL;
}

static TaggedTable *table_with_junction(Relation junction, int64 id)
{
    const LinkColumns *columns = link_columns_of(RelationGetRelid(junction), id);
    return columns ? table_that_links(columns) : NULL;
}

/* Its table is NULL if there is nothing to do. */
static Decider *decider_for(FunctionCallInfo fcinfo, TaggedTable *(*find)(Relation, int64))
{
    const TriggerData *event = trigger_event(fcinfo);
    if (fcinfo->flinfo->fn_extra)
        return fcinfo->flinfo->fn_extra;
    MemoryContext caller_context = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
    Decider *decider = decider_create(find(event->tg_relation, companion_id(event->tg_trigger)));
    MemoryContextSwitchTo(caller_context);
    return fcinfo->flinfo->fn_extra = decider;
}

static Author recorded_author(const TaggedTable *table, TupleTableSlot *row, Snapshot snapshot)
{
    return tag_column_is_null(&table->row_tagger->tags, tags_in(table, row))
               ? AUTHOR_NONE
               : find_recorded_author(table, row, snapshot).author;
}

/* This statement has replaced the record, and may have waited for a version after its snapshot. */
static bool was_persons(const TaggedTable *table, TupleTableSlot *row)
{
    CommandId command = GetActiveSnapshot()->curcid;
    PushCopiedSnapshot(GetLatestSnapshot());
    GetActiveSnapshot()->curcid = command;
    bool was = recorded_author(table, row, GetActiveSnapshot()) == AUTHOR_PERSON;
    PopActiveSnapshot();
    return was;
}

static bool learn_tags(const TaggedTable *table, TupleTableSlot *row)
{
    Datum tags = tags_in(table, row).value;
    return learn_from_row(table->row_tagger, row, &tags, 1);
}

static void follow_update(const TaggedTable *table, const TriggerData *event)
{
    const TagColumn *column = &table->row_tagger->tags;
    TupleTableSlot *before = event->tg_trigslot, *after = event->tg_newslot;
    bool has_new_text = fingerprint_text_differs(table->fingerprinter, before, after);
    bool has_new_tags = !fingerprint_same_labels(table->fingerprinter, tags_in(table, before),
                                                 tags_in(table, after));
    /* NULL can give the tagger a row without changing its tags. */
    if (!has_new_text && !has_new_tags &&
        !bms_is_member(column->number - FirstLowInvalidHeapAttributeNumber, event->tg_updatedcols))
        return;

    Author author = recorded_author(table, after, SnapshotSelf);
    bool had_example = was_persons(table, before);
    if (had_example && has_new_text)
        forget_row(table->row_tagger, before);
    bool loses_example =
        author == AUTHOR_TAGGER ||
        (author == AUTHOR_NONE && tag_column_is_placeholder(column, tags_in(table, after)));
    if (author == AUTHOR_PERSON && (has_new_text || has_new_tags))
        loses_example = !learn_tags(table, after);
    if (had_example && !has_new_text && loses_example)
        forget_row(table->row_tagger, before);
}

static void follow_column(const TaggedTable *table, const TriggerData *event)
{
    TupleTableSlot *row = event->tg_trigslot;
    if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
        follow_update(table, event);
    else if (TRIGGER_FIRED_BY_DELETE(event->tg_event) && was_persons(table, row))
        forget_row(table->row_tagger, row);
    else if (TRIGGER_FIRED_BY_INSERT(event->tg_event) &&
             recorded_author(table, row, SnapshotSelf) == AUTHOR_PERSON)
        (void)learn_tags(table, row);
}

static void forget_stored_row(TaggedTable *table, TupleTableSlot *row)
{
    LinkedRow id;
    if (!table->row_tagger->tagger->links) {
        if (recorded_author(table, row, SnapshotSelf) == AUTHOR_PERSON)
            forget_row(table->row_tagger, row);
    } else if (junction_is_usable(table) && linked_row_of(table, row, &id)) {
        forget_linked_row(table, row, id);
    }
}

static void forget_rows_of(Oid leaf, int64 id)
{
    Relation relation = table_open(leaf, AccessShareLock);
    TaggedTable *table = table_with_tagger(relation, id);
    TupleTableSlot *row = table_slot_create(relation, NULL);
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    TableScanDesc scan = table_beginscan(relation, snapshot, 0, NULL, 0);
    MemoryContext scratch = new_context("mlcseq row");
    while (table && table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        forget_stored_row(table, row);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
    }
    table_endscan(scan);
    UnregisterSnapshot(snapshot);
    ExecDropSingleTupleTableSlot(row);
    table_close(relation, NoLock);
}

Datum mlcseq_follow_row(PG_FUNCTION_ARGS)
{
    Decider *decider = decider_for(fcinfo, table_with_tagger);
    const TriggerData *event = trigger_event(fcinfo);
    if (!decider->table)
        return PointerGetDatum(NULL);
    const Tagger *tagger = decider->table->row_tagger->tagger;
    if (TRIGGER_FIRED_BY_TRUNCATE(event->tg_event)) {
        const List *leaves = leaf_tables(tagger->table);
        for (int i = 0; i < list_length(leaves); i++)
            forget_rows_of(list_nth_oid(leaves, i), tagger->id);
    } else if (TRIGGER_FIRED_FOR_ROW(event->tg_event) && TRIGGER_FIRED_AFTER(event->tg_event)) {
        if (tagger->links)
            linked_row_was_written(decider, event);
        else
            follow_column(decider->table, event);
    }
    return PointerGetDatum(NULL);
}

/* Either may be NULL. */
static bool is_same_link(TaggedTable *table, TupleTableSlot *before, TupleTableSlot *after)
{
    LinkId a, b;
    return before && after && link_id_of(junction_hasher(table), before, &a) &&
           link_id_of(junction_hasher(table), after, &b) && a.label_hash == b.label_hash &&
           a.row.key_hash == b.row.key_hash;
}

/* Returns the score that the link is to have, since that column is the tagger's alone. */
static NullableDatum note_edit(TaggedTable *table, TupleTableSlot *before, TupleTableSlot *after)
{
    bool is_action = before && !is_persons_write(table->row_tagger->tagger->id);
    if (is_action)
        link_follows_label(table, before, after);
    if (is_action || is_same_link(table, before, after))
        return value_in(table, before).score;
    if (before)
        person_removes_link(table, before);
    if (after)
        person_adds_link(table, after);
    return (NullableDatum){.isnull = true};
}

Datum mlcseq_watch_link(PG_FUNCTION_ARGS)
{
    const TriggerData *event = trigger_event(fcinfo);
    bool is_update = TRIGGER_FIRED_BY_UPDATE(event->tg_event);
    HeapTuple tuple = is_update ? event->tg_newtuple : event->tg_trigtuple;
    bool is_early = TRIGGER_FIRED_BEFORE(event->tg_event);
    if (!TRIGGER_FIRED_FOR_ROW(event->tg_event) ||
        (is_early && is_taggers_write(companion_id(event->tg_trigger))))
        return PointerGetDatum(tuple);
    TaggedTable *table = decider_for(fcinfo, table_with_junction)->table;
    if (!table)
        return PointerGetDatum(tuple);

    bool is_insert = TRIGGER_FIRED_BY_INSERT(event->tg_event);
    TupleTableSlot *before = is_insert ? NULL : event->tg_trigslot;
    TupleTableSlot *after = is_insert ? event->tg_trigslot : NULL;
    if (is_update)
        after = event->tg_newslot;
    if (is_early) {
        NullableDatum score = note_edit(table, before, after);
        if (after)
            tuple = tag_column_modify(&table->row_tagger->tags, after, tuple,
                                      (TagValue){tags_in(table, after), score});
    } else if (!is_same_link(table, before, after)) {
        if (before)
            finish_edit(table, before);
        if (after)
            finish_edit(table, after);
    }
    return PointerGetDatum(tuple);
}
