#include "pg/support/server.h"

#include "utils/datum.h"

#include "pg/junction/junction.h"
#include "pg/support/statement.h"
#include "pg/support/table.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_is_persons_write);

/* The statements run under the owner's search path, so they qualify every name. */
#define AT_LOCATION " WHERE t.ctid OPERATOR(pg_catalog.=) $1"

typedef enum Statement {
    SELECT_LINKS,
    SELECT_ROW,
    INSERT_LINK,
    UPDATE_SCORE,
    DELETE_LINK,
    STATEMENT_COUNT
} Statement;

typedef struct Junction {
    const LinkColumns *columns;
    const LinkHasher *hasher;
    const RowKey *key;
    TupleTableSlot *blank, *row;
    SPIPlanPtr plans[STATEMENT_COUNT];
    MemoryContextCallback release;
} Junction;

/* That of the tagger whose statement is running, if any. */
static const Junction *writing;

bool is_taggers_write(int64 tagger)
{
    return writing && writing->columns->tagger == tagger;
}

/* Only the server's statements for foreign keys have that flag, beside some of this file's. */
bool is_persons_write(int64 tagger)
{
    return !is_taggers_write(tagger) && !InNoForceRLSOperation();
}

Datum mlcseq_is_persons_write(PG_FUNCTION_ARGS)
{
    PG_RETURN_BOOL(is_persons_write(PG_GETARG_INT64(0)));
}

/* Another owner could have its triggers run with this one's rights. */
bool junction_is_usable(const TaggedTable *table)
{
    const RowTagger *row_tagger = table->row_tagger;
    return table->linked_key && table_owner(row_tagger->tags.table) == row_tagger->owner;
}

void check_junction_is_usable(const TaggedTable *table)
{
    const RowTagger *row_tagger = table->row_tagger;
    if (!junction_is_usable(table))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("junction table \"%s\" no longer has %s \"%s\"",
                       get_rel_name(row_tagger->tags.table),
                       table->linked_key ? "the owner of" : "its foreign key to",
                       get_rel_name(row_tagger->root)),
                errhint("Undo that change, and call mlc_backfill."));
}

TaggedTable *table_that_links(const LinkColumns *columns)
{
    const List *tables = link_columns_targets(columns);
    for (int i = 0; i < list_length(tables); i++) {
        Relation table = table_open(list_nth_oid(tables, i), AccessShareLock);
        const Tagger *tagger = tagger_with_id(table, columns->tagger);
        table_close(table, NoLock);
        if (!tagger || tagger->is_inherited || !tagger->links ||
            tagger->links->table != columns->table)
            continue;
        TaggedTable *tagged = tagged_table_open(tagger);
        return junction_is_usable(tagged) ? tagged : NULL;
    }
    return NULL;
}

static void free_plans(void *argument)
{
    const Junction *junction = argument;
    for (int i = 0; i < STATEMENT_COUNT; i++) {
        if (junction->plans[i])
            (void)SPI_freeplan(junction->plans[i]);
    }
}

static TupleTableSlot *slot_for(Oid oid, const TupleTableSlotOps *kind)
{
    Relation table = table_open(oid, AccessShareLock);
    TupleTableSlot *slot = MakeSingleTupleTableSlot(CreateTupleDescCopyConstr(table->rd_att), kind);
    table_close(table, NoLock);
    return slot;
}

static Junction *junction_of(TaggedTable *table)
{
    if (table->junction)
        return table->junction;
    check_junction_is_usable(table);
    MemoryContext caller_context = MemoryContextSwitchTo(table->context);
    const Tagger *tagger = table->row_tagger->tagger;
    Junction *junction = palloc(sizeof(Junction));
    *junction = (Junction){.columns = tagger->links,
                           .hasher = link_hasher_create(tagger->links),
                           .key = link_key(tagger->links),
                           .blank = slot_for(tagger->links->table, &TTSOpsVirtual),
                           .row = slot_for(tagger->table, &TTSOpsHeapTuple),
                           .release = {.func = free_plans, .arg = junction}};
    MemoryContextRegisterResetCallback(table->context, &junction->release);
    MemoryContextSwitchTo(caller_context);
    return table->junction = junction;
}

const LinkHasher *junction_hasher(TaggedTable *table)
{
    return junction_of(table)->hasher;
}

/* The two keys can differ only in their kinds of integer or of string. */
static void convert_key(const RowKey *from, const RowKey *to, Datum *values)
{
    for (int i = 0; i < from->count; i++) {
        if (from->types[i] == to->types[i])
            continue;
        Oid input = InvalidOid, parameter = InvalidOid;
        getTypeInputInfo(to->types[i], &input, &parameter);
        values[i] =
            OidInputFunctionCall(input, value_to_string(from->types[i], values[i]), parameter, -1);
    }
}

bool linked_row_of(const TaggedTable *table, TupleTableSlot *row, LinkedRow *id)
{
    check_junction_is_usable(table);
    id->tagger = table->row_tagger->tagger->id;
    return column_hasher_read(table->linked_key_hasher, row, &id->key_hash);
}

RowLinks *links_of_row(TaggedTable *table, TupleTableSlot *row)
{
    const Junction *junction = junction_of(table);
    RowLinks *links = palloc0(sizeof(RowLinks));
    links->table = table;
    if (!linked_row_of(table, row, &links->id) || !row_key_read(table->linked_key, row, links->key))
        return NULL;
    convert_key(table->linked_key, junction->key, links->key);
    return links;
}

RowLinks *links_beside(TaggedTable *table, TupleTableSlot *link)
{
    const Junction *junction = junction_of(table);
    RowLinks *links = palloc(sizeof(RowLinks));
    *links = (RowLinks){.table = table, .id.tagger = junction->columns->tagger};
    bool has_key = column_hasher_read(junction->hasher->key, link, &links->id.key_hash) &&
                   row_key_read(junction->key, link, links->key);
    return has_key ? links : NULL;
}

TupleTableSlot *blank_link(const RowLinks *row)
{
    const Junction *junction = row->table->junction;
    TupleTableSlot *link = ExecStoreAllNullTuple(junction->blank);
    for (int i = 0; i < junction->key->count; i++) {
        link->tts_values[junction->key->columns[i] - 1] = row->key[i];
        link->tts_isnull[junction->key->columns[i] - 1] = false;
    }
    return link;
}

static const char *column_name(const LinkColumns *columns, AttrNumber number)
{
    return quote_identifier(get_attname(columns->table, number, false));
}

static char *insert_sql(const LinkColumns *columns)
{
    StringInfo names = makeStringInfo(), values = makeStringInfo();
    for (int i = 0; i < columns->key_count; i++) {
        appendStringInfo(names, "%s, ", column_name(columns, columns->keys[i]));
        appendStringInfo(values, "$%d, ", i + 1);
    }
    appendStringInfoString(names, column_name(columns, columns->label));
    appendStringInfo(values, "$%d", columns->key_count + 1);
    if (columns->score) {
        appendStringInfo(names, ", %s", column_name(columns, columns->score));
        appendStringInfo(values, ", $%d", columns->key_count + 2);
    }
    return psprintf("INSERT INTO %s AS t (%s) VALUES (%s) RETURNING t.ctid",
                    qualified_name(columns->table), names->data, values->data);
}

static char *statement_sql(const TaggedTable *table, Statement statement)
{
    const LinkColumns *columns = table->junction->columns;
    const char *junction = table_in_query(columns->table);
    const char *label = column_name(columns, columns->label);
    const char *score = columns->score ? column_name(columns, columns->score) : label;
    switch (statement) {
    case SELECT_LINKS:
        return psprintf("SELECT t.ctid, t.%s, t.%s FROM %s AS t WHERE %s", label, score, junction,
                        row_key_condition(table->junction->key));
    case SELECT_ROW:
        return psprintf("SELECT coalesce(t.*) FROM %s AS t WHERE %s FOR NO KEY UPDATE",
                        table_in_query(table->linked_key->table),
                        row_key_condition(table->linked_key));
    case INSERT_LINK:
        return insert_sql(columns);
    case UPDATE_SCORE:
        return psprintf("UPDATE %s AS t SET %s = $2" AT_LOCATION " RETURNING t.ctid", junction,
                        score);
    default:
        return psprintf("DELETE FROM %s AS t" AT_LOCATION " RETURNING t.ctid", junction);
    }
}

/* Its parameters. A key can have more parts than Parameters has room for. */
typedef struct Arguments {
    int count;
    Oid types[INDEX_MAX_KEYS + 2];
    Datum values[INDEX_MAX_KEYS + 2];
    char nulls[INDEX_MAX_KEYS + 2];
} Arguments;

static void add_argument(Arguments *arguments, Oid type, NullableDatum value)
{
    arguments->types[arguments->count] = type;
    arguments->values[arguments->count] = value.value;
    arguments->nulls[arguments->count++] = value.isnull ? 'n' : ' ';
}

static Arguments key_arguments(const RowKey *key, const Datum *values)
{
    Arguments arguments = {0};
    for (int i = 0; i < key->count; i++)
        add_argument(&arguments, key->types[i], (NullableDatum){.value = values[i]});
    return arguments;
}

static Arguments location_argument(const Link *link)
{
    Arguments arguments = {0};
    add_argument(&arguments, TIDOID, (NullableDatum){.value = PointerGetDatum(&link->location)});
    return arguments;
}

/* SPI must be connected. */
static void run(TaggedTable *table, Statement statement, Arguments *arguments, bool obeys_policies)
{
    Caller caller = row_tagger_become_owner(table->row_tagger);
    Oid user = InvalidOid;
    int flags = 0;
    GetUserIdAndSecContext(&user, &flags);
    SetUserIdAndSecContext(user, obeys_policies ? flags : flags | SECURITY_NOFORCE_RLS);
    /* A plan for a junction table that was empty must not be kept through a bulk load. */
    if (statement == SELECT_LINKS) {
        set_until_restored("enable_seqscan", "off");
        set_until_restored("jit", "off");
    }

    SPIPlanPtr *plan = &table->junction->plans[statement];
    if (!*plan) {
        const char *sql = statement_sql(table, statement);
        SPIPlanPtr prepared = SPI_prepare(sql, arguments->count, arguments->types);
        check_spi(prepared ? SPI_keepplan(prepared) : SPI_result, sql);
        *plan = prepared;
    }
    check_spi(SPI_execute_snapshot(*plan, arguments->values, arguments->nulls, GetLatestSnapshot(),
                                   InvalidSnapshot, false, true, 0),
              "a statement on a junction table");
    restore_caller(&caller);
}

static NullableDatum copy_result(uint64 row, int column)
{
    const FormData_pg_attribute *type = TupleDescAttr(SPI_tuptable->tupdesc, column - 1);
    NullableDatum result;
    result.value =
        SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, column, &result.isnull);
    if (!result.isnull)
        result.value = datumCopy(result.value, type->attbyval, type->attlen);
    return result;
}

static ItemPointerData location_in_result(uint64 row)
{
    Datum location = result_value(row, 1);
    return *(ItemPointer)DatumGetPointer(location);
}

/* Links first: one that a person removes in between is then found to be there, and not missing. */
void links_read(RowLinks *row)
{
    const Junction *junction = row->table->junction;
    MemoryContext caller_context = CurrentMemoryContext;
    Arguments key = key_arguments(junction->key, row->key);
    SPI_connect();
    run(row->table, SELECT_LINKS, &key, false);
    MemoryContextSwitchTo(caller_context);
    row->records = link_records_read(row->id, SnapshotSelf);
    row->links = NIL;
    for (uint64 i = 0; i < SPI_processed; i++) {
        Link *link = palloc(sizeof(Link));
        *link =
            (Link){.value = without_score(copy_result(i, 2)), .location = location_in_result(i)};
        if (link->value.tags.isnull)
            continue;
        if (junction->columns->score)
            link->value.score = copy_result(i, 3);
        link->label_hash = column_hasher_hash(junction->hasher->label, &link->value.tags.value);
        link->record = link_record_among(row->records, RECORD_TAGGED, &link->label_hash);
        row->links = lappend(row->links, link);
    }
    SPI_finish();
}

Link *link_among(const List *links, int64 label_hash)
{
    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < list_length(links); i++) {
        Link *link = list_nth(links, i);
        if (link->label_hash == label_hash)
            return link;
    }
    return NULL;
}

TupleTableSlot *lock_linked_row(const RowLinks *row)
{
    const Junction *junction = row->table->junction;
    Datum values[INDEX_MAX_KEYS];
    memcpy(values, row->key, sizeof(values));
    convert_key(junction->key, row->table->linked_key, values);
    Arguments key = key_arguments(row->table->linked_key, values);
    SPI_connect();
    run(row->table, SELECT_ROW, &key, false);
    bool is_found = SPI_processed > 0;
    if (is_found) {
        HeapTupleData found = {.t_data = DatumGetHeapTupleHeader(result_value(0, 1))};
        found.t_len = HeapTupleHeaderGetDatumLength(found.t_data);
        ExecForceStoreHeapTuple(&found, junction->row, false);
        ExecMaterializeSlot(junction->row);
    }
    SPI_finish();
    return is_found ? junction->row : NULL;
}

bool try_to_lock_link(const RowLinks *row, const Link *link)
{
    Relation table = table_open(row->table->junction->columns->table, RowExclusiveLock);
    TupleTableSlot *slot = table_slot_create(table, NULL);
    ItemPointerData location = link->location;
    TM_FailureData failure;
    CommandCounterIncrement();
    TM_Result result =
        table_tuple_lock(table, &location, GetActiveSnapshot(), slot, GetCurrentCommandId(true),
                         LockTupleExclusive, LockWaitSkip, 0, &failure);
    ExecDropSingleTupleTableSlot(slot);
    table_close(table, NoLock);
    return result == TM_Ok;
}

/* Returns where the link is, or was. */
static ItemPointerData write_link(const RowLinks *row, Statement statement, Arguments *arguments,
                                  bool obeys_policies)
{
    const Junction *outer = writing;
    SPI_connect();
    writing = row->table->junction;
    PG_TRY();
    {
        run(row->table, statement, arguments, obeys_policies);
    }
    PG_FINALLY();
    {
        writing = outer;
    }
    PG_END_TRY();
    if (SPI_processed == 0)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("a policy, a rule or a trigger of \"%s\" kept a link from being written",
                       get_rel_name(row->table->junction->columns->table)));
    ItemPointerData location = location_in_result(0);
    SPI_finish();
    return location;
}

void insert_link(const RowLinks *row, Link *link)
{
    const TagColumn *column = &row->table->row_tagger->tags;
    Arguments arguments = key_arguments(row->table->junction->key, row->key);
    add_argument(&arguments, column->label_type, link->value.tags);
    if (column->score_number)
        add_argument(&arguments, column->score_type, link->value.score);
    link->location = write_link(row, INSERT_LINK, &arguments, true);
}

void update_score(const RowLinks *row, Link *link, NullableDatum score)
{
    Arguments arguments = location_argument(link);
    add_argument(&arguments, row->table->row_tagger->tags.score_type, score);
    link->location = write_link(row, UPDATE_SCORE, &arguments, true);
    link->value.score = score;
}

void delete_link(const RowLinks *row, const Link *link, bool obeys_policies)
{
    Arguments arguments = location_argument(link);
    (void)write_link(row, DELETE_LINK, &arguments, obeys_policies);
}
