/*
 * A cancel changes the job's row, and leaves all that a rollback could not undo to the commit. The
 * row keeps the worker from storing a version even with no signal, as after COMMIT PREPARED.
 */
#include "pg/support/server.h"

#include <signal.h>
#include <unistd.h>

#include "pg/job/checkpoint.h"
#include "pg/job/job.h"

typedef struct Cancel {
    Job job; /* only its id and its status */
    SubTransactionId subtransaction;
    List *saved_files;
    int worker; /* a process id, or 0 */
} Cancel;

/* Oldest first, in the transaction's memory. */
static List *cancels;

/* This can fail, so it comes before the commit. */
static void find_workers(void)
{
    for (int i = 0; i < list_length(cancels); i++) {
        Cancel *cancel = list_nth(cancels, i);
        JobStatus status;
        cancel->worker = job_status_read(&cancel->job, &status) ? status.pid : 0;
    }
}

static void carry_out(const Cancel *cancel)
{
    if (cancel->worker != 0)
        (void)kill(cancel->worker, SIGINT);
    for (int i = 0; i < list_length(cancel->saved_files); i++)
        (void)unlink(list_nth(cancel->saved_files, i));
}

static void on_transaction_event(XactEvent event, void *argument)
{
    if (event == XACT_EVENT_PRE_COMMIT)
        find_workers();
    if (event == XACT_EVENT_COMMIT) {
        for (int i = 0; i < list_length(cancels); i++)
            carry_out(list_nth(cancels, i));
    }
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
        cancels = NIL;
}

/* Every subtransaction that began after one that is still open lies within it. */
static void on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
                                    SubTransactionId parent, void *argument)
{
    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    while (cancels && ((Cancel *)llast(cancels))->subtransaction >= subtransaction)
        cancels = list_delete_last(cancels);
}

bool job_cancel(const Job *job)
{
    static bool has_callbacks;
    if (!has_callbacks) {
        RegisterXactCallback(on_transaction_event, NULL);
        RegisterSubXactCallback(on_subtransaction_event, NULL);
        has_callbacks = true;
    }

    const Job *cancelled = job_mark_cancelled(job);
    if (!cancelled)
        return false;
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    Cancel *cancel = palloc(sizeof(Cancel));
    *cancel = (Cancel){.job = {.id = cancelled->id, .status = cancelled->status},
                       .subtransaction = GetCurrentSubTransactionId(),
                       .saved_files = checkpoint_list_files(&cancelled->id)};
    cancels = lappend(cancels, cancel);
    MemoryContextSwitchTo(caller_context);
    return true;
}
