/* Reads and writes the triggers that tagger.h describes. */
#include "pg/support/server.h"

#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/json.h"

#include "pg/catalog/citus.h"
#include "pg/support/role.h"
#include "pg/support/table.h"
#include "pg/tagger/tagger.h"

enum {
    ARGUMENT_MODEL,
    ARGUMENT_MODE,
    ARGUMENT_OPTIONS,
    ARGUMENT_ID,
    ARGUMENT_SEARCH_PATH,
    ARGUMENT_COUNT,
    LEGACY_ARGUMENT_COLUMN_ORIGIN = ARGUMENT_SEARCH_PATH,
    LEGACY_ARGUMENT_COUNT = ARGUMENT_COUNT + 1
};
enum {
    WHEN_TRUE,
    WHEN_COLUMNS,
    WHEN_OPTIONAL /* the condition and the score column */
};

#define TAGGER_EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)

#define FUNCTION_SCHEMA "mlcseq_internal"
#define FUNCTION_NAME "tag_row"

/* Triggers fire in the order of their names, and a tagger should see what the others did. */
#define TRIGGER_PREFIX "zz_mlc_tag"

const char *const tag_mode_names[] = {"immediate", "queued", NULL};

static bool read_arguments(Tagger *tagger, char *const *arguments, int count)
{
    char *id_end = NULL;
    bool is_queued = strcmp(arguments[ARGUMENT_MODE], tag_mode_names[TAG_MODE_QUEUED]) == 0;
    tagger->model = pstrdup(arguments[ARGUMENT_MODEL]);
    tagger->mode = is_queued ? TAG_MODE_QUEUED : TAG_MODE_IMMEDIATE;
    tagger->options = pstrdup(arguments[ARGUMENT_OPTIONS]);
    tagger->id = strtoll(arguments[ARGUMENT_ID], &id_end, 10);
    tagger->has_legacy_tags = count == LEGACY_ARGUMENT_COUNT &&
                              strcmp(arguments[LEGACY_ARGUMENT_COLUMN_ORIGIN], "added") == 0;
    tagger->search_path = pstrdup(arguments[count - 1]);
    return *id_end == '\0' && strcmp(arguments[ARGUMENT_MODE], tag_mode_names[tagger->mode]) == 0;
}

static bool read_columns(Tagger *tagger, const Node *test)
{
    if (!IsA(test, NullTest) || !IsA(((const NullTest *)test)->arg, RowExpr))
        return false;
    const List *columns = ((const RowExpr *)((const NullTest *)test)->arg)->args;
    int first_text = tagger->links ? 0 : 1;
    if (list_length(columns) <= first_text || list_length(columns) > first_text + MAX_TEXT_COLUMNS)
        return false;

    for (int i = 0; i < list_length(columns); i++) {
        const Var *column = list_nth(columns, i);
        if (!IsA(column, Var) || column->varattno <= 0)
            return false;
        if (i < first_text)
            tagger->tag_column = column->varattno;
        else
            tagger->text_columns[tagger->text_column_count++] = column->varattno;
    }
    return true;
}

static bool read_when_clause(Tagger *tagger, const char *stored)
{
    const BoolExpr *when = stringToNode(stored);
    if (!IsA(when, BoolExpr) || when->boolop != OR_EXPR || list_length(when->args) <= WHEN_COLUMNS)
        return false;
    for (int i = WHEN_OPTIONAL; i < list_length(when->args); i++) {
        const NullTest *test = list_nth(when->args, i);
        if (IsA(test, NullTest) && IsA(test->arg, Var) && ((Var *)test->arg)->varattno > 0)
            tagger->score_column = ((Var *)test->arg)->varattno;
        else
            tagger->condition = list_nth(when->args, i);
    }
    return read_columns(tagger, list_nth(when->args, WHEN_COLUMNS));
}

Tagger *tagger_from_trigger(Oid table, const Trigger *trigger)
{
    /* The server does not let such a trigger's WHEN refer to OLD, so every column is NEW's. */
    bool has_links = OidIsValid(trigger->tgconstrrelid);
    if (trigger->tgtype != ((has_links ? TRIGGER_TYPE_AFTER : TRIGGER_TYPE_BEFORE) |
                            TRIGGER_TYPE_ROW | TAGGER_EVENTS) ||
        trigger->tgnargs < ARGUMENT_COUNT || trigger->tgnargs > LEGACY_ARGUMENT_COUNT ||
        !trigger->tgqual)
        return NULL;
    Tagger *tagger = palloc(sizeof(Tagger));
    *tagger =
        (Tagger){.table = table, .trigger = trigger->tgoid, .is_inherited = trigger->tgisclone};
    if (!read_arguments(tagger, trigger->tgargs, trigger->tgnargs))
        return NULL;
    tagger->links = has_links ? link_columns_of(trigger->tgconstrrelid, tagger->id) : NULL;
    return has_links == (tagger->links != NULL) && read_when_clause(tagger, trigger->tgqual)
               ? tagger
               : NULL;
}

List *taggers_of(Relation table)
{
    List *taggers = NIL;
    Oid function = trigger_function(FUNCTION_NAME);
    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &table->trigdesc->triggers[i];
        if (trigger->tgfoid != function)
            continue;
        Tagger *tagger = tagger_from_trigger(RelationGetRelid(table), trigger);
        if (tagger)
            taggers = lappend(taggers, tagger);
    }
    return taggers;
}

Tagger *tagger_of_column(Relation table, AttrNumber column)
{
    const List *taggers = taggers_of(table);
    for (int i = 0; i < list_length(taggers); i++) {
        Tagger *tagger = list_nth(taggers, i);
        if (!tagger->links && tagger->tag_column == column)
            return tagger;
    }
    return NULL;
}

const char *tagger_column_name(const Tagger *tagger)
{
    return tagger->links ? get_attname(tagger->links->table, tagger->links->label, true)
                         : get_attname(tagger->table, tagger->tag_column, true);
}

Tagger *tagger_named(Relation table, const char *tag_column)
{
    Tagger *found = tagger_of_column(table, get_attnum(RelationGetRelid(table), tag_column));
    const List *taggers = found ? NIL : taggers_of(table);
    for (int i = 0; i < list_length(taggers) && !found; i++) {
        const char *name = tagger_column_name(list_nth(taggers, i));
        if (name && strcmp(name, tag_column) == 0)
            found = list_nth(taggers, i);
    }
    return found;
}

Tagger *tagger_with_id(Relation table, int64 id)
{
    const List *taggers = taggers_of(table);
    for (int i = 0; i < list_length(taggers); i++) {
        Tagger *tagger = list_nth(taggers, i);
        if (tagger->id == id)
            return tagger;
    }
    return NULL;
}

/* Each stored argument ends with a zero byte. Returns how many there are, up to the most needed. */
static int split_arguments(HeapTuple row, TupleDesc columns, char *arguments[LEGACY_ARGUMENT_COUNT])
{
    bool is_null = false;
    Datum value = heap_getattr(row, Anum_pg_trigger_tgargs, columns, &is_null);
    if (is_null)
        return 0;
    bytea *stored = DatumGetByteaPP(value);
    char *next = VARDATA_ANY(stored);
    const char *end = next + VARSIZE_ANY_EXHDR(stored);
    int count = 0;
    for (char *zero;
         count < LEGACY_ARGUMENT_COUNT && (zero = memchr(next, 0, (size_t)(end - next)));
         next = zero + 1)
        arguments[count++] = next;
    return count;
}

static void *tagger_from_catalog(HeapTuple row, TupleDesc columns)
{
    const FormData_pg_trigger *form = (Form_pg_trigger)GETSTRUCT(row);
    bool lacks_when = false;
    Datum when = heap_getattr(row, Anum_pg_trigger_tgqual, columns, &lacks_when);
    char *arguments[LEGACY_ARGUMENT_COUNT] = {0};
    if (lacks_when || split_arguments(row, columns, arguments) != form->tgnargs)
        return NULL;

    Trigger trigger = {
        .tgoid = form->oid,
        .tgtype = form->tgtype,
        .tgconstrrelid = form->tgconstrrelid,
        .tgnargs = form->tgnargs,
        .tgargs = arguments,
        .tgqual = TextDatumGetCString(when),
    };
    return tagger_from_trigger(form->tgrelid, &trigger);
}

static void *id_from_catalog(HeapTuple row, TupleDesc columns)
{
    char *arguments[LEGACY_ARGUMENT_COUNT];
    if (split_arguments(row, columns, arguments) < ARGUMENT_COUNT)
        return NULL;
    TaggerId *tagger = palloc(sizeof(TaggerId));
    *tagger = (TaggerId){strtoll(arguments[ARGUMENT_ID], NULL, 10),
                         ((Form_pg_trigger)GETSTRUCT(row))->tgrelid};
    return tagger;
}

/* What read makes of each trigger that is not inherited, apart from NULLs. */
static List *list_triggers(void *(*read)(HeapTuple row, TupleDesc columns))
{
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], Anum_pg_trigger_tgfoid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(trigger_function(FUNCTION_NAME)));
    ScanKeyInit(&keys[1], Anum_pg_trigger_tgparentid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(InvalidOid));
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, lengthof(keys), keys);

    List *items = NIL;
    HeapTuple row = NULL;
    while (HeapTupleIsValid(row = systable_getnext(scan))) {
        CHECK_FOR_INTERRUPTS();
        void *item = read(row, RelationGetDescr(catalog));
        if (item)
            items = lappend(items, item);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return items;
}

List *list_taggers(void)
{
    return list_triggers(tagger_from_catalog);
}

List *list_tagger_ids(void)
{
    return list_triggers(id_from_catalog);
}

static const FormData_pg_trigger *read_trigger(Oid trigger)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(trigger));
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
    HeapTuple row = heap_copytuple(systable_getnext(scan));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "could not find trigger %u", trigger);
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return (Form_pg_trigger)GETSTRUCT(row);
}

bool reads_same_text(const Tagger *a, const Tagger *b)
{
    return a->text_column_count == b->text_column_count &&
           memcmp(a->text_columns, b->text_columns,
                  (size_t)a->text_column_count * sizeof(AttrNumber)) == 0;
}

Oid tagger_root_table(const Tagger *tagger)
{
    if (!tagger->is_inherited)
        return tagger->table;
    if (!OidIsValid(tagger->trigger))
        return tagger->stopped_root;
    const FormData_pg_trigger *trigger = read_trigger(tagger->trigger);
    while (OidIsValid(trigger->tgparentid))
        trigger = read_trigger(trigger->tgparentid);
    return trigger->tgrelid;
}

/* Lets a condition say "status" or "docs.status" where a trigger needs "new.status". */
static bool qualify_columns(Node *node, void *table_name)
{
    if (!node)
        return false;
    if (!IsA(node, ColumnRef))
        return raw_expression_tree_walker(node, qualify_columns, table_name);
    ColumnRef *column = (ColumnRef *)node;
    if (list_length(column->fields) == 1)
        column->fields = lcons(makeString("new"), column->fields);
    else if (strcmp(strVal(linitial(column->fields)), table_name) == 0)
        linitial(column->fields) = makeString("new");
    return false;
}

/* The text never becomes part of a statement, so it cannot be more than one expression. */
static Node *parse_condition(const char *condition, Oid table)
{
    const RawStmt *parsed = linitial(raw_parser(condition, RAW_PARSE_PLPGSQL_EXPR));
    const SelectStmt *select = (const SelectStmt *)parsed->stmt;
    if (list_length(select->targetList) != 1 || select->distinctClause || select->fromClause ||
        select->whereClause || select->groupClause || select->havingClause ||
        select->windowClause || select->sortClause || select->limitCount || select->limitOffset ||
        select->lockingClause || linitial_node(ResTarget, select->targetList)->name)
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
                errmsg("option \"when\" must be one condition, but is \"%s\"", condition),
                errhint("Write what would follow WHERE, as in \"status <> 'draft'\"."));

    BooleanTest *test = makeNode(BooleanTest);
    test->arg = (Expr *)linitial_node(ResTarget, select->targetList)->val;
    test->booltesttype = IS_TRUE;
    test->location = -1;
    (void)qualify_columns((Node *)test, get_rel_name(table));
    return (Node *)test;
}

static Node *new_column(Oid table, AttrNumber number)
{
    ColumnRef *column = makeNode(ColumnRef);
    column->fields = list_make2(makeString("new"), makeString(get_attname(table, number, false)));
    column->location = -1;
    return (Node *)column;
}

static Node *null_test(Node *value)
{
    NullTest *test = makeNode(NullTest);
    test->arg = (Expr *)value;
    test->nulltesttype = IS_NULL;
    test->location = -1;
    return (Node *)test;
}

static Node *when_clause(const Tagger *tagger, const char *condition)
{
    RowExpr *columns = makeNode(RowExpr);
    if (!tagger->links)
        columns->args = list_make1(new_column(tagger->table, tagger->tag_column));
    for (int i = 0; i < tagger->text_column_count; i++)
        columns->args = lappend(columns->args, new_column(tagger->table, tagger->text_columns[i]));
    columns->location = -1;

    A_Const *always = makeNode(A_Const);
    always->val.boolval = *makeBoolean(true);
    always->location = -1;

    List *parts = list_make2(always, null_test((Node *)columns));
    if (condition)
        parts = lappend(parts, parse_condition(condition, tagger->table));
    if (tagger->score_column)
        parts = lappend(parts, null_test(new_column(tagger->table, tagger->score_column)));
    return (Node *)makeBoolExpr(OR_EXPR, parts, -1);
}

static List *argument_list(const Tagger *tagger)
{
    const char *arguments[ARGUMENT_COUNT] = {
        [ARGUMENT_MODEL] = tagger->model,
        [ARGUMENT_MODE] = tag_mode_names[tagger->mode],
        [ARGUMENT_OPTIONS] = tagger->options,
        [ARGUMENT_ID] = psprintf("%lld", (long long)tagger->id),
        [ARGUMENT_SEARCH_PATH] = tagger->search_path,
    };
    List *list = NIL;
    for (int i = 0; i < ARGUMENT_COUNT; i++)
        list = lappend(list, makeString(pstrdup(arguments[i])));
    return list;
}

char *unused_trigger_name(Oid table, const char *prefix, const char *column)
{
    char *name = makeObjectName(prefix, column, NULL);
    for (int n = 2; OidIsValid(get_trigger_oid(table, name, true)); n++)
        name = makeObjectName(prefix, column, psprintf("%d", n));
    return name;
}

static char *trigger_name(const Tagger *tagger)
{
    if (OidIsValid(tagger->trigger))
        return pstrdup(NameStr(read_trigger(tagger->trigger)->tgname));
    return unused_trigger_name(tagger->table, TRIGGER_PREFIX, tagger_column_name(tagger));
}

static void point_into_condition(void *condition)
{
    int position = geterrposition();
    if (position <= 0)
        return;
    errposition(0);
    internalerrposition(position);
    internalerrquery(condition);
    errcontext("option \"when\"");
}

/* Citus passes on only SQL, which is best printed by the server from the trigger that it has. */
static void copy_to_shards(Oid trigger)
{
    int settings_level = NewGUCNestLevel();
    set_until_restored("search_path", "pg_catalog, pg_temp");
    const char *definition =
        TextDatumGetCString(DirectFunctionCall1(pg_get_triggerdef, ObjectIdGetDatum(trigger)));
    citus_change_trigger(psprintf("CREATE OR REPLACE%s", definition + strlen("CREATE")));
    AtEOXact_GUC(false, settings_level);
}

/* Not through SQL, where the caller would have to be able to name the function. */
void create_tagger_trigger(const Tagger *tagger, const char *condition)
{
    ErrorContextCallback error_context = {error_context_stack, point_into_condition,
                                          (void *)condition};
    error_context_stack = &error_context;

    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    statement->replace = OidIsValid(tagger->trigger);
    statement->trigname = trigger_name(tagger);
    statement->funcname = list_make2(makeString(FUNCTION_SCHEMA), makeString(FUNCTION_NAME));
    statement->args = argument_list(tagger);
    statement->row = true;
    statement->isconstraint = tagger->links != NULL;
    statement->timing = tagger->links ? TRIGGER_TYPE_AFTER : TRIGGER_TYPE_BEFORE;
    statement->events = TAGGER_EVENTS;
    statement->whenClause = when_clause(tagger, condition);
    ObjectAddress trigger = CreateTrigger(
        statement, condition, tagger->table, tagger->links ? tagger->links->table : InvalidOid,
        InvalidOid, InvalidOid, trigger_function(FUNCTION_NAME), InvalidOid, NULL, false, false);

    error_context_stack = error_context.previous;
    CommandCounterIncrement();
    if (citus_has_shards(tagger->table))
        copy_to_shards(trigger.objectId);
}

void drop_tagger_trigger(const Tagger *tagger)
{
    if (citus_has_shards(tagger->table)) {
        citus_change_trigger(psprintf("DROP TRIGGER %s ON %s",
                                      quote_identifier(trigger_name(tagger)),
                                      qualified_name(tagger->table)));
        return;
    }
    ObjectAddress trigger;
    ObjectAddressSet(trigger, TriggerRelationId, tagger->trigger);
    performDeletion(&trigger, DROP_RESTRICT, 0);
    CommandCounterIncrement();
}

/* name is NULL for what has just been dropped. */
static Datum with_name(Datum options, const char *option, const char *name)
{
    if (!name)
        return options;
    StringInfoData json;
    initStringInfo(&json);
    appendStringInfo(&json, "{\"%s\": ", option);
    escape_json(&json, name);
    appendStringInfoChar(&json, '}');
    return DirectFunctionCall2(jsonb_concat, options,
                               DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data)));
}

const char *tagger_current_options(const Tagger *tagger)
{
    const LinkColumns *links = tagger->links;
    if (!tagger->score_column && !links)
        return tagger->options;
    Datum options = DirectFunctionCall1(jsonb_in, CStringGetDatum(tagger->options));
    options = with_name(options, "score_column",
                        links ? get_attname(links->table, links->score, true)
                              : get_attname(tagger->table, tagger->score_column, true));
    if (links)
        options = with_name(
            options, "into",
            DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(links->table))));
    return DatumGetCString(DirectFunctionCall1(jsonb_out, options));
}
