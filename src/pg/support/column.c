#include "pg/support/server.h"

#include "access/tupmacs.h"
#include "parser/parse_coerce.h"

#include "pg/support/column.h"
#include "pg/support/values.h"
#include "pg/support/object.h"

#define INITIAL_CAPACITY 64

typedef enum Form {
    FORM_TEXT,
    FORM_ARRAY,
    FORM_JSON,
    FORM_JSONB,
    FORM_BOOLEAN,
    FORM_OTHER
} Form;

typedef struct ValueType {
    Form form;
    int16 length;
    bool by_value;
    char alignment;
    struct ValueType *element; /* for FORM_ARRAY; with a domain, it can be an array again */
    FmgrInfo output;           /* for FORM_OTHER */
} ValueType;

struct Column {
    ValueType *type;
    MlcLabelForm scalar_form;
    MlcText *items;
    size_t count, capacity, null_count;
};

bool is_string_type(Oid type)
{
    return TypeCategory(getBaseType(type)) == TYPCATEGORY_STRING;
}

bool is_array_type(Oid type)
{
    return OidIsValid(get_base_element_type(type));
}

/* A string, or JSON, which may be a string. A range such as [1,5] only looks like a list. */
static bool may_hold_list_text(Oid type)
{
    return is_string_type(type) || getBaseType(type) == JSONOID || getBaseType(type) == JSONBOID;
}

/* An extension's type has no fixed OID or schema, so only its name can tell. */
bool holds_ltree(Oid type)
{
    while (is_array_type(type))
        type = get_base_element_type(type);
    HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(getBaseType(type)));
    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for type %u", type);
    const FormData_pg_type *base = (Form_pg_type)GETSTRUCT(row);
    bool is_ltree = base->typtype == TYPTYPE_BASE && strcmp(NameStr(base->typname), "ltree") == 0;
    ReleaseSysCache(row);
    return is_ltree;
}

static Form form_of(Oid type)
{
    if (is_array_type(type))
        return FORM_ARRAY;
    if (type == JSONOID)
        return FORM_JSON;
    if (type == JSONBOID)
        return FORM_JSONB;
    if (type == BOOLOID)
        return FORM_BOOLEAN;
    return is_string_type(type) && IsBinaryCoercible(type, TEXTOID) ? FORM_TEXT : FORM_OTHER;
}

static ValueType *describe_type(Oid declared)
{
    check_stack_depth();
    Oid base = getBaseType(declared);
    ValueType *type = palloc0(sizeof(ValueType));
    type->form = form_of(base);
    get_typlenbyvalalign(base, &type->length, &type->by_value, &type->alignment);

    if (type->form == FORM_ARRAY) {
        type->element = describe_type(get_element_type(base));
    } else if (type->form == FORM_OTHER) {
        Oid function = InvalidOid;
        bool is_varlena = false;
        getTypeOutputInfo(base, &function, &is_varlena);
        fmgr_info(function, &type->output);
    }
    return type;
}

Column *column_create(Oid type)
{
    Column *column = palloc(sizeof(Column));
    *column = (Column){
        .type = describe_type(type),
        .scalar_form = may_hold_list_text(type) ? MLC_LABELS_STRING : MLC_LABELS_VALUE,
        .items = palloc(INITIAL_CAPACITY * sizeof(MlcText)),
        .capacity = INITIAL_CAPACITY,
    };
    return column;
}

static inline void append(Column *column, MlcText text)
{
    if (unlikely(column->count == column->capacity)) {
        column->items = repalloc(column->items, 2 * column->capacity * sizeof(MlcText));
        column->capacity *= 2;
    }
    column->items[column->count++] = text;
}

/* As a cast to text spells it; the output function would give "t". */
static MlcText boolean_text(bool value)
{
    return mlc_text(value ? "true" : "false");
}

static MlcText printed_text(ValueType *type, Datum value)
{
    return mlc_text(core_string(OutputFunctionCall(&type->output, value)));
}

static void append_json_scalar(Column *column, const JsonbValue *value)
{
    if (value->type == jbvString) {
        append(column, core_text_from_bytes(value->val.string.val, (size_t)value->val.string.len));
    } else if (value->type == jbvNumeric) {
        Datum digits = DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric));
        append(column, mlc_text(DatumGetCString(digits)));
    } else if (value->type == jbvBool) {
        append(column, boolean_text(value->val.boolean));
    } else {
        column->null_count++;
    }
}

/* Nested arrays are flattened, like the dimensions of a SQL array. True for a JSON scalar. */
static bool append_json(Column *column, Jsonb *json)
{
    JsonbIterator *iterator = JsonbIteratorInit(&json->root);
    JsonbValue value;
    JsonbIteratorToken token = WJB_DONE;
    while ((token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE) {
        CHECK_FOR_INTERRUPTS();
        if (token == WJB_BEGIN_OBJECT)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("a JSON object cannot be read as labels"),
                    errhint("Select an array of strings from it, as in doc -> 'tags' or "
                            "jsonb_path_query_array(doc::jsonb, '$[*].name')."));
        if (token == WJB_ELEM)
            append_json_scalar(column, &value);
    }
    return JB_ROOT_IS_SCALAR(json);
}

static bool append_value(Column *column, ValueType *type, Datum value);

/* It walks the elements in place, where deconstruct_array would allocate for every row. */
static void append_elements(Column *column, ValueType *element, ArrayType *array)
{
    int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
    const uint8 *present = ARR_NULLBITMAP(array);
    const char *next = ARR_DATA_PTR(array);
    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (present && att_isnull(i, present)) {
            column->null_count++;
            continue;
        }
        if (element->form == FORM_TEXT)
            append(column, core_text_from_bytes(VARDATA_ANY(next), VARSIZE_ANY_EXHDR(next)));
        else
            (void)append_value(column, element,
                               fetch_att(next, element->by_value, element->length));
        next = att_addlength_pointer(next, element->length, next);
        next = (const char *)att_align_nominal(next, element->alignment);
    }
}

/* True if the value is a scalar. */
static bool append_value(Column *column, ValueType *type, Datum value)
{
    switch (type->form) {
    case FORM_ARRAY:
        append_elements(column, type->element, DatumGetArrayTypeP(value));
        return false;
    case FORM_JSON:
        return append_json(column, jsonb_from_text(value));
    case FORM_JSONB:
        return append_json(column, DatumGetJsonbP(value));
    case FORM_TEXT:
        append(column, core_text_from_datum(value));
        break;
    case FORM_BOOLEAN:
        append(column, boolean_text(DatumGetBool(value)));
        break;
    case FORM_OTHER:
        append(column, printed_text(type, value));
        break;
    }
    return true;
}

TextList column_read(Column *column, Datum value, bool is_null)
{
    column->count = column->null_count = 0;
    bool is_scalar = is_null || append_value(column, column->type, value);
    return (TextList){
        .items = column->items,
        .count = column->count,
        .null_count = column->null_count,
        .is_null = is_scalar && column->count == 0,
        .form = is_scalar && column->count == 1 ? column->scalar_form : MLC_LABELS_LIST,
    };
}

MlcText column_read_prefix(Column *column, Datum value, size_t max_chars)
{
    if (column->type->form == FORM_TEXT)
        return core_text_from_datum_prefix(value, max_chars);
    return printed_text(column->type, value);
}
