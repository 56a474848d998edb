#include "pg/support/server.h"

#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"

#include "base/hash.h"
#include "pg/support/role.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/tag_column.h"

static bool is_not_null_domain(Oid type)
{
    bool is_not_null = false;
    while (OidIsValid(type) && !is_not_null) {
        HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
        if (!HeapTupleIsValid(row))
            elog(ERROR, "cache lookup failed for type %u", type);
        is_not_null = ((Form_pg_type)GETSTRUCT(row))->typnotnull;
        type = ((Form_pg_type)GETSTRUCT(row))->typbasetype;
        ReleaseSysCache(row);
    }
    return is_not_null;
}

/* A row takes its default from the table that the statement names, which is seldom a partition. */
static Node *default_expression(Relation table, AttrNumber number, Oid root)
{
    const FormData_pg_attribute *attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
    HeapTuple in_root = SearchSysCacheAttName(root, NameStr(attribute->attname));
    if (!HeapTupleIsValid(in_root))
        return NULL;
    bool root_has_default = ((Form_pg_attribute)GETSTRUCT(in_root))->atthasdef;
    AttrNumber number_in_root = ((Form_pg_attribute)GETSTRUCT(in_root))->attnum;
    ReleaseSysCache(in_root);
    if (attribute->atthasdef || !root_has_default)
        return build_column_default(table, number);

    Relation parent = table_open(root, AccessShareLock);
    Node *expression = build_column_default(parent, number_in_root);
    table_close(parent, NoLock);
    return expression;
}

/* A default that is not constant, such as jsonb_build_array(), is taken to be an empty list. */
static void find_default(TagColumn *column, Node *expression, Oid owner)
{
    if (!IsA(expression, Const)) {
        Caller caller = become_restricted(owner);
        expression = eval_const_expressions(NULL, expression);
        restore_caller(&caller);
    }
    while (IsA(expression, CoerceToDomain))
        expression = (Node *)((CoerceToDomain *)expression)->arg;
    if (!IsA(expression, Const))
        column->may_default_to_empty = true;
    else if (!((Const *)expression)->constisnull)
        column->default_value = ((Const *)expression)->constvalue;
}

bool type_can_hold_tags(Oid type)
{
    Oid base = getBaseType(type);
    Oid element = get_element_type(base);
    /* The last test turns away int2vector and oidvector. */
    return base == JSONBOID || (OidIsValid(element) && get_array_type(element) == base);
}

static void check_can_hold_tags(const FormData_pg_attribute *attribute)
{
    const char *name = NameStr(attribute->attname);
    if (!type_can_hold_tags(attribute->atttypid))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("tag column \"%s\" must be an array or jsonb, but is %s", name,
                       format_type_be(attribute->atttypid)),
                errhint("Name a column that does not exist yet, and it is added as text[]."));
    if (attribute->attgenerated)
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("tag column \"%s\" is a generated column", name),
                errhint("Name a column that can be written to."));
}

static void prepare_to_parse(TagColumn *column)
{
    Oid function = InvalidOid;
    getTypeInputInfo(column->element_type, &function, &column->input_parameter);
    fmgr_info(function, &column->input);
    get_typlenbyvalalign(column->element_type, &column->element_length, &column->element_by_value,
                         &column->element_alignment);
}

void tag_column_init(TagColumn *column, Relation table, AttrNumber number, Oid root)
{
    const FormData_pg_attribute *attribute = TupleDescAttr(RelationGetDescr(table), number - 1);
    int32 typmod = attribute->atttypmod;
    Oid base = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
    Oid element = get_element_type(base);
    check_can_hold_tags(attribute);

    *column = (TagColumn){
        .number = attribute->attnum,
        .type = attribute->atttypid,
        .element_type = element,
        .is_domain = base != attribute->atttypid,
        .is_not_null = attribute->attnotnull || is_not_null_domain(attribute->atttypid),
        .parses_labels = OidIsValid(element) && element != TEXTOID,
        .typmod = typmod,
        .context = CurrentMemoryContext,
    };
    /* An ORM fills a NOT NULL column with an empty list by itself. */
    column->may_default_to_empty = column->is_not_null;
    Node *expression = default_expression(table, number, root);
    if (expression)
        find_default(column, expression, table_owner(root));
    if (column->parses_labels)
        prepare_to_parse(column);
}

bool tag_column_is_null(const TagColumn *column, NullableDatum value)
{
    if (value.isnull || OidIsValid(column->element_type))
        return value.isnull;
    JsonbValue scalar;
    return JsonbExtractScalar(&DatumGetJsonbP(value.value)->root, &scalar) &&
           scalar.type == jbvNull;
}

static bool is_empty(const TagColumn *column, Datum value)
{
    if (OidIsValid(column->element_type))
        return ARR_NDIM(DatumGetArrayTypeP(value)) == 0;
    return JB_ROOT_COUNT(DatumGetJsonbP(value)) == 0;
}

bool tag_column_is_default(const TagColumn *column, NullableDatum value)
{
    if (tag_column_is_null(column, value))
        return true;
    if (column->default_value)
        return datum_image_eq(value.value, column->default_value, false, -1);
    return column->may_default_to_empty && is_empty(column, value.value);
}

bool tag_column_is_placeholder(const TagColumn *column, NullableDatum value)
{
    return tag_column_is_default(column, value) ||
           (column->is_not_null && is_empty(column, value.value));
}

bool tag_values_equal(NullableDatum a, NullableDatum b)
{
    if (a.isnull || b.isnull)
        return a.isnull == b.isnull;
    return a.value == b.value || datumIsEqual(a.value, b.value, false, -1) ||
           datum_image_eq(a.value, b.value, false, -1);
}

static void check_domain(TagColumn *column, Datum value, bool is_null)
{
    if (column->is_domain)
        domain_check(value, is_null, column->type, &column->domain_cache, column->context);
}

NullableDatum tag_column_blank(TagColumn *column)
{
    if (column->is_not_null)
        return (NullableDatum){.value = tag_column_value(column, NULL, 0)};
    check_domain(column, 0, true);
    return (NullableDatum){.isnull = true};
}

static Datum json_array(const MlcText *labels, size_t count)
{
    JsonbParseState *state = NULL;
    (void)pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
    for (size_t i = 0; i < count; i++) {
        text *label = DatumGetTextPP(server_text(labels[i]));
        JsonbValue string = {.type = jbvString};
        string.val.string.val = VARDATA_ANY(label);
        string.val.string.len = (int)VARSIZE_ANY_EXHDR(label);
        (void)pushJsonbValue(&state, WJB_ELEM, &string);
    }
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
}

static Datum parsed_array(TagColumn *column, const MlcText *labels, size_t count)
{
    Datum *elements = palloc(count * sizeof(Datum));
    for (size_t i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        elements[i] = InputFunctionCall(&column->input, TextDatumGetCString(server_text(labels[i])),
                                        column->input_parameter, column->typmod);
    }
    return PointerGetDatum(construct_array(elements, (int)count, column->element_type,
                                           column->element_length, column->element_by_value,
                                           column->element_alignment));
}

Datum tag_column_value(TagColumn *column, const MlcText *labels, size_t count)
{
    Datum value = 0;
    if (column->parses_labels)
        value = parsed_array(column, labels, count);
    else if (OidIsValid(column->element_type))
        value = server_text_array(labels, count);
    else
        value = json_array(labels, count);
    check_domain(column, value, false);
    return value;
}

char *tag_column_print(const TagColumn *column, Datum value)
{
    return value_to_string(column->type, value);
}

int64 tag_column_hash(const TagColumn *column, NullableDatum value)
{
    if (tag_column_is_null(column, value))
        return 0;
    const char *printed = tag_column_print(column, value.value);
    return (int64)(mlc_hash_bytes(printed, strlen(printed)) | 1);
}
