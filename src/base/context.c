#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "base/cpu.h"

void mlc_run_init(MlcRun *run, const MlcHost *host)
{
    *run = (MlcRun){
        .host = *host,
        .use_avx2 = !host->portable_kernels && mlc_cpu_has_avx2(),
        .use_avx512 = mlc_cpu_has_avx512(),
        .threads = 1,
        .owner = pthread_self(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void mlc_clear_error(MlcRun *run)
{
    run->error.status = MLC_OK;
    atomic_store(&run->failed, false);
}

/* Users' text may be invalid, and the buffer's end may cut a character in two. */
static MLC_PRINTF(3, 0) void format_utf8(char *buffer, size_t size, const char *format,
                                         va_list arguments)
{
    (void)vsnprintf(buffer, size, format, arguments);
    for (uint8_t *at = (uint8_t *)buffer, *end = at + strlen(buffer); at < end;) {
        int32_t character;
        utf8proc_ssize_t width = utf8proc_iterate(at, end - at, &character);
        if (width < 0)
            *at++ = '?';
        else
            at += width;
    }
}

void mlc_record_error(MlcRun *run, MlcStatus status, const char *hint, const char *format, ...)
{
    pthread_mutex_lock(&run->lock);
    if (run->error.status == MLC_OK) {
        va_list arguments;
        va_start(arguments, format);
        format_utf8(run->error.message, sizeof(run->error.message), format, arguments);
        va_end(arguments);
        (void)snprintf(run->error.hint, sizeof(run->error.hint), "%s", hint ? hint : "");
        run->error.status = status;
        atomic_store(&run->failed, true);
    }
    pthread_mutex_unlock(&run->lock);
}

void mlc_notice(MlcRun *run, const char *hint, const char *format, ...)
{
    if (!run->host.notice)
        return;
    char message[sizeof(run->error.message)];
    va_list arguments;
    va_start(arguments, format);
    format_utf8(message, sizeof(message), format, arguments);
    va_end(arguments);
    run->host.notice(run->host.context, message, hint ? hint : "");
}

static double progress(const MlcRun *run)
{
    uint64_t done = atomic_load_explicit(&run->phase_done, memory_order_relaxed);
    double share = done < run->phase_work ? (double)done / (double)run->phase_work : 1;
    return mlc_subspan(run->phase_span, 0, share).to;
}

bool mlc_poll(MlcRun *run)
{
    if (atomic_load_explicit(&run->failed, memory_order_relaxed))
        return false;
    if (!pthread_equal(pthread_self(), run->owner))
        return true;
    if (run->host.interrupted && run->host.interrupted(run->host.context))
        return MLC_FAIL(run, MLC_CANCELLED, NULL, "the work was interrupted");
    if (run->host.progress && run->phase)
        run->host.progress(run->host.context, run->phase, progress(run));
    return true;
}

void mlc_begin_phase(MlcRun *run, const char *phase, MlcSpan span, uint64_t work)
{
    run->phase = phase;
    run->phase_span = span;
    run->phase_work = work;
    atomic_store(&run->phase_done, 0);
}

void mlc_advance(MlcRun *run, uint64_t work)
{
    atomic_fetch_add_explicit(&run->phase_done, work, memory_order_relaxed);
}
