/* Citus's catalogs are scanned directly, since it refuses to plan a query within one on a shard. */
#include "pg/support/server.h"

#include "access/relscan.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/makefuncs.h"
#include "utils/catcache.h"
#include "utils/varlena.h"

#include "pg/catalog/citus.h"
#include "pg/catalog/schema.h"
#include "pg/support/statement.h"

#define COORDINATOR_GROUP 0

/* An index of one of Citus's catalogs, and the function that compares its first column. */
typedef struct CatalogIndex {
    const char *table, *name, *column;
    RegProcedure equals;
} CatalogIndex;

static const CatalogIndex shards_by_table = {"pg_dist_shard", "pg_dist_shard_logical_relid_index",
                                             "logicalrelid", F_OIDEQ};
static const CatalogIndex shards_by_id = {"pg_dist_shard", "pg_dist_shard_shardid_index", "shardid",
                                          F_INT8EQ};
static const CatalogIndex keys_by_table = {
    "pg_dist_partition", "pg_dist_partition_logical_relid_index", "logicalrelid", F_OIDEQ};
static const CatalogIndex placements_by_shard = {
    "pg_dist_placement", "pg_dist_placement_shardid_index", "shardid", F_INT8EQ};

typedef struct CatalogScan {
    Relation table;
    SysScanDesc scan;
} CatalogScan;

static Oid find_catalog(const char *name)
{
    return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

bool citus_is_installed(void)
{
    return OidIsValid(find_catalog(shards_by_table.table));
}

static AttrNumber catalog_column(Relation table, const char *name)
{
    AttrNumber column = get_attnum(RelationGetRelid(table), name);
    if (column <= 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("mlcseq does not support this version of Citus"),
                errdetail("%s has no column \"%s\".", RelationGetRelationName(table), name));
    return column;
}

static CatalogScan scan_all(const char *catalog)
{
    Relation table = table_open(find_catalog(catalog), AccessShareLock);
    return (CatalogScan){table, systable_beginscan(table, InvalidOid, false, NULL, 0, NULL)};
}

static CatalogScan scan_for(const CatalogIndex *by, Datum value)
{
    Relation table = table_open(find_catalog(by->table), AccessShareLock);
    Oid index = find_catalog(by->name);
    ScanKeyData key;
    ScanKeyInit(&key, catalog_column(table, by->column), BTEqualStrategyNumber, by->equals, value);
    return (CatalogScan){table, systable_beginscan(table, index, OidIsValid(index), NULL, 1, &key)};
}

/* Moves to the next row and reads a column, which is never NULL. False after the last. */
static bool next_value(const CatalogScan *scan, const char *column, Datum *value)
{
    bool is_null = false;
    HeapTuple row = systable_getnext(scan->scan);
    if (HeapTupleIsValid(row))
        *value = heap_getattr(row, catalog_column(scan->table, column),
                              RelationGetDescr(scan->table), &is_null);
    return HeapTupleIsValid(row);
}

/* A text column of the scan's current row, or "" for NULL. */
static char *string_in(const CatalogScan *scan, const char *column)
{
    bool is_null = false;
    Datum value = slot_getattr(scan->scan->slot, catalog_column(scan->table, column), &is_null);
    return is_null ? "" : TextDatumGetCString(value);
}

static void end_scan(const CatalogScan *scan)
{
    systable_endscan(scan->scan);
    table_close(scan->table, AccessShareLock);
}

static int32 local_group(void)
{
    Datum value = 0;
    CatalogScan scan = scan_all("pg_dist_local_group");
    int32 group = next_value(&scan, "groupid", &value) ? DatumGetInt32(value) : COORDINATOR_GROUP;
    end_scan(&scan);
    return group;
}

/* 0 if the table has none. */
static int64 any_shard_of(Oid table)
{
    Datum value = 0;
    CatalogScan scan = scan_for(&shards_by_table, ObjectIdGetDatum(table));
    int64 shard = next_value(&scan, "shardid", &value) ? DatumGetInt64(value) : 0;
    end_scan(&scan);
    return shard;
}

/* The groups of nodes that hold a copy. */
static List *placements_of(int64 shard)
{
    List *groups = NIL;
    CatalogScan scan = scan_for(&placements_by_shard, Int64GetDatum(shard));
    for (Datum group = 0; next_value(&scan, "groupid", &group);)
        groups = lappend_int(groups, DatumGetInt32(group));
    end_scan(&scan);
    return groups;
}

bool citus_is_worker(void)
{
    return citus_is_installed() && local_group() != COORDINATOR_GROUP;
}

void citus_check_coordinator(const char *call)
{
    if (citus_is_worker())
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot execute %s on a Citus worker", call),
                errhint("Connect to the coordinator."));
}

bool citus_has_shards(Oid table)
{
    return citus_is_installed() && any_shard_of(table) != 0;
}

bool citus_has_models(void)
{
    return citus_is_installed() && citus_has_shards(schema_lock_table("models"));
}

static __attribute__((noreturn)) void report_not_distributed(void)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the models have not been distributed to the Citus workers"),
            errhint("As a superuser, run SELECT mlc_distribute() on the coordinator."));
}

const char *citus_local_suffix(Oid table)
{
    int64 shard = any_shard_of(table);
    int32 group = local_group();
    if (shard == 0 && group == COORDINATOR_GROUP)
        return "";
    if (shard == 0)
        report_not_distributed();

    /* The shard's table proves nothing: it may be half filled, or left from before an outage. */
    if (!list_member_int(placements_of(shard), group))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("this Citus node has no copy of the models"),
                errhint("As a superuser, run SELECT mlc_distribute() on the coordinator."));
    return psprintf("_%lld", (long long)shard);
}

void citus_report_unseen_write(void)
{
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("cannot change a model while Citus reaches the coordinator by a connection"),
            errdetail("This transaction would not see its own change."),
            errhint("Make it in a transaction of its own, with citus.enable_local_execution on."));
}

/* A reference table counts even while it has one copy, since every new node will get another. */
static bool is_replicated(Oid table)
{
    Parameters key = first_parameter(REGCLASSOID, ObjectIdGetDatum(table));
    return list_length(placements_of(any_shard_of(table))) > 1 ||
           execute_alone("SELECT FROM pg_dist_partition WHERE logicalrelid = $1 AND repmodel = 't'",
                         &key) > 0;
}

void citus_check_can_tag(Oid table)
{
    if (!citus_has_models())
        report_not_distributed();
    if (is_replicated(table))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot tag table \"%s\", of whose rows Citus keeps several copies",
                       get_rel_name(table)),
                errdetail("Each copy would be tagged by itself, and they could come to differ."),
                errhint("Distribute it with citus.shard_replication_factor at 1, or give the "
                        "tags in the statement that writes the row."));
}

/* By name alone, since Citus adds optional arguments from release to release. */
static Oid find_function(const char *name)
{
    Oid function = InvalidOid;
    CatCList *candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
    for (int i = 0; i < candidates->n_members; i++) {
        const FormData_pg_proc *form = (Form_pg_proc)GETSTRUCT(&candidates->members[i]->tuple);
        if (form->pronamespace == PG_CATALOG_NAMESPACE)
            function = form->oid;
    }
    ReleaseSysCacheList(candidates);
    return function;
}

/* A shard has its table's name and its id. Citus shortens a long name in a way of its own. */
static Oid find_shard(Oid table, int64 shard)
{
    Datum name = OidFunctionCall3(find_function("shard_name"), ObjectIdGetDatum(table),
                                  Int64GetDatum(shard), BoolGetDatum(false));
    const char *unqualified = strVal(llast(textToQualifiedNameList(DatumGetTextPP(name))));
    return get_relname_relid(unqualified, get_rel_namespace(table));
}

Oid citus_local_copy(Oid table)
{
    if (!citus_has_shards(table))
        return table;
    const char *name = psprintf("%s%s", get_rel_name(table), citus_local_suffix(table));
    return get_relname_relid(name, get_rel_namespace(table));
}

/* The distributed table, and the least hash value that the shard covers. */
static Oid describe_shard(Oid shard, char **least)
{
    const char *name = get_rel_name(shard);
    const char *suffix = name ? strrchr(name, '_') : NULL;
    if (!suffix || !citus_is_installed())
        return InvalidOid;
    int64 id = strtoll(suffix + 1, NULL, 10);

    Datum value = 0;
    CatalogScan scan = scan_for(&shards_by_id, Int64GetDatum(id));
    Oid table = next_value(&scan, "logicalrelid", &value) ? DatumGetObjectId(value) : InvalidOid;
    if (OidIsValid(table))
        *least = string_in(&scan, "shardminvalue");
    end_scan(&scan);
    return OidIsValid(table) && find_shard(table, id) == shard ? table : InvalidOid;
}

Oid citus_table_of_shard(Oid shard)
{
    char *least = NULL;
    return describe_shard(shard, &least);
}

Oid citus_colocated_shard(Oid table, Oid shard)
{
    char *least = NULL;
    if (!OidIsValid(describe_shard(shard, &least)))
        return InvalidOid;
    int64 found = 0;
    CatalogScan scan = scan_for(&shards_by_table, ObjectIdGetDatum(table));
    for (Datum id = 0; found == 0 && next_value(&scan, "shardid", &id);) {
        if (strcmp(string_in(&scan, "shardminvalue"), least) == 0)
            found = DatumGetInt64(id);
    }
    end_scan(&scan);
    return found != 0 ? find_shard(table, found) : InvalidOid;
}

char *citus_distribution_column(Oid table)
{
    Datum value = 0;
    CatalogScan scan = scan_for(&keys_by_table, ObjectIdGetDatum(table));
    const char *key = next_value(&scan, "logicalrelid", &value) ? string_in(&scan, "partkey") : "";
    end_scan(&scan);
    return key[0] ? get_attname(table, castNode(Var, stringToNode(key))->varattno, false) : NULL;
}

/* Citus's function learns the value's type from the expression that calls it. */
static int64 shard_for_value(Oid table, Oid type, Datum value)
{
    Oid function = find_function("get_shard_id_for_distribution_column");
    List *arguments =
        list_make2(makeNullConst(REGCLASSOID, -1, InvalidOid), makeNullConst(type, -1, InvalidOid));
    FmgrInfo call;
    fmgr_info(function, &call);
    fmgr_info_set_expr((Node *)makeFuncExpr(function, INT8OID, arguments, InvalidOid, InvalidOid,
                                            COERCE_EXPLICIT_CALL),
                       &call);
    return DatumGetInt64(FunctionCall2(&call, ObjectIdGetDatum(table), value));
}

Oid citus_shard_of_row(Oid table, TupleTableSlot *row)
{
    int64 shard = any_shard_of(table);
    const char *column = citus_distribution_column(table);
    if (column) {
        bool is_null = false;
        AttrNumber number = get_attnum(table, column);
        Datum value = slot_getattr(row, number, &is_null);
        shard = is_null ? 0 : shard_for_value(table, get_atttype(table, number), value);
    }
    Oid found = list_member_int(placements_of(shard), local_group()) ? find_shard(table, shard)
                                                                     : InvalidOid;
    if (!OidIsValid(found))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("this row of \"%s\" is on another Citus node", get_rel_name(table)),
                errhint("Make the call where the table is scanned, as in its WHERE clause."));
    return found;
}

bool citus_manages(Oid table)
{
    return citus_has_shards(table) || OidIsValid(citus_table_of_shard(table));
}

void citus_check_can_queue(Oid table)
{
    if (citus_manages(table))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a background worker cannot tag \"%s\", whose rows Citus manages",
                       get_rel_name(table)),
                errdetail("A queue would not follow a shard that moves."),
                errhint("Call mlc_auto_tag with the option {\"mode\": \"immediate\"}."));
}

void citus_distribute_provenance(Oid table, const char *name)
{
    if (!citus_has_shards(table))
        return;
    Parameters parameters = name_key(name);
    add_parameter(&parameters, REGCLASSOID, ObjectIdGetDatum(table));
    SPI_connect();
    (void)execute_statement("SELECT mlcseq_internal.distribute_provenance($2, $1)", &parameters);
    SPI_finish();
}

void citus_drop_other_provenance(const List *names)
{
    ArrayBuildState *kept = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    for (int i = 0; i < list_length(names); i++)
        (void)accumArrayResult(kept, CStringGetTextDatum(list_nth(names, i)), false, TEXTOID,
                               CurrentMemoryContext);
    Parameters parameters =
        first_parameter(TEXTARRAYOID, makeArrayResult(kept, CurrentMemoryContext));
    SPI_connect();
    (void)execute_statement("SELECT mlcseq_internal.drop_other_provenance($1)", &parameters);
    SPI_finish();
}

/* Citus calls a trigger unsafe because it sees only its own shard, and a tagger needs no more. */
void citus_change_trigger(const char *sql)
{
    int settings_level = NewGUCNestLevel();
    set_until_restored("citus.enable_unsafe_triggers", "on");
    SPI_connect();
    (void)execute_statement(sql, NULL);
    SPI_finish();
    AtEOXact_GUC(false, settings_level);
}
