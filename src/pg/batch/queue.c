#include "pg/support/server.h"

#include "common/pg_prng.h"

#include "pg/batch/queue.h"
#include "pg/catalog/direct_table.h"
#include "pg/catalog/schema.h"
#include "pg/support/statement.h"
#include "pg/support/values.h"
#include "pg/tagger/tagger.h"
#include "pg/worker/worker.h"

#define MAX_ATTEMPTS 3

/* The wait after a first failure, or for a busy row. It grows with each failure. */
#define RETRY_MS 1000

/* A condition between these picks failed rows without waiting for any that another has taken. */
#define WHERE_FAILED                                                                               \
    " WHERE ctid = ANY (ARRAY(SELECT ctid FROM mlcseq.tag_queue"                                   \
    " WHERE tagger = $1 AND due = 'infinity'"
#define END_UNLOCKED " FOR UPDATE SKIP LOCKED))"

enum {
    COLUMN_TAGGER = 1,
    COLUMN_DUE,
    COLUMN_NONCE,
    COLUMN_ATTEMPTS,
    COLUMN_KEY,
    COLUMN_ERROR,
    COLUMN_TEXT_HASH, /* these three are missing until the extension has been updated */
    COLUMN_KEY_INDEX,
    COLUMN_PLACEHOLDER_HASH
};

static Relation open_queue(LOCKMODE mode)
{
    static const Oid types[] = {INT8OID, TIMESTAMPTZOID, INT8OID, INT4OID, TEXTARRAYOID, TEXTOID};
    return direct_table_open(direct_table_require("tag_queue"), types, lengthof(types), mode);
}

static void insert_entry(int64 tagger, const QueueEntry *entry, int64 delay_ms, const char *error)
{
    /* The worker counts on a transaction having its ID before its entries are due. */
    (void)GetCurrentTransactionId();
    Datum values[] = {
        Int64GetDatum(tagger),
        TimestampTzGetDatum(TimestampTzPlusMilliseconds(GetCurrentTimestamp(), delay_ms)),
        Int64GetDatum(pg_prng_int64(&pg_global_prng_state)),
        Int32GetDatum(entry->attempts),
        entry->key,
        error ? CStringGetTextDatum(error) : 0,
        Int64GetDatum(entry->text_hash),
        ObjectIdGetDatum(entry->key_index),
        Int64GetDatum(entry->placeholder_hash),
    };
    bool nulls[lengthof(values)] = {[COLUMN_ERROR - 1] = !error,
                                    [COLUMN_TEXT_HASH - 1] = !entry->has_text_hash,
                                    [COLUMN_PLACEHOLDER_HASH - 1] = entry->placeholder_hash == 0};
    Relation queue = open_queue(RowExclusiveLock);
    (void)direct_table_insert(queue, values, nulls, lengthof(values));
    table_close(queue, NoLock);
    worker_launch_at_commit(WORKER_TAGGING);
}

void tag_queue_add(int64 tagger, const QueueEntry *entry)
{
    insert_entry(tagger, entry, 0, NULL);
}

void tag_queue_retry(int64 tagger, const QueueEntry *entry, const char *error)
{
    QueueEntry again = *entry;
    again.attempts = Max(0, Min(entry->attempts, MAX_ATTEMPTS)) + (error ? 1 : 0);
    if (error && again.attempts >= MAX_ATTEMPTS)
        tag_queue_give_up(tagger, entry->key, error);
    else
        insert_entry(tagger, &again, (int64)RETRY_MS * Max(again.attempts, 1), error);
}

void tag_queue_give_up(int64 tagger, Datum key, const char *error)
{
    Parameters parameters = first_parameter(INT8OID, Int64GetDatum(tagger));
    add_parameter(&parameters, INT8OID, Int64GetDatum(pg_prng_int64(&pg_global_prng_state)));
    add_nullable_parameter(&parameters, TEXTARRAYOID, key, key == 0);
    add_string_parameter(&parameters, error);
    add_parameter(&parameters, INT4OID, Int32GetDatum(MAX_ATTEMPTS));
    (void)execute_alone("INSERT INTO mlcseq.tag_queue (tagger, due, nonce, attempts, key, error)"
                        " VALUES ($1, 'infinity', $2, $5, coalesce($3, ARRAY[$2::text]), $4)",
                        &parameters);
}

/* The entries that are due from one time up to another, both included. */
static SysScanDesc scan_entries(Relation queue, int64 tagger, TimestampTz from, TimestampTz to,
                                Snapshot snapshot)
{
    ScanKeyData keys[3];
    ScanKeyInit(&keys[0], COLUMN_TAGGER, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(tagger));
    ScanKeyInit(&keys[1], COLUMN_DUE, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
                TimestampTzGetDatum(from));
    ScanKeyInit(&keys[2], COLUMN_DUE, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
                TimestampTzGetDatum(to));
    return direct_table_scan(queue, snapshot, keys, lengthof(keys));
}

static bool read_optional(Relation queue, HeapTuple row, int column, Datum *value)
{
    bool is_null = false;
    *value = heap_getattr(row, column, RelationGetDescr(queue), &is_null);
    return !is_null;
}

static QueueEntry *read_entry(Relation queue, HeapTuple row)
{
    QueueEntry *entry = palloc(sizeof(QueueEntry));
    *entry = (QueueEntry){
        .key = PointerGetDatum(DatumGetArrayTypePCopy(direct_table_value(queue, row, COLUMN_KEY))),
        .attempts = DatumGetInt32(direct_table_value(queue, row, COLUMN_ATTEMPTS)),
        .location = row->t_self,
    };
    Datum value = 0;
    if (read_optional(queue, row, COLUMN_KEY_INDEX, &value))
        entry->key_index = DatumGetObjectId(value);
    if (read_optional(queue, row, COLUMN_PLACEHOLDER_HASH, &value))
        entry->placeholder_hash = DatumGetInt64(value);
    entry->has_text_hash = read_optional(queue, row, COLUMN_TEXT_HASH, &value);
    if (entry->has_text_hash)
        entry->text_hash = DatumGetInt64(value);
    return entry;
}

List *tag_queue_read(int64 tagger, QueuePosition *position, TimestampTz until, int limit)
{
    List *entries = NIL;
    Relation queue = open_queue(AccessShareLock);
    SysScanDesc scan = scan_entries(queue, tagger, position->due, until, GetActiveSnapshot());
    for (HeapTuple row; list_length(entries) < limit && (row = systable_getnext(scan));) {
        CHECK_FOR_INTERRUPTS();
        QueuePosition at = {DatumGetTimestampTz(direct_table_value(queue, row, COLUMN_DUE)),
                            DatumGetInt64(direct_table_value(queue, row, COLUMN_NONCE))};
        if (at.due == position->due && at.nonce <= position->nonce)
            continue;
        *position = at;
        entries = lappend(entries, read_entry(queue, row));
    }
    systable_endscan(scan);
    table_close(queue, NoLock);
    return entries;
}

bool tag_queue_delete(const QueueEntry *entry)
{
    Relation queue = open_queue(RowExclusiveLock);
    bool is_deleted = direct_table_delete(queue, entry->location, false);
    table_close(queue, NoLock);
    return is_deleted;
}

static bool has_entry(int64 tagger, TimestampTz from, TimestampTz to)
{
    Relation queue = open_queue(AccessShareLock);
    SysScanDesc scan = scan_entries(queue, tagger, from, to, SnapshotSelf);
    bool found = systable_getnext(scan) != NULL;
    systable_endscan(scan);
    table_close(queue, AccessShareLock);
    return found;
}

bool tag_queue_has_backlog(int64 tagger)
{
    return has_entry(tagger, DT_NOBEGIN, DT_NOEND - 1);
}

bool tag_queue_has_failures(int64 tagger)
{
    return has_entry(tagger, DT_NOEND, DT_NOEND);
}

/* Deleted entries count, since an old snapshot can keep millions of them to pass over. */
int64 *indexed_tagger_ids(Oid table, int *count)
{
    static const Oid types[] = {INT8OID};
    Relation relation = direct_table_open(table, types, lengthof(types), AccessShareLock);
    int capacity = 8;
    int64 *ids = palloc(capacity * sizeof(int64));
    *count = 0;
    for (bool found = true; found;) {
        CHECK_FOR_INTERRUPTS();
        ScanKeyData key;
        ScanKeyInit(&key, COLUMN_TAGGER, BTGreaterStrategyNumber, F_INT8GT,
                    Int64GetDatum(*count > 0 ? ids[*count - 1] : PG_INT64_MIN));
        SysScanDesc scan = direct_table_scan(relation, SnapshotAny, &key, 1);
        HeapTuple row = systable_getnext(scan);
        found = row != NULL;
        if (found && *count == capacity)
            ids = repalloc(ids, (size_t)(capacity *= 2) * sizeof(int64));
        if (found)
            ids[(*count)++] = DatumGetInt64(direct_table_value(relation, row, COLUMN_TAGGER));
        systable_endscan(scan);
    }
    table_close(relation, AccessShareLock);
    return ids;
}

List *tag_queue_taggers(void)
{
    int count = 0;
    const int64 *ids = indexed_tagger_ids(direct_table_require("tag_queue"), &count);
    const List *all = count > 0 ? list_tagger_ids() : NIL;
    List *found = NIL;
    for (int i = 0; i < list_length(all); i++) {
        TaggerId *tagger = list_nth(all, i);
        if (bsearch(&tagger->id, ids, (size_t)count, sizeof(int64), compare_int64))
            found = lappend(found, tagger);
    }
    return found;
}

void tag_queue_clear_failures(int64 tagger, const List *keys)
{
    if (!keys || !tag_queue_has_failures(tagger))
        return;
    Datum *literals = palloc((size_t)list_length(keys) * sizeof(Datum));
    for (int i = 0; i < list_length(keys); i++)
        literals[i] = CStringGetTextDatum(
            OidOutputFunctionCall(F_ARRAY_OUT, PointerGetDatum(list_nth(keys, i))));
    Parameters parameters = first_parameter(INT8OID, Int64GetDatum(tagger));
    add_parameter(&parameters, TEXTARRAYOID,
                  PointerGetDatum(construct_array(literals, list_length(keys), TEXTOID, -1, false,
                                                  TYPALIGN_INT)));

    /* A queue's statistics are always out of date. These, and "+ 0", have each key looked up. */
    Caller caller = begin_statements();
    set_until_restored("enable_seqscan", "off");
    set_until_restored("jit", "off");
    (void)execute_statement(
        "DELETE FROM mlcseq.tag_queue WHERE ctid = ANY (ARRAY("
        " SELECT failed.ctid FROM unnest($2) AS given, LATERAL (SELECT ctid FROM mlcseq.tag_queue"
        " WHERE key = given::text[] AND due = 'infinity' AND tagger + 0 = $1"
        " FOR UPDATE SKIP LOCKED) AS failed))",
        &parameters);
    end_statements(&caller);
}

void tag_queue_outdate_failures(int64 tagger)
{
    Parameters key = first_parameter(INT8OID, Int64GetDatum(tagger));
    (void)execute_alone("UPDATE mlcseq.tag_queue SET attempts = -1" WHERE_FAILED END_UNLOCKED,
                        &key);
}

void tag_queue_delete_outdated_failures(int64 tagger)
{
    Parameters key = first_parameter(INT8OID, Int64GetDatum(tagger));
    (void)execute_alone(
        "DELETE FROM mlcseq.tag_queue" WHERE_FAILED " AND attempts = -1" END_UNLOCKED, &key);
}
