#include "pg/support/server.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"

#include "pg/tagger/link_columns.h"

Oid trigger_function(const char *name)
{
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
                           PointerGetDatum(buildoidvector(NULL, 0)),
                           ObjectIdGetDatum(get_namespace_oid("mlcseq_internal", false)));
}

/* The id must be written in one way only, since check_new_trigger compares it as text. */
static LinkColumns *read_trigger(HeapTuple row, TupleDesc catalog)
{
    const FormData_pg_trigger *form = (Form_pg_trigger)GETSTRUCT(row);
    bool is_null = false;
    Datum arguments = heap_getattr(row, Anum_pg_trigger_tgargs, catalog, &is_null);
    if (is_null || form->tgnargs != 2 || !TRIGGER_FOR_BEFORE(form->tgtype))
        return NULL;
    const char *id = VARDATA_ANY(DatumGetByteaPP(arguments));
    int64 tagger = strtoll(id, NULL, 10);
    long key_count = strtol(id + strlen(id) + 1, NULL, 10);
    int count = form->tgattr.dim1;
    if (strcmp(id, psprintf("%lld", (long long)tagger)) != 0 || key_count < 1 ||
        key_count > INDEX_MAX_KEYS || count <= key_count || count > key_count + 2)
        return NULL;

    const int16 *numbers = form->tgattr.values;
    LinkColumns *columns = palloc(sizeof(LinkColumns));
    *columns = (LinkColumns){
        .tagger = tagger, .table = form->tgrelid, .label = numbers[0], .key_count = (int)key_count};
    memcpy(columns->keys, numbers + 1, (size_t)key_count * sizeof(AttrNumber));
    if (count == key_count + 2)
        columns->score = numbers[count - 1];
    return columns;
}

List *link_columns_in(Oid junction)
{
    Oid function = trigger_function("watch_link");
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(junction));
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
    List *all = NIL;
    for (HeapTuple row; (row = systable_getnext(scan));) {
        LinkColumns *columns = ((Form_pg_trigger)GETSTRUCT(row))->tgfoid == function
                                   ? read_trigger(row, RelationGetDescr(catalog))
                                   : NULL;
        if (columns)
            all = lappend(all, columns);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return all;
}

LinkColumns *link_columns_of(Oid junction, int64 tagger)
{
    const List *all = link_columns_in(junction);
    for (int i = 0; i < list_length(all); i++) {
        LinkColumns *columns = list_nth(all, i);
        if (columns->tagger == tagger)
            return columns;
    }
    return NULL;
}

/* A copy, since a look-up in the catalog can free the server's list. */
static List *foreign_keys_of(Oid junction)
{
    Relation table = table_open(junction, AccessShareLock);
    List *keys = copyObjectImpl(RelationGetFKeyList(table));
    table_close(table, NoLock);
    return keys;
}

static bool has_keys(const ForeignKeyCacheInfo *key, const LinkColumns *columns)
{
    return key->nkeys == columns->key_count &&
           memcmp(key->conkey, columns->keys, (size_t)key->nkeys * sizeof(AttrNumber)) == 0;
}

static bool has_column(const ForeignKeyCacheInfo *key, AttrNumber column)
{
    for (int i = 0; i < key->nkeys; i++) {
        if (key->conkey[i] == column)
            return true;
    }
    return false;
}

void link_columns_find_keys(LinkColumns *columns, Oid root)
{
    const List *keys = foreign_keys_of(columns->table);
    int found = columns->key_count = 0;
    for (int i = 0; i < list_length(keys); i++) {
        const ForeignKeyCacheInfo *key = list_nth(keys, i);
        if (key->confrelid != root || has_column(key, columns->label) || has_keys(key, columns))
            continue;
        found++;
        columns->key_count = key->nkeys;
        memcpy(columns->keys, key->conkey, (size_t)key->nkeys * sizeof(AttrNumber));
    }
    if (found != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
                errmsg("junction table \"%s\" must have one foreign key to \"%s\" apart from "
                       "column \"%s\", but has %d",
                       get_rel_name(columns->table), get_rel_name(root),
                       get_attname(columns->table, columns->label, false), found),
                errhint("That key says which row a link belongs to, and tag_column names the "
                        "column that gets the label."));
}

List *link_columns_targets(const LinkColumns *columns)
{
    List *tables = NIL;
    const List *keys = foreign_keys_of(columns->table);
    for (int i = 0; i < list_length(keys); i++) {
        const ForeignKeyCacheInfo *key = list_nth(keys, i);
        if (has_keys(key, columns) && !get_rel_relispartition(key->confrelid))
            tables = lcons_oid(key->confrelid, tables);
        else if (has_keys(key, columns))
            tables = lappend_oid(tables, key->confrelid);
    }
    return tables;
}

static RowKey *key_in(Oid table, Oid numbered_as, const AttrNumber *numbers, int count)
{
    RowKey *key = palloc(sizeof(RowKey));
    *key = (RowKey){.table = table, .count = count};
    for (int i = 0; i < count; i++) {
        key->columns[i] = get_attnum(table, get_attname(numbered_as, numbers[i], false));
        key->types[i] = getBaseType(get_atttype(table, key->columns[i]));
    }
    return key;
}

RowKey *link_key(const LinkColumns *columns)
{
    return key_in(columns->table, columns->table, columns->keys, columns->key_count);
}

RowKey *linked_key(const LinkColumns *columns, Oid root, Oid table)
{
    const List *keys = foreign_keys_of(columns->table);
    for (int i = 0; i < list_length(keys); i++) {
        const ForeignKeyCacheInfo *key = list_nth(keys, i);
        if (key->confrelid == root && has_keys(key, columns))
            return key_in(table, root, key->confkey, key->nkeys);
    }
    return NULL;
}
