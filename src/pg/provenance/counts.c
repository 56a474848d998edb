#include "pg/support/server.h"

#include "access/xlog.h"
#include "catalog/pg_namespace.h"

#include "pg/catalog/citus.h"
#include "pg/provenance/counts.h"
#include "pg/support/role.h"
#include "pg/support/table.h"

#if PG_VERSION_NUM >= 160000
#define pg_namespace_aclcheck(...) object_aclcheck(NamespaceRelationId, __VA_ARGS__)
#endif

PG_FUNCTION_INFO_V1(mlcseq_count_tagged);

int64 count_in_table(Oid table, const char *sql, Parameters *parameters,
                     uint64 (*execute)(const char *sql, Parameters *parameters))
{
    /* Citus lets only the role that has changed a shard read it in the same transaction. */
    Oid role = citus_has_shards(table) ? GetUserId() : table_owner(table);
    Caller caller = become_restricted(role);
    SetUserIdAndSecContext(role, caller.security_context | SECURITY_LOCAL_USERID_CHANGE |
                                     SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
    set_until_restored("search_path", "pg_catalog, pg_temp");
    set_until_restored("jit", "off");
    SPI_connect();
    (void)execute(sql, parameters);
    int64 count = DatumGetInt64(result_value(0, 1));
    SPI_finish();
    restore_caller(&caller);
    return count;
}

/* Under the caller's snapshot, so that the two counts agree. */
static uint64 execute_read_only(const char *sql, Parameters *parameters)
{
    check_spi(SPI_execute_with_args(sql, parameters->count, parameters->types, parameters->values,
                                    NULL, true, 0),
              sql);
    return SPI_processed;
}

/* The view must answer whatever is happening to one of its tables. */
static bool can_read_now(Oid table)
{
    if (!ConditionalLockRelationOid(table, AccessShareLock) || !OidIsValid(table_owner(table)))
        return false;
    Oid schema = get_rel_namespace(table);
    if (isOtherTempNamespace(schema) || OidIsValid(citus_table_of_shard(table)) ||
        (get_rel_persistence(table) == RELPERSISTENCE_UNLOGGED && RecoveryInProgress()))
        return false;
    return pg_namespace_aclcheck(schema, table_owner(table), ACL_USAGE) == ACLCHECK_OK;
}

Datum mlcseq_count_tagged(PG_FUNCTION_ARGS)
{
    Oid root = PG_GETARG_OID(0);
    if (!has_privs_of_role(GetUserId(), table_owner(root)) || !can_read_now(root))
        PG_RETURN_NULL();
    Parameters parameters = first_parameter(NAMEOID, PG_GETARG_DATUM(1));
    add_parameter(&parameters, BOOLOID, PG_GETARG_DATUM(2));

    /* Leaf by leaf, so that no foreign partition is read. */
    int64 count = 0;
    const List *leaves = citus_has_shards(root) ? list_make1_oid(root) : leaf_tables(root);
    for (int i = 0; i < list_length(leaves); i++) {
        Oid leaf = list_nth_oid(leaves, i);
        if (!can_read_now(leaf))
            PG_RETURN_NULL();
        const char *sql =
            psprintf("SELECT count(*) FROM %s AS t WHERE mlcseq_internal.was_tagged(t.*, $1, $2)",
                     table_in_query(leaf));
        count += count_in_table(leaf, sql, &parameters, execute_read_only);
    }
    PG_RETURN_INT64(count);
}
