#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "pg/citus.h"
#include "pg/query.h"
#include "pg/tag_attempt.h"
#include "pg/tag_batch.h"
#include "pg/tag_key.h"

/* Each row searches the statement's array for its tags, so the array should stay short. */
#define ROWS_PER_UPDATE 256

/* The statements run under the owner's search path, so they qualify every name. */
#define EQUALS " OPERATOR(pg_catalog.=) "

typedef struct RowRange {
    Batch *batch;
    BatchRow *rows;
    int count;
    uint64 tagged;
} RowRange;

/* A table or a partition, open for reading rows by their location. */
typedef struct Partition {
    Relation relation;
    TupleTableSlot *row;
    RowTagger *row_tagger; /* NULL if it is no longer the table's */
} Partition;

void make_constraints_immediate(void)
{
    AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

Batch *batch_begin(const Tagger *tagger)
{
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq batch", ALLOCSET_DEFAULT_SIZES);
    Batch *batch = MemoryContextAllocZero(context, sizeof(Batch));
    batch->context = context;
    batch->caller_context = MemoryContextSwitchTo(context);
    push_statement_snapshot();

    Relation table = table_open(tagger->table, NoLock);
    batch->root = row_tagger_create(tagger, RelationGetDescr(table));
    table_close(table, NoLock);
    row_tagger_open_model(batch->root);
    batch->partitions = list_make1(batch->root);
    return batch;
}

uint64 batch_end(Batch *batch)
{
    uint64 tagged = batch->tagged;
    PopActiveSnapshot();
    MemoryContextSwitchTo(batch->caller_context);
    MemoryContextDelete(batch->context);
    return tagged;
}

static char *tag_column_name(const Batch *batch)
{
    return get_attname(batch->root->root, batch->root->tags.number, false);
}

static RowTagger *row_tagger_for(Batch *batch, Relation relation)
{
    Oid table = RelationGetRelid(relation);
    for (int i = 0; i < list_length(batch->partitions); i++) {
        RowTagger *known = list_nth(batch->partitions, i);
        if (known->tagger->table == table)
            return known;
    }

    MemoryContext caller_context = MemoryContextSwitchTo(batch->context);
    RowTagger *row_tagger = NULL;
    const Tagger *tagger = tagger_of_column(relation, get_attnum(table, tag_column_name(batch)));
    if (tagger && tagger_root_table(tagger) == batch->root->root) {
        row_tagger = row_tagger_create(tagger, RelationGetDescr(relation));
        row_tagger->model = batch->root->model;
        row_tagger->call_options = batch->root->call_options;
        batch->partitions = lappend(batch->partitions, row_tagger);
    }
    MemoryContextSwitchTo(caller_context);
    return row_tagger;
}

static Partition open_partition(Batch *batch, Oid table)
{
    Relation relation = table_open(table, RowExclusiveLock);
    return (Partition){
        .relation = relation,
        .row = table_slot_create(relation, NULL),
        .row_tagger = row_tagger_for(batch, relation),
    };
}

static void close_partition(const Partition *partition)
{
    ExecDropSingleTupleTableSlot(partition->row);
    table_close(partition->relation, NoLock);
}

/* Reads the row into partition->row, and returns whether it may be given tags. */
static bool fetch_candidate(const Batch *batch, const Partition *partition, ItemPointer location)
{
    const RowTagger *row_tagger = partition->row_tagger;
    CHECK_FOR_INTERRUPTS();
    if (!row_tagger || !table_tuple_fetch_row_version(partition->relation, location,
                                                      GetActiveSnapshot(), partition->row))
        return false;
    NullableDatum tags = row_value(partition->row, row_tagger->tags.number);
    return (batch->overwrite || tag_column_is_untagged(&row_tagger->tags, tags)) &&
           row_tagger_has_text(row_tagger, partition->row);
}

/* A table's children by inheritance do not have its triggers. */
static char *table_as_t(const Batch *batch)
{
    Oid table = batch->root->root;
    const char *schema = get_namespace_name(get_rel_namespace(table));
    return psprintf("%s%s AS t", get_rel_relkind(table) == RELKIND_RELATION ? "ONLY " : "",
                    quote_qualified_identifier(schema, get_rel_name(table)));
}

/* The bounds add nothing to the test of tableoid, but let the planner skip other partitions. */
static char *is_in_partition(const Batch *batch, Oid partition)
{
    const char *bounds = "";
    if (partition != batch->root->root) {
        int settings_level = begin_exact_printing();
        bounds = pg_get_partconstrdef_string(partition, "t");
        AtEOXact_GUC(true, settings_level);
    }
    return psprintf("t.tableoid" EQUALS "$1 AND (%s)", bounds[0] ? bounds : "true");
}

static Datum result_value(uint64 row, int column)
{
    bool is_null = false;
    return SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column, &is_null);
}

static ItemPointerData result_location(uint64 row)
{
    return *(ItemPointer)DatumGetPointer(result_value(row, 1));
}

static void select_locations(const Batch *batch, Oid partition, ItemPointer after,
                             ItemPointer before)
{
    const char *sql = psprintf("SELECT t.ctid FROM %s WHERE %s"
                               " AND t.ctid OPERATOR(pg_catalog.>) $2"
                               " AND t.ctid OPERATOR(pg_catalog.<) $3 ORDER BY 1",
                               table_as_t(batch), is_in_partition(batch, partition));
    Oid types[] = {OIDOID, TIDOID, TIDOID};
    Datum values[] = {ObjectIdGetDatum(partition), PointerGetDatum(after), PointerGetDatum(before)};
    check_spi(SPI_execute_with_args(sql, lengthof(types), types, values, NULL, true, 0), sql);
}

BatchRow *batch_find_rows(Batch *batch, Oid partition, ItemPointerData after,
                          ItemPointerData before, int limit, int *count)
{
    /* A query would then give the locations of rows on other nodes. */
    if (citus_has_shards(batch->root->root))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("table \"%s\" has been distributed", get_rel_name(batch->root->root)),
                errhint("Call mlc_backfill again."));
    SPI_connect();
    Caller caller = row_tagger_become_owner(batch->root);
    Partition open = open_partition(batch, partition);
    select_locations(batch, partition, &after, &before);

    uint64 found = SPI_processed;
    BatchRow *rows = SPI_palloc(Min(found, (uint64)limit) * sizeof(BatchRow));
    *count = 0;
    for (uint64 i = 0; i < found && *count < limit; i++) {
        ItemPointerData location = result_location(i);
        if (fetch_candidate(batch, &open, &location))
            rows[(*count)++] = (BatchRow){.partition = partition, .location = location};
    }
    close_partition(&open);
    restore_caller(&caller);
    SPI_finish();
    return rows;
}

/* A row that is gone, or that the owner may not see, is left with no partition. */
static void locate_by_key(const RowRange *range)
{
    Oid table = range->batch->root->root;
    citus_check_can_queue(table);
    RowKey *key = row_key_find(table, table);
    if (!key)
        report_missing_key(table);
    const char *sql = psprintf("SELECT t.ctid, t.tableoid FROM %s WHERE %s",
                               table_as_t(range->batch), row_key_condition(key));
    SPIPlanPtr plan = SPI_prepare(sql, key->count, key->types);
    check_spi(plan ? 0 : SPI_result, sql);

    for (BatchRow *row = range->rows; row < range->rows + range->count; row++) {
        Datum values[INDEX_MAX_KEYS];
        row->partition = InvalidOid;
        if (!row_key_parse(key, row->key, values))
            continue;
        check_spi(SPI_execute_plan(plan, values, NULL, true, 1), sql);
        if (SPI_processed > 0) {
            row->location = result_location(0);
            row->partition = DatumGetObjectId(result_value(0, 2));
        }
        SPI_freetuptable(SPI_tuptable);
    }
}

/* Rows that need tags, with copies of what was read, so that the model can take them together. */
typedef struct RowGroup {
    size_t count;
    BatchRow *rows[MLC_BATCH_TEXTS];
    MlcText texts[MLC_BATCH_TEXTS];
    NullableDatum old_tags[MLC_BATCH_TEXTS];
} RowGroup;

static void add_if_due(RowGroup *group, const Batch *batch, const Partition *partition,
                       BatchRow *row)
{
    RowTagger *row_tagger = partition->row_tagger;
    if (row->partition != RelationGetRelid(partition->relation) ||
        !fetch_candidate(batch, partition, &row->location) ||
        !row_tagger_meets_condition(row_tagger, partition->row))
        return;
    MlcText text = row_tagger_read_text(row_tagger, partition->row);
    NullableDatum old = row_value(partition->row, row_tagger->tags.number);
    if (!old.isnull)
        old.value = datumCopy(old.value, false, -1);
    group->rows[group->count] = row;
    group->texts[group->count] =
        (MlcText){memcpy(palloc(text.length), text.bytes, text.length), text.length};
    group->old_tags[group->count++] = old;
}

/* NULL if the row should stay as it is. */
static char *predict_as_text(RowTagger *row_tagger, MlcText text, NullableDatum old)
{
    Datum tags = row_tagger_tags_of(row_tagger, text);
    if (!old.isnull && datum_image_eq(old.value, tags, false, -1))
        return NULL;

    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(row_tagger->tags.type, &function, &is_varlena);
    return OidOutputFunctionCall(function, tags);
}

static void predict_rows(const RowRange *range, const Partition *partition)
{
    MemoryContext group_context =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq rows", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(group_context);
    for (int next = 0; next < range->count; MemoryContextReset(group_context)) {
        RowGroup group = {0};
        while (next < range->count && group.count < MLC_BATCH_TEXTS)
            add_if_due(&group, range->batch, partition, &range->rows[next++]);
        if (group.count > 0)
            row_tagger_expect(partition->row_tagger, group.texts, group.count);
        for (size_t i = 0; i < group.count; i++) {
            CHECK_FOR_INTERRUPTS();
            const char *tags =
                predict_as_text(partition->row_tagger, group.texts[i], group.old_tags[i]);
            group.rows[i]->tags = tags ? MemoryContextStrdup(caller_context, tags) : NULL;
        }
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(group_context);
}

static bool lock_unchanged(Batch *batch, const Partition *partition, BatchRow *row)
{
    Snapshot snapshot = GetActiveSnapshot();
    TM_FailureData failure;
    TM_Result result = table_tuple_lock(
        partition->relation, &row->location, snapshot, partition->row, snapshot->curcid,
        LockTupleNoKeyExclusive, batch->may_wait ? LockWaitBlock : LockWaitSkip, 0, &failure);
    row->is_busy = result != TM_Ok;
    if (!row->is_busy)
        batch->may_wait = false;
    return !row->is_busy;
}

static uint64 update_rows(const Batch *batch, Oid partition, Datum *locations, Datum *tags,
                          int count)
{
    const char *sql =
        psprintf("UPDATE %s SET %s = $3[pg_catalog.array_position($2, t.ctid)]::%s"
                 " WHERE %s AND t.ctid" EQUALS "ANY ($2)",
                 table_as_t(batch), quote_identifier(tag_column_name(batch)),
                 format_type_extended(batch->root->tags.type, -1,
                                      FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY),
                 is_in_partition(batch, partition));
    Parameters parameters = {0};
    add_parameter(&parameters, OIDOID, ObjectIdGetDatum(partition));
    add_parameter(&parameters, TIDARRAYOID,
                  PointerGetDatum(construct_array(locations, count, TIDOID, sizeof(ItemPointerData),
                                                  false, TYPALIGN_SHORT)));
    add_parameter(&parameters, TEXTARRAYOID,
                  PointerGetDatum(construct_array(tags, count, TEXTOID, -1, false, TYPALIGN_INT)));
    return execute_statement(sql, &parameters);
}

static void write_rows(RowRange *range, const Partition *partition)
{
    Oid table = RelationGetRelid(partition->relation);
    Datum locations[ROWS_PER_UPDATE], tags[ROWS_PER_UPDATE];
    int count = 0;
    for (int i = 0; i < range->count; i++) {
        BatchRow *row = &range->rows[i];
        if (row->partition == table && row->tags && lock_unchanged(range->batch, partition, row)) {
            locations[count] = PointerGetDatum(&row->location);
            tags[count++] = CStringGetTextDatum(row->tags);
        }
        if (count == ROWS_PER_UPDATE || (count > 0 && i == range->count - 1)) {
            range->tagged += update_rows(range->batch, table, locations, tags, count);
            count = 0;
        }
    }
}

static void tag_range(void *argument)
{
    RowRange *range = argument;
    SPI_connect();
    Caller caller = row_tagger_become_owner(range->batch->root);
    if (range->rows[0].key)
        locate_by_key(range);

    List *tables = NIL;
    for (BatchRow *row = range->rows; row < range->rows + range->count; row++) {
        row->tags = NULL;
        row->is_busy = false;
        if (OidIsValid(row->partition))
            tables = list_append_unique_oid(tables, row->partition);
    }
    for (int i = 0; i < list_length(tables); i++) {
        Partition partition = open_partition(range->batch, list_nth_oid(tables, i));
        predict_rows(range, &partition);
        write_rows(range, &partition);
        close_partition(&partition);
    }
    restore_caller(&caller);
    SPI_finish();
}

/* A subtransaction for each row would be slow, so bad rows are found by halving. */
void batch_tag_rows(Batch *batch, BatchRow *rows, int count)
{
    if (count == 0)
        return;
    RowRange range = {.batch = batch, .rows = rows, .count = count};
    ErrorData *error = attempt(tag_range, &range);
    if (!error) {
        batch->tagged += range.tagged;
    } else if (count == 1) {
        rows[0].error = error;
    } else {
        FreeErrorData(error);
        batch_tag_rows(batch, rows, count / 2);
        batch_tag_rows(batch, rows + count / 2, count - count / 2);
    }
}
