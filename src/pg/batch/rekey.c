#include "pg/support/server.h"

#include "catalog/index.h"
#include "lib/bloomfilter.h"

#include "pg/batch/queue.h"
#include "pg/batch/rekey.h"
#include "pg/support/query.h"
#include "pg/support/table.h"

#define ENTRIES_PER_READ 1000

/* The filter's mistakes only have an untagged row tagged that was never queued. */
#define EXPECTED_ELEMENTS 2000000

/* There is one for each default that the column has had while the rows waited. */
#define MAX_PLACEHOLDERS 16

typedef struct LostRows {
    const TaggedTable *root;
    MemoryContext scratch;
    bloom_filter *sought, *found; /* of keys, and of the hashes of texts */
    int64 placeholders[MAX_PLACEHOLDERS];
    int placeholder_count;
    bool has_any, seeks_keys, needs_scan;
    bool could_be_any; /* a key of 1.0.0's is not even of the right length */
    bool has_other_untagged;
} LostRows;

KeyIndex find_key_index(const Tagger *tagger, Oid index)
{
    Oid table = IndexGetRelation(index, true);
    if (!OidIsValid(table))
        return INDEX_IS_LOST;
    if (!ConditionalLockRelationOid(table, RowExclusiveLock) ||
        !ConditionalLockRelationOid(index, RowExclusiveLock))
        return INDEX_IS_UNAVAILABLE;
    Relation relation = try_table_open(table, NoLock);
    if (!relation)
        return INDEX_IS_LOST;

    const Tagger *own = tagger_with_id(relation, tagger->id);
    Oid root = own ? tagger_root_table(own) : InvalidOid;
    const RowKey *key = own ? row_key_find(root, relation) : NULL;
    table_close(relation, NoLock);
    if (!own)
        return INDEX_IS_DETACHED;
    if (root != tagger->table)
        return INDEX_IS_UNAVAILABLE;
    return key && key->index == index ? INDEX_IS_CURRENT : INDEX_IS_LOST;
}

typedef void (*EntryAction)(LostRows *lost, const QueueEntry *entry);

static void for_each_lost_entry(LostRows *lost, EntryAction action)
{
    const Tagger *tagger = lost->root->row_tagger->tagger;
    QueuePosition position = queue_position_at(DT_NOBEGIN);
    Oid index = InvalidOid;
    bool is_lost = true;
    MemoryContext caller_context = MemoryContextSwitchTo(lost->scratch);
    for (bool has_more = true; has_more; MemoryContextReset(lost->scratch)) {
        const List *entries = tag_queue_read(tagger->id, &position, DT_NOEND - 1, ENTRIES_PER_READ);
        has_more = list_length(entries) == ENTRIES_PER_READ;
        for (int i = 0; i < list_length(entries); i++) {
            const QueueEntry *entry = list_nth(entries, i);
            if (entry->key_index != index)
                is_lost = find_key_index(tagger, entry->key_index) == INDEX_IS_LOST;
            index = entry->key_index;
            if (is_lost)
                action(lost, entry);
        }
    }
    MemoryContextSwitchTo(caller_context);
}

static void add_text(bloom_filter *filter, int64 hash)
{
    bloom_add_element(filter, (unsigned char *)&hash, sizeof(hash));
}

static bool has_text(bloom_filter *filter, int64 hash)
{
    return !bloom_lacks_element(filter, (unsigned char *)&hash, sizeof(hash));
}

static void add_key(bloom_filter *filter, Datum key)
{
    ArrayType *parts = DatumGetArrayTypeP(key);
    bloom_add_element(filter, (unsigned char *)parts, VARSIZE(parts));
}

static bool has_key(bloom_filter *filter, Datum key)
{
    ArrayType *parts = DatumGetArrayTypeP(key);
    return !bloom_lacks_element(filter, (unsigned char *)parts, VARSIZE(parts));
}

static void note_placeholder(LostRows *lost, int64 hash)
{
    for (int i = 0; i < lost->placeholder_count; i++) {
        if (lost->placeholders[i] == hash)
            return;
    }
    if (hash != 0 && lost->placeholder_count < MAX_PLACEHOLDERS)
        lost->placeholders[lost->placeholder_count++] = hash;
}

static void seek_text(LostRows *lost, const QueueEntry *entry)
{
    lost->has_any = true;
    note_placeholder(lost, entry->placeholder_hash);
    if (entry->has_text_hash)
        add_text(lost->sought, entry->text_hash);
    lost->needs_scan |= entry->has_text_hash;
}

static bool is_found_by_text(const LostRows *lost, const QueueEntry *entry)
{
    return entry->has_text_hash && has_text(lost->found, entry->text_hash);
}

/* Only as a second resort, since the key may now be another row's. */
static void seek_key(LostRows *lost, const QueueEntry *entry)
{
    if (is_found_by_text(lost, entry))
        return;
    ArrayType *key = DatumGetArrayTypeP(entry->key);
    add_key(lost->sought, entry->key);
    lost->needs_scan = true;
    lost->could_be_any |= !entry->has_text_hash &&
                          ArrayGetNItems(ARR_NDIM(key), ARR_DIMS(key)) != lost->root->key->count;
}

static void delete_lost(LostRows *lost, const QueueEntry *entry)
{
    bool is_found = is_found_by_text(lost, entry) || has_key(lost->found, entry->key);
    if (tag_queue_delete(entry) && !is_found && lost->has_other_untagged)
        tag_queue_give_up(lost->root->row_tagger->tagger->id, entry->key,
                          "the row was not found again, since it has another key and another "
                          "text, or has been deleted");
}

/* The row's tags, if they are what one of the entries was queued with. */
static int64 placeholder_in(const LostRows *lost, const Partition *partition)
{
    const TaggedTable *table = partition->table;
    int64 hash = lost->placeholder_count > 0
                     ? tag_column_hash(&table->row_tagger->tags, tags_in(table, partition->row))
                     : 0;
    for (int i = 0; i < lost->placeholder_count; i++) {
        if (lost->placeholders[i] == hash)
            return hash;
    }
    return 0;
}

static void requeue_if_lost(LostRows *lost, const Batch *batch, const Partition *partition)
{
    const TaggedTable *table = partition->table;
    QueueEntry entry = {
        .key_index = table->key->index,
        .has_text_hash = true,
        .text_hash = fingerprint_text(table->fingerprinter, partition->row),
        .placeholder_hash = placeholder_in(lost, partition),
    };
    /* The first scan takes the rows that have a lost text, and the second the others. */
    if (has_text(lost->sought, entry.text_hash) == lost->seeks_keys)
        return;
    if (!lost->seeks_keys)
        add_text(lost->found, entry.text_hash);
    BatchRow row = {.placeholder_hash = entry.placeholder_hash};
    if (!batch_wants_row(batch, partition, &row))
        return;

    entry.key = row_key_print(table->key, partition->row);
    if (lost->seeks_keys && !lost->could_be_any && !has_key(lost->sought, entry.key)) {
        lost->has_other_untagged |= !row.has_tags;
        return;
    }
    if (lost->seeks_keys)
        add_key(lost->found, entry.key);
    tag_queue_add(table->row_tagger->tagger->id, &entry);
}

static void scan_partition(Batch *batch, Oid table, LostRows *lost)
{
    Partition partition = batch_open_partition(batch, table);
    if (partition.table && !partition.table->key)
        report_missing_key(table);
    TableScanDesc scan = partition.table
                             ? table_beginscan(partition.relation, GetActiveSnapshot(), 0, NULL, 0)
                             : NULL;
    while (scan && table_scan_getnextslot(scan, ForwardScanDirection, partition.row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(lost->scratch);
        requeue_if_lost(lost, batch, &partition);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(lost->scratch);
    }
    if (scan)
        table_endscan(scan);
    batch_close_partition(&partition);
}

static void seek_rows(Batch *batch, const List *leaves, LostRows *lost, bool by_key)
{
    lost->seeks_keys = by_key;
    lost->needs_scan = false;
    for_each_lost_entry(lost, by_key ? seek_key : seek_text);
    for (int i = 0; i < list_length(leaves) && lost->needs_scan; i++)
        scan_partition(batch, list_nth_oid(leaves, i), lost);
}

bool requeue_lost_rows(Batch *batch)
{
    const List *leaves = leaf_tables(batch->root->row_tagger->root);
    for (int i = 0; i < list_length(leaves); i++) {
        if (!ConditionalLockRelationOid(list_nth_oid(leaves, i), RowExclusiveLock))
            return false;
    }
    push_statement_snapshot();
    LostRows lost = {
        .root = batch->root,
        .sought = bloom_create(EXPECTED_ELEMENTS, maintenance_work_mem, 0),
        .found = bloom_create(EXPECTED_ELEMENTS, maintenance_work_mem, 0),
    };
    lost.scratch = new_context("mlcseq lost rows");
    seek_rows(batch, leaves, &lost, false);
    seek_rows(batch, leaves, &lost, true);
    for_each_lost_entry(&lost, delete_lost);
    PopActiveSnapshot();
    return lost.has_any;
}
