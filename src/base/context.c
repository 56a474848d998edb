#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "base/cpu.h"

void mlc_context_init(MlcContext *ctx, const MlcHost *host)
{
    *ctx = (MlcContext){
        .host = *host,
        .use_avx2 = !host->portable_kernels && mlc_cpu_has_avx2(),
        .use_avx512 = mlc_cpu_has_avx512(),
        .threads = 1,
        .owner = pthread_self(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void mlc_clear_error(MlcContext *ctx)
{
    ctx->error.status = MLC_OK;
    atomic_store(&ctx->failed, false);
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

void mlc_record_error(MlcContext *ctx, MlcStatus status, const char *hint, const char *format, ...)
{
    pthread_mutex_lock(&ctx->lock);
    if (ctx->error.status == MLC_OK) {
        va_list arguments;
        va_start(arguments, format);
        format_utf8(ctx->error.message, sizeof(ctx->error.message), format, arguments);
        va_end(arguments);
        (void)snprintf(ctx->error.hint, sizeof(ctx->error.hint), "%s", hint ? hint : "");
        ctx->error.status = status;
        atomic_store(&ctx->failed, true);
    }
    pthread_mutex_unlock(&ctx->lock);
}

void mlc_notice(MlcContext *ctx, const char *hint, const char *format, ...)
{
    if (!ctx->host.notice)
        return;
    char message[sizeof(ctx->error.message)];
    va_list arguments;
    va_start(arguments, format);
    format_utf8(message, sizeof(message), format, arguments);
    va_end(arguments);
    ctx->host.notice(ctx->host.context, message, hint ? hint : "");
}

static double progress(const MlcContext *ctx)
{
    uint64_t done = atomic_load_explicit(&ctx->phase_done, memory_order_relaxed);
    double fraction = done < ctx->phase_work ? (double)done / (double)ctx->phase_work : 1;
    return mlc_subspan(ctx->phase_span, 0, fraction).to;
}

void mlc_open_temporary_file(MlcContext *ctx)
{
    if (!pthread_equal(pthread_self(), ctx->owner) || ctx->spill.has_file)
        return;
    int file = ctx->host.open_temporary_file(ctx->host.context);
    pthread_mutex_lock(&ctx->lock);
    ctx->spill.file = file;
    ctx->spill.has_file = file >= 0;
    pthread_mutex_unlock(&ctx->lock);
}

/* Another thread may be the one to reach the limit, so the file is opened well before that. */
static void tend_temporary_file(MlcContext *ctx)
{
    pthread_mutex_lock(&ctx->lock);
    bool is_wanted = ctx->spill.waiting.first && ctx->memory_used > ctx->host.memory_limit / 4;
    /* Reads go on between the checks, so these allow half. */
    mlc_spill_trim(&ctx->spill, mlc_mapping_allowance(ctx) / 2);
    pthread_mutex_unlock(&ctx->lock);
    if (is_wanted)
        mlc_open_temporary_file(ctx);
}

bool mlc_poll(MlcContext *ctx)
{
    if (atomic_load_explicit(&ctx->failed, memory_order_relaxed))
        return false;
    if (!pthread_equal(pthread_self(), ctx->owner))
        return true;
    if (atomic_load_explicit(&ctx->has_sealed, memory_order_relaxed))
        tend_temporary_file(ctx);
    if (ctx->host.interrupted && ctx->host.interrupted(ctx->host.context))
        return MLC_FAIL(ctx, MLC_CANCELLED, NULL, "the work was interrupted");
    if (ctx->host.progress && ctx->phase)
        ctx->host.progress(ctx->host.context, ctx->phase, progress(ctx));
    return true;
}

void mlc_begin_phase(MlcContext *ctx, const char *phase, MlcSpan span, uint64_t work)
{
    ctx->phase = phase;
    ctx->phase_span = span;
    ctx->phase_work = work;
    atomic_store(&ctx->phase_done, 0);
}

void mlc_advance(MlcContext *ctx, uint64_t work)
{
    atomic_fetch_add_explicit(&ctx->phase_done, work, memory_order_relaxed);
}
