#include "pg/support/server.h"

#include "catalog/pg_extension.h"

#include "pg/catalog/schema.h"

#define SCHEMA "mlcseq"

/* Release 1.0.0 lacks this schema. */
bool extension_is_updated(void)
{
    return OidIsValid(get_namespace_oid("mlcseq_models", true));
}

void check_extension_is_updated(void)
{
    if (!extension_is_updated())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the extension mlcseq is at version %s, which is older than its library",
                       extension_version()),
                errhint("As a superuser, run ALTER EXTENSION mlcseq UPDATE in this database."));
}

char *extension_version(void)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("mlcseq"));
    Relation table = table_open(ExtensionRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(table, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    if (!row)
        elog(ERROR, "the extension mlcseq is not installed");

    bool is_null = false;
    Datum value = heap_getattr(row, Anum_pg_extension_extversion, table->rd_att, &is_null);
    char *version = TextDatumGetCString(value);
    systable_endscan(scan);
    table_close(table, NoLock);
    return version;
}

Oid schema_role_type(void)
{
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("role"),
                           ObjectIdGetDatum(get_namespace_oid(SCHEMA, false)));
}

void schema_report_altered(const char *relation)
{
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("relation \"%s.%s\" is not as the extension mlcseq made it", SCHEMA, relation),
            errhint("Undo any change to it, or restore the database from a backup."));
}

Oid schema_find_relation(const char *name, const char *suffix)
{
    NameData full_name;
    (void)snprintf(NameStr(full_name), NAMEDATALEN, "%s%s", name, suffix);
    Oid relation = get_relname_relid(NameStr(full_name), get_namespace_oid(SCHEMA, false));
    if (!OidIsValid(relation))
        schema_report_altered(NameStr(full_name));
    return relation;
}

Oid schema_lock_table(const char *name)
{
    Oid relation = schema_find_relation(name, "");
    LockRelationOid(relation, AccessShareLock);
    return relation;
}

static Oid tables_owner(void)
{
    Relation table = table_open(schema_find_relation("models", ""), AccessShareLock);
    Oid owner = table->rd_rel->relowner;
    table_close(table, NoLock);
    return owner;
}

bool schema_has_table(Relation table)
{
    return RelationGetNamespace(table) == get_namespace_oid(SCHEMA, false) &&
           table->rd_rel->relowner == tables_owner();
}

Caller begin_statements(void)
{
    Caller caller = become_restricted(tables_owner());
    set_until_restored("search_path", "pg_catalog, pg_temp");
    /* SPI wants one, and a worker or a procedure may be without. */
    PushActiveSnapshot(ActiveSnapshotSet() ? GetActiveSnapshot() : GetTransactionSnapshot());
    SPI_connect();
    return caller;
}

void end_statements(const Caller *caller)
{
    SPI_finish();
    PopActiveSnapshot();
    restore_caller(caller);
}

uint64 execute_alone(const char *sql, Parameters *parameters)
{
    Caller caller = begin_statements();
    uint64 rows = execute_statement(sql, parameters);
    end_statements(&caller);
    return rows;
}
