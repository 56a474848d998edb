#include "pg/support/server.h"

#include "access/transam.h"
#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/datum.h"
#include "utils/typcache.h"

#include "base/hash.h"
#include "pg/provenance/fingerprint.h"
#include "pg/support/column.h"
#include "pg/support/values.h"

/* How a value is hashed. The numbers go into key_layout, so they are stored. */
typedef enum Form {
    FORM_OPAQUE = 0, /* its bytes may hold an OID, so it is left out */
    FORM_INTEGER = 1,
    FORM_STRING = 2,
    FORM_ENUM = 3,
    FORM_BYTES = 4,
    FORM_ARRAY = 5,
    FORM_JSONB = 6
} Form;

typedef struct HashedType {
    Form form;
    Oid base;
    int16 length;
    bool by_value;
    char alignment;
    bool is_unordered;          /* for tags, which another trigger may sort */
    struct HashedType *element; /* for FORM_ARRAY */
    List *attributes;           /* of HashedColumn, for a composite type in a text column */
} HashedType;

typedef struct HashedColumn {
    AttrNumber number;
    HashedType *type;
} HashedColumn;

struct Fingerprinter {
    uint64 seed;
    HashedType *tags;
    List *texts, *keys; /* of HashedColumn */
    int32 key_layout, layout_before_drops;
    bool has_primary_key, omits_columns;
};

static Form form_of(Oid base)
{
    if (base == INT2OID || base == INT4OID || base == INT8OID)
        return FORM_INTEGER;
    if (base == JSONBOID)
        return FORM_JSONB;
    if (type_is_enum(base))
        return FORM_ENUM;
    if (type_is_array(base))
        return FORM_ARRAY;
    if (base == JSONOID || (is_string_type(base) && get_typlen(base) == -1))
        return FORM_STRING;
    if (base != OIDOID && IsBinaryCoercible(base, OIDOID))
        return FORM_OPAQUE;
    bool is_built_in = base < FirstGenbkiObjectId;
    return is_built_in || get_typtype(base) == TYPTYPE_BASE ? FORM_BYTES : FORM_OPAQUE;
}

static HashedType *describe_type(Oid declared)
{
    check_stack_depth();
    HashedType *type = palloc0(sizeof(HashedType));
    type->base = getBaseType(declared);
    type->form = form_of(type->base);
    get_typlenbyvalalign(type->base, &type->length, &type->by_value, &type->alignment);
    if (type->form == FORM_ARRAY)
        type->element = describe_type(get_element_type(type->base));
    return type;
}

static uint64 mix(uint64 hash, uint64 value)
{
    uint64 pair[] = {hash, value};
    return mlc_hash_bytes(pair, sizeof(pair));
}

/* In UTF-8. A string with a character that Unicode lacks is hashed as it is stored. */
static uint64 hash_characters(const char *bytes, size_t length)
{
    int encoding = GetDatabaseEncoding();
    if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII ||
        length >= MaxAllocSize / MAX_CONVERSION_GROWTH)
        return mlc_hash_bytes(bytes, length);
    Oid conversion = FindDefaultConversionProc(encoding, PG_UTF8);
    if (!OidIsValid(conversion))
        return mlc_hash_bytes(bytes, length);

    int capacity = (int)length * MAX_CONVERSION_GROWTH + 1;
    char *utf8 = palloc(capacity);
    int converted = pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8, (uint8 *)bytes,
                                                  (int)length, (uint8 *)utf8, capacity, true);
    uint64 hash = (size_t)converted == length ? mlc_hash_bytes(utf8, strlen(utf8))
                                              : mlc_hash_bytes(bytes, length);
    pfree(utf8);
    return hash;
}

static uint64 hash_value(const HashedType *type, Datum value);

static uint64 add_part(const HashedType *whole, uint64 hash, uint64 part)
{
    return whole->is_unordered ? hash + mix(0, part) : mix(hash, part);
}

static uint64 hash_elements(const HashedType *type, ArrayType *array)
{
    const HashedType *element = type->element;
    Datum *items = NULL;
    bool *nulls = NULL;
    int count = 0;
    deconstruct_array(array, ARR_ELEMTYPE(array), element->length, element->by_value,
                      element->alignment, &items, &nulls, &count);
    uint64 hash = 0;
    for (int i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        hash = add_part(type, hash, nulls[i] ? 0 : hash_value(element, items[i]));
    }
    return hash;
}

/* An array of strings hashes as a text[] does, so a tag column can change between the two. */
static uint64 hash_jsonb(const HashedType *type, Jsonb *json)
{
    uint64 hash = 0;
    JsonbValue item;
    JsonbIterator *each = JsonbIteratorInit(&json->root);
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&each, &item, false)) != WJB_DONE;) {
        CHECK_FOR_INTERRUPTS();
        if (token != WJB_ELEM && token != WJB_KEY && token != WJB_VALUE)
            continue;
        uint64 part = 0;
        if (item.type == jbvString)
            part = hash_characters(item.val.string.val, (size_t)item.val.string.len);
        else if (item.type == jbvNumeric)
            part = mlc_hash_bytes(item.val.numeric, VARSIZE_ANY(item.val.numeric));
        else if (item.type == jbvBool)
            part = 1 + item.val.boolean;
        /* An object's values count where they stand. */
        hash = token == WJB_ELEM ? add_part(type, hash, part) : mix(hash, part);
    }
    return hash;
}

/* NULL adds nothing, so the hash outlasts ALTER TYPE ... ADD ATTRIBUTE. */
static uint64 hash_attributes(const HashedType *type, HeapTupleHeader record)
{
    uint64 hash = 0;
    for (int i = 0; i < list_length(type->attributes); i++) {
        const HashedColumn *attribute = list_nth(type->attributes, i);
        bool is_null = false;
        Datum value = GetAttributeByNum(record, attribute->number, &is_null);
        hash += is_null ? 0 : mix((uint64)i, hash_value(attribute->type, value));
    }
    return hash;
}

static uint64 hash_stored_bytes(const HashedType *type, Datum value)
{
    if (type->by_value)
        return type->length == 8 ? (uint64)value
                                 : value & ((UINT64CONST(1) << 8 * type->length) - 1);
    if (type->length != -1)
        return mlc_hash_bytes(DatumGetPointer(value), datumGetSize(value, false, type->length));
    const bytea *bytes = DatumGetByteaPP(value);
    return mlc_hash_bytes(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
}

static uint64 hash_value(const HashedType *type, Datum value)
{
    switch (type->form) {
    case FORM_INTEGER:
        if (type->base == INT8OID)
            return (uint64)DatumGetInt64(value);
        return (uint64)(int64)(type->base == INT4OID ? DatumGetInt32(value) : DatumGetInt16(value));
    case FORM_STRING: {
        const text *string = DatumGetTextPP(value);
        return hash_characters(VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string));
    }
    case FORM_ENUM: {
        const char *label = DatumGetCString(DirectFunctionCall1(enum_out, value));
        return hash_characters(label, strlen(label));
    }
    case FORM_BYTES:
        return hash_stored_bytes(type, value);
    case FORM_ARRAY:
        return hash_elements(type, DatumGetArrayTypeP(value));
    case FORM_JSONB:
        return hash_jsonb(type, DatumGetJsonbP(value));
    case FORM_OPAQUE:
        break;
    }
    return type->attributes ? hash_attributes(type, DatumGetHeapTupleHeader(value)) : 0;
}

static HashedColumn *hashed_column(Oid table, AttrNumber number)
{
    HashedColumn *column = palloc(sizeof(HashedColumn));
    *column = (HashedColumn){number, describe_type(get_atttype(table, number))};
    return column;
}

/* Not for keys, whose stored hashes leave composite types out. */
static void describe_attributes(HashedType *type)
{
    check_stack_depth();
    type = type->element ? type->element : type;
    if (get_typtype(type->base) != TYPTYPE_COMPOSITE)
        return;
    TupleDesc attributes = lookup_rowtype_tupdesc_copy(type->base, -1);
    for (int i = 0; i < attributes->natts; i++) {
        if (TupleDescAttr(attributes, i)->attisdropped)
            continue;
        HashedColumn *attribute = hashed_column(get_typ_typrelid(type->base), (AttrNumber)(i + 1));
        describe_attributes(attribute->type);
        type->attributes = lappend(type->attributes, attribute);
    }
}

/* For each of root's columns its number in table, or 0 if it has been dropped. */
static List *columns_in_root_order(Oid root, Relation table)
{
    List *numbers = NIL;
    HeapTuple row = NULL;
    for (int n = 1; (row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(root), Int16GetDatum(n)));
         n++) {
        const FormData_pg_attribute *column = (Form_pg_attribute)GETSTRUCT(row);
        numbers = lappend_int(numbers, column->attisdropped ? 0
                                                            : get_attnum(RelationGetRelid(table),
                                                                         NameStr(column->attname)));
        ReleaseSysCache(row);
    }
    return numbers;
}

static bool is_key_column(const RowKey *key, AttrNumber number)
{
    for (int i = 0; i < key->count; i++) {
        if (key->columns[i] == number)
            return true;
    }
    return false;
}

static bool is_content_column(const Tagger *tagger, AttrNumber number)
{
    for (int i = 0; i < tagger->text_column_count; i++) {
        if (tagger->text_columns[i] == number)
            return true;
    }
    return number == tagger->tag_column || number == tagger->score_column;
}

static bool is_filled_by_tagger(const List *taggers, AttrNumber number)
{
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *tagger = list_nth(taggers, i);
        if (number == tagger->tag_column || number == tagger->score_column)
            return true;
    }
    return false;
}

/* Another tagger may fill its columns after this one has fired. A list is likely to get one. */
static bool can_stand_in_for_key(Relation table, const List *taggers, const HashedColumn *column)
{
    Form form = column->type->form;
    return form != FORM_OPAQUE && form != FORM_ARRAY && form != FORM_JSONB &&
           !TupleDescAttr(RelationGetDescr(table), column->number - 1)->attgenerated &&
           !is_filled_by_tagger(taggers, column->number);
}

static uint64 add_to_layout(uint64 layout, const HashedType *type)
{
    layout = mix(layout, type->form);
    return type->form == FORM_BYTES && type->base < FirstGenbkiObjectId ? mix(layout, type->base)
                                                                        : layout;
}

static void choose_key_columns(Fingerprinter *fingerprinter, const Tagger *tagger, Oid root,
                               Relation table, const RowKey *key)
{
    bool has_primary_key = key && !key->is_deferrable && !key->is_generated;
    uint64 layout = has_primary_key, before_drops = has_primary_key;
    const List *numbers = columns_in_root_order(root, table);
    const List *taggers = has_primary_key ? NIL : taggers_of(table);
    for (int position = 0, dropped = 0; position < list_length(numbers); position++) {
        AttrNumber number = (AttrNumber)list_nth_int(numbers, position);
        dropped += number <= 0;
        if (number <= 0 ||
            (has_primary_key ? !is_key_column(key, number) : is_content_column(tagger, number)))
            continue;
        HashedColumn *column = hashed_column(RelationGetRelid(table), number);
        if (!has_primary_key && !can_stand_in_for_key(table, taggers, column)) {
            fingerprinter->omits_columns = true;
            continue;
        }
        fingerprinter->keys = lappend(fingerprinter->keys, column);
        layout = add_to_layout(layout, column->type);
        before_drops = add_to_layout(before_drops, column->type);
        /* Tells a key from a later one of the same type. */
        if (has_primary_key) {
            layout = mix(layout, (uint64)(position - dropped));
            before_drops = mix(before_drops, (uint64)position);
        }
    }
    fingerprinter->key_layout = (int32)layout;
    fingerprinter->layout_before_drops = (int32)before_drops;
    fingerprinter->has_primary_key = has_primary_key;
    for (int i = 0; i < list_length(fingerprinter->keys); i++) {
        const HashedType *type = ((const HashedColumn *)list_nth(fingerprinter->keys, i))->type;
        if ((type->element ? type->element : type)->form == FORM_OPAQUE) {
            fingerprinter->has_primary_key = false;
            fingerprinter->omits_columns = true;
        }
    }
}

Fingerprinter *fingerprinter_create(const Tagger *tagger, Oid root, Relation table,
                                    const RowKey *key)
{
    Fingerprinter *fingerprinter = palloc0(sizeof(Fingerprinter));
    fingerprinter->seed = (uint64)tagger->id;
    if (!tagger->links) {
        fingerprinter->tags = hashed_column(RelationGetRelid(table), tagger->tag_column)->type;
        fingerprinter->tags->is_unordered = true;
    }
    for (int i = 0; i < tagger->text_column_count; i++) {
        HashedColumn *column = hashed_column(RelationGetRelid(table), tagger->text_columns[i]);
        describe_attributes(column->type);
        fingerprinter->texts = lappend(fingerprinter->texts, column);
    }
    choose_key_columns(fingerprinter, tagger, root, table, key);
    return fingerprinter;
}

static uint64 hash_columns(uint64 hash, const List *columns, TupleTableSlot *row, bool *has_null)
{
    for (int i = 0; i < list_length(columns); i++) {
        const HashedColumn *column = list_nth(columns, i);
        bool is_null = false;
        Datum value = slot_getattr(row, column->number, &is_null);
        hash = is_null ? mix(~hash, 0) : mix(hash, hash_value(column->type, value));
        *has_null |= is_null;
    }
    return hash;
}

int64 fingerprint_text(const Fingerprinter *fingerprinter, TupleTableSlot *row)
{
    bool has_null = false;
    return (int64)hash_columns(fingerprinter->seed, fingerprinter->texts, row, &has_null);
}

/* For what cannot be left out, as a column of a fingerprint's key can. */
static uint64 hash_any_value(const HashedType *type, Datum value)
{
    if (type->form != FORM_OPAQUE)
        return hash_value(type, value);
    const char *printed = value_to_string(type->base, value);
    return hash_characters(printed, strlen(printed));
}

static uint64 hash_tags(const Fingerprinter *fingerprinter, NullableDatum tags)
{
    return tags.isnull ? mix(~fingerprinter->seed, 0)
                       : hash_any_value(fingerprinter->tags, tags.value);
}

Fingerprint fingerprint_of(const Fingerprinter *fingerprinter, TupleTableSlot *row,
                           NullableDatum tags)
{
    uint64 text_hash = (uint64)fingerprint_text(fingerprinter, row);
    uint64 tags_hash = hash_tags(fingerprinter, tags);
    bool has_null = false;
    uint64 key_hash = hash_columns(fingerprinter->seed, fingerprinter->keys, row, &has_null);
    Fingerprint fingerprint = {
        .content_hash = (int64)mix(text_hash, tags_hash),
        .key_hash = (int64)mix(key_hash, tags_hash),
        .key_layout = fingerprinter->key_layout,
        .layout_before_drops = fingerprinter->layout_before_drops,
        .is_partial = fingerprinter->omits_columns,
    };
    /* A later trigger will fill the key, so the stored row is recognised by its content alone. */
    if (fingerprinter->has_primary_key && has_null)
        fingerprint.key_layout = ~fingerprint.key_layout;
    fingerprint.is_unique = fingerprinter->has_primary_key && !has_null;
    return fingerprint;
}

bool fingerprint_same_labels(const Fingerprinter *fingerprinter, NullableDatum a, NullableDatum b)
{
    return hash_tags(fingerprinter, a) == hash_tags(fingerprinter, b);
}

static bool any_differs(const List *columns, TupleTableSlot *a, TupleTableSlot *b)
{
    for (int i = 0; i < list_length(columns); i++) {
        const HashedColumn *column = list_nth(columns, i);
        const HashedType *type = column->type;
        bool a_is_null = false, b_is_null = false;
        Datum in_a = slot_getattr(a, column->number, &a_is_null);
        Datum in_b = slot_getattr(b, column->number, &b_is_null);
        if (a_is_null != b_is_null)
            return true;
        /* The first comparison knows an untouched value without fetching it from TOAST. */
        if (!a_is_null && !datumIsEqual(in_a, in_b, type->by_value, type->length) &&
            !datum_image_eq(in_a, in_b, type->by_value, type->length))
            return true;
    }
    return false;
}

bool fingerprint_text_differs(const Fingerprinter *fingerprinter, TupleTableSlot *a,
                              TupleTableSlot *b)
{
    return any_differs(fingerprinter->texts, a, b);
}

bool fingerprint_key_differs(const Fingerprinter *fingerprinter, TupleTableSlot *a,
                             TupleTableSlot *b)
{
    return any_differs(fingerprinter->keys, a, b);
}

bool fingerprint_uses_primary_key(const Fingerprinter *fingerprinter)
{
    return fingerprinter->has_primary_key;
}

int32 fingerprint_layout(const Fingerprinter *fingerprinter)
{
    return fingerprinter->key_layout;
}

struct ColumnHasher {
    uint64 seed;
    List *columns;
};

ColumnHasher *column_hasher_create(int64 tagger, Oid table, const AttrNumber *columns, int count)
{
    ColumnHasher *hasher = palloc(sizeof(ColumnHasher));
    *hasher = (ColumnHasher){.seed = (uint64)tagger};
    for (int i = 0; i < count; i++)
        hasher->columns = lappend(hasher->columns, hashed_column(table, columns[i]));
    return hasher;
}

int64 column_hasher_hash(const ColumnHasher *hasher, const Datum *values)
{
    uint64 hash = hasher->seed;
    for (int i = 0; i < list_length(hasher->columns); i++) {
        const HashedColumn *column = list_nth(hasher->columns, i);
        hash = mix(hash, hash_any_value(column->type, values[i]));
    }
    return (int64)hash;
}

bool column_hasher_read(const ColumnHasher *hasher, TupleTableSlot *row, int64 *hash)
{
    Datum values[INDEX_MAX_KEYS];
    bool is_null = false;
    for (int i = 0; i < list_length(hasher->columns) && !is_null; i++) {
        const HashedColumn *column = list_nth(hasher->columns, i);
        values[i] = slot_getattr(row, column->number, &is_null);
    }
    if (!is_null)
        *hash = column_hasher_hash(hasher, values);
    return !is_null;
}

bool types_hash_alike(Oid a, Oid b)
{
    return a == b || (form_of(a) == FORM_INTEGER && form_of(b) == FORM_INTEGER) ||
           ((a == TEXTOID || a == VARCHAROID) && (b == TEXTOID || b == VARCHAROID));
}
