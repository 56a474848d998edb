#include "pg/support/server.h"

#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "lib/stringinfo.h"
#include "utils/datum.h"
#include "utils/typcache.h"

#include "pg/support/role.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/row_key.h"

static bool is_btree(Oid index)
{
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(index));
    if (!HeapTupleIsValid(row))
        return false;
    Oid method = ((Form_pg_class)GETSTRUCT(row))->relam;
    ReleaseSysCache(row);
    return method == BTREE_AM_OID;
}

/* A partition's index is the one that is attached, through any levels, to the root's. */
static Oid index_in_partition(Relation table, Oid root_index)
{
    const List *indexes = RelationGetIndexList(table);
    for (int i = 0; i < list_length(indexes); i++) {
        Oid index = list_nth_oid(indexes, i);
        if (get_rel_relispartition(index) &&
            list_member_oid(get_partition_ancestors(index), root_index))
            return index;
    }
    return InvalidOid;
}

RowKey *row_key_find(Oid root, Relation table)
{
    Oid constraint = InvalidOid;
    const Bitmapset *columns = get_primary_key_attnos(root, true, &constraint);
    if (!columns)
        return NULL;

    RowKey *key = palloc0(sizeof(RowKey));
    key->table = RelationGetRelid(table);
    Oid root_index = get_constraint_index(constraint);
    key->index = key->table == root ? root_index : index_in_partition(table, root_index);
    /* The first is a partition that a restore has not yet indexed, the second WITHOUT OVERLAPS. */
    if (!OidIsValid(key->index) || !is_btree(root_index))
        return NULL;
    key->is_deferrable = !get_primary_key_attnos(root, false, &constraint);
    for (int member = -1; (member = bms_next_member(columns, member)) >= 0; key->count++) {
        AttrNumber in_root = (AttrNumber)(member + FirstLowInvalidHeapAttributeNumber);
        key->columns[key->count] = get_attnum(key->table, get_attname(root, in_root, false));
        key->types[key->count] = getBaseType(get_atttype(root, in_root));
        key->is_generated |= get_attgenerated(root, in_root) != '\0';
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
    if (prints_alike_everywhere(type))
        return value_to_string(type, value);

    int settings_level = begin_exact_printing();
    set_until_restored("search_path", "pg_catalog, pg_temp");
    char *printed = value_to_string(type, value);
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

Datum row_place_print(Oid table, ItemPointerData location)
{
    Datum place =
        CStringGetTextDatum(psprintf("%u (%u,%u)", table, ItemPointerGetBlockNumber(&location),
                                     ItemPointerGetOffsetNumber(&location)));
    return PointerGetDatum(construct_array(&place, 1, TEXTOID, -1, false, TYPALIGN_INT));
}

bool row_key_is_plain(const RowKey *key)
{
    for (int i = 0; i < key->count; i++) {
        if (!prints_alike_everywhere(key->types[i]))
            return false;
    }
    return true;
}

void row_key_parse(const RowKey *key, Datum printed, Datum *values)
{
    Datum *parts = NULL;
    int count = 0;
    deconstruct_array(DatumGetArrayTypeP(printed), TEXTOID, -1, false, TYPALIGN_INT, &parts, NULL,
                      &count);
    if (count != key->count)
        elog(ERROR, "a queued key has %d parts, and not %d", count, key->count);
    for (int i = 0; i < count; i++) {
        Oid function = InvalidOid, parameter = InvalidOid;
        getTypeInputInfo(key->types[i], &function, &parameter);
        values[i] = OidInputFunctionCall(function, TextDatumGetCString(parts[i]), parameter, -1);
    }
}

bool row_key_read(const RowKey *key, TupleTableSlot *row, Datum *values)
{
    bool is_null = false;
    for (int i = 0; i < key->count && !is_null; i++)
        values[i] = slot_getattr(row, key->columns[i], &is_null);
    return !is_null;
}

bool row_key_differs(const RowKey *key, TupleTableSlot *a, TupleTableSlot *b)
{
    Datum in_a[INDEX_MAX_KEYS], in_b[INDEX_MAX_KEYS];
    if (!row_key_read(key, a, in_a) || !row_key_read(key, b, in_b))
        return true;
    for (int i = 0; i < key->count; i++) {
        const FormData_pg_attribute *type =
            TupleDescAttr(a->tts_tupleDescriptor, key->columns[i] - 1);
        if (!datum_image_eq(in_a[i], in_b[i], type->attbyval, type->attlen))
            return true;
    }
    return false;
}

/* The index may have the columns in another order than the table. */
static void fill_scan_keys(const RowKey *key, Relation index, const Datum *values, ScanKey keys)
{
    if (IndexRelationGetNumberOfKeyAttributes(index) != key->count)
        elog(ERROR, "index \"%s\" does not match its key", RelationGetRelationName(index));
    for (int i = 0; i < key->count; i++) {
        int position = 0;
        while (position < key->count && key->columns[position] != index->rd_index->indkey.values[i])
            position++;
        if (position == key->count)
            elog(ERROR, "index \"%s\" does not match its key", RelationGetRelationName(index));
        Oid type = index->rd_opcintype[i];
        Oid equals = get_opfamily_member(index->rd_opfamily[i], type, type, BTEqualStrategyNumber);
        ScanKeyEntryInitialize(&keys[i], 0, (AttrNumber)(i + 1), BTEqualStrategyNumber, InvalidOid,
                               index->rd_indcollation[i], get_opcode(equals), values[position]);
    }
}

bool row_key_fetch(const RowKey *key, Relation table, const Datum *values, Snapshot snapshot,
                   TupleTableSlot *row)
{
    ScanKeyData keys[INDEX_MAX_KEYS];
    Relation index = index_open(key->index, AccessShareLock);
    fill_scan_keys(key, index, values, keys);
    bool found = fetch_by_keys(table, index, keys, key->count, snapshot, row);
    index_close(index, NoLock);
    return found;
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
