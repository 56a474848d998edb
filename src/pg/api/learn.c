/* mlc_learn, mlc_forget and mlc_relabel, and what the views show of their work. */
#include "pg/support/server.h"

#include "parser/parse_coerce.h"

#include "base/order.h"
#include "pg/api/api.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/examples.h"
#include "pg/learn/learn.h"
#include "pg/support/column.h"
#include "pg/support/role.h"
#include "pg/support/table.h"
#include "pg/tagger/tagger.h"
#include "pg/support/input.h"
#include "pg/support/object.h"

PG_FUNCTION_INFO_V1(mlcseq_learn);
PG_FUNCTION_INFO_V1(mlcseq_forget);
PG_FUNCTION_INFO_V1(mlcseq_relabel);
PG_FUNCTION_INFO_V1(mlcseq_examples_of);
PG_FUNCTION_INFO_V1(mlcseq_has_overlay);

/* Moving a path can change thousands of labels. */
#define MAX_STATEMENTS_SHOWN 100

/* These calls are about a whole model, though mlcseq.model may name a version. */
static ModelReference model_argument(FunctionCallInfo fcinfo)
{
    ModelReference model = PG_ARGISNULL(0) ? resolve_model_reference(NULL, GetActiveSnapshot())
                                           : model_name_argument(fcinfo);
    model.version = ACTIVE_VERSION;
    return model;
}

static Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name,
                               const char *hint)
{
    if (PG_ARGISNULL(position))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be NULL", name),
                errhint("%s", hint));
    return PG_GETARG_DATUM(position);
}

/* Only a text that spells an object needs the model, to tell whether it is one. */
static MlcText body_argument(FunctionCallInfo fcinfo, const ModelReference *model)
{
    MlcText body = input_from_argument(fcinfo, 1, SIZE_MAX, false).body;
    if (spells_object(body) && schema_for_examples(model)->count > 0)
        return parse_object(body, SIZE_MAX);
    return body;
}

Datum mlcseq_learn(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_learn()");
    ModelReference model = model_argument(fcinfo);
    (void)required_argument(fcinfo, 1, "body", "Leave out the rows that have no text.");
    Datum given = required_argument(
        fcinfo, 2, "labels", "Give '{}' if no label fits, or remove an example with mlc_forget.");
    TextList labels = column_read(column_create(TEXTARRAYOID), given, false);
    MlcRow row = {
        .input.body = body_argument(fcinfo, &model),
        .labels = labels.items,
        .label_count = labels.count,
        .weight = 1,
        .label_form = MLC_LABELS_LIST,
        .null_labels = labels.null_count,
    };
    (void)learn_example(&model, &row, LEARN_STRICTLY);
    PG_RETURN_VOID();
}

Datum mlcseq_forget(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_forget()");
    ModelReference model = model_argument(fcinfo);
    MlcText body = PG_ARGISNULL(1) ? mlc_text("") : body_argument(fcinfo, &model);
    PG_RETURN_BOOL(forget_example(model.name, body, LEARN_STRICTLY));
}

static char *label_string(MlcText label)
{
    return server_string(pnstrdup(label.length > 0 ? label.bytes : "", label.length));
}

/* The SET and WHERE clauses that change one label in a column. A merge leaves no label twice. */
static char *change_clauses(const char *column, Oid type, const char *separator,
                            const MlcRelabelling *change)
{
    const char *old = quote_literal_cstr(label_string(change->label));
    const char *new =
        change->new_label.length > 0 ? quote_literal_cstr(label_string(change->new_label)) : NULL;
    if (getBaseType(type) == JSONBOID) {
        const char *rest = psprintf("%s - %s", column, old);
        if (new)
            rest = psprintf("(%s - %s) || jsonb_build_array(%s)", rest, new, new);
        return psprintf("SET %s = %s WHERE %s ? %s", column, rest, column, old);
    }
    bool is_joined = separator && TypeCategory(type) == TYPCATEGORY_STRING;
    if (!is_joined && !is_array_type(type))
        return psprintf("SET %s = %s WHERE %s = %s", column, new ? new : "NULL", column, old);
    const char *mark = is_joined ? quote_literal_cstr(server_string(separator)) : NULL;
    const char *list =
        is_joined ? psprintf("ARRAY(SELECT trim(string_to_table(%s, %s)))", column, mark) : column;
    const char *value =
        new ? psprintf("array_replace(array_remove(%s, %s), %s, %s)", list, new, old, new)
            : psprintf("array_remove(%s, %s)", list, old);
    if (is_joined)
        value = psprintf("nullif(array_to_string(%s, %s), '')", value, mark);
    return psprintf("SET %s = %s WHERE %s = ANY (%s)", column, value, old, list);
}

/* A link to a retired label goes. */
static char *change_statement(const Tagger *tagger, Oid table, const char *column, Oid type,
                              const char *separator, const MlcRelabelling *change)
{
    if (tagger->links && change->new_label.length == 0)
        return psprintf("DELETE FROM %s AS t WHERE %s = %s", table_in_query(table),
                        quote_identifier(column), quote_literal_cstr(label_string(change->label)));
    return psprintf(
        "UPDATE %s AS t %s", table_in_query(table),
        change_clauses(quote_identifier(column), type, tagger->links ? NULL : separator, change));
}

/* Before a merge: a row with links to both labels would get the same link twice. */
static char *duplicate_links_statement(const LinkColumns *links, const char *column,
                                       const MlcRelabelling *change)
{
    StringInfo sql = makeStringInfo();
    const char *table = table_in_query(links->table), *tag = quote_identifier(column);
    appendStringInfo(
        sql, "DELETE FROM %s AS t WHERE %s = %s AND EXISTS (SELECT FROM %s AS o WHERE %s = %s",
        table, tag, quote_literal_cstr(label_string(change->label)), table, tag,
        quote_literal_cstr(label_string(change->new_label)));
    for (int i = 0; i < links->key_count; i++) {
        const char *key = quote_identifier(get_attname(links->table, links->keys[i], false));
        appendStringInfo(sql, " AND %s = t.%s", key, key);
    }
    appendStringInfoChar(sql, ')');
    return sql->data;
}

static bool is_own_tagger_of(const Tagger *tagger, const char *name)
{
    ModelReference model;
    return try_model_reference(tagger->model, &model) && strcmp(model.name, name) == 0 &&
           OidIsValid(table_owner(tagger->table)) && owns_table(tagger->table);
}

static int compare_triggers(const ListCell *a, const ListCell *b)
{
    const Tagger *first = lfirst(a), *second = lfirst(b);
    return mlc_compare_u32(&first->trigger, &second->trigger);
}

/* One to a line, for the taggers that mlc_taggers shows. prefix leads to mlc_is_auto. */
static char *statements_for_tags(const char *name, const MlcRelabelPlan *plan,
                                 const char *separator, const char *prefix)
{
    StringInfo statements = makeStringInfo();
    size_t count = 0;
    /* The catalog's own order changes with a vacuum. */
    List *taggers = list_copy(list_taggers());
    list_sort(taggers, compare_triggers);
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *tagger = list_nth(taggers, i);
        const char *column = tagger_column_name(tagger);
        if (!column || !is_own_tagger_of(tagger, name))
            continue;
        Oid table = tagger->links ? tagger->links->table : tagger->table;
        Oid type = get_atttype(table, get_attnum(table, column));
        const char *end =
            psprintf("AND NOT %smlc_is_auto(t.*, %s);", prefix, quote_literal_cstr(column));
        for (size_t j = 0; j < plan->changes.count && count++ < MAX_STATEMENTS_SHOWN; j++) {
            const MlcRelabelling *change = &plan->changes.items[j];
            if (tagger->links && !change->is_rename && change->new_label.length > 0)
                appendStringInfo(statements, "\n%s %s",
                                 duplicate_links_statement(tagger->links, column, change), end);
            appendStringInfo(statements, "\n%s %s",
                             change_statement(tagger, table, column, type, separator, change), end);
        }
    }
    if (count > MAX_STATEMENTS_SHOWN)
        appendStringInfoString(statements, "\n-- and likewise for the other labels and tables");
    return statements->data;
}

static char *describe_plan(const MlcRelabelPlan *plan)
{
    const char *label = label_string(plan->changes.items[0].label);
    const char *new_label = label_string(plan->changes.items[0].new_label);
    if (plan->kind == MLC_RENAMED)
        return psprintf("label \"%s\" is now \"%s\"", label, new_label);
    if (plan->kind == MLC_MERGED)
        return psprintf("label \"%s\" is merged into \"%s\"", label, new_label);
    return psprintf(plan->kind == MLC_RETIRED ? "label \"%s\" is retired"
                                              : "label \"%s\" stands for itself",
                    label);
}

Datum mlcseq_relabel(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_relabel()");
    ModelReference model = model_argument(fcinfo);
    MlcText label = core_text_from_datum(
        required_argument(fcinfo, 1, "label", "The view mlc_labels lists the labels."));
    MlcText new_label = PG_ARGISNULL(2) ? (MlcText){0} : core_text_from_datum(PG_GETARG_DATUM(2));
    const char *separator = NULL;
    MlcRelabelPlan plan = relabel(&model, label, PG_ARGISNULL(2) ? NULL : &new_label, &separator);

    const char *prefix = prefix_of_function(fcinfo->flinfo->fn_oid);
    const char *statements =
        plan.kind == MLC_RESTORED ? "" : statements_for_tags(model.name, &plan, separator, prefix);
    ereport(NOTICE, errmsg("%s", describe_plan(&plan)),
            statements[0] ? errhint("mlc_backfill renews the tagger's own tags. To change those "
                                    "that people gave, run:%s",
                                    statements)
                          : 0);
    PG_RETURN_VOID();
}

typedef struct ExampleLister {
    const ReturnSetInfo *result;
    Core *core;
    MlcRelabellings relabellings; /* by label */
} ExampleLister;

static int compare_relabellings(const void *a, const void *b)
{
    return mlc_text_compare(((const MlcRelabelling *)a)->label, ((const MlcRelabelling *)b)->label);
}

/* In the order that they were given, without a retired label or a repeat. */
static Datum current_labels(const ExampleLister *lister, MlcArena *arena, const MlcExample *example)
{
    MlcLabelSet labels = {.arena = arena};
    for (size_t i = 0; i < example->label_count; i++) {
        MlcRelabelling sought = {.label = example->labels[i]};
        const MlcRelabelling *found =
            lister->relabellings.count == 0
                ? NULL
                : bsearch(&sought, lister->relabellings.items, lister->relabellings.count,
                          sizeof(sought), compare_relabellings);
        MlcText label = found ? found->new_label : sought.label;
        uint32 id = 0;
        core_check(lister->core, label.length == 0 || mlc_label_set_add(&labels, label, &id));
    }
    return server_text_array(labels.labels.items, labels.labels.count);
}

static void list_example(void *state, int64 number, const MlcPackedExample *packed)
{
    const ExampleLister *lister = state;
    ExampleLister for_row = {lister->result, core_create(), lister->relabellings};
    MlcArena *arena = &for_row.core->arena;
    MlcExample example;
    core_check(for_row.core, mlc_unpack_example(arena, packed, number, &example));
    Datum values[] = {server_body(example.body), current_labels(&for_row, arena, &example),
                      TimestampTzGetDatum(packed->learnt_at)};
    bool nulls[lengthof(values)] = {false};
    add_result_row(lister->result, values, nulls, lengthof(values));
}

Datum mlcseq_examples_of(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    Snapshot snapshot = GetActiveSnapshot();
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    ModelRow row;
    if (!catalog_find_model(name, snapshot, &row) || !acts_as_owner(&row))
        PG_RETURN_VOID();

    ExampleLister lister = {.result = (ReturnSetInfo *)fcinfo->resultinfo, .core = core_create()};
    MlcRelabellings *list = &lister.relabellings;
    core_check(lister.core, mlc_unpack_relabellings(&lister.core->arena,
                                                    catalog_relabellings(name, snapshot), list));
    if (list->count > 0)
        qsort(unconstify(MlcRelabelling *, list->items), list->count, sizeof(MlcRelabelling),
              compare_relabellings);
    (void)examples_visit(name, snapshot, list_example, &lister);
    PG_RETURN_VOID();
}

Datum mlcseq_has_overlay(PG_FUNCTION_ARGS)
{
    Snapshot snapshot = GetActiveSnapshot();
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    ModelRow row;
    if (!catalog_find_model(name, snapshot, &row) || !may_use(name, &row, snapshot))
        PG_RETURN_BOOL(false);
    PG_RETURN_BOOL(row.has_relabellings || examples_last_number_of(name, snapshot) != 0);
}
