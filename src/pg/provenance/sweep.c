#include "pg/support/server.h"

#include "catalog/pg_class.h"
#include "commands/extension.h"
#include "common/pg_prng.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/queryenvironment.h"

#include "pg/catalog/schema.h"
#include "pg/provenance/detached.h"
#include "pg/provenance/sweep.h"
#include "pg/provenance/tagged_table.h"
#include "pg/support/locks.h"
#include "pg/support/table.h"
#include "pg/worker/worker.h"

/* The fewest records between two sweeps, on average. */
#define MIN_RECORDS_PER_SWEEP 1000

/* For a table that has not been analysed since it grew. */
#define ROWS_PER_PAGE 20

#define ROWS_BETWEEN_LOCK_CHECKS 4096
#define RECORDS_PER_FETCH 1000

PGDLLEXPORT void mlcseq_sweep_main(Datum database);

/* The fingerprints of a table's rows. */
typedef struct LiveRows {
    Tuplestorestate *store;
    TupleDesc columns;
    uint64 count;
    List *tables; /* partitioned ones too */
} LiveRows;

/* A table that was restored twice shares its records with its copy. */
static List *tables_that_share(const Tagger *tagger, const Provenance *provenance)
{
    if (!provenance->is_shared)
        return list_make1_oid(tagger->table);
    List *tables = NIL;
    const List *all = list_tagger_ids();
    for (int i = 0; i < list_length(all); i++) {
        const TaggerId *other = list_nth(all, i);
        if (other->id == tagger->id)
            tables = lappend_oid(tables, other->table);
    }
    return tables;
}

static List *leaves_of_all(const List *tables)
{
    List *leaves = NIL;
    for (int i = 0; i < list_length(tables); i++)
        leaves = list_concat(leaves, leaf_tables(list_nth_oid(tables, i)));
    return leaves;
}

static bool try_to_lock(const List *tables)
{
    for (int i = 0; i < list_length(tables); i++) {
        if (!ConditionalLockRelationOid(list_nth_oid(tables, i), AccessShareLock))
            return false;
    }
    return true;
}

/* Not LockHasWaiters, which cannot be asked about a lock as weak as this one. */
static bool keeps_someone_waiting(const List *tables)
{
    const LockData *all = GetLockStatusData();
    for (const LockInstanceData *lock = all->locks; lock < all->locks + all->nelements; lock++) {
        const LOCKTAG *tag = &lock->locktag;
        if (lock->waitLockMode == AccessExclusiveLock && tag->locktag_type == LOCKTAG_RELATION &&
            tag->locktag_field1 == MyDatabaseId && list_member_oid(tables, tag->locktag_field2))
            return true;
    }
    return false;
}

/*
 * Gives a record to a row that goes by those of an earlier layout, or that would after the next
 * change of key: a person's from before the tagger, with the same text and tags as another.
 */
static void complete_provenance(TaggedTable *table, TupleTableSlot *row, Fingerprint fingerprint)
{
    Provenance *provenance = &table->provenance;
    TagRecord record;
    if (!provenance_has_auto_duplicate(provenance, &fingerprint, GetActiveSnapshot()))
        return;
    if (!provenance_find(provenance, &fingerprint, GetActiveSnapshot(), &record)) {
        if (table->row_tagger->tagger->has_legacy_tags ||
            tag_column_is_placeholder(&table->row_tagger->tags, tags_in(table, row)))
            return;
        record = (TagRecord){.is_auto = false};
    }
    /* The row is not locked, so a record that it has got since the snapshot must stay. */
    fingerprint.is_unique = false;
    if (!ItemPointerIsValid(&record.location))
        provenance_add(provenance, &fingerprint, row, &record);
}

static void add_fingerprint(LiveRows *live, Fingerprint fingerprint)
{
    Datum values[] = {Int64GetDatum(fingerprint.content_hash), Int64GetDatum(fingerprint.key_hash),
                      Int32GetDatum(fingerprint.key_layout)};
    bool nulls[lengthof(values)] = {false};
    tuplestore_putvalues(live->store, live->columns, values, nulls);
}

static void add_live_row(LiveRows *live, TaggedTable *table, TupleTableSlot *row, bool is_detached)
{
    Fingerprint fingerprint = {0};
    if (table->linked_key) {
        if (column_hasher_read(table->linked_key_hasher, row, &fingerprint.content_hash))
            add_fingerprint(live, fingerprint);
        return;
    }
    NullableDatum tags = tags_in(table, row);
    if (!tag_column_is_answer(&table->row_tagger->tags, tags))
        return;
    fingerprint = fingerprint_of(table->fingerprinter, row, tags);
    add_fingerprint(live, fingerprint);
    if (!is_detached)
        complete_provenance(table, row, fingerprint);
}

/* These three return false if they had to give up. detached is NULL for the tagger's own table. */
static bool read_rows(LiveRows *live, TaggedTable *table, Relation relation, Detached *detached)
{
    TupleTableSlot *row = table_slot_create(relation, NULL);
    TableScanDesc scan = table_beginscan(relation, GetActiveSnapshot(), 0, NULL, 0);
    MemoryContext scratch = new_context("mlcseq row");
    bool goes_on = true;
    while (goes_on && table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        MemoryContext caller_context = MemoryContextSwitchTo(scratch);
        add_live_row(live, table, detached ? detached_row(detached, row) : row, detached != NULL);
        if (++live->count % ROWS_BETWEEN_LOCK_CHECKS == 0)
            goes_on = !keeps_someone_waiting(live->tables);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
    return goes_on;
}

static bool read_partition(LiveRows *live, int64 id, Oid partition)
{
    Relation relation = try_table_open(partition, NoLock);
    if (!relation)
        return false;
    const Tagger *tagger = tagger_with_id(relation, id);
    bool is_read = tagger && read_rows(live, tagged_table_create(tagger, relation), relation, NULL);
    table_close(relation, NoLock);
    return is_read;
}

static bool read_detached(LiveRows *live, TaggedTable *root, Oid table)
{
    Relation relation = try_table_open(table, NoLock);
    if (!relation)
        return true;
    Detached *detached = detached_create(root->row_tagger->tagger, relation);
    bool is_read = !detached || read_rows(live, root, relation, detached);
    table_close(relation, NoLock);
    return is_read;
}

static void register_live_rows(const LiveRows *live)
{
    EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));
    relation->md = (EphemeralNamedRelationMetadataData){.name = "live",
                                                        .tupdesc = live->columns,
                                                        .enrtype = ENR_NAMED_TUPLESTORE,
                                                        .enrtuples = (double)live->count};
    relation->reldata = live->store;
    check_spi(SPI_register_relation(relation), "live");
}

/*
 * A record is kept for each row that has its fingerprint, a person's first. One of an earlier
 * layout is kept as long as any row has its text and tags. Sorting needs no statistics to be quick.
 */
#define SELECT_SURPLUS                                                                             \
    "SELECT ctid FROM (SELECT ctid, is_current,"                                                   \
    " count(*) FILTER (WHERE ctid IS NULL) OVER (PARTITION BY content_hash) AS with_content,"      \
    " count(*) FILTER (WHERE ctid IS NULL) OVER alike AS with_key,"                                \
    " count(ctid) OVER (alike ORDER BY is_auto ROWS UNBOUNDED PRECEDING) AS place"                 \
    " FROM (SELECT ctid, content_hash, key_layout, key_hash, is_auto,"                             \
    " key_layout = $2 AS is_current FROM ONLY %s WHERE tagger = $1"                                \
    " UNION ALL SELECT NULL, content_hash, key_layout, key_hash, NULL, NULL FROM live) AS t"       \
    " WINDOW alike AS (PARTITION BY content_hash, key_layout, key_hash)) AS t"                     \
    " WHERE CASE is_current WHEN true THEN place > with_key WHEN false THEN with_content = 0 END"

static void delete_surplus(const Provenance *provenance, const LiveRows *live, int32 layout)
{
    Caller caller = begin_statements();
    /* Its owner could have attached code to a table that goes with a distributed one. */
    Caller outer = become_restricted(table_owner(provenance->table));
    set_until_restored("jit", "off");
    register_live_rows(live);
    const char *sql = psprintf(SELECT_SURPLUS, qualified_name(provenance->table));
    Oid types[] = {INT8OID, INT4OID};
    Datum values[] = {Int64GetDatum(provenance->tagger), Int32GetDatum(layout)};
    Portal cursor = SPI_cursor_open_with_args(NULL, sql, lengthof(types), types, values, NULL, true,
                                              CURSOR_OPT_NO_SCROLL);
    for (uint64 fetched = RECORDS_PER_FETCH; fetched == RECORDS_PER_FETCH;) {
        SPI_cursor_fetch(cursor, true, RECORDS_PER_FETCH);
        fetched = SPI_processed;
        for (uint64 i = 0; i < fetched; i++) {
            Datum at = result_value(i, 1);
            provenance_remove(provenance, *(ItemPointer)DatumGetPointer(at));
        }
        SPI_freetuptable(SPI_tuptable);
    }
    SPI_cursor_close(cursor);
    restore_caller(&outer);
    end_statements(&caller);
}

static LiveRows no_live_rows(void)
{
    LiveRows live = {.store = tuplestore_begin_heap(false, false, work_mem),
                     .columns = CreateTemplateTupleDesc(3)};
    TupleDescInitEntry(live.columns, 1, "content_hash", INT8OID, -1, 0);
    TupleDescInitEntry(live.columns, 2, "key_hash", INT8OID, -1, 0);
    TupleDescInitEntry(live.columns, 3, "key_layout", INT4OID, -1, 0);
    TupleDescFinalize(live.columns);
    return live;
}

void sweep_provenance(const Tagger *tagger, bool waits)
{
    TaggedTable *table = tagged_table_open(tagger);
    const Provenance *provenance = &table->provenance;
    LOCKTAG only_one = lock_tag(MyDatabaseId, LOCK_KIND_TAG_SWEEP, tagger->id ^ provenance->table);
    if (!OidIsValid(provenance->table) || (tagger->links && !table->linked_key) ||
        LockAcquire(&only_one, ExclusiveLock, false, !waits) == LOCKACQUIRE_NOT_AVAIL)
        return;

    /* A table rewritten after the snapshot looks empty, and one added before it is missed. */
    const List *roots = tables_that_share(tagger, provenance);
    const List *leaves = leaves_of_all(roots);
    LiveRows live = no_live_rows();
    const List *detached =
        provenance->is_shared && !tagger->links ? detached_partitions(tagger) : NIL;
    live.tables = list_concat(list_concat_copy(roots, leaves), detached);
    if (try_to_lock(live.tables)) {
        CommandCounterIncrement();
        PushActiveSnapshot(GetLatestSnapshot());
        InvalidateCatalogSnapshot();
        bool is_whole = equal(leaves, leaves_of_all(tables_that_share(tagger, provenance)));
        for (int i = 0; i < list_length(leaves) && is_whole; i++)
            is_whole = read_partition(&live, tagger->id, list_nth_oid(leaves, i));
        for (int i = 0; i < list_length(detached) && is_whole; i++)
            is_whole = read_detached(&live, table, list_nth_oid(detached, i));
        /* No record of a link has layout 0, so each stays as long as its row does. */
        if (is_whole)
            delete_surplus(provenance, &live,
                           tagger->links ? 0 : fingerprint_layout(table->fingerprinter));
        PopActiveSnapshot();
    }
    tuplestore_end(live.store);
}

static double estimate_rows(Oid root, Relation table)
{
    double rows = 0;
    const List *leaves = leaf_tables(root);
    for (int i = 0; i < list_length(leaves); i++) {
        HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(list_nth_oid(leaves, i)));
        if (!HeapTupleIsValid(row))
            continue;
        rows += Max(((Form_pg_class)GETSTRUCT(row))->reltuples, 0);
        ReleaseSysCache(row);
    }
    return Max(rows, (double)RelationGetNumberOfBlocks(table) * ROWS_PER_PAGE);
}

/* By chance, since a count would be a row that every writer of the table has to update. */
void sweep_now_and_then(const RowTagger *row_tagger, Relation table)
{
    double draw = pg_prng_double(&pg_global_prng_state);
    if (draw * MIN_RECORDS_PER_SWEEP >= 1 || RelationUsesLocalBuffers(table) ||
        draw * estimate_rows(row_tagger->root, table) >= 1)
        return;
    BackgroundWorker worker = worker_template("upkeep", "mlcseq_sweep_main");
    worker.bgw_restart_time = BGW_NEVER_RESTART;
    worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
    TaggerId wanted = {row_tagger->tagger->id, row_tagger->root};
    memcpy(worker.bgw_extra, &wanted, sizeof(wanted));
    worker_start_once_at_commit(&worker);
}

void mlcseq_sweep_main(Datum database)
{
    TaggerId wanted;
    memcpy(&wanted, MyBgworkerEntry->bgw_extra, sizeof(wanted));
    worker_connect(DatumGetObjectId(database));
    worker_pin_settings();

    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    pgstat_report_activity(STATE_RUNNING, "forgetting deleted rows");
    Relation table = ConditionalLockRelationOid(wanted.table, AccessShareLock)
                         ? try_table_open(wanted.table, NoLock)
                         : NULL;
    if (table) {
        bool has_extension = OidIsValid(get_extension_oid("mlcseq", true));
        const Tagger *tagger = has_extension ? tagger_with_id(table, wanted.id) : NULL;
        table_close(table, NoLock);
        if (tagger && !tagger->is_inherited)
            sweep_provenance(tagger, false);
    }
    PopActiveSnapshot();
    CommitTransactionCommand();
    pgstat_report_stat(true);
}
