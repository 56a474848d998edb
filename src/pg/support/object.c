#include "pg/support/server.h"

#include "utils/json.h"

#include "base/unicode.h"
#include "pg/support/object.h"
#include "pg/support/values.h"
#include "text/fields.h"
#include "text/visible.h"

#define MAX_DEPTH 32

/* However little of a text is read, a date or a category is kept whole. */
#define FEWEST_KEPT_CHARS 200

static void append(ObjectBuilder *builder, MlcText text)
{
    if ((size_t)builder->bytes.len + text.length > MLC_MAX_OBJECT_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("an object can have at most %zu MB of keys and values",
                       MLC_MAX_OBJECT_BYTES >> 20),
                errhint("Select only the fields that matter."));
    appendBinaryStringInfo(&builder->bytes, text.bytes, (int)text.length);
}

static void start_entry(ObjectBuilder *builder, MlcEntryKind kind)
{
    appendStringInfoCharMacro(&builder->bytes, (char)kind);
    append(builder, (MlcText){builder->path.data, kind == MLC_ENTRY_END ? 0 : builder->path.len});
    appendStringInfoCharMacro(&builder->bytes, '\0');
}

static void add_entry(ObjectBuilder *builder, MlcEntryKind kind, MlcText value)
{
    start_entry(builder, kind);
    append(builder, value);
    appendStringInfoCharMacro(&builder->bytes, '\0');
}

/* One that starts with a bracket may be a vector. */
static void add_string(ObjectBuilder *builder, MlcEntryKind kind, MlcText string)
{
    size_t max_chars = Max(builder->max_chars, FEWEST_KEPT_CHARS);
    if (string.length > max_chars) {
        bool reads_on = string.bytes[0] == '[' || mlc_may_have_markup(string, max_chars);
        string.length = mlc_text_prefix(string, reads_on ? MLC_MAX_SOURCE_BYTES : max_chars);
    }
    add_entry(builder, kind, string);
}

static MlcText string_of(const JsonbValue *value)
{
    return core_text_from_bytes(value->val.string.val, (size_t)value->val.string.len);
}

static void append_number(ObjectBuilder *builder, const JsonbValue *value)
{
    char *digits =
        DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)));
    append(builder, mlc_text(digits));
    pfree(digits);
}

/* False, with nothing added, if the list has anything else or is empty. */
static bool add_numbers(ObjectBuilder *builder, JsonbContainer *list)
{
    int start = builder->bytes.len, count = 0;
    JsonbIterator *each = JsonbIteratorInit(list);
    JsonbValue item;
    start_entry(builder, MLC_ENTRY_NUMBERS);
    (void)JsonbIteratorNext(&each, &item, true);
    while (JsonbIteratorNext(&each, &item, true) == WJB_ELEM && item.type == jbvNumeric) {
        CHECK_FOR_INTERRUPTS();
        append(builder, mlc_text(count++ > 0 ? ", " : "["));
        append_number(builder, &item);
    }
    /* Only an iterator that runs to its end frees itself. */
    if (each)
        pfree(each);
    if (count == 0 || count < (int)JsonContainerSize(list)) {
        builder->bytes.len = start;
        return false;
    }
    append(builder, (MlcText){"]", 2});
    return true;
}

static void add_value(ObjectBuilder *builder, const JsonbValue *value, bool is_item, int depth);

static void add_children(ObjectBuilder *builder, JsonbContainer *container, int depth)
{
    int parent = builder->path.len;
    JsonbIterator *each = JsonbIteratorInit(container);
    JsonbValue value;
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&each, &value, true)) != WJB_DONE;) {
        CHECK_FOR_INTERRUPTS();
        if (token == WJB_KEY) {
            MlcText key = string_of(&value);
            builder->path.len = parent;
            if (depth > 0)
                appendStringInfoChar(&builder->path, '.');
            appendBinaryStringInfo(&builder->path, key.bytes, (int)key.length);
        } else if (token == WJB_VALUE || token == WJB_ELEM) {
            add_value(builder, &value, token == WJB_ELEM, depth);
        }
    }
    builder->path.len = parent;
}

static void add_container(ObjectBuilder *builder, JsonbContainer *container, int depth)
{
    bool is_list = JsonContainerIsArray(container);
    if (depth == MAX_DEPTH)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("an object can be nested at most %d levels deep", MAX_DEPTH),
                errhint("Select only the fields that matter."));
    if (is_list && add_numbers(builder, container))
        return;
    add_entry(builder, is_list ? MLC_ENTRY_LIST : MLC_ENTRY_OBJECT, mlc_text(""));
    add_children(builder, container, depth + 1);
    add_entry(builder, MLC_ENTRY_END, mlc_text(""));
}

static void add_value(ObjectBuilder *builder, const JsonbValue *value, bool is_item, int depth)
{
    if (value->type == jbvString) {
        add_string(builder, is_item ? MLC_ENTRY_ITEM : MLC_ENTRY_STRING, string_of(value));
    } else if (value->type == jbvNumeric) {
        start_entry(builder, MLC_ENTRY_NUMBER);
        append_number(builder, value);
        appendStringInfoChar(&builder->bytes, '\0');
    } else if (value->type == jbvBool) {
        add_entry(builder, MLC_ENTRY_BOOLEAN, mlc_text(value->val.boolean ? "true" : "false"));
    } else if (value->type == jbvBinary) {
        add_container(builder, value->val.binary.data, depth);
    } else {
        add_entry(builder, MLC_ENTRY_NULL, mlc_text(""));
    }
}

static void set_key(ObjectBuilder *builder, MlcText key)
{
    resetStringInfo(&builder->path);
    appendBinaryStringInfo(&builder->path, key.bytes, (int)key.length);
}

void object_start(ObjectBuilder *builder, size_t max_chars)
{
    initStringInfo(&builder->bytes);
    initStringInfo(&builder->path);
    builder->max_chars = max_chars;
    append(builder, (MlcText){MLC_OBJECT_MARK, MLC_MARK_BYTES});
}

void object_add_string(ObjectBuilder *builder, MlcText key, MlcText string)
{
    set_key(builder, key);
    add_string(builder, MLC_ENTRY_STRING, string);
}

void object_add_json(ObjectBuilder *builder, MlcText key, Jsonb *value)
{
    JsonbValue scalar = {.type = jbvNull};
    set_key(builder, key);
    if (value && !JsonbExtractScalar(&value->root, &scalar))
        add_container(builder, &value->root, 0);
    else
        add_value(builder, &scalar, false, 0);
}

void object_add_members(ObjectBuilder *builder, Jsonb *object)
{
    resetStringInfo(&builder->path);
    add_children(builder, &object->root, 0);
}

bool is_json_type(Oid type)
{
    return getBaseType(type) == JSONBOID || getBaseType(type) == JSONOID;
}

Jsonb *jsonb_from_text(Datum json)
{
    return DatumGetJsonbP(
        DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(json))));
}

Jsonb *jsonb_of(Oid json_type, Datum value)
{
    bool is_jsonb = json_type == JSONBOID || getBaseType(json_type) == JSONBOID;
    return is_jsonb ? DatumGetJsonbP(value) : jsonb_from_text(value);
}

MlcText text_from_json(Jsonb *json, size_t max_chars)
{
    JsonbValue scalar;
    if (JB_ROOT_IS_OBJECT(json)) {
        ObjectBuilder builder;
        object_start(&builder, max_chars);
        object_add_members(&builder, json);
        return object_text(&builder);
    }
    bool is_scalar = JsonbExtractScalar(&json->root, &scalar);
    if (is_scalar && (scalar.type == jbvString || scalar.type == jbvNull))
        return scalar.type == jbvString ? string_of(&scalar) : (MlcText){0};
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("a text in JSON must be an object or a string, but is %s",
                   !is_scalar                  ? "an array"
                   : scalar.type == jbvNumeric ? "a number"
                                               : "a boolean"),
            errhint("Give it a key, as in jsonb_build_object('name', value)."));
}

bool spells_object(MlcText text)
{
    text = mlc_trim(text);
    if (text.length < 2 || text.bytes[0] != '{')
        return false;
    text = mlc_trim((MlcText){text.bytes + 1, text.length - 1});
    if (text.length <= 1)
        return text.length == 1 && text.bytes[0] == '}';
    return text.bytes[0] == '"';
}

MlcText parse_object(MlcText text, size_t max_chars)
{
    return text_from_json(jsonb_from_text(server_checked_text(text)), max_chars);
}

/* An open object or list. A key's first bytes are those of the one that it is in. */
typedef struct Level {
    bool is_list, has_child;
    size_t path_bytes;
} Level;

static void append_quoted(StringInfo json, MlcText text)
{
    escape_json(json, pnstrdup(text.bytes, text.length));
}

static void append_key(StringInfo json, Level *level, MlcText path)
{
    appendStringInfoString(json, level->has_child ? ", " : "");
    level->has_child = true;
    if (level->is_list)
        return;
    size_t skipped = Min(level->path_bytes, path.length);
    append_quoted(json, (MlcText){path.bytes + skipped, path.length - skipped});
    appendStringInfoString(json, ": ");
}

/* An example may have been cut short or damaged, so its levels need not match. */
static MlcText json_of(MlcText object)
{
    StringInfo json = makeStringInfo();
    Level levels[MAX_DEPTH + 1] = {{0}};
    int depth = 0;
    MlcText rest = mlc_entries_of(object);
    appendStringInfoChar(json, '{');
    for (MlcObjectEntry entry; mlc_take_entry(&rest, &entry);) {
        CHECK_FOR_INTERRUPTS();
        bool is_list = entry.kind == MLC_ENTRY_LIST;
        if (entry.kind == MLC_ENTRY_END) {
            if (depth > 0)
                appendStringInfoChar(json, levels[depth--].is_list ? ']' : '}');
            continue;
        }
        append_key(json, &levels[depth], entry.key);
        if ((is_list || entry.kind == MLC_ENTRY_OBJECT) && depth < MAX_DEPTH) {
            levels[++depth] = (Level){is_list, false, entry.key.length + 1};
            appendStringInfoChar(json, is_list ? '[' : '{');
        } else if (entry.kind == MLC_ENTRY_STRING || entry.kind == MLC_ENTRY_ITEM) {
            append_quoted(json, entry.value);
        } else {
            MlcText value = entry.value.length > 0 ? entry.value : mlc_text("null");
            appendBinaryStringInfo(json, value.bytes, (int)value.length);
        }
    }
    for (; depth >= 0; depth--)
        appendStringInfoChar(json, levels[depth].is_list ? ']' : '}');
    return (MlcText){json->data, (size_t)json->len};
}

Datum server_body(MlcText text)
{
    text = mlc_field_source(text);
    return server_checked_text(mlc_is_object(text) ? json_of(text) : text);
}
