#include "pg/support/server.h"

#include "storage/bufmgr.h"

#include "pg/batch/queue.h"
#include "pg/batch/steps.h"
#include "pg/batch/walk.h"
#include "pg/catalog/citus.h"

#define PAGES_PER_STEP 32

/* Some 30 MB. */
#define MAX_FAILURES_KEPT 1000000

static BlockNumber count_pages(Oid partition)
{
    Relation relation = try_table_open(partition, AccessShareLock);
    if (!relation)
        return 0;
    BlockNumber pages = RelationGetNumberOfBlocks(relation);
    table_close(relation, NoLock);
    return pages;
}

static BlockNumber page_of(const WalkPosition *position)
{
    return ItemPointerGetBlockNumberNoCheck(&position->after);
}

static bool has_reached(const WalkPosition *at, const WalkPosition *end)
{
    return at->partition > end->partition ||
           (at->partition == end->partition &&
            ItemPointerCompare((ItemPointer)&at->after, (ItemPointer)&end->after) >= 0);
}

/* Moves on to a partition that has pages left. False at the end of the walk. */
static bool find_pages(Walk *walk)
{
    for (; walk->index < list_length(walk->partitions); walk->index++) {
        Oid partition = list_nth_oid(walk->partitions, walk->index);
        if (partition < walk->at.partition)
            continue;
        if (partition > walk->at.partition) {
            walk->at = (WalkPosition){.partition = partition};
            walk->pages = 0;
        }
        if (walk->pages == 0)
            walk->pages = count_pages(partition);
        if (page_of(&walk->at) < walk->pages)
            return !walk->end || !has_reached(&walk->at, walk->end);
    }
    return false;
}

/* A hash table compares its keys' padding too. */
static WalkPosition *failure_key(WalkPosition *key, Oid partition, ItemPointerData location)
{
    memset(key, 0, sizeof(*key));
    key->partition = partition;
    key->after = location;
    return key;
}

static bool has_failed(const Failures *failures, Oid partition, ItemPointerData location)
{
    WalkPosition key;
    return failures->rows &&
           hash_search(failures->rows, failure_key(&key, partition, location), HASH_FIND, NULL);
}

static void remember_failure(Failures *failures, const BatchRow *row)
{
    HASHCTL shape = {.keysize = sizeof(WalkPosition),
                     .entrysize = sizeof(WalkPosition),
                     .hcxt = failures->context};
    if (!failures->rows)
        failures->rows =
            hash_create("mlcseq failed rows", 16, &shape, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    WalkPosition key;
    failures->is_full = hash_get_num_entries(failures->rows) >= MAX_FAILURES_KEPT;
    if (!failures->is_full)
        (void)hash_search(failures->rows, failure_key(&key, row->partition, row->location),
                          HASH_ENTER, NULL);
}

static TableScanDesc scan_between(Relation table, ItemPointerData after, ItemPointerData last)
{
    if (!table->rd_tableam->scan_getnextslot_tidrange)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the access method of \"%s\" cannot read it by page",
                       RelationGetRelationName(table)),
                errhint("Use ALTER TABLE ... SET ACCESS METHOD heap."));
    ItemPointerInc(&after);
    return table_beginscan_tidrange(table, GetActiveSnapshot(), &after, &last, 0);
}

/* Up to limit rows that may need tags, from the walk's position up to last. */
static List *find_rows(Batch *batch, const Walk *walk, ItemPointerData last, uint64 limit,
                       bool skips_locked)
{
    Oid table = walk->at.partition;
    List *rows = NIL;
    Partition partition = batch_open_partition(batch, table);
    TableScanDesc scan =
        partition.table ? scan_between(partition.relation, walk->at.after, last) : NULL;
    MemoryContext scratch = new_context("mlcseq row");
    while (scan && (uint64)list_length(rows) < limit &&
           table_scan_getnextslot_tidrange(scan, ForwardScanDirection, partition.row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        BatchRow found = {.partition = table, .location = partition.row->tts_tid};
        bool is_wanted = !has_failed(walk->failures, table, partition.row->tts_tid) &&
                         batch_wants_row(batch, &partition, &found) &&
                         !(skips_locked && row_is_locked(&partition));
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
        if (!is_wanted)
            continue;
        BatchRow *row = palloc(sizeof(BatchRow));
        *row = found;
        rows = lappend(rows, row);
    }
    if (scan)
        table_endscan(scan);
    batch_close_partition(&partition);
    return rows;
}

/* Moves the walk past the next few pages, or past limit rows of them. */
static List *next_rows(Batch *batch, Walk *walk, uint64 limit, bool skips_locked)
{
    /* The table itself is empty then. */
    Oid root = batch->root->row_tagger->root;
    if (citus_has_shards(root))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("table \"%s\" has been distributed", get_rel_name(root)),
                errhint("Call mlc_backfill again."));
    walk->is_finished = !find_pages(walk);
    if (walk->is_finished)
        return NIL;

    WalkPosition next = {.partition = walk->at.partition};
    BlockNumber page = page_of(&walk->at);
    ItemPointerSet(&next.after, page + Min(PAGES_PER_STEP, walk->pages - page), 0);
    if (walk->end && has_reached(&next, walk->end))
        next = *walk->end;
    List *rows = find_rows(batch, walk, next.after, limit, skips_locked);
    bool is_cut_short = (uint64)list_length(rows) == limit;
    walk->at.after = is_cut_short ? ((const BatchRow *)llast(rows))->location : next.after;
    return rows;
}

/* An entry for a row, which in a table without a primary key is known by its place. */
static QueueEntry entry_for(Batch *batch, const BatchRow *row)
{
    QueueEntry entry = {.has_text_hash = true, .text_hash = row->text_hash};
    ItemPointerData location = row->location;
    Partition partition = batch_open_partition(batch, row->partition);
    const RowKey *key = partition.table->key;
    if (key && table_tuple_fetch_row_version(partition.relation, &location, GetActiveSnapshot(),
                                             partition.row)) {
        entry.key = row_key_print(key, partition.row);
        entry.key_index = key->index;
    } else {
        entry.key = row_place_print(row->partition, location);
    }
    batch_close_partition(&partition);
    return entry;
}

/* A shard's queue could not be seen from the coordinator, which is sent a count instead. */
static void update_failed_count(Batch *batch, const List *rows, bool has_new_failure)
{
    const RowTagger *root = batch->root->row_tagger;
    int64 tagger = root->tagger->id;
    if (citus_manages(root->root) || (!has_new_failure && !tag_queue_has_failures(tagger)))
        return;
    List *keys = NIL, *errors = NIL;
    for (int i = 0; i < list_length(rows); i++) {
        const BatchRow *row = list_nth(rows, i);
        if (row->state != ROW_TAGGED && row->state != ROW_FAILED)
            continue;
        keys = lappend(keys, DatumGetPointer(entry_for(batch, row).key));
        errors = lappend(errors, row->state == ROW_FAILED ? row->error->message : NULL);
    }
    tag_queue_clear_failures(tagger, keys);
    for (int i = 0; i < list_length(keys); i++) {
        if (list_nth(errors, i))
            tag_queue_give_up(tagger, PointerGetDatum(list_nth(keys, i)), list_nth(errors, i));
    }
}

static void settle_rows(Batch *batch, Walk *walk, const List *rows)
{
    const RowTagger *root = batch->root->row_tagger;
    uint64 failures_before = walk->failures->count;
    for (int i = 0; i < list_length(rows); i++) {
        const BatchRow *row = list_nth(rows, i);
        if (row->state != ROW_FAILED)
            continue;
        if (root->options.on_error == ON_ERROR_FAIL)
            ReThrowError(row->error);
        warn_of_untagged_row(root->root, row->error, &walk->failures->count);
        remember_failure(walk->failures, row);
    }
    if (rows)
        update_failed_count(batch, rows, walk->failures->count > failures_before);
}

void walk_step(Batch *batch, Walk *walk, uint64 limit)
{
    MemoryContext context = new_context("mlcseq step");
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    const List *rows = next_rows(batch, walk, limit, true);
    tag_rows(batch, rows);
    settle_rows(batch, walk, rows);
    walk->rows_tried += (uint64)list_length(rows);
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
}

/* Adds copies of the rows that need tags to due, and settles the others. */
static List *collect_due_rows(Batch *batch, Walk *walk, List *due, int limit)
{
    MemoryContext context = new_context("mlcseq step");
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    const List *rows = next_rows(batch, walk, (uint64)(limit - list_length(due)), false);
    examine_rows(batch, rows);
    settle_rows(batch, walk, rows);
    MemoryContextSwitchTo(caller_context);

    for (int i = 0; i < list_length(rows); i++) {
        const BatchRow *row = list_nth(rows, i);
        if (row->state != ROW_DUE)
            continue;
        BatchRow *copy = memcpy(palloc(sizeof(BatchRow)), row, sizeof(BatchRow));
        copy->text = copy_text(row->text);
        due = lappend(due, copy);
    }
    MemoryContextDelete(context);
    return due;
}

List *walk_whole_table(Batch *batch, Walk *walk, int limit)
{
    /* No row is locked until the scan is over. */
    List *due = NIL, *busy = NIL;
    while (!walk->is_finished && list_length(due) < limit)
        due = collect_due_rows(batch, walk, due, limit);
    tag_rows(batch, due);
    settle_rows(batch, walk, due);
    for (int i = 0; i < list_length(due); i++) {
        if (((const BatchRow *)list_nth(due, i))->state == ROW_BUSY)
            busy = lappend(busy, list_nth(due, i));
    }
    return busy;
}

void hand_over_busy_rows(Batch *batch, const List *rows)
{
    const RowTagger *root = batch->root->row_tagger;
    for (int i = 0; i < list_length(rows) && !citus_manages(root->root); i++) {
        QueueEntry entry = entry_for(batch, list_nth(rows, i));
        if (OidIsValid(entry.key_index))
            tag_queue_add(root->tagger->id, &entry);
        else
            tag_queue_give_up(root->tagger->id, entry.key,
                              "other transactions kept the row locked");
    }
}

int walk_percent_done(const Walk *walk)
{
    double done = page_of(&walk->at), all = walk->pages;
    for (int i = 0; i < list_length(walk->partitions); i++) {
        Oid partition = list_nth_oid(walk->partitions, i);
        double pages = partition == walk->at.partition ? 0 : count_pages(partition);
        all += pages;
        done += partition < walk->at.partition ? pages : 0;
    }
    return (int)(100 * done / Max(all, 1));
}
