#include "pg/support/server.h"

#include "utils/rls.h"
#include "utils/ruleutils.h"

#include "pg/batch/write.h"
#include "pg/support/statement.h"
#include "pg/support/subtransaction.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/choose.h"

/* Each row searches the statement's array for its tags, so the array should stay short. */
#define ROWS_PER_STATEMENT 256

/* The statements run under the owner's search path, so they qualify every name. */
#define EQUALS " OPERATOR(pg_catalog.=) "

#define POLICY_HINT                                                                                \
    "Give the owner a policy that covers the row, or call mlc_backfill with the settings that "    \
    "the policies read."

/* Rows of one partition that are tried in one subtransaction. */
typedef struct Write {
    Batch *batch;
    BatchRow **rows;
    int count;
    RowState outcomes[ROWS_PER_STATEMENT]; /* they count only if it commits */

    /* The rows that the UPDATE changes. */
    int changed;
    ItemPointerData locations[ROWS_PER_STATEMENT];
    TagValue values[ROWS_PER_STATEMENT];
    int64 placeholder_hashes[ROWS_PER_STATEMENT]; /* 0 for a row that had tags, or NULL */
    bool is_claimed[ROWS_PER_STATEMENT];
} Write;

static Write *running_write;

bool tag_write_claim(const Tagger *tagger, ItemPointerData location, int64 *model_hash)
{
    Write *write = running_write;
    if (!write || write->rows[0]->partition != tagger->table ||
        write->batch->root->row_tagger->tagger->id != tagger->id)
        return false;
    for (int i = 0; i < write->changed; i++) {
        if (!write->is_claimed[i] && ItemPointerEquals(&write->locations[i], &location)) {
            *model_hash = write->batch->root->row_tagger->model_hash;
            return write->is_claimed[i] = true;
        }
    }
    return false;
}

static bool has_policies(const Batch *batch, Oid table)
{
    return check_enable_rls(table, batch->root->row_tagger->owner, true) == RLS_ENABLED;
}

/* Whether an UPDATE that names this table is subject to anything that others are not. */
static bool has_own_rules(const Batch *batch, Oid table)
{
    Relation relation = table_open(table, NoLock);
    const TriggerDesc *triggers = relation->trigdesc;
    bool has_them = relation->rd_rules || (triggers && (triggers->trig_update_before_statement ||
                                                        triggers->trig_update_after_statement));
    table_close(relation, NoLock);
    return has_them || has_policies(batch, table);
}

typedef struct Target {
    char *table, *condition;
} Target;

/*
 * The rows at the locations $1. A statement names the partition where that makes no difference,
 * since the planner cannot rule out the other hash partitions of its parent by their bounds.
 */
static Target target_in(const Batch *batch, Oid partition)
{
    const RowTagger *root = batch->root->row_tagger;
    char *at_locations = "t.ctid" EQUALS "ANY ($1)";
    if (partition == root->root ||
        (!has_own_rules(batch, root->root) && !has_own_rules(batch, partition) &&
         has_privs_of_role(root->owner, table_owner(partition))))
        return (Target){table_in_query(partition), at_locations};

    int settings_level = begin_exact_printing();
    const char *bounds = pg_get_partconstrdef_string(partition, "t");
    AtEOXact_GUC(true, settings_level);
    return (Target){table_in_query(root->root),
                    psprintf("%s AND t.tableoid" EQUALS "'%u' AND (%s)", at_locations, partition,
                             bounds && bounds[0] ? bounds : "true")};
}

static Parameters locations_parameter(ItemPointerData *locations, int count)
{
    Datum *items = palloc((size_t)count * sizeof(Datum));
    for (int i = 0; i < count; i++)
        items[i] = PointerGetDatum(&locations[i]);
    Parameters parameters = first_parameter(
        TIDARRAYOID, PointerGetDatum(construct_array(items, count, TIDOID, sizeof(ItemPointerData),
                                                     false, TYPALIGN_SHORT)));
    return parameters;
}

static int compare_locations(const void *a, const void *b)
{
    return ItemPointerCompare((ItemPointer)a, (ItemPointer)b);
}

typedef struct VisibleRows {
    Batch *batch;
    Oid partition;
    ItemPointerData *locations; /* first those asked about, and then those seen, in order */
    int count;
} VisibleRows;

static void select_visible(void *argument)
{
    VisibleRows *visible = argument;
    SPI_connect();
    Caller caller = row_tagger_become_owner(visible->batch->root->row_tagger);
    Target target = target_in(visible->batch, visible->partition);
    const char *sql =
        psprintf("SELECT t.ctid FROM %s AS t WHERE %s ORDER BY 1", target.table, target.condition);
    Parameters parameters = locations_parameter(visible->locations, visible->count);
    check_spi(SPI_execute_with_args(sql, parameters.count, parameters.types, parameters.values,
                                    NULL, true, visible->count),
              sql);
    visible->count = (int)SPI_processed;
    for (int i = 0; i < visible->count; i++) {
        Datum location = result_value(i, 1);
        visible->locations[i] = *(ItemPointer)DatumGetPointer(location);
    }
    restore_caller(&caller);
    SPI_finish();
}

static void report_hidden(void *batch)
{
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("row-level security hides the row from the owner of \"%s\"",
                   get_rel_name(((const Batch *)batch)->root->row_tagger->root)),
            errhint(POLICY_HINT));
}

void fail_hidden_rows(Batch *batch, BatchRow **rows, int count)
{
    if (!has_policies(batch, batch->root->row_tagger->root))
        return;
    VisibleRows visible = {batch, rows[0]->partition,
                           palloc((size_t)count * sizeof(ItemPointerData)), 0};
    for (int i = 0; i < count; i++) {
        if (rows[i]->state == ROW_DUE)
            visible.locations[visible.count++] = rows[i]->location;
    }
    ErrorData *error = visible.count > 0 ? try_in_subtransaction(select_visible, &visible) : NULL;
    bool has_failed = error != NULL;
    size_t seen = has_failed ? 0 : (size_t)visible.count;
    for (int i = 0; i < count; i++) {
        if (rows[i]->state != ROW_DUE || bsearch(&rows[i]->location, visible.locations, seen,
                                                 sizeof(ItemPointerData), compare_locations))
            continue;
        /* It may be another tenant's, and has lost nothing. */
        if (rows[i]->has_tags && !has_failed) {
            rows[i]->state = ROW_LEFT;
            continue;
        }
        error = error ? error : try_in_subtransaction(report_hidden, batch);
        rows[i]->state = ROW_FAILED;
        rows[i]->error = error;
    }
}

/* Leaves the row's latest version in partition->row. */
static TM_Result lock_latest(Batch *batch, const Partition *partition, ItemPointerData location)
{
    TM_FailureData failure;
    uint8 flags = IsolationUsesXactSnapshot() ? 0 : TUPLE_LOCK_FLAG_FIND_LAST_VERSION;
    TM_Result result =
        table_tuple_lock(partition->relation, &location, GetActiveSnapshot(), partition->row,
                         GetCurrentCommandId(true), LockTupleNoKeyExclusive,
                         batch->may_wait ? LockWaitBlock : LockWaitSkip, flags, &failure);
    if (result == TM_Ok)
        batch->may_wait = false;
    return result;
}

static bool has_value(const TagColumn *column, TupleTableSlot *row, TagValue value)
{
    TagValue stored = tag_column_read(column, row);
    return tag_values_equal(column, stored.tags, value.tags) &&
           tag_scores_equal(column, stored.score, value.score);
}

/* Returns the row's outcome, which for a row whose tags change is yet to be brought about. */
static RowState prepare_row(Write *write, const Partition *partition, BatchRow *row)
{
    TaggedTable *table = partition->table;
    TupleTableSlot *latest = partition->row;
    TM_Result lock = lock_latest(write->batch, partition, row->location);
    if (lock != TM_Ok)
        return lock == TM_Deleted ? ROW_LEFT : ROW_BUSY;
    if (!ItemPointerEquals(&latest->tts_tid, &row->location)) {
        if (fingerprint_text(table->fingerprinter, latest) != row->text_hash)
            return ROW_BUSY;
        if (!row_tagger_meets_condition(table->row_tagger, latest))
            return ROW_LEFT;
    }
    /* Only now is a referenced row locked. If it has gone, the next attempt finds another. */
    Destination to = {latest, latest, LOCKING_SKIP};
    if (table->row_tagger->constraints && !value_fits(table->row_tagger, &to, row->value))
        return ROW_BUSY;

    Authorship old;
    NullableDatum tags = tags_in(table, latest);
    if (!take_author(table, latest, false, &old))
        return ROW_BUSY;
    if (keeps_placeholder(partition, &old, row->placeholder_hash))
        old = (Authorship){.author = AUTHOR_NONE};
    if (!batch_replaces(write->batch, &old)) {
        (void)record_author(table, latest, tags, old.author, old.model_hash);
        /* Of rows that are alike, one may have taken the record that another has just left. */
        return old.author == AUTHOR_TAGGER && !table->key ? ROW_TAGGED : ROW_LEFT;
    }
    if (has_value(&table->row_tagger->tags, latest, row->value)) {
        (void)record_author(table, latest, tags, AUTHOR_TAGGER, table->row_tagger->model_hash);
    } else {
        write->locations[write->changed] = latest->tts_tid;
        write->is_claimed[write->changed] = false;
        write->placeholder_hashes[write->changed] =
            old.author == AUTHOR_NONE ? tag_column_hash(&table->row_tagger->tags, tags) : 0;
        write->values[write->changed++] = row->value;
    }
    return ROW_TAGGED;
}

static void report_not_updated(const Batch *batch)
{
    Oid root = batch->root->row_tagger->root;
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("a policy, a rule or a trigger of \"%s\" kept the row from being updated",
                   get_rel_name(root)),
            has_policies(batch, root) ? errhint(POLICY_HINT) : 0);
}

/* Adds the rows' tags or scores as a text[], and returns the part of SET that assigns them. */
static char *assignment(const Write *write, bool is_score, Parameters *parameters)
{
    const RowTagger *root = write->batch->root->row_tagger;
    Oid type = is_score ? root->tags.score_type : root->tags.type;
    AttrNumber number = (AttrNumber)(is_score ? root->tags.score_number : root->tags.number);
    Datum printed[ROWS_PER_STATEMENT];
    bool nulls[ROWS_PER_STATEMENT];
    int settings_level = begin_exact_printing();
    for (int i = 0; i < write->changed; i++) {
        NullableDatum value = is_score ? write->values[i].score : write->values[i].tags;
        nulls[i] = value.isnull;
        printed[i] = value.isnull ? 0 : CStringGetTextDatum(value_to_string(type, value.value));
    }
    AtEOXact_GUC(true, settings_level);
    add_parameter(
        parameters, TEXTARRAYOID,
        PointerGetDatum(construct_md_array(printed, nulls, 1, (int[]){write->changed}, (int[]){1},
                                           TEXTOID, -1, false, TYPALIGN_INT)));
    return psprintf(
        "%s = $%d[pg_catalog.array_position($1, t.ctid)]::%s",
        quote_identifier(get_attname(root->root, number, false)), parameters->count,
        format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

static void update_rows(Write *write)
{
    Target target = target_in(write->batch, write->rows[0]->partition);
    Parameters parameters = locations_parameter(write->locations, write->changed);
    char *assignments = assignment(write, false, &parameters);
    if (write->batch->root->row_tagger->tags.score_number)
        assignments = psprintf("%s, %s", assignments, assignment(write, true, &parameters));
    const char *sql =
        psprintf("UPDATE %s AS t SET %s WHERE %s", target.table, assignments, target.condition);
    if (execute_statement(sql, &parameters) < (uint64)write->changed)
        report_not_updated(write->batch);
}

/* Another trigger may have put back what the row had. */
static void check_stored_rows(Write *write, const Partition *partition)
{
    TaggedTable *table = partition->table;
    for (int i = 0; i < write->changed; i++) {
        TableScanDesc scan = table_beginscan_tid(partition->relation, SnapshotSelf);
        table_tuple_get_latest_tid(scan, &write->locations[i]);
        table_endscan(scan);
        if (!table_tuple_fetch_row_version(partition->relation, &write->locations[i], SnapshotSelf,
                                           partition->row))
            continue;
        const TagColumn *column = &table->row_tagger->tags;
        NullableDatum tags = tags_in(table, partition->row);
        int64 placeholder = write->placeholder_hashes[i];
        bool has_none = tag_column_is_null(column, tags) ||
                        (placeholder != 0 && tag_column_hash(column, tags) == placeholder);
        if (has_none && !tag_values_equal(column, tags, write->values[i].tags))
            report_not_updated(write->batch);
        /* The tagger's has not fired if it is disabled, or under session_replication_role. */
        if (!write->is_claimed[i])
            (void)record_author(table, partition->row, tags, AUTHOR_TAGGER,
                                table->row_tagger->model_hash);
    }
}

static void lock_and_update(void *argument)
{
    Write *write = argument;
    SPI_connect();
    CommandCounterIncrement();
    Caller caller = row_tagger_become_owner(write->batch->root->row_tagger);
    Partition partition = batch_open_partition(write->batch, write->rows[0]->partition);
    for (int i = 0; i < write->count; i++)
        write->outcomes[i] = prepare_row(write, &partition, write->rows[i]);
    if (write->changed > 0)
        update_rows(write);
    check_stored_rows(write, &partition);
    batch_close_partition(&partition);
    restore_caller(&caller);
    SPI_finish();
}

static ErrorData *attempt_write(Write *write)
{
    Write *outer = running_write;
    ErrorData *volatile error = NULL;
    running_write = write;
    PG_TRY();
    {
        error = try_in_subtransaction(lock_and_update, write);
    }
    PG_FINALLY();
    {
        running_write = outer;
    }
    PG_END_TRY();
    return error;
}

/* The first is how the server says that a row has moved to another partition. */
static bool is_conflict(const ErrorData *error)
{
    return error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
           error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
}

/* A subtransaction for each row would be slow, so bad rows are found by halving. */
static void write_range(Batch *batch, BatchRow **rows, int count)
{
    Write *write = palloc(sizeof(Write));
    write->batch = batch;
    write->rows = rows;
    write->count = count;
    write->changed = 0;
    ErrorData *error = attempt_write(write);
    for (int i = 0; i < count && !error; i++) {
        rows[i]->state = write->outcomes[i];
        batch->tagged += rows[i]->state == ROW_TAGGED;
    }
    batch->changed += error ? 0 : (uint64)write->changed;
    pfree(write);

    if (error && count == 1) {
        rows[0]->state = is_conflict(error) ? ROW_BUSY : ROW_FAILED;
        rows[0]->error = error;
    } else if (error) {
        FreeErrorData(error);
        write_range(batch, rows, count / 2);
        write_range(batch, rows + count / 2, count - count / 2);
    }
}

void write_rows(Batch *batch, BatchRow **rows, int count)
{
    for (int next = 0; next < count;) {
        BatchRow *group[ROWS_PER_STATEMENT];
        int size = 0;
        for (; next < count && size < ROWS_PER_STATEMENT; next++) {
            if (rows[next]->state == ROW_PREDICTED)
                group[size++] = rows[next];
        }
        if (size > 0)
            write_range(batch, group, size);
    }
}
