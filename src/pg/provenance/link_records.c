#include "pg/support/server.h"

#include "common/pg_prng.h"

#include "pg/provenance/link_records.h"
#include "pg/provenance/record_table.h"

static Relation open_records(LOCKMODE mode)
{
    return record_table_open(direct_table_require("tag_provenance"), mode);
}

List *link_records_read(LinkedRow row, Snapshot snapshot)
{
    ScanKeyData keys[3];
    ScanKeyInit(&keys[0], COLUMN_TAGGER, BTEqualStrategyNumber, F_INT8EQ,
                Int64GetDatum(row.tagger));
    ScanKeyInit(&keys[1], COLUMN_IS_AUTO, BTEqualStrategyNumber, F_BOOLEQ, BoolGetDatum(true));
    ScanKeyInit(&keys[2], COLUMN_CONTENT_HASH, BTEqualStrategyNumber, F_INT8EQ,
                Int64GetDatum(row.key_hash));
    List *records = NIL;
    Relation table = open_records(AccessShareLock);
    SysScanDesc scan = direct_table_scan(table, snapshot, keys, lengthof(keys));
    for (HeapTuple stored; (stored = systable_getnext(scan));) {
        CHECK_FOR_INTERRUPTS();
        LinkRecord *record = palloc(sizeof(LinkRecord));
        *record = (LinkRecord){
            .kind = DatumGetInt32(direct_table_value(table, stored, COLUMN_KEY_LAYOUT)),
            .subject = DatumGetInt64(direct_table_value(table, stored, COLUMN_KEY_HASH)),
            .detail = DatumGetInt64(direct_table_value(table, stored, COLUMN_MODEL_HASH)),
            .is_new = TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(stored->t_data)),
            .location = stored->t_self,
            .is_taken =
                !(stored->t_data->t_infomask & HEAP_XMAX_INVALID) &&
                TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(stored->t_data)),
        };
        records = lappend(records, record);
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    return records;
}

LinkRecord *link_record_among(const List *records, LinkRecordKind kind, const int64 *subject)
{
    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < list_length(records); i++) {
        LinkRecord *record = list_nth(records, i);
        if (record->kind == kind && (!subject || record->subject == *subject))
            return record;
    }
    return NULL;
}

LinkRecord *link_record_add(LinkedRow row, LinkRecordKind kind, int64 subject, int64 detail)
{
    Datum values[] = {
        [COLUMN_TAGGER - 1] = Int64GetDatum(row.tagger),
        [COLUMN_CONTENT_HASH - 1] = Int64GetDatum(row.key_hash),
        [COLUMN_KEY_HASH - 1] = Int64GetDatum(subject),
        [COLUMN_NONCE - 1] = Int64GetDatum(pg_prng_int64(&pg_global_prng_state)),
        [COLUMN_MODEL_HASH - 1] = Int64GetDatum(detail),
        [COLUMN_KEY_LAYOUT - 1] = Int32GetDatum(kind),
        [COLUMN_IS_AUTO - 1] = BoolGetDatum(true),
    };
    bool nulls[lengthof(values)] = {false};
    Relation table = open_records(RowExclusiveLock);
    LinkRecord *record = palloc(sizeof(LinkRecord));
    *record = (LinkRecord){
        kind, subject, detail, true, direct_table_insert(table, values, nulls, lengthof(values)),
        false};
    table_close(table, NoLock);
    return record;
}

bool link_record_delete(const LinkRecord *record, bool waits)
{
    Relation table = open_records(RowExclusiveLock);
    bool is_deleted = direct_table_delete(table, record->location, waits);
    table_close(table, NoLock);
    return is_deleted;
}

List *link_records_delete(List *records, LinkRecordKind kind)
{
    List *others = NIL;
    for (int i = 0; i < list_length(records); i++) {
        LinkRecord *record = list_nth(records, i);
        if (record->kind == kind)
            (void)link_record_delete(record, false);
        else
            others = lappend(others, record);
    }
    return others;
}

LinkHasher *link_hasher_create(const LinkColumns *columns)
{
    LinkHasher *hasher = palloc(sizeof(LinkHasher));
    *hasher = (LinkHasher){
        columns,
        column_hasher_create(columns->tagger, columns->table, columns->keys, columns->key_count),
        column_hasher_create(columns->tagger, columns->table, &columns->label, 1),
    };
    return hasher;
}

bool link_id_of(const LinkHasher *hasher, TupleTableSlot *link, LinkId *id)
{
    id->row.tagger = hasher->columns->tagger;
    return column_hasher_read(hasher->key, link, &id->row.key_hash) &&
           column_hasher_read(hasher->label, link, &id->label_hash);
}

LinkRecord *find_taggers_link(const LinkHasher *hasher, TupleTableSlot *link, Snapshot snapshot)
{
    LinkId id;
    if (!link_id_of(hasher, link, &id))
        return NULL;
    LinkRecord *record =
        link_record_among(link_records_read(id.row, snapshot), RECORD_TAGGED, &id.label_hash);
    /* As in RETURNING, for a person's link that has just taken the place of the tagger's. */
    if (record && record->is_taken &&
        !link_record_among(link_records_read(id.row, SnapshotSelf), RECORD_REMOVED, &id.label_hash))
        return NULL;
    return record;
}
