#include "pg/support/server.h"

#include "pg/junction/edits.h"
#include "pg/provenance/counts.h"
#include "pg/tagger/learning.h"

/* The tagger's links that people have removed from a row. It counts as corrected at the first. */
typedef struct Corrections {
    int all;
    int recent;        /* by this transaction */
    bool has_seen_new; /* one of those was of a link that this transaction had written */
} Corrections;

static Corrections count_corrections(const List *records)
{
    Corrections found = {0};
    for (int i = 0; i < list_length(records); i++) {
        const LinkRecord *record = list_nth(records, i);
        if (record->kind != RECORD_REMOVED || record->detail == REMOVED_OTHER)
            continue;
        found.all++;
        found.recent += record->is_new;
        found.has_seen_new |= record->is_new && record->detail == REMOVED_JUST_TAGGED;
    }
    return found;
}

/* A removal that its own transaction takes back was no correction. */
static void undo_removal(LinkId id, const List *records)
{
    const LinkRecord *removal = link_record_among(records, RECORD_REMOVED, &id.label_hash);
    if (removal && link_record_delete(removal, false) && removal->is_new &&
        removal->detail != REMOVED_OTHER && count_corrections(records).all == 1)
        counts_add(id.row.tagger, (TagCounts){.corrected = -1});
}

void person_adds_link(TaggedTable *table, TupleTableSlot *link)
{
    LinkId id;
    if (!link_id_of(junction_hasher(table), link, &id))
        return;
    RowLinks *row = links_beside(table, link);
    (void)lock_linked_row(row);
    const List *records = link_records_read(id.row, SnapshotSelf);
    undo_removal(id, records);

    const LinkRecord *tagged = link_record_among(records, RECORD_TAGGED, &id.label_hash);
    if (!tagged || !link_record_delete(tagged, true))
        return;
    links_read(row);
    const Link *taggers = link_among(row->links, id.label_hash);
    if (taggers)
        delete_link(row, taggers, false);
}

static void record_removal(LinkId id, const List *records, Removal removal)
{
    (void)link_record_add(id.row, RECORD_REMOVED, id.label_hash, removal);
    if (removal != REMOVED_OTHER && count_corrections(records).all == 0)
        counts_add(id.row.tagger, (TagCounts){.corrected = 1});
}

void person_removes_link(TaggedTable *table, TupleTableSlot *link)
{
    LinkId id;
    if (!link_id_of(junction_hasher(table), link, &id))
        return;
    const List *records = link_records_read(id.row, SnapshotSelf);
    const LinkRecord *tagged = link_record_among(records, RECORD_TAGGED, &id.label_hash);
    Removal removal = REMOVED_OTHER;
    if (tagged && link_record_delete(tagged, true))
        removal = tagged->is_new ? REMOVED_JUST_TAGGED : REMOVED_TAGGERS;
    if (!link_record_among(records, RECORD_REMOVED, &id.label_hash))
        record_removal(id, records, removal);
}

bool person_removes_outdated_link(TaggedTable *table, TupleTableSlot *link)
{
    LinkId id;
    if (!link_id_of(junction_hasher(table), link, &id))
        return false;
    const List *records = link_records_read(id.row, SnapshotSelf);
    if (link_record_among(records, RECORD_REMOVED, &id.label_hash))
        return false;
    record_removal(id, records, REMOVED_TAGGERS);
    return true;
}

/* Unless the person has removed one of them, they need not have seen the tagger's new links. */
static bool is_in_example(const RowLinks *row, const Link *link, bool only_persons)
{
    if (!link->record || only_persons)
        return !link->record;
    return !link->record->is_new || count_corrections(row->records).has_seen_new;
}

static void record_example(const RowLinks *row, int64 links_hash, int64 labels_hash)
{
    (void)link_records_delete(row->records, RECORD_LEARNT);
    (void)link_record_add(row->id, RECORD_LEARNT, links_hash, labels_hash);
}

/* Returns whether the row has an example afterwards. */
static bool learn_from_links(RowLinks *row, RowTagger *row_tagger, TupleTableSlot *tagged_row,
                             bool only_persons)
{
    links_read(row);
    Datum *labels = palloc((size_t)list_length(row->links) * sizeof(Datum));
    int count = 0;
    uint64 hash = 0;
    for (int i = 0; i < list_length(row->links); i++) {
        const Link *link = list_nth(row->links, i);
        if (is_in_example(row, link, only_persons)) {
            labels[count++] = link->value.tags.value;
            hash += (uint64)link->label_hash;
        }
    }
    /* Each link that a transaction has written comes here. */
    const LinkRecord *learnt = link_record_among(row->records, RECORD_LEARNT, NULL);
    if (learnt && learnt->is_new && learnt->subject == (int64)hash && learnt->detail != 0)
        return true;
    if (only_persons && count == 0)
        return false;
    if (!learn_from_row(row_tagger, tagged_row, labels, count)) {
        forget_linked_row(row->table, tagged_row, row->id);
        return false;
    }
    record_example(row, (int64)hash,
                   only_persons ? 0 : example_of_row(row_tagger, tagged_row).hash);
    return true;
}

typedef struct EditedLink {
    TaggedTable *table;
    TupleTableSlot *link;
} EditedLink;

static void learn_from_edit(void *argument)
{
    const EditedLink *edited = argument;
    RowLinks *row = links_beside(edited->table, edited->link);
    TupleTableSlot *tagged_row = lock_linked_row(row);
    if (tagged_row)
        (void)learn_from_links(row, row->table->row_tagger, tagged_row, false);
}

void learn_from_link(TaggedTable *table, TupleTableSlot *link)
{
    attempt_to_learn(table->row_tagger, learn_from_edit, &(EditedLink){table, link});
}

/* The example loses a deleted label, and goes if that was its last. */
static void unlearn_label(void *argument)
{
    const EditedLink *edited = argument;
    RowTagger *row_tagger = edited->table->row_tagger;
    RowLinks *row = links_beside(edited->table, edited->link);
    TupleTableSlot *tagged_row = lock_linked_row(row);
    row->records = link_records_read(row->id, SnapshotSelf);
    const LinkRecord *learnt = link_record_among(row->records, RECORD_LEARNT, NULL);
    if (!tagged_row || !learnt)
        return;
    ExampleLabels all = example_of_row(row_tagger, tagged_row);
    ExampleLabels left = labels_without(row_tagger, all, tags_in(row->table, edited->link).value);
    if (left.count == all.count)
        return;
    if (left.count == 0 || !relearn_from_row(row_tagger, tagged_row, left))
        forget_linked_row(row->table, tagged_row, row->id);
    else if (learnt->detail == all.hash)
        record_example(row, learnt->subject, example_of_row(row_tagger, tagged_row).hash);
}

static void label_was_deleted(TaggedTable *table, TupleTableSlot *link, LinkedRow row)
{
    if (table->row_tagger->options.learn &&
        link_record_among(link_records_read(row, SnapshotSelf), RECORD_LEARNT, NULL))
        attempt_to_learn(table->row_tagger, unlearn_label, &(EditedLink){table, link});
}

/* If it is the row's key that changes, the row's own trigger moves the records. */
void link_follows_label(TaggedTable *table, TupleTableSlot *before, TupleTableSlot *after)
{
    const LinkHasher *hasher = junction_hasher(table);
    LinkId old, new;
    bool stays = after && link_id_of(hasher, after, &new);
    if (!link_id_of(hasher, before, &old) || (stays && new.label_hash == old.label_hash))
        return;
    const LinkRecord *tagged = find_taggers_link(hasher, before, SnapshotSelf);
    if (tagged && link_record_delete(tagged, true) && stays)
        (void)link_record_add(old.row, RECORD_TAGGED, new.label_hash, 0);
    if (!stays)
        label_was_deleted(table, before, old.row);
}

void finish_edit(TaggedTable *table, TupleTableSlot *link)
{
    LinkId id;
    if (!link_id_of(junction_hasher(table), link, &id))
        return;
    /* A link that went with its label is no correction. */
    Constraints *constraints = table->row_tagger->constraints;
    if (!constraints ||
        !violated_foreign_key(constraints, &(Destination){.row = link}, tags_in(table, link))) {
        learn_from_link(table, link);
        return;
    }
    undo_removal(id, link_records_read(id.row, SnapshotSelf));
    label_was_deleted(table, link, id.row);
}

typedef struct EditedText {
    RowLinks *row;
    TupleTableSlot *before, *after;
    RowTagger *row_tagger;
    const LinkRecord *learnt;
    bool is_moved;
} EditedText;

/* The links may have changed since, as by the option "k", so they only stand in for the labels. */
static void learn_edited_text(void *argument)
{
    EditedText *edit = argument;
    RowLinks *row = edit->row;
    ExampleLabels left = example_of_row(row->table->row_tagger, edit->before);
    forget_linked_row(row->table, edit->before, row->id);
    row->records = NIL;
    if (left.hash != edit->learnt->detail) {
        edit->is_moved = learn_from_links(row, edit->row_tagger, edit->after, false);
    } else if (relearn_from_row(edit->row_tagger, edit->after, left)) {
        record_example(row, edit->learnt->subject,
                       example_of_row(edit->row_tagger, edit->after).hash);
        edit->is_moved = true;
    }
}

bool move_example(RowLinks *row, TupleTableSlot *before, RowTagger *row_tagger,
                  TupleTableSlot *after)
{
    if (!row || !row_tagger->options.learn || row_tagger->options.replaces == OVERWRITE_ALL)
        return false;
    const LinkRecord *learnt =
        link_record_among(link_records_read(row->id, SnapshotSelf), RECORD_LEARNT, NULL);
    EditedText edit = {row, before, after, row_tagger, learnt, false};
    /* Removing the links of one text does not say that no label fits another. */
    if (learnt && learnt->detail != 0 && learnt->subject != 0)
        attempt_to_learn(row_tagger, learn_edited_text, &edit);
    return edit.is_moved;
}

void learn_from_persons_links(TaggedTable *table, TupleTableSlot *row)
{
    RowLinks *links = links_of_row(table, row);
    if (links)
        (void)learn_from_links(links, table->row_tagger, row, true);
}

void forget_linked_row(TaggedTable *table, TupleTableSlot *row, LinkedRow id)
{
    List *records = table->row_tagger->options.learn ? link_records_read(id, SnapshotSelf) : NIL;
    if (!link_record_among(records, RECORD_LEARNT, NULL))
        return;
    forget_row(table->row_tagger, row);
    (void)link_records_delete(records, RECORD_LEARNT);
}

void clear_link_records(LinkedRow id, Snapshot snapshot)
{
    const List *records = link_records_read(id, snapshot);
    for (int i = 0; i < list_length(records); i++)
        (void)link_record_delete(list_nth(records, i), false);
}

void unlink_row(TaggedTable *table, TupleTableSlot *row)
{
    LinkedRow id;
    if (!linked_row_of(table, row, &id))
        return;
    const List *records = link_records_read(id, SnapshotSelf);
    /* Django deletes a row's links first. */
    Corrections corrections = count_corrections(records);
    if (corrections.all > 0 && corrections.recent == corrections.all)
        counts_add(id.tagger, (TagCounts){.corrected = -1});

    if (link_record_among(records, RECORD_TAGGED, NULL)) {
        RowLinks *links = links_of_row(table, row);
        links_read(links);
        for (int i = 0; i < list_length(links->links); i++) {
            const Link *link = list_nth(links->links, i);
            if (link->record && try_to_lock_link(links, link))
                delete_link(links, link, false);
        }
    }
    clear_link_records(id, SnapshotSelf);
}

void move_link_records(LinkedRow from, LinkedRow to)
{
    clear_link_records(to, SnapshotSelf);
    const List *records = link_records_read(from, SnapshotSelf);
    for (int i = 0; i < list_length(records); i++) {
        const LinkRecord *record = list_nth(records, i);
        if (link_record_delete(record, true))
            (void)link_record_add(to, record->kind, record->subject, record->detail);
    }
}
