#include "pg/support/server.h"

#include "common/pg_prng.h"

#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/provenance/counts.h"

PG_FUNCTION_INFO_V1(mlcseq_uncommitted_count);

#define COMMITS_PER_FOLD 32

/*
 * An old snapshot can keep millions of folded rows from being removed, so a fold reads only this
 * many. About one fold in ten million comes too late to reach the last one's row, which then stays.
 */
#define ROWS_PER_FOLD 512

enum {
    COLUMN_TAGGER = 1,
    COLUMN_ADDED_AT,
    COLUMN_NONCE,
    COLUMN_TAGGED,
    COLUMN_CORRECTED
};

typedef struct Uncommitted {
    int64 tagger;
    int level; /* of the subtransaction */
    TagCounts counts;
} Uncommitted;

/* In the transaction's memory, by ascending level, with one for each tagger at each level. */
static List *uncommitted;

static void add_to(TagCounts *sum, TagCounts counts)
{
    sum->tagged += counts.tagged;
    sum->corrected += counts.corrected;
}

static Uncommitted *find_entry(int64 tagger, int level, int end)
{
    for (int i = end - 1; i >= 0; i--) {
        Uncommitted *entry = list_nth(uncommitted, i);
        if (entry->level < level)
            break;
        if (entry->level == level && entry->tagger == tagger)
            return entry;
    }
    return NULL;
}

/* It must not allocate, since a subtransaction that has got this far cannot fail. */
static void end_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
                               void *argument)
{
    if (event != SUBXACT_EVENT_COMMIT_SUB && event != SUBXACT_EVENT_ABORT_SUB)
        return;
    int level = GetCurrentTransactionNestLevel();
    for (int i = list_length(uncommitted) - 1; i >= 0; i--) {
        Uncommitted *entry = list_nth(uncommitted, i);
        if (entry->level < level)
            break;
        Uncommitted *outer = find_entry(entry->tagger, level - 1, i);
        entry->level--;
        if (outer && event == SUBXACT_EVENT_COMMIT_SUB)
            add_to(&outer->counts, entry->counts);
        if (outer || event == SUBXACT_EVENT_ABORT_SUB) {
            uncommitted = list_delete_nth_cell(uncommitted, i);
            pfree(entry);
        }
    }
}

static void fold_latest(Relation table, int64 tagger, TagCounts *sum)
{
    ScanKeyData key;
    ScanKeyInit(&key, COLUMN_TAGGER, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(tagger));
    SysScanDesc scan = direct_table_scan(table, SnapshotAny, &key, 1);
    for (int i = 0; i < ROWS_PER_FOLD && scan->irel; i++) {
        HeapTuple row = systable_getnext_ordered(scan, BackwardScanDirection);
        if (!row)
            break;
        if (table_tuple_satisfies_snapshot(table, scan->slot, SnapshotSelf) &&
            direct_table_delete(table, row->t_self, false))
            add_to(sum,
                   (TagCounts){DatumGetInt64(direct_table_value(table, row, COLUMN_TAGGED)),
                               DatumGetInt64(direct_table_value(table, row, COLUMN_CORRECTED))});
    }
    systable_endscan(scan);
}

static void store(Oid oid, int64 tagger, TagCounts counts)
{
    static const Oid types[] = {INT8OID, TIMESTAMPTZOID, INT8OID, INT8OID, INT8OID};
    Relation table = direct_table_open(oid, types, lengthof(types), RowExclusiveLock);
    if (pg_prng_uint32(&pg_global_prng_state) % COMMITS_PER_FOLD == 0)
        fold_latest(table, tagger, &counts);
    Datum values[] = {Int64GetDatum(tagger), TimestampTzGetDatum(GetCurrentTimestamp()),
                      Int64GetDatum(pg_prng_int64(&pg_global_prng_state)),
                      Int64GetDatum(counts.tagged), Int64GetDatum(counts.corrected)};
    bool nulls[lengthof(values)] = {false};
    (void)direct_table_insert(table, values, nulls, lengthof(values));
    table_close(table, NoLock);
}

static void end_transaction(XactEvent event, void *argument)
{
    const List *entries = uncommitted;
    uncommitted = NIL;
    if (!entries || (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
        return;
    /* The extension may have been dropped, or not yet updated. */
    Oid table = direct_table_find("tag_counts");
    for (int i = 0; i < list_length(entries) && OidIsValid(table); i++) {
        const Uncommitted *entry = list_nth(entries, i);
        if (entry->counts.tagged != 0 || entry->counts.corrected != 0)
            store(table, entry->tagger, entry->counts);
    }
}

void counts_add(int64 tagger, TagCounts counts)
{
    static bool has_callbacks;
    if (counts.tagged == 0 && counts.corrected == 0)
        return;
    if (!has_callbacks) {
        RegisterXactCallback(end_transaction, NULL);
        RegisterSubXactCallback(end_subtransaction, NULL);
        has_callbacks = true;
    }
    int level = GetCurrentTransactionNestLevel();
    Uncommitted *entry = find_entry(tagger, level, list_length(uncommitted));
    if (!entry) {
        MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
        entry = palloc(sizeof(Uncommitted));
        *entry = (Uncommitted){.tagger = tagger, .level = level};
        uncommitted = lappend(uncommitted, entry);
        MemoryContextSwitchTo(caller_context);
    }
    add_to(&entry->counts, counts);
}

/* NULL for a table whose rows are counted on other nodes. */
Datum mlcseq_uncommitted_count(PG_FUNCTION_ARGS)
{
    if (citus_manages(PG_GETARG_OID(1)))
        PG_RETURN_NULL();
    TagCounts sum = {0};
    for (int i = 0; i < list_length(uncommitted); i++) {
        const Uncommitted *entry = list_nth(uncommitted, i);
        if (entry->tagger == PG_GETARG_INT64(0))
            add_to(&sum, entry->counts);
    }
    PG_RETURN_INT64(PG_GETARG_BOOL(2) ? sum.corrected : sum.tagged);
}
