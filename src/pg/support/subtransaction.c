#include "pg/support/server.h"

#include "storage/proc.h"
#include "utils/resowner.h"

#include "pg/support/subtransaction.h"

static bool ends_the_statement(const ErrorData *error)
{
    return error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
           (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE && LockTimeout > 0) ||
           (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE && IsolationUsesXactSnapshot());
}

ErrorData *try_in_subtransaction(void (*action)(void *state), void *state)
{
    MemoryContext caller_context = CurrentMemoryContext;
    ResourceOwner caller_resources = CurrentResourceOwner;
    ErrorData *volatile error = NULL;

    BeginInternalSubTransaction(NULL);
    MemoryContextSwitchTo(caller_context);
    PG_TRY();
    {
        action(state);
        ReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller_context);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(caller_context);
    CurrentResourceOwner = caller_resources;

    if (error && ends_the_statement(error))
        ReThrowError(error);
    return error;
}

void warn_of_untagged_row(Oid table, const ErrorData *error, uint64 *failures)
{
    if (++*failures > MAX_ROW_WARNINGS)
        return;
    const char *name = get_rel_name(table);
    ereport(WARNING, errcode(error->sqlerrcode),
            errmsg("could not tag a row of \"%s\": %s", name, error->message),
            *failures == MAX_ROW_WARNINGS ? errdetail("Further rows fail without a warning.") : 0,
            error->hint ? errhint("%s", error->hint) : 0);
}
