/*
 * Who wrote each row's tags, so that a tagger renews only its own and training learns only a
 * person's. The user's table gets no column for that: the records are in mlcseq.tag_provenance.
 *
 * fingerprint.h hashes a row, this module stores the records, and author.h decides from them. The
 * trigger and the batches write through author.h. calls.c answers mlc_is_auto and mlc_confirm, and
 * mask.h rewrites a training query to hide the tagger's tags.
 *
 * A row that has tags has one record, under its fingerprint. The transaction that changes the row
 * replaces the record, so any snapshot that sees the one sees the other. Rows that are alike in
 * every hashed column have a record each, and a person's counts first. sweep.h removes the records
 * of deleted rows. A scalar that the tagger has left NULL has a record too, so that the same model
 * does not predict it again.
 *
 * After a change of key, a row has no record under its new fingerprint. It then goes by the records
 * that were made under another layout for its text and tags, and again a person's counts first. A
 * layout can return, so a person's new record retires the tagger's of other layouts.
 *
 * For a table that Citus distributes, the records are in a table that is distributed with it, so
 * that they move with its shards.
 */
#ifndef MLC_PG_PROVENANCE_PROVENANCE_H
#define MLC_PG_PROVENANCE_PROVENANCE_H

#include "pg/provenance/fingerprint.h"

/* Where one tagger's records are, on this server. */
typedef struct Provenance {
    int64 tagger;
    Oid table;      /* InvalidOid until the extension has been updated; nothing is recorded then */
    bool is_shared; /* with every other table that has this tagger's id */
    AttrNumber distribution_column; /* of the tagged table, or 0 */
    Oid root;
    bool is_bulk_load; /* whose rows are new, and are spared the search for records to retire */
    struct SearchCache *cache;
} Provenance;

/* What a person's record has in place of a model's hash: how the tags came to be theirs. */
enum {
    PERSON_WROTE,
    PERSON_CONFIRMED, /* the tagger's */
    PERSON_CORRECTED
};

typedef struct TagRecord {
    bool is_auto;
    int64 model_hash;         /* 0 for the tagger's tags of an earlier text */
    ItemPointerData location; /* invalid if the record was made under another layout */
} TagRecord;

/* root is the tagger's table or a shard of it, and rows will have the columns of table. What
 * searches learn is kept in the current memory context. */
Provenance provenance_locate(int64 tagger, Oid root, Oid table);

/* For instance "mlc_provenance_4711": the table that goes with a distributed one, in its schema. */
char *provenance_table_name(int64 tagger);

bool provenance_find(const Provenance *provenance, const Fingerprint *fingerprint,
                     Snapshot snapshot, TagRecord *record);

/* False if the tagger has given no row the same text and tags. It may count a deleted record. */
bool provenance_has_auto_duplicate(const Provenance *provenance, const Fingerprint *fingerprint,
                                   Snapshot snapshot);

bool provenance_is_empty(const Provenance *provenance, Snapshot snapshot);

/* Calls visit for each record of that layout. */
void provenance_visit(const Provenance *provenance, int32 layout, Snapshot snapshot,
                      void (*visit)(void *state, const Fingerprint *fingerprint, bool is_auto),
                      void *state);

typedef enum TakeResult {
    TAKE_FOUND,
    TAKE_NOT_FOUND,
    TAKE_BUSY /* only without waits */
} TakeResult;

/* Finds the latest record and deletes it, which keeps out anyone else who would replace it. */
TakeResult provenance_take(const Provenance *provenance, const Fingerprint *fingerprint, bool waits,
                           TagRecord *record);

/* Sets record->location. */
void provenance_add(Provenance *provenance, const Fingerprint *fingerprint, TupleTableSlot *row,
                    TagRecord *record);

/* Makes the tagger's records under this fingerprint a person's. row is one that has it. */
void provenance_confirm_duplicates(Provenance *provenance, const Fingerprint *fingerprint,
                                   TupleTableSlot *row);

void provenance_remove(const Provenance *provenance, ItemPointerData location);

#endif
