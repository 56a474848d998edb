#include "pg/support/server.h"

#include "nodes/makefuncs.h"

#include "pg/support/object.h"
#include "pg/support/values.h"
#include "pg/tagger/field_columns.h"
#include "text/object.h"

typedef struct FieldColumn {
    const char *name;
    MlcText key;
    uint64 id;
    Oid type;
    bool is_string, is_json;
    FmgrInfo to_jsonb; /* for the others */
} FieldColumn;

struct FieldColumns {
    int count;
    FieldColumn items[FLEXIBLE_ARRAY_MEMBER];
};

static void describe_column(FieldColumn *column, const FormData_pg_attribute *attribute)
{
    column->name = pstrdup(NameStr(attribute->attname));
    column->type = attribute->atttypid;
    column->is_string = is_string_type(column->type);
    column->is_json = is_json_type(column->type);
    /* It is polymorphic, and so learns its argument's type from the call. */
    Const *argument = makeNullConst(column->type, -1, InvalidOid);
    fmgr_info(F_TO_JSONB, &column->to_jsonb);
    fmgr_info_set_expr((Node *)makeFuncExpr(F_TO_JSONB, JSONBOID, list_make1(argument), InvalidOid,
                                            InvalidOid, COERCE_EXPLICIT_CALL),
                       &column->to_jsonb);
    column->key = mlc_text(core_string(column->name));
    column->id = mlc_field_id(column->key);
}

FieldColumns *field_columns_create(const Tagger *tagger, TupleDesc columns)
{
    FieldColumns *fields = palloc0(offsetof(FieldColumns, items) +
                                   (size_t)tagger->text_column_count * sizeof(FieldColumn));
    fields->count = tagger->text_column_count;
    for (int i = 0; i < fields->count; i++)
        describe_column(&fields->items[i], TupleDescAttr(columns, tagger->text_columns[i] - 1));
    return fields;
}

static const FieldColumn *first_other_than_string(const FieldColumns *columns)
{
    for (int i = 0; i < columns->count; i++) {
        if (!columns->items[i].is_string)
            return &columns->items[i];
    }
    return NULL;
}

bool field_columns_are_strings(const FieldColumns *columns)
{
    return !first_other_than_string(columns);
}

static bool brings_own_keys(const FieldColumn *column, const MlcSchema *schema)
{
    return column->is_json && !mlc_find_field(schema, column->id);
}

static MlcText main_key(const FieldColumn *column, const MlcSchema *schema)
{
    const MlcField *field = mlc_main_field(schema);
    return field ? mlc_field_name(schema, field) : column->key;
}

static void add_column(ObjectBuilder *builder, FieldColumn *column, const MlcSchema *schema,
                       NullableDatum value)
{
    if (value.isnull) {
        if (!brings_own_keys(column, schema))
            object_add_json(builder, column->key, NULL);
    } else if (column->type == TEXTOID || column->type == VARCHAROID) {
        object_add_string(builder, column->key, core_text_from_datum(value.value));
    } else {
        Jsonb *json = column->is_json
                          ? jsonb_of(column->type, value.value)
                          : DatumGetJsonbP(FunctionCall1(&column->to_jsonb, value.value));
        if (!brings_own_keys(column, schema))
            object_add_json(builder, column->key, json);
        else if (JB_ROOT_IS_OBJECT(json))
            object_add_members(builder, json);
        else
            object_add_json(builder, main_key(column, schema), json);
    }
}

MlcText field_columns_read(FieldColumns *columns, const MlcSchema *schema,
                           const NullableDatum *values, size_t max_chars)
{
    ObjectBuilder builder;
    bool has_value = false;
    object_start(&builder, max_chars);
    for (int i = 0; i < columns->count; i++) {
        add_column(&builder, &columns->items[i], schema, values[i]);
        has_value |= !values[i].isnull;
    }
    return has_value ? object_text(&builder) : (MlcText){0};
}

static const FieldColumn *first_unknown(const FieldColumns *columns, const MlcSchema *schema,
                                        int *count)
{
    const FieldColumn *first = NULL;
    *count = 0;
    for (int i = columns->count - 1; i >= 0; i--) {
        if (!columns->items[i].is_json && !mlc_find_field(schema, columns->items[i].id)) {
            first = &columns->items[i];
            ++*count;
        }
    }
    return first;
}

/* The heaviest, by the first part of its name. NULL too where JSON may bring any. */
static char *missing_field(const FieldColumns *columns, const MlcSchema *schema)
{
    const MlcField *missing = NULL;
    for (size_t i = 0; i < schema->count; i++) {
        const MlcField *field = &schema->fields[i];
        MlcText name = mlc_field_name(schema, field);
        const char *dot = memchr(name.bytes, '.', name.length);
        uint64 root = dot ? mlc_field_id((MlcText){name.bytes, dot - name.bytes}) : field->id;
        bool has_column = false;
        for (int j = 0; j < columns->count; j++)
            has_column |= columns->items[j].id == field->id || columns->items[j].id == root ||
                          brings_own_keys(&columns->items[j], schema);
        if (!has_column && field->weight > (missing ? missing->weight : 0))
            missing = field;
    }
    MlcText name = missing ? mlc_field_name(schema, missing) : (MlcText){0};
    return missing ? server_string(pnstrdup(name.bytes, name.length)) : NULL;
}

static char *hint_of(const MlcSchema *schema)
{
    MlcFieldHint hint = mlc_field_hint(schema);
    return server_string(hint.text);
}

void field_columns_check(const FieldColumns *columns, const MlcSchema *schema)
{
    const FieldColumn *other = first_other_than_string(columns);
    if (schema->count == 0 && other)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("text column \"%s\" must be of a string type, but is %s", other->name,
                       format_type_be(other->type)),
                errhint("The text column comes first, and then the tag column. Other types need a "
                        "model that was trained on a jsonb object."));
    if (schema->count == 0)
        return;
    int count = 0;
    const FieldColumn *unknown = first_unknown(columns, schema, &count);
    const char *missing = missing_field(columns, schema);
    if (unknown && (missing || count == columns->count))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("the model has no field \"%s\"", unknown->name),
                errhint("The columns' names are the keys. %s", hint_of(schema)));
    if (unknown)
        ereport(NOTICE,
                errmsg("the model has no field \"%s\", so that column is not read", unknown->name));
    if (missing)
        ereport(NOTICE, errmsg("no text column gives the model's field \"%s\"", missing),
                errhint("%s", hint_of(schema)));
}

void field_columns_warn_of_rename(const FieldColumns *columns, const MlcSchema *schema)
{
    int count = 0;
    const FieldColumn *unknown = schema->count > 0 ? first_unknown(columns, schema, &count) : NULL;
    const char *missing = unknown ? missing_field(columns, schema) : NULL;
    if (missing)
        ereport(
            WARNING, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("the tagger's model has no field \"%s\", and no column gives its field \"%s\"",
                   unknown->name, missing),
            errhint("Train the model again, with the columns' names as the keys."));
}
