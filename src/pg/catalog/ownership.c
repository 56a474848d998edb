#include "pg/support/server.h"

#include "catalog/dependency.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "commands/typecmds.h"

#include "pg/catalog/ownership.h"
#include "pg/catalog/schema.h"
#include "pg/support/name.h"
#include "pg/support/role.h"

PG_FUNCTION_INFO_V1(mlcseq_record_owner);

#define SCHEMA "mlcseq_models"

/* All zeros if there is no such type. */
typedef struct ShellType {
    Oid oid, owner;
    TransactionId changed_by;
} ShellType;

static ShellType read_type(HeapTuple row)
{
    if (!HeapTupleIsValid(row))
        return (ShellType){0};
    const FormData_pg_type *type = (Form_pg_type)GETSTRUCT(row);
    return (ShellType){type->oid, type->typowner, HeapTupleHeaderGetXmin(row->t_data)};
}

static ShellType find_latest_type(const char *name, Oid schema)
{
    HeapTuple row = SearchSysCache2(TYPENAMENSP, CStringGetDatum(name), ObjectIdGetDatum(schema));
    ShellType type = read_type(row);
    if (HeapTupleIsValid(row))
        ReleaseSysCache(row);
    return type;
}

static ShellType find_type_in(Snapshot snapshot, const char *name, Oid schema)
{
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], Anum_pg_type_typname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum(name));
    ScanKeyInit(&keys[1], Anum_pg_type_typnamespace, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(schema));
    Relation types = table_open(TypeRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(types, TypeNameNspIndexId, true, snapshot, lengthof(keys), keys);
    ShellType type = read_type(systable_getnext(scan));
    systable_endscan(scan);
    table_close(types, AccessShareLock);
    return type;
}

Ownership ownership_find(const char *name, Oid owner_in_row, Snapshot snapshot)
{
    Oid schema = get_namespace_oid(SCHEMA, true);
    if (!OidIsValid(schema) || find_latest_type(name, schema).owner == owner_in_row)
        return (Ownership){owner_in_row, false};

    ShellType type = find_type_in(snapshot, name, schema);
    if (!OidIsValid(type.oid))
        return (Ownership){owner_in_row, role_exists(owner_in_row)};

    /* On a Citus worker, a repair would wait for this transaction's own REASSIGN OWNED. */
    return (Ownership){type.owner, type.owner != owner_in_row &&
                                       !TransactionIdIsCurrentTransactionId(type.changed_by)};
}

static void create_type(const char *name, Oid schema, Oid owner)
{
    ObjectAddress type = TypeShellMake(name, schema, owner);
    CommandCounterIncrement();

    /* In another extension's script, it has just become a member of that one. */
    (void)deleteDependencyRecordsForClass(TypeRelationId, type.objectId, ExtensionRelationId,
                                          DEPENDENCY_EXTENSION);
    ObjectAddress extension = {ExtensionRelationId, get_extension_oid("mlcseq", false), 0};
    recordDependencyOn(&type, &extension, DEPENDENCY_EXTENSION);
}

static void drop_type(Oid oid)
{
    ObjectAddress type = {TypeRelationId, oid, 0};
    performDeletion(&type, DROP_RESTRICT,
                    PERFORM_DELETION_INTERNAL | PERFORM_DELETION_SKIP_EXTENSIONS);
}

/* A model that is gone, or whose owner is, has no type. */
static void record_owner(const char *name, Oid owner)
{
    Oid schema = get_namespace_oid(SCHEMA, false);
    ShellType type = find_latest_type(name, schema);
    if (!role_exists(owner)) {
        if (OidIsValid(type.oid))
            drop_type(type.oid);
    } else if (!OidIsValid(type.oid)) {
        create_type(name, schema, owner);
    } else if (type.owner != owner) {
        AlterTypeOwner_oid(type.oid, owner, true);
    }
    CommandCounterIncrement();
}

static Datum column_of(const TriggerData *call, HeapTuple row, const char *name)
{
    Relation table = call->tg_relation;
    AttrNumber column = get_attnum(RelationGetRelid(table), name);
    bool is_null = true;
    Datum value = column > 0 ? heap_getattr(row, column, RelationGetDescr(table), &is_null) : 0;
    if (is_null)
        elog(ERROR, "a row of \"%s\" has no %s", RelationGetRelationName(table), name);
    return value;
}

Datum mlcseq_record_owner(PG_FUNCTION_ARGS)
{
    /* On a table of someone's own, it would hand out models. */
    const TriggerData *call = (const TriggerData *)fcinfo->context;
    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_FOR_ROW(call->tg_event) ||
        !schema_has_table(call->tg_relation))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq.record_owner() is only for the row trigger on mlcseq.models"));

    HeapTuple row =
        TRIGGER_FIRED_BY_UPDATE(call->tg_event) ? call->tg_newtuple : call->tg_trigtuple;
    ModelReference model = parse_model_name(TextDatumGetCString(column_of(call, row, "name")));
    if (!TRIGGER_FIRED_BY_DELETE(call->tg_event))
        record_owner(model.name, DatumGetObjectId(column_of(call, row, "owner")));
    else if (DatumGetInt32(column_of(call, row, "last_version")) != BEING_DROPPED)
        record_owner(model.name, InvalidOid);
    return PointerGetDatum(NULL);
}

void ownership_drop_types(const List *roles)
{
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_type_typnamespace, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(get_namespace_oid(SCHEMA, false)));
    Relation types = table_open(TypeRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(types, InvalidOid, false, NULL, 1, &key);
    for (HeapTuple row; HeapTupleIsValid(row = systable_getnext(scan));) {
        ShellType type = read_type(row);
        if (list_member_oid(roles, type.owner))
            drop_type(type.oid);
    }
    systable_endscan(scan);
    table_close(types, AccessShareLock);
    CommandCounterIncrement();
}
