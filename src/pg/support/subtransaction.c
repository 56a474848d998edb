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
