/*
 * The provenance of a junction table's links. A link without a record is a person's.
 *
 * These records are in mlcseq.tag_provenance too, so they are dumped and swept with the others.
 * content_hash is that of the tagged row's key, key_layout the record's kind, key_hash its subject,
 * and is_auto always true. One search thus finds all that is known of a row.
 */
#ifndef MLC_PG_PROVENANCE_LINK_RECORDS_H
#define MLC_PG_PROVENANCE_LINK_RECORDS_H

#include "pg/provenance/fingerprint.h"

/* The numbers are stored. */
typedef enum LinkRecordKind {
    RECORD_TAGGED = 1,    /* the tagger wrote the link to this label */
    RECORD_REMOVED = 2,   /* a person removed it; detail is a Removal */
    RECORD_PREDICTED = 3, /* the links are up to date for this text; detail is the model's hash */
    RECORD_LEARNT = 4 /* the row's text is an example, with these labels; see junction/edits.h */
} LinkRecordKind;

/* What was removed. These are stored too. */
typedef enum Removal {
    REMOVED_OTHER = 0, /* a person's link, or one that no trigger saw go */
    REMOVED_TAGGERS = 1,
    REMOVED_JUST_TAGGED = 2 /* one that the tagger had written in the same transaction */
} Removal;

typedef struct LinkRecord {
    LinkRecordKind kind;
    int64 subject; /* a hash of the label, the text or the labels */
    int64 detail;
    bool is_new; /* from this transaction */
    ItemPointerData location;
    bool is_taken; /* this transaction has deleted it since the snapshot */
} LinkRecord;

/* Whose records they are. */
typedef struct LinkedRow {
    int64 tagger, key_hash;
} LinkedRow;

List *link_records_read(LinkedRow row, Snapshot snapshot);

/* Searches such a List. Without a subject, any record of that kind does. */
LinkRecord *link_record_among(const List *records, LinkRecordKind kind, const int64 *subject);

LinkRecord *link_record_add(LinkedRow row, LinkRecordKind kind, int64 subject, int64 detail);

/* False if another transaction has deleted it or, without waits, is doing so. */
bool link_record_delete(const LinkRecord *record, bool waits);

/* Deletes those of that kind, and returns the others. */
List *link_records_delete(List *records, LinkRecordKind kind);

/* Hashes the rows of a junction table. It holds nothing open. */
typedef struct LinkHasher {
    const LinkColumns *columns;
    const ColumnHasher *key, *label;
} LinkHasher;

LinkHasher *link_hasher_create(const LinkColumns *columns);

typedef struct LinkId {
    LinkedRow row;
    int64 label_hash;
} LinkId;

/* False if the link lacks its row or its label. */
bool link_id_of(const LinkHasher *hasher, TupleTableSlot *link, LinkId *id);

/* The link's RECORD_TAGGED, or NULL. */
LinkRecord *find_taggers_link(const LinkHasher *hasher, TupleTableSlot *link, Snapshot snapshot);

#endif
