#include "pg/support/server.h"

#include "pg/provenance/author.h"
#include "pg/provenance/legacy.h"
#include "pg/provenance/orphans.h"

static bool is_legacy_prediction(TaggedTable *table, TupleTableSlot *row)
{
    if (!table->knows_legacy_versions) {
        MemoryContext caller_context = MemoryContextSwitchTo(table->context);
        table->legacy_versions = legacy_versions(table->row_tagger);
        table->knows_legacy_versions = true;
        MemoryContextSwitchTo(caller_context);
    }
    return legacy_versions_give(table->legacy_versions, row, tags_in(table, row));
}

Authorship author_without_record(TaggedTable *table, TupleTableSlot *row)
{
    if (tag_column_is_placeholder(&table->row_tagger->tags, tags_in(table, row)))
        return (Authorship){.author = AUTHOR_NONE};
    if (!table->row_tagger->tagger->has_legacy_tags)
        return (Authorship){.author = AUTHOR_PERSON};
    return (Authorship){.author = is_legacy_prediction(table, row) ? AUTHOR_TAGGER : AUTHOR_PERSON,
                        .is_legacy = true};
}

static Authorship author_in_record(const TaggedTable *table, const TagRecord *record,
                                   NullableDatum tags)
{
    return (Authorship){
        .author = record->is_auto ? AUTHOR_TAGGER : AUTHOR_PERSON,
        .model_hash = record->model_hash,
        .is_blank = record->is_auto && tag_column_is_blank(&table->row_tagger->tags, tags),
        .is_recorded = ItemPointerIsValid(&record->location),
    };
}

Authorship find_author(TaggedTable *table, TupleTableSlot *row, Snapshot snapshot)
{
    NullableDatum tags = tags_in(table, row);
    if (!tag_column_is_answer(&table->row_tagger->tags, tags))
        return (Authorship){.author = AUTHOR_NONE};

    /* The row may be newer than the snapshot, as in RETURNING or after a wait for its lock. */
    TagRecord record;
    Fingerprint fingerprint = fingerprint_of(table->fingerprinter, row, tags);
    bool found = provenance_find(&table->provenance, &fingerprint, snapshot, &record);
    if (!found && snapshot != SnapshotSelf)
        found = provenance_find(&table->provenance, &fingerprint, SnapshotSelf, &record);
    if (found)
        return author_in_record(table, &record, tags);
    Author author = OidIsValid(table->row_tagger->tagger->stopped_root) && !tags.isnull
                        ? author_among_orphans(table, &fingerprint)
                        : AUTHOR_NONE;
    return author != AUTHOR_NONE ? (Authorship){.author = author}
                                 : author_without_record(table, row);
}

Authorship find_recorded_author(const TaggedTable *table, TupleTableSlot *row, Snapshot snapshot)
{
    NullableDatum tags = tags_in(table, row);
    TagRecord record;
    Fingerprint fingerprint = fingerprint_of(table->fingerprinter, row, tags);
    if (!provenance_find(&table->provenance, &fingerprint, snapshot, &record))
        return (Authorship){.author = AUTHOR_NONE};
    return author_in_record(table, &record, tags);
}

int64 origin_after_change(const Authorship *old, NullableDatum old_tags)
{
    bool were_taggers = old->author == AUTHOR_TAGGER
                            ? !old_tags.isnull && !(old->is_blank && old->model_hash == 0)
                            : old->author == AUTHOR_PERSON && old->model_hash != PERSON_WROTE;
    return were_taggers ? PERSON_CORRECTED : PERSON_WROTE;
}

void confirm_duplicates(TaggedTable *table, TupleTableSlot *row)
{
    Fingerprint fingerprint = fingerprint_of(table->fingerprinter, row, tags_in(table, row));
    provenance_confirm_duplicates(&table->provenance, &fingerprint, row);
}

bool take_author(TaggedTable *table, TupleTableSlot *row, bool waits, Authorship *authorship)
{
    NullableDatum tags = tags_in(table, row);
    *authorship = (Authorship){.author = AUTHOR_NONE};
    if (!tag_column_is_answer(&table->row_tagger->tags, tags))
        return true;

    TagRecord record;
    Fingerprint fingerprint = fingerprint_of(table->fingerprinter, row, tags);
    TakeResult result = provenance_take(&table->provenance, &fingerprint, waits, &record);
    if (result == TAKE_FOUND)
        *authorship = author_in_record(table, &record, tags);
    else if (result == TAKE_NOT_FOUND)
        *authorship = author_without_record(table, row);
    /* The record may be another row's, which must not be left with the tagger's. */
    if (fingerprint.is_partial && authorship->is_recorded && authorship->author == AUTHOR_PERSON)
        provenance_confirm_duplicates(&table->provenance, &fingerprint, row);
    return result != TAKE_BUSY;
}

ItemPointerData record_author(TaggedTable *table, TupleTableSlot *row, NullableDatum tags,
                              Author author, int64 model_hash)
{
    TagRecord record = {.is_auto = author == AUTHOR_TAGGER};
    if (author == AUTHOR_NONE ||
        (tags.isnull && !tag_column_is_answer(&table->row_tagger->tags, tags))) {
        ItemPointerSetInvalid(&record.location);
        return record.location;
    }
    record.model_hash = model_hash;
    Fingerprint fingerprint = fingerprint_of(table->fingerprinter, row, tags);
    provenance_add(&table->provenance, &fingerprint, row, &record);
    return record.location;
}
