/*
 * No error may jump out of a callback, past the core's memory and threads, so it is kept until the
 * core has returned. A FATAL would exit under training's threads, so where there can be any, the
 * server does not get to process interrupts.
 */
#include "pg/support/server.h"

#include <fcntl.h>
#include <unistd.h>

#include "commands/tablespace.h"
#include "storage/ipc.h"
#include "storage/procsignal.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/timeout.h"

#include "pg/support/core.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"

/* From libpq/libpq.h, which would make the build need the Kerberos and OpenSSL headers. */
extern bool pq_check_connection(void);

typedef struct Report {
    const char *text;
    const char *hint;
    double done;
} Report;

typedef void (*ServerCall)(Core *core, const Report *report);

static void call_catching_error(Core *core, ServerCall call, const Report *report)
{
    if (core->callback_error)
        return;
    MemoryContext caller_context = MemoryContextSwitchTo(core->context);
    uint32 caller_holdoff = InterruptHoldoffCount;

    PG_TRY();
    {
        call(core, report);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(core->context);
        core->callback_error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();

    /* An error sets the count to zero. */
    InterruptHoldoffCount = caller_holdoff;
    MemoryContextSwitchTo(caller_context);
}

static void call_without_escape(Core *core, ServerCall call, const Report *report)
{
    HOLD_INTERRUPTS();
    call_catching_error(core, call, report);
    RESUME_INTERRUPTS();
}

static void check_client_connection(void)
{
    CheckClientConnectionPending = false;
    if (client_connection_check_interval <= 0)
        return;
    if (pq_check_connection())
        enable_timeout_after(CLIENT_CONNECTION_CHECK_TIMEOUT, client_connection_check_interval);
    else
        ClientConnectionLost = true;
}

/* The requests that a statement survives. Another session's DROP DATABASE waits for the barrier. */
static void serve_requests(Core *core, const Report *report)
{
    if (CheckClientConnectionPending)
        check_client_connection();
    if (ProcSignalBarrierPending)
        ProcessProcSignalBarrier();
    if (LogMemoryContextPending)
        ProcessLogMemoryContextInterrupt();
}

static bool statement_is_ending(void)
{
#if PG_VERSION_NUM >= 170000
    if (TransactionTimeoutPending)
        return true;
#endif
    return QueryCancelPending || ProcDiePending || ClientConnectionLost;
}

static void process_interrupts(Core *core, const Report *report)
{
    CHECK_FOR_INTERRUPTS();
}

static bool on_interrupted(void *context)
{
    Core *core = context;
    if (!INTERRUPTS_PENDING_CONDITION() || !INTERRUPTS_CAN_BE_PROCESSED())
        return core->callback_error != NULL;

    /* Only the server sees every kind: since version 17, a recovery conflict has no public flag. */
    if (!core->progress) {
        call_catching_error(core, process_interrupts, NULL);
        return core->callback_error != NULL;
    }
    if (CheckClientConnectionPending || ProcSignalBarrierPending || LogMemoryContextPending)
        call_without_escape(core, serve_requests, NULL);
    return statement_is_ending() || core->callback_error != NULL;
}

static void send_notice(Core *core, const Report *report)
{
    const char *message = server_string(report->text);
    const char *hint = server_string(report->hint);
    ereport(NOTICE, errmsg("%s", message), hint[0] ? errhint("%s", hint) : 0);
}

static void on_notice(void *context, const char *message, const char *hint)
{
    call_without_escape(context, send_notice, &(Report){.text = message, .hint = hint});
}

static void send_progress(Core *core, const Report *report)
{
    progress_report(core->progress, report->text, report->done);
}

static void on_progress(void *context, const char *phase, double done)
{
    Core *core = context;
    if (progress_is_due(core->progress, phase, done))
        call_without_escape(core, send_progress, &(Report){.text = phase, .done = done});
}

/*
 * A job fits between transactions, so the file must outlast them. The server may close its own
 * descriptor at any time, and threads write through this one.
 */
static void open_file(Core *core, const Report *report)
{
    /* The server puts such a file in the database's tablespace, and takes no argument for that. */
    Oid database_tablespace = MyDatabaseTableSpace;
    if (OidIsValid(core->temporary_tablespace))
        MyDatabaseTableSpace = core->temporary_tablespace;
    PG_TRY();
    {
        core->temporary_file = OpenTemporaryFile(true);
    }
    PG_FINALLY();
    {
        MyDatabaseTableSpace = database_tablespace;
    }
    PG_END_TRY();
    core->temporary_descriptor = fcntl(FileGetRawDesc(core->temporary_file), F_DUPFD_CLOEXEC, 0);
    if (core->temporary_descriptor < 0)
        ereport(ERROR, errcode_for_file_access(),
                errmsg("could not open training's temporary file: %m"));
}

static int on_open_temporary_file(void *context)
{
    Core *core = context;
    call_without_escape(core, open_file, NULL);
    return core->temporary_descriptor;
}

static void release_core(void *context)
{
    Core *core = context;
    mlc_arena_release(&core->arena);
    if (core->temporary_descriptor >= 0)
        close(core->temporary_descriptor);
    /* On the way out, the server removes its temporary files itself, and may have done so. */
    if (core->temporary_file > 0 && !proc_exit_inprogress)
        FileClose(core->temporary_file);
}

static Core *create_core(MlcHost host)
{
    Core *core = palloc0(sizeof(Core));
    host.portable_kernels = !settings.simd;
    host.interrupted = on_interrupted;
    host.notice = on_notice;
    host.context = core;
    mlc_context_init(&core->ctx, &host);

    core->arena = (MlcArena){.ctx = &core->ctx};
    core->temporary_descriptor = -1;
    core->context = CurrentMemoryContext;
    core->release = (MemoryContextCallback){.func = release_core, .arg = core};
    MemoryContextRegisterResetCallback(core->context, &core->release);
    return core;
}

Core *core_create(void)
{
    return create_core((MlcHost){.thread_limit = 1});
}

static size_t memory_limit(void)
{
    return (size_t)settings.max_training_memory_kb * 1024;
}

Core *core_create_for_import(void)
{
    return create_core((MlcHost){.memory_limit = memory_limit(), .thread_limit = 1});
}

Core *core_create_for_training(Progress *progress)
{
    Core *core = create_core((MlcHost){
        .memory_limit = memory_limit(),
        /* To the core 0 means no limit, and to the server -1 does. */
        .file_limit = temp_file_limit < 0 ? 0 : Max((size_t)temp_file_limit * 1024, 1),
        .thread_limit = settings.max_threads,
        .open_temporary_file = on_open_temporary_file,
        .progress = on_progress,
    });
    core->progress = progress;
    PrepareTempTablespaces();
    core->temporary_tablespace = GetNextTempTableSpace();
    return core;
}

static int sqlstate_of(MlcStatus status)
{
    switch (status) {
    case MLC_CANCELLED:
        return ERRCODE_QUERY_CANCELED;
    case MLC_OUT_OF_MEMORY:
        return ERRCODE_OUT_OF_MEMORY;
    case MLC_OVER_MEMORY_LIMIT:
    case MLC_OVER_FILE_LIMIT:
    case MLC_OVER_THREAD_LIMIT:
        return ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
    case MLC_DISK_FULL:
        return ERRCODE_DISK_FULL;
    case MLC_BAD_OPTION:
        return ERRCODE_INVALID_PARAMETER_VALUE;
    case MLC_BAD_DATA:
        return ERRCODE_DATA_EXCEPTION;
    case MLC_TOO_LARGE:
        return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case MLC_BAD_IMAGE:
        return ERRCODE_DATA_CORRUPTED;
    case MLC_UNSUPPORTED:
        return ERRCODE_FEATURE_NOT_SUPPORTED;
    case MLC_MISSING_FILE:
        return ERRCODE_UNDEFINED_FILE;
    case MLC_UNREADABLE_FILE:
        return ERRCODE_IO_ERROR;
    case MLC_OK:
        break;
    }
    return ERRCODE_INTERNAL_ERROR;
}

static const char *hint_for(const MlcError *error)
{
    const char *hint = server_string(error->hint);
    const char *setting = NULL;
    if (error->status == MLC_OVER_MEMORY_LIMIT)
        setting = "mlcseq.max_training_memory";
    else if (error->status == MLC_OVER_FILE_LIMIT)
        setting = "temp_file_limit or mlcseq.max_training_memory";
    else if (error->status == MLC_OVER_THREAD_LIMIT)
        setting = "mlcseq.max_threads";
    else
        return hint;
    return psprintf("%s%sA superuser can raise the limit with the setting %s.", hint,
                    hint[0] ? " " : "", setting);
}

void core_raise(Core *core)
{
    MlcError error = core->ctx.error;
    ErrorData *callback_error = core->callback_error;
    mlc_clear_error(&core->ctx);
    core->callback_error = NULL;

    if (callback_error)
        ReThrowError(callback_error);
    /* The server knows whether an interrupt was a cancel, a timeout or a shutdown. */
    CHECK_FOR_INTERRUPTS();

    const char *message = server_string(error.message);
    const char *hint = hint_for(&error);
    ereport(ERROR, errcode(sqlstate_of(error.status)), errmsg("%s", message),
            hint[0] ? errhint("%s", hint) : 0);
}
