#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/statement.h"
#include "pg/tag_key.h"

RowKey *row_key_find(Oid root, Oid table)
{
    Oid constraint = InvalidOid;
    const Bitmapset *columns = get_primary_key_attnos(root, true, &constraint);
    if (!columns)
        return NULL;

    RowKey *key = palloc0(sizeof(RowKey));
    key->table = table;
    for (int member = -1; (member = bms_next_member(columns, member)) >= 0; key->count++) {
        AttrNumber in_root = (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber);
        key->columns[key->count] = get_attnum(table, get_attname(root, in_root, false));
        key->types[key->count] = getBaseType(get_atttype(root, in_root));
    }
    return key;
}

void report_missing_key(Oid root)
{
    const char *name = get_rel_name(root);
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table \"%s\" has no primary key, which queued tagging needs", name),
            errhint("Add a primary key, or use the option {\"mode\": \"immediate\"}."));
}

static bool prints_alike_everywhere(Oid type)
{
    return type == INT4OID || type == INT8OID || type == UUIDOID || type == TEXTOID;
}

/* Another session reads the text. */
static char *print_value(Oid type, Datum value)
{
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    if (prints_alike_everywhere(type))
        return OidOutputFunctionCall(function, value);

    int settings_level = begin_exact_printing();
    set_until_restored("search_path", "pg_catalog, pg_temp");
    char *printed = OidOutputFunctionCall(function, value);
    AtEOXact_GUC(true, settings_level);
    return printed;
}

Datum row_key_print(const RowKey *key, TupleTableSlot *row)
{
    Datum parts[INDEX_MAX_KEYS];
    for (int i = 0; i < key->count; i++) {
        bool is_null = false;
        Datum value = slot_getattr(row, key->columns[i], &is_null);
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                    errmsg("key column \"%s\" has no value yet",
                           get_attname(key->table, key->columns[i], false)),
                    errhint("A trigger that fills it must fire before the tagger's."));
        parts[i] = CStringGetTextDatum(print_value(key->types[i], value));
    }
    return PointerGetDatum(construct_array(parts, key->count, TEXTOID, -1, false, TYPALIGN_INT));
}

bool row_key_parse(const RowKey *key, Datum printed, Datum *values)
{
    Datum *parts = NULL;
    int count = 0;
    deconstruct_array(DatumGetArrayTypeP(printed), TEXTOID, -1, false, TYPALIGN_INT, &parts, NULL,
                      &count);
    if (count != key->count)
        return false;
    for (int i = 0; i < count; i++) {
        Oid function = InvalidOid, parameter = InvalidOid;
        getTypeInputInfo(key->types[i], &function, &parameter);
        values[i] = OidInputFunctionCall(function, TextDatumGetCString(parts[i]), parameter, -1);
    }
    return true;
}

char *row_key_condition(const RowKey *key)
{
    StringInfoData sql;
    initStringInfo(&sql);
    for (int i = 0; i < key->count; i++) {
        const char *column = quote_identifier(get_attname(key->table, key->columns[i], false));
        Oid equals = lookup_type_cache(key->types[i], TYPECACHE_EQ_OPR)->eq_opr;
        if (i > 0)
            appendStringInfoString(&sql, " AND ");
        generate_operator_clause(&sql, psprintf("t.%s", column),
                                 get_atttype(key->table, key->columns[i]), equals,
                                 psprintf("$%d", i + 1), key->types[i]);
    }
    return sql.data;
}
