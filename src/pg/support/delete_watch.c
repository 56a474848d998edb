#include "pg/support/server.h"

#include "executor/executor.h"
#include "parser/parsetree.h"

#include "pg/support/delete_watch.h"

/* Those that have notes, in the transaction's memory. */
static List *watches;

static ExecutorRun_hook_type next_hook;

static void call_watches(QueryDesc *query)
{
    const PlannedStmt *statement = query->plannedstmt;
    if (query->operation != CMD_DELETE || !IsA(statement->planTree, ModifyTable))
        return;
    Index target = ((const ModifyTable *)statement->planTree)->nominalRelation;
    for (int i = 0; i < list_length(watches); i++) {
        const DeleteWatch *watch = list_nth(watches, i);
        watch->after_delete(query, rt_fetch(target, statement->rtable)->relid);
    }
}

#if PG_VERSION_NUM >= 180000
static void run_statement(QueryDesc *query, ScanDirection direction, uint64 count)
{
    next_hook(query, direction, count);
    call_watches(query);
}
#else
static void run_statement(QueryDesc *query, ScanDirection direction, uint64 count, bool is_once)
{
    next_hook(query, direction, count, is_once);
    call_watches(query);
}
#endif

static void forget_notes(void *watch)
{
    ((DeleteWatch *)watch)->notes = watches = NIL;
}

void delete_watch_add(DeleteWatch *watch, void *note)
{
    if (!next_hook) {
        next_hook = ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
        ExecutorRun_hook = run_statement;
    }
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    if (!list_member_ptr(watches, watch)) {
        watches = lappend(watches, watch);
        watch->at_end = (MemoryContextCallback){.func = forget_notes, .arg = watch};
        MemoryContextRegisterResetCallback(TopTransactionContext, &watch->at_end);
    }
    watch->notes = lappend(watch->notes, note);
    MemoryContextSwitchTo(caller_context);
}
