/*
 * Types that refer to a user's objects, whose numbers change in a restore.
 *
 * mlcseq.role is a role's OID, written as its quoted name. DROP ROLE does not look here, so a value
 * may outlive its role. It is then written as "-", which reads back as no role; regrole would write
 * a number that in another cluster may be anyone's. The type has no binary form, so Citus too sends
 * it as a name.
 *
 * mlcseq.table_column is stored by number, so it follows a rename, and written by name, so it
 * follows a restore. A column that is gone is written as "-".
 *
 * mlcseq.local_oid is an OID that reads back as 0, since after a restore it could be any object's.
 */
#include "pg/support/server.h"

#include "utils/varlena.h"

#include "pg/support/reference_types.h"

PG_FUNCTION_INFO_V1(mlcseq_role_in);
PG_FUNCTION_INFO_V1(mlcseq_role_out);
PG_FUNCTION_INFO_V1(mlcseq_table_column_in);
PG_FUNCTION_INFO_V1(mlcseq_table_column_out);
PG_FUNCTION_INFO_V1(mlcseq_local_oid_in);

#define NO_COLUMN "-"
#define NO_ROLE "-"

/* An unknown name is no error, since that would cost a restore every model and not just one. */
Datum mlcseq_role_in(PG_FUNCTION_ARGS)
{
    const char *string = PG_GETARG_CSTRING(0);
    if (strcmp(string, NO_ROLE) == 0)
        PG_RETURN_OID(InvalidOid);

    List *names = NIL;
    if (!SplitIdentifierString(pstrdup(string), '.', &names) || list_length(names) != 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid role name \"%s\"", string),
                errhint("Write it as in SQL, in double quotes if it needs them."));
    const char *name = linitial(names);
    Oid role = get_role_oid(name, true);
    if (!OidIsValid(role))
        ereport(WARNING, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("role \"%s\" does not exist", name),
                errdetail("Its models are left to superusers, and its grants are lost."),
                errhint("Create the roles before restoring a database. On Citus, create this one "
                        "on every worker, and call mlc_distribute() again."));
    PG_RETURN_OID(role);
}

Datum mlcseq_role_out(PG_FUNCTION_ARGS)
{
    const char *name = GetUserNameFromId(PG_GETARG_OID(0), true);
    PG_RETURN_CSTRING(pstrdup(name ? quote_identifier(name) : NO_ROLE));
}

/* An unknown name is no error, since a restore may leave tables out. */
Datum mlcseq_table_column_in(PG_FUNCTION_ARGS)
{
    const char *string = PG_GETARG_CSTRING(0);
    if (strcmp(string, NO_COLUMN) == 0)
        return table_column_datum(InvalidOid, InvalidAttrNumber);

    List *names = NIL;
    if (!SplitIdentifierString(pstrdup(string), '.', &names) || list_length(names) != 3)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME), errmsg("invalid column name \"%s\"", string),
                errhint("Write it as schema.table.column."));
    Oid table = get_relname_relid(lsecond(names), get_namespace_oid(linitial(names), true));
    return table_column_datum(table, get_attnum(table, lthird(names)));
}

Datum mlcseq_table_column_out(PG_FUNCTION_ARGS)
{
    TableColumn value = table_column_from_datum(PG_GETARG_DATUM(0));
    const char *column = get_attname(value.table, value.column, true);
    const char *table = get_rel_name(value.table);
    const char *schema = get_namespace_name(get_rel_namespace(value.table));
    if (!column || !table || !schema || get_attnum(value.table, column) != value.column)
        PG_RETURN_CSTRING(pstrdup(NO_COLUMN));
    PG_RETURN_CSTRING(
        psprintf("%s.%s", quote_qualified_identifier(schema, table), quote_identifier(column)));
}

Datum mlcseq_local_oid_in(PG_FUNCTION_ARGS)
{
    PG_RETURN_OID(InvalidOid);
}
