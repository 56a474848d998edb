/*
 * Two types that refer to a user's objects, whose numbers change in a restore.
 *
 * mlcseq.table_column is stored by number, so it follows a rename, and written by name, so it
 * follows a restore. A column that is gone is written as "-".
 *
 * mlcseq.local_oid is an OID that reads back as 0, since after a restore it could be any object's.
 */
#include "pg/support/server.h"

#include "utils/varlena.h"

#include "pg/support/reference_types.h"

PG_FUNCTION_INFO_V1(mlcseq_table_column_in);
PG_FUNCTION_INFO_V1(mlcseq_table_column_out);
PG_FUNCTION_INFO_V1(mlcseq_local_oid_in);

#define NO_COLUMN "-"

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
