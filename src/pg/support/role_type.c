/*
 * The type mlcseq.role: a role's OID, written as its quoted name. DROP ROLE does not look here, so
 * a value may outlive its role. It is then written as "-", which reads back as no role at all.
 */
#include "pg/support/server.h"

#include "utils/varlena.h"

PG_FUNCTION_INFO_V1(mlcseq_role_in);
PG_FUNCTION_INFO_V1(mlcseq_role_out);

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
