#include "pg/support/server.h"

#include "commands/trigger.h"

#include "pg/catalog/citus.h"
#include "pg/catalog/direct_table.h"
#include "pg/catalog/examples.h"
#include "pg/catalog/schema.h"
#include "pg/support/locks.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_record_writer);

enum {
    COLUMN_NAME = 1,
    COLUMN_NUMBER,
    COLUMN_KEY,
    COLUMN_FOLLOWS_PRUNING,
    COLUMN_WRITER,
    COLUMN_COMMAND,
    COLUMN_LEARNT_AT,
    COLUMN_LABELS,
    COLUMN_BODY,
    COLUMN_ENCODING
};

static const Oid column_types[] = {TEXTOID, INT8OID,        INT8OID,  BOOLOID,  INT8OID,
                                   INT8OID, TIMESTAMPTZOID, BYTEAOID, BYTEAOID, BYTEAOID};

uint64 examples_rollbacks;

/* The last subtransaction of this transaction to have written, or 0. */
static SubTransactionId last_to_write;

static void on_transaction_event(XactEvent event, void *argument)
{
    if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
        examples_rollbacks += last_to_write != InvalidSubTransactionId;
    if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE || event == XACT_EVENT_COMMIT)
        last_to_write = InvalidSubTransactionId;
}

static void on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *argument)
{
    if (event == SUBXACT_EVENT_ABORT_SUB && last_to_write >= subtransaction)
        examples_rollbacks++;
}

void examples_register_callbacks(void)
{
    RegisterXactCallback(on_transaction_event, NULL);
    RegisterSubXactCallback(on_subtransaction_event, NULL);
}

static Writer begin_write(void)
{
    last_to_write = Max(last_to_write, GetCurrentSubTransactionId());
    return (Writer){U64FromFullTransactionId(GetTopFullTransactionId()), GetCurrentCommandId(true)};
}

/* A row that comes by SQL, from a dump or from another server, has a writer that means nothing. */
Datum mlcseq_record_writer(PG_FUNCTION_ARGS)
{
    const TriggerData *call = (const TriggerData *)fcinfo->context;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(call->tg_event) ||
        !schema_has_table(call->tg_relation) ||
        get_attnum(RelationGetRelid(call->tg_relation), "writer") != COLUMN_WRITER)
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq.record_writer() is only for the row trigger on mlcseq.examples"));
    table_close(direct_table_open(RelationGetRelid(call->tg_relation), column_types,
                                  lengthof(column_types), NoLock),
                NoLock);

    Writer writer = begin_write();
    int columns[] = {COLUMN_WRITER, COLUMN_COMMAND};
    Datum values[] = {UInt64GetDatum(writer.xid), Int64GetDatum(writer.command)};
    bool nulls[lengthof(values)] = {false};
    HeapTuple row =
        TRIGGER_FIRED_BY_UPDATE(call->tg_event) ? call->tg_newtuple : call->tg_trigtuple;
    return PointerGetDatum(heap_modify_tuple_by_cols(row, RelationGetDescr(call->tg_relation),
                                                     lengthof(columns), columns, values, nulls));
}

ExampleTable examples_open(const char *name, LOCKMODE mode)
{
    Oid table = schema_lock_table("examples");
    const char *suffix = citus_has_shards(table) ? citus_local_suffix(table) : "";
    if (suffix[0] != '\0')
        table = schema_find_relation("examples", suffix);
    else if (mode != AccessShareLock && citus_has_models())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the table of examples has not been distributed to the Citus workers"),
                errhint("As a superuser, run SELECT mlc_distribute() on the coordinator."));
    return (ExampleTable){direct_table_open(table, column_types, lengthof(column_types), mode),
                          suffix, CStringGetTextDatum(name)};
}

void examples_close(const ExampleTable *table)
{
    table_close(table->relation, NoLock);
}

/* It fills in the first key. */
static ExampleScan begin_scan(const ExampleTable *table, const char *index, ScanKey keys, int count,
                              ScanDirection direction, Snapshot snapshot)
{
    ExampleScan scan = {.table = table, .direction = direction};
    ScanKeyInit(&keys[0], COLUMN_NAME, BTEqualStrategyNumber, F_TEXTEQ, table->name);
    scan.index = index_open(schema_find_relation(index, table->suffix), AccessShareLock);
    scan.scan = systable_beginscan_ordered(table->relation, scan.index, snapshot, count, keys);
    return scan;
}

ExampleScan examples_scan_numbers(const ExampleTable *table, Snapshot snapshot)
{
    ScanKeyData key;
    return begin_scan(table, "examples_pkey", &key, 1, BackwardScanDirection, snapshot);
}

ExampleScan examples_scan_key(const ExampleTable *table, const uint64 *key, Snapshot snapshot)
{
    ScanKeyData keys[2];
    if (key)
        ScanKeyInit(&keys[1], COLUMN_KEY, BTEqualStrategyNumber, F_INT8EQ, UInt64GetDatum(*key));
    return begin_scan(table, "examples_by_key", keys, key ? 2 : 1, BackwardScanDirection, snapshot);
}

ExampleScan examples_scan_writers(const ExampleTable *table, uint64 first, uint64 last,
                                  CommandId first_command, Snapshot snapshot)
{
    ScanKeyData keys[4];
    int count = 1;
    /* Only after an equality does the next column narrow the scan. */
    if (first == last) {
        ScanKeyInit(&keys[count++], COLUMN_WRITER, BTEqualStrategyNumber, F_INT8EQ,
                    UInt64GetDatum(first));
    } else {
        ScanKeyInit(&keys[count++], COLUMN_WRITER, BTGreaterEqualStrategyNumber, F_INT8GE,
                    UInt64GetDatum(first));
        ScanKeyInit(&keys[count++], COLUMN_WRITER, BTLessEqualStrategyNumber, F_INT8LE,
                    UInt64GetDatum(last));
    }
    ScanKeyInit(&keys[count++], COLUMN_COMMAND, BTGreaterEqualStrategyNumber, F_INT8GE,
                Int64GetDatum(first_command));
    return begin_scan(table, "examples_by_writer", keys, count, ForwardScanDirection, snapshot);
}

static Datum column(const ExampleScan *scan, int number)
{
    return direct_table_value(scan->table->relation, scan->tuple, number);
}

bool examples_next(ExampleScan *scan)
{
    CHECK_FOR_INTERRUPTS();
    scan->tuple = systable_getnext_ordered(scan->scan, scan->direction);
    if (!scan->tuple)
        return false;
    scan->row = (ExampleRow){
        .number = DatumGetInt64(column(scan, COLUMN_NUMBER)),
        .key = DatumGetUInt64(column(scan, COLUMN_KEY)),
        .follows_pruning = DatumGetBool(column(scan, COLUMN_FOLLOWS_PRUNING)),
        .writer = {DatumGetUInt64(column(scan, COLUMN_WRITER)),
                   (CommandId)DatumGetInt64(column(scan, COLUMN_COMMAND))},
        .location = scan->tuple->t_self,
    };
    return true;
}

void examples_end_scan(const ExampleScan *scan)
{
    systable_endscan_ordered(scan->scan);
    index_close(scan->index, NoLock);
}

static MlcText bytes_column(const ExampleScan *scan, int number)
{
    const bytea *bytes = DatumGetByteaPP(column(scan, number));
    return (MlcText){VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
}

MlcPackedExample examples_read(const ExampleScan *scan)
{
    return (MlcPackedExample){
        .body = bytes_column(scan, COLUMN_BODY),
        .labels = bytes_column(scan, COLUMN_LABELS),
        .encoding = bytes_column(scan, COLUMN_ENCODING),
        .learnt_at = DatumGetTimestampTz(column(scan, COLUMN_LEARNT_AT)),
    };
}

int64 examples_last_number(const ExampleTable *table, Snapshot snapshot)
{
    ExampleScan scan = examples_scan_numbers(table, snapshot);
    int64 number = examples_next(&scan) ? scan.row.number : 0;
    examples_end_scan(&scan);
    return number;
}

int64 examples_last_number_of(const char *name, Snapshot snapshot)
{
    ExampleTable table = examples_open(name, AccessShareLock);
    int64 number = examples_last_number(&table, snapshot);
    examples_close(&table);
    return number;
}

/* The numbers, as int64s in order. They are few, since only a race leaves such a row. */
static StringInfo list_replaced(const ExampleTable *table, Snapshot snapshot)
{
    StringInfo numbers = makeStringInfo();
    ExampleScan scan = examples_scan_key(table, NULL, snapshot);
    for (uint64 last_key = TOMBSTONE_KEY; examples_next(&scan); last_key = scan.row.key) {
        if (scan.row.key != TOMBSTONE_KEY && scan.row.key == last_key)
            appendBinaryStringInfo(numbers, (const char *)&scan.row.number, sizeof(int64));
    }
    examples_end_scan(&scan);
    qsort(numbers->data, (size_t)numbers->len / sizeof(int64), sizeof(int64), compare_int64);
    return numbers;
}

int64 examples_visit(const char *name, Snapshot snapshot, ExampleVisitor visit, void *state)
{
    ExampleTable table = examples_open(name, AccessShareLock);
    const StringInfoData *replaced = list_replaced(&table, snapshot);
    MemoryContext row_context = new_context("mlcseq example");
    ScanKeyData key;
    ExampleScan scan = begin_scan(&table, "examples_pkey", &key, 1, ForwardScanDirection, snapshot);
    while (examples_next(&scan)) {
        if (scan.row.key == TOMBSTONE_KEY ||
            bsearch(&scan.row.number, replaced->data, (size_t)replaced->len / sizeof(int64),
                    sizeof(int64), compare_int64))
            continue;
        MemoryContext caller_context = MemoryContextSwitchTo(row_context);
        MlcPackedExample example = examples_read(&scan);
        visit(state, scan.row.number, &example);
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(row_context);
    }
    examples_end_scan(&scan);
    examples_close(&table);
    MemoryContextDelete(row_context);
    return scan.row.number;
}

static Datum as_bytea(MlcText bytes)
{
    return PointerGetDatum(
        cstring_to_text_with_len(bytes.length > 0 ? bytes.bytes : "", (int)bytes.length));
}

static void insert_row(const ExampleTable *table, const ExampleRow *row,
                       const MlcPackedExample *example)
{
    Writer writer = begin_write();
    Datum values[] = {
        table->name,
        Int64GetDatum(row->number),
        UInt64GetDatum(row->key),
        BoolGetDatum(row->follows_pruning),
        UInt64GetDatum(writer.xid),
        Int64GetDatum(writer.command),
        TimestampTzGetDatum(example->learnt_at),
        as_bytea(example->labels),
        as_bytea(example->body),
        as_bytea(example->encoding),
    };
    if (!examples_are_distributed(table)) {
        bool nulls[lengthof(values)] = {false};
        (void)direct_table_insert(table->relation, values, nulls, lengthof(values));
        return;
    }
    Parameters parameters = {0};
    for (size_t i = 0; i < lengthof(values); i++)
        add_parameter(&parameters, column_types[i], values[i]);
    execute_alone("INSERT INTO mlcseq.examples VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                  &parameters);
    if (examples_last_number(table, SnapshotSelf) < row->number)
        citus_report_unseen_write();
}

void examples_insert(const ExampleTable *table, int64 number, uint64 key,
                     const MlcPackedExample *example)
{
    insert_row(table, &(ExampleRow){.number = number, .key = key}, example);
}

static uint64 delete_latest(const char *sql, Parameters *parameters)
{
    Caller caller = begin_statements();
    uint64 rows = execute_on_latest(sql, parameters);
    end_statements(&caller);
    return rows;
}

bool examples_delete(const ExampleTable *table, const ExampleRow *row, bool waits)
{
    if (!examples_are_distributed(table))
        return direct_table_delete(table->relation, row->location, waits);
    Parameters key = first_parameter(TEXTOID, table->name);
    add_parameter(&key, INT8OID, Int64GetDatum(row->number));
    add_parameter(&key, INT8OID, UInt64GetDatum(row->key));
    return delete_latest("DELETE FROM mlcseq.examples WHERE name = $1 AND number = $2 AND key = $3",
                         &key) > 0;
}

bool examples_replace_by_tombstone(const ExampleTable *table, const ExampleRow *row, bool waits)
{
    if (!examples_delete(table, row, waits))
        return false;
    ExampleRow tombstone = *row;
    tombstone.key = TOMBSTONE_KEY;
    insert_row(table, &tombstone, &(MlcPackedExample){0});
    return true;
}

bool examples_rewrite(const ExampleTable *table, const ExampleRow *row,
                      const MlcPackedExample *example)
{
    if (!examples_delete(table, row, false))
        return false;
    insert_row(table, row, example);
    return true;
}

/* Not the lock on the name itself, which a training holds. No model's name has an "@". */
static void lock_examples(const char *name, LOCKMODE mode)
{
    lock_until_transaction_ends(LOCK_KIND_MODEL, psprintf("%s@examples", name), mode);
}

void examples_lock_for_writing(const char *name)
{
    lock_examples(name, ShareLock);
}

void examples_delete_all(const char *name)
{
    lock_examples(name, ExclusiveLock);
    Parameters key = name_key(name);
    (void)delete_latest("DELETE FROM mlcseq.examples WHERE name = $1", &key);
}
