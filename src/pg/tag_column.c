#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/tag_column.h"
#include "pg/values.h"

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
static bool has_default_in(Oid root, const char *name)
{
    HeapTuple row = SearchSysCacheAttName(root, name);
    if (!HeapTupleIsValid(row))
        return false;
    bool has_default = ((Form_pg_attribute)GETSTRUCT(row))->atthasdef;
    ReleaseSysCache(row);
    return has_default;
}

static void check_can_hold_tags(const FormData_pg_attribute *attribute, Oid base, Oid element)
{
    const char *name = NameStr(attribute->attname);
    /* The second test turns away int2vector and oidvector. */
    if (base != JSONBOID && (!OidIsValid(element) || get_array_type(element) != base))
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

void tag_column_init(TagColumn *column, const FormData_pg_attribute *attribute, Oid root)
{
    int32 typmod = attribute->atttypmod;
    Oid base = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
    Oid element = get_element_type(base);
    check_can_hold_tags(attribute, base, element);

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
    column->empty_is_untagged = column->is_not_null ||
                                has_default_in(root, NameStr(attribute->attname)) ||
                                (column->is_domain && get_typdefault(column->type));
    if (column->parses_labels)
        prepare_to_parse(column);
}

static bool is_untagged_json(const TagColumn *column, Jsonb *json)
{
    JsonbValue scalar;
    if (JsonbExtractScalar(&json->root, &scalar))
        return scalar.type == jbvNull;
    return column->empty_is_untagged && JB_ROOT_COUNT(json) == 0;
}

bool tag_column_is_untagged(const TagColumn *column, NullableDatum value)
{
    if (value.isnull)
        return true;
    if (!OidIsValid(column->element_type))
        return is_untagged_json(column, DatumGetJsonbP(value.value));
    return column->empty_is_untagged && ARR_NDIM(DatumGetArrayTypeP(value.value)) == 0;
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
