#include "pg/support/server.h"

#include "pg/junction/outdated.h"
#include "pg/junction/renew.h"
#include "pg/provenance/counts.h"
#include "pg/support/subtransaction.h"
#include "pg/tagger/choose.h"
#include "pg/tagger/learning.h"

static bool has_removals(const RowLinks *row)
{
    for (int i = 0; i < list_length(row->records); i++) {
        const LinkRecord *record = list_nth(row->records, i);
        if (record->kind == RECORD_REMOVED ||
            (record->kind == RECORD_TAGGED && !link_among(row->links, record->subject)))
            return true;
    }
    return false;
}

static bool has_link_of(const RowLinks *row, Author author)
{
    for (int i = 0; i < list_length(row->links); i++) {
        if ((((const Link *)list_nth(row->links, i))->record != NULL) == (author == AUTHOR_TAGGER))
            return true;
    }
    return false;
}

bool links_may_change(TaggedTable *table, TupleTableSlot *row, Overwrite replaces)
{
    if (replaces != OVERWRITE_NONE)
        return true;
    RowLinks *links = links_of_row(table, row);
    if (links)
        links_read(links);
    return links && !links->links && !has_removals(links);
}

static const LinkRecord *prediction_for_text(const TaggedTable *table, TupleTableSlot *row,
                                             const List *records)
{
    int64 text_hash = fingerprint_text(table->fingerprinter, row);
    return link_record_among(records, RECORD_PREDICTED, &text_hash);
}

bool links_fit_text(const TaggedTable *table, TupleTableSlot *row, const List *records)
{
    return prediction_for_text(table, row, records) != NULL;
}

bool links_are_due(TaggedTable *table, TupleTableSlot *row, Overwrite replaces, Snapshot snapshot,
                   bool *has_tags)
{
    LinkedRow id;
    if (!linked_row_of(table, row, &id))
        return false;
    const List *records = link_records_read(id, snapshot);
    const LinkRecord *predicted = prediction_for_text(table, row, records);
    *has_tags = records != NIL;
    if (!predicted || predicted->detail != table->row_tagger->model_hash)
        return links_may_change(table, row, replaces);
    if (replaces != OVERWRITE_ALL)
        return false;
    RowLinks *links = links_of_row(table, row);
    links_read(links);
    return has_link_of(links, AUTHOR_PERSON) || has_removals(links);
}

/* No trigger saw these go, as under TRUNCATE or while the tagger was stopped. */
static void note_missing_links(RowLinks *row)
{
    for (int i = 0; i < list_length(row->records); i++) {
        LinkRecord *record = list_nth(row->records, i);
        if (record->kind != RECORD_TAGGED || link_among(row->links, record->subject))
            continue;
        if (link_record_delete(record, false))
            *record = *link_record_add(row->id, RECORD_REMOVED, record->subject, REMOVED_OTHER);
        record->kind = RECORD_REMOVED;
    }
}

/* From here on they are the tagger's, to keep or to delete. */
static void take_over(RowLinks *row, TupleTableSlot *tagged_row, Renewal *renewal)
{
    if (link_record_among(row->records, RECORD_LEARNT, NULL))
        forget_row(row->table->row_tagger, tagged_row);
    row->records = link_records_delete(row->records, RECORD_LEARNT);
    row->records = link_records_delete(row->records, RECORD_REMOVED);
    for (int i = 0; i < list_length(row->links); i++) {
        Link *link = list_nth(row->links, i);
        if (!link->record && try_to_lock_link(row, link))
            link->record = link_record_add(row->id, RECORD_TAGGED, link->label_hash, 0);
        renewal->is_partial |= !link->record;
    }
}

typedef struct Insertion {
    RowLinks *row;
    Link *link;
} Insertion;

/* The record comes first, so that mlc_is_auto is right in the junction table's own triggers. */
static void record_and_insert(void *argument)
{
    const Insertion *insertion = argument;
    Link *link = insertion->link;
    link->record = link_record_add(insertion->row->id, RECORD_TAGGED, link->label_hash, 0);
    insert_link(insertion->row, link);
}

/* Returns the junction table's refusal, or NULL. A NULL in another column is no label's fault. */
static ErrorData *add_link(RowLinks *row, TagValue value, int64 label_hash)
{
    Link *link = palloc(sizeof(Link));
    *link = (Link){.value = value, .label_hash = label_hash, .is_wanted = true};
    ErrorData *error = try_in_subtransaction(record_and_insert, &(Insertion){row, link});
    if (!error)
        row->links = lappend(row->links, link);
    else if (error->sqlerrcode == ERRCODE_NOT_NULL_VIOLATION ||
             (!is_refusal(error) && error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE))
        ReThrowError(error);
    return error;
}

static void keep_link(RowLinks *row, Link *link, NullableDatum score, Renewal *renewal)
{
    link->is_wanted = true;
    if (!link->record || tag_scores_equal(&row->table->row_tagger->tags, link->value.score, score))
        return;
    if (try_to_lock_link(row, link))
        update_score(row, link, score);
    else
        renewal->is_partial = true;
}

/* False if the label has to give way. */
static bool want_label(RowLinks *row, Label label, Renewal *renewal, ErrorData **refusal)
{
    TagValue value;
    Destination to = {.row = blank_link(row), .locking = renewal->locking};
    if (!label_fits(row->table->row_tagger, &to, label, &value))
        return false;
    int64 hash = column_hasher_hash(junction_hasher(row->table)->label, &value.tags.value);
    Link *link = link_among(row->links, hash);
    if (link)
        keep_link(row, link, value.score, renewal);
    if (link || link_record_among(row->records, RECORD_REMOVED, &hash))
        return true;
    ErrorData *error = add_link(row, value, hash);
    *refusal = error ? error : *refusal;
    renewal->has_changed |= !error;
    return !error;
}

static void want_labels(RowLinks *row, Renewal *renewal)
{
    Labels labels = renewal->labels;
    List *refused = NIL;
    ErrorData *refusal = NULL;
    bool has_any = false;
    for (int round = 1;; round++) {
        int known = list_length(refused);
        for (int i = 0; i < list_length(row->links); i++)
            ((Link *)list_nth(row->links, i))->is_wanted = false;
        for (size_t i = 0; i < labels.count; i++) {
            bool fits = want_label(row, labels.items[i], renewal, &refusal);
            refused = fits ? refused : lappend(refused, &labels.items[i].name);
            has_any |= fits;
        }
        if (list_length(refused) == known || round == MAX_CHOICE_ROUNDS)
            break;
        labels = row_tagger_labels_of(row->table->row_tagger, renewal->text, refused);
    }
    /* A policy that lets nothing through may only lack a setting. */
    if (!has_any && refusal && refusal->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE)
        ReThrowError(refusal);
}

/* The link is locked before its record, as by a person's DELETE. Returns whether any stays. */
static bool delete_unwanted(RowLinks *row, Renewal *renewal)
{
    bool has_any = false;
    for (int i = 0; i < list_length(row->links); i++) {
        const Link *link = list_nth(row->links, i);
        has_any |= link->record && link->is_wanted;
        if (!link->record || link->is_wanted)
            continue;
        /* In a table that allows a link twice, both have the one record. */
        bool is_repeat = link_among(row->links, link->label_hash) != link;
        if (try_to_lock_link(row, link) && (is_repeat || link_record_delete(link->record, false))) {
            delete_link(row, link, true);
            if (row->table->row_tagger->is_in_trigger)
                note_outdated_link(row, link);
            renewal->has_changed = true;
        } else {
            renewal->is_partial = true;
        }
    }
    return has_any;
}

void renew_links(TaggedTable *table, TupleTableSlot *row, Renewal *renewal)
{
    RowLinks *links = links_of_row(table, row);
    if (!links)
        return;
    links_read(links);
    note_missing_links(links);
    bool had_any = has_link_of(links, AUTHOR_TAGGER);
    if (renewal->replaces == OVERWRITE_ALL)
        take_over(links, row, renewal);
    int64 text_hash = fingerprint_text(table->fingerprinter, row);
    (void)link_records_delete(links->records, RECORD_PREDICTED);

    if (renewal->text.bytes)
        want_labels(links, renewal);
    if (delete_unwanted(links, renewal) && !had_any)
        counts_add(links->id.tagger, (TagCounts){.tagged = 1});
    if (renewal->text.bytes && !renewal->is_partial)
        (void)link_record_add(links->id, RECORD_PREDICTED, text_hash,
                              table->row_tagger->model_hash);
}
