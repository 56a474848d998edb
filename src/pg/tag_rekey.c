#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/query.h"
#include "pg/tag_queue.h"
#include "pg/tag_rekey.h"

#define ENTRIES_PER_READ 1000

/* The filter's mistakes only have an untagged row tagged that was never queued. */
#define EXPECTED_ENTRIES 1000000

typedef struct LostRows {
    bloom_filter *filter; /* of their texts' hashes, or of the keys in 1.0.0's entries */
    bool has_hashes, has_keys;
    bool could_be_any; /* a key of 1.0.0's is not even of the right length */
} LostRows;

KeyIndex find_key_index(const Tagger *tagger, Oid index)
{
    Oid table = IndexGetRelation(index, true);
    if (!OidIsValid(table))
        return INDEX_IS_LOST;
    if (!ConditionalLockRelationOid(table, RowExclusiveLock))
        return INDEX_IS_UNAVAILABLE;
    Relation relation = try_table_open(table, NoLock);
    if (!relation)
        return INDEX_IS_LOST;

    const Tagger *own = tagger_with_id(relation, tagger->id);
    Oid root = own ? tagger_root_table(own) : InvalidOid;
    const RowKey *key = own ? row_key_find(root, relation) : NULL;
    table_close(relation, NoLock);
    if (own && root != tagger->table)
        return INDEX_IS_UNAVAILABLE;
    return key && key->index == index ? INDEX_IS_CURRENT : INDEX_IS_LOST;
}

static void note_lost(LostRows *lost, const QueueEntry *entry, int key_length)
{
    ArrayType *key = DatumGetArrayTypeP(entry->key);
    if (entry->has_text_hash) {
        bloom_add_element(lost->filter, (unsigned char *)&entry->text_hash, sizeof(int64));
        lost->has_hashes = true;
    } else {
        bloom_add_element(lost->filter, (unsigned char *)key, VARSIZE(key));
        lost->has_keys = true;
        lost->could_be_any |= ArrayGetNItems(ARR_NDIM(key), ARR_DIMS(key)) != key_length;
    }
}

static void take_lost_entries(const TaggedTable *root, LostRows *lost, MemoryContext scratch)
{
    const Tagger *tagger = root->row_tagger->tagger;
    QueuePosition position = queue_position_at(DT_NOBEGIN);
    Oid index = InvalidOid;
    bool is_lost = true;
    for (bool has_more = true; has_more; MemoryContextReset(scratch)) {
        const List *entries = tag_queue_read(tagger->id, &position, DT_NOEND - 1, ENTRIES_PER_READ);
        has_more = list_length(entries) == ENTRIES_PER_READ;
        for (int i = 0; i < list_length(entries); i++) {
            const QueueEntry *entry = list_nth(entries, i);
            if (entry->key_index != index)
                is_lost = find_key_index(tagger, entry->key_index) == INDEX_IS_LOST;
            index = entry->key_index;
            if (is_lost && tag_queue_delete(entry))
                note_lost(lost, entry, root->key->count);
        }
    }
}

static void requeue_if_lost(const LostRows *lost, const TaggedTable *table, TupleTableSlot *row)
{
    QueueEntry entry = {
        .key_index = table->key->index,
        .has_text_hash = true,
        .text_hash = fingerprint_text(table->fingerprinter, row),
    };
    bool is_lost =
        lost->could_be_any ||
        !bloom_lacks_element(lost->filter, (unsigned char *)&entry.text_hash, sizeof(int64));
    if (!is_lost && !lost->has_keys)
        return;
    entry.key = row_key_print(table->key, row);
    ArrayType *key = DatumGetArrayTypeP(entry.key);
    if (is_lost || !bloom_lacks_element(lost->filter, (unsigned char *)key, VARSIZE(key)))
        tag_queue_add(table->row_tagger->tagger->id, &entry);
}

static void scan_partition(Batch *batch, Oid table, const LostRows *lost, MemoryContext scratch)
{
    Partition partition = batch_open_partition(batch, table);
    if (partition.table && !partition.table->key)
        report_missing_key(table);
    TableScanDesc scan =
        partition.table ? table_beginscan(partition.relation, GetActiveSnapshot(), 0, NULL) : NULL;
    while (scan && table_scan_getnextslot(scan, ForwardScanDirection, partition.row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        if (batch_wants_row(batch, &partition))
            requeue_if_lost(lost, partition.table, partition.row);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
    }
    if (scan)
        table_endscan(scan);
    batch_close_partition(&partition);
}

bool requeue_lost_rows(Batch *batch)
{
    const List *leaves = leaf_tables(batch->root->row_tagger->root);
    for (int i = 0; i < list_length(leaves); i++) {
        if (!ConditionalLockRelationOid(list_nth_oid(leaves, i), RowExclusiveLock))
            return false;
    }
    push_statement_snapshot();
    LostRows lost = {.filter = bloom_create(EXPECTED_ENTRIES, maintenance_work_mem, 0)};
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq lost rows", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    take_lost_entries(batch->root, &lost, scratch);
    MemoryContextSwitchTo(caller_context);

    bool has_any = lost.has_hashes || lost.has_keys;
    for (int i = 0; i < list_length(leaves) && has_any; i++)
        scan_partition(batch, list_nth_oid(leaves, i), &lost, scratch);
    PopActiveSnapshot();
    return has_any;
}
