#include "pg/support/server.h"

#include "access/detoast.h"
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

/* A list's default that is not constant, such as jsonb_build_array(), is taken to be empty. */
static void find_default(TagColumn *column, Node *expression, Oid owner)
{
    if (!IsA(expression, Const)) {
        Caller caller = become_restricted(owner);
        expression = eval_const_expressions(NULL, expression);
        restore_caller(&caller);
    }
    while (IsA(expression, CoerceToDomain))
        expression = (Node *)((CoerceToDomain *)expression)->arg;
    column->has_variable_default = !IsA(expression, Const);
    if (column->has_variable_default)
        column->may_default_to_empty |= column->form != TAG_FORM_SCALAR;
    else
        column->default_value =
            (NullableDatum){((Const *)expression)->constvalue, ((Const *)expression)->constisnull};
}

static TagForm form_of(Oid base)
{
    if (base == JSONBOID)
        return TAG_FORM_JSONB;
    /* The last test leaves out int2vector and oidvector. */
    Oid element = get_element_type(base);
    return OidIsValid(element) && get_array_type(element) == base ? TAG_FORM_ARRAY
                                                                  : TAG_FORM_SCALAR;
}

static void describe_labels(TagColumn *column, Oid base)
{
    column->label_type = column->form == TAG_FORM_SCALAR  ? base
                         : column->form == TAG_FORM_ARRAY ? get_element_type(base)
                                                          : TEXTOID;
    column->parses_labels = column->label_type != TEXTOID;
    get_typlenbyvalalign(column->label_type, &column->label_length, &column->label_by_value,
                         &column->label_alignment);
    if (!column->parses_labels)
        return;
    Oid function = InvalidOid;
    getTypeInputInfo(column->label_type, &function, &column->input_parameter);
    fmgr_info(function, &column->input);
}

static void check_can_write_to(const FormData_pg_attribute *attribute, const char *role)
{
    if (attribute->attgenerated || attribute->attidentity)
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("%s column \"%s\" is a generated column", role, NameStr(attribute->attname)),
                errhint("Name a column that can be written to."));
}

static void add_score_column(TagColumn *column, const FormData_pg_attribute *attribute)
{
    Oid type = attribute->atttypid;
    if (type != FLOAT4OID && type != FLOAT8OID && type != NUMERICOID)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("score column \"%s\" must be real, double precision or numeric, but is %s",
                       NameStr(attribute->attname), format_type_be(type)),
                errhint("Name a column that does not exist yet, and it is added as real."));
    check_can_write_to(attribute, "score");
    column->score_number = attribute->attnum;
    column->score_type = type;
    column->score_typmod = attribute->atttypmod;
}

void tag_column_init(TagColumn *column, const Tagger *tagger, Relation table, Oid root)
{
    TupleDesc columns = RelationGetDescr(table);
    const FormData_pg_attribute *attribute = TupleDescAttr(columns, tagger->tag_column - 1);
    int32 typmod = attribute->atttypmod;
    Oid base = getBaseTypeAndTypmod(attribute->atttypid, &typmod);
    check_can_write_to(attribute, "tag");

    *column = (TagColumn){
        .table = RelationGetRelid(table),
        .number = attribute->attnum,
        .type = attribute->atttypid,
        .form = form_of(base),
        .is_domain = base != attribute->atttypid,
        .is_not_null = attribute->attnotnull || is_not_null_domain(attribute->atttypid),
        .default_value.isnull = true,
        .typmod = typmod,
        .context = CurrentMemoryContext,
    };
    describe_labels(column, base);
    /* An ORM fills a NOT NULL column with an empty list, or an empty string, by itself. */
    column->may_default_to_empty = column->is_not_null && (column->form != TAG_FORM_SCALAR ||
                                                           base == TEXTOID || base == VARCHAROID);
    Node *expression = default_expression(table, column->number, root);
    if (expression)
        find_default(column, expression, table_owner(root));
    /* That of a stopped tagger is only left out of fingerprints, and may have any type by now. */
    if (tagger->score_column && !OidIsValid(tagger->stopped_root))
        add_score_column(column, TupleDescAttr(columns, tagger->score_column - 1));
}

TagValue tag_column_read(const TagColumn *column, TupleTableSlot *row)
{
    TagValue value = without_score(row_value(row, column->number));
    if (column->score_number)
        value.score = row_value(row, column->score_number);
    return value;
}

static void set_value(TupleTableSlot *row, AttrNumber number, NullableDatum value)
{
    row->tts_values[number - 1] = value.value;
    row->tts_isnull[number - 1] = value.isnull;
}

void tag_column_store(const TagColumn *column, TupleTableSlot *row, TagValue value,
                      TupleTableSlot *copy)
{
    size_t count = (size_t)ExecClearTuple(copy)->tts_tupleDescriptor->natts;
    slot_getallattrs(row);
    memcpy(copy->tts_values, row->tts_values, count * sizeof(Datum));
    memcpy(copy->tts_isnull, row->tts_isnull, count * sizeof(bool));
    set_value(copy, column->number, value.tags);
    if (column->score_number)
        set_value(copy, column->score_number, value.score);
    ExecStoreVirtualTuple(copy);
}

HeapTuple tag_column_modify(const TagColumn *column, TupleTableSlot *row, HeapTuple tuple,
                            TagValue value)
{
    TagValue given = tag_column_read(column, row);
    if (tag_values_equal(column, given.tags, value.tags) &&
        tag_scores_equal(column, given.score, value.score))
        return tuple;
    int numbers[] = {column->number, column->score_number};
    Datum values[] = {value.tags.value, value.score.value};
    bool nulls[] = {value.tags.isnull, value.score.isnull};
    return heap_modify_tuple_by_cols(tuple, row->tts_tupleDescriptor, column->score_number ? 2 : 1,
                                     numbers, values, nulls);
}

bool tag_column_is_null(const TagColumn *column, NullableDatum value)
{
    if (value.isnull || column->form != TAG_FORM_JSONB)
        return value.isnull;
    JsonbValue scalar;
    return JsonbExtractScalar(&DatumGetJsonbP(value.value)->root, &scalar) &&
           scalar.type == jbvNull;
}

bool tag_column_is_answer(const TagColumn *column, NullableDatum value)
{
    return column->form == TAG_FORM_SCALAR || !tag_column_is_null(column, value);
}

static bool is_empty(const TagColumn *column, Datum value)
{
    if (!column->may_default_to_empty)
        return false;
    if (column->form == TAG_FORM_SCALAR)
        return toast_raw_datum_size(value) == VARHDRSZ;
    if (column->form == TAG_FORM_ARRAY)
        return ARR_NDIM(DatumGetArrayTypeP(value)) == 0;
    return JB_ROOT_COUNT(DatumGetJsonbP(value)) == 0;
}

bool tag_column_is_default(const TagColumn *column, NullableDatum value)
{
    if (tag_column_is_null(column, value))
        return true;
    if (!column->default_value.isnull && tag_values_equal(column, value, column->default_value))
        return true;
    return (column->default_value.isnull || column->form == TAG_FORM_SCALAR) &&
           is_empty(column, value.value);
}

bool tag_column_is_placeholder(const TagColumn *column, NullableDatum value)
{
    return tag_column_is_default(column, value) ||
           (column->is_not_null && is_empty(column, value.value));
}

/* Parsing the fallback could fail, so one that prints otherwise than it is given is missed. */
static bool is_fallback(const TagColumn *column, Datum value)
{
    return column->fallback.bytes &&
           strcmp(value_to_string(column->type, value),
                  TextDatumGetCString(server_text(column->fallback))) == 0;
}

bool tag_column_is_blank(const TagColumn *column, NullableDatum value)
{
    return column->form == TAG_FORM_SCALAR &&
           (tag_column_is_placeholder(column, value) || is_fallback(column, value.value));
}

/* The first comparison knows an untouched value without fetching it from TOAST. */
static bool are_equal(NullableDatum a, NullableDatum b, bool by_value, int length)
{
    if (a.isnull || b.isnull)
        return a.isnull == b.isnull;
    return datumIsEqual(a.value, b.value, by_value, length) ||
           datum_image_eq(a.value, b.value, by_value, length);
}

bool tag_values_equal(const TagColumn *column, NullableDatum a, NullableDatum b)
{
    return column->form == TAG_FORM_SCALAR
               ? are_equal(a, b, column->label_by_value, column->label_length)
               : are_equal(a, b, false, -1);
}

bool tag_scores_equal(const TagColumn *column, NullableDatum a, NullableDatum b)
{
    return !column->score_number ||
           are_equal(a, b, get_typbyval(column->score_type), get_typlen(column->score_type));
}

Datum tag_column_parse(TagColumn *column, MlcText label)
{
    Datum name = server_text(label);
    if (!column->parses_labels)
        return name;
    return InputFunctionCall(&column->input, TextDatumGetCString(name), column->input_parameter,
                             column->typmod);
}

void tag_column_check_domain(TagColumn *column, NullableDatum value)
{
    if (column->is_domain)
        domain_check(value.value, value.isnull, column->type, &column->domain_cache,
                     column->context);
}

NullableDatum tag_column_score(const TagColumn *column, float score)
{
    if (!column->score_number || score == NO_SCORE)
        return (NullableDatum){.isnull = true};
    if (column->score_type == FLOAT8OID)
        return (NullableDatum){.value = Float8GetDatum(score)};
    Datum value = Float4GetDatum(score);
    if (column->score_type == NUMERICOID)
        value = DirectFunctionCall2(numeric, DirectFunctionCall1(float4_numeric, value),
                                    Int32GetDatum(column->score_typmod));
    return (NullableDatum){.value = value};
}

static Datum json_array(const Label *labels, size_t count)
{
    JsonbValue *strings = palloc_array(JsonbValue, count);
    for (size_t i = 0; i < count; i++) {
        text *label = DatumGetTextPP(server_text(labels[i].name));
        strings[i] = (JsonbValue){
            .type = jbvString,
            .val.string = {.len = (int)VARSIZE_ANY_EXHDR(label), .val = VARDATA_ANY(label)}};
    }
    JsonbValue array = {.type = jbvArray, .val.array = {.nElems = (int)count, .elems = strings}};
    return JsonbPGetDatum(JsonbValueToJsonb(&array));
}

static Datum parsed_array(TagColumn *column, const Label *labels, size_t count)
{
    Datum *elements = palloc(count * sizeof(Datum));
    for (size_t i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        elements[i] = tag_column_parse(column, labels[i].name);
    }
    return PointerGetDatum(construct_array(elements, (int)count, column->label_type,
                                           column->label_length, column->label_by_value,
                                           column->label_alignment));
}

TagValue tag_column_value(TagColumn *column, const Label *labels, size_t count)
{
    if (column->form == TAG_FORM_SCALAR)
        return (TagValue){{.value = tag_column_parse(column, labels[0].name)},
                          tag_column_score(column, labels[0].score)};
    Datum list = column->form == TAG_FORM_ARRAY ? parsed_array(column, labels, count)
                                                : json_array(labels, count);
    return without_score((NullableDatum){.value = list});
}

int64 tag_column_hash(const TagColumn *column, NullableDatum value)
{
    if (tag_column_is_null(column, value))
        return 0;
    const char *printed = value_to_string(column->type, value.value);
    return (int64)(mlc_hash_bytes(printed, strlen(printed)) | 1);
}
