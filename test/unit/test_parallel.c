/* The task runner, and what a context does with errors and interrupts. */
#include <sched.h>
#include <signal.h>

#include "base/parallel.h"
#include "harness.h"
#include "base/unicode.h"

#define THREADS 4
#define TASKS 500

/* Tasks only record what they see, because an assertion must not jump out of a thread. */
typedef struct Record {
    MlcContext *ctx;
    atomic_int visits[TASKS], busy[THREADS];
    atomic_int started, faults, polls;
} Record;

static bool count_visit(void *context, size_t task, int worker)
{
    Record *record = context;
    record->visits[task]++;
    record->faults += ++record->busy[worker] != 1;
    sched_yield();
    record->busy[worker]--;
    return true;
}

static void every_task_runs_once_on_a_worker_of_its_own(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    const size_t task_counts[] = {0, 1, 3, TASKS};
    for (ctx->threads = 1; ctx->threads <= THREADS; ctx->threads++) {
        for (size_t i = 0; i < MLC_COUNT_OF(task_counts); i++) {
            Record record = {0};
            assert_ok(ctx, mlc_parallel(ctx, task_counts[i], count_visit, &record));
            for (size_t task = 0; task < TASKS; task++)
                assert_int_equal(record.visits[task], task < task_counts[i]);
            assert_int_equal(record.faults, 0);
        }
    }
}

/* Later tasks wait for the failure, so no thread can run ahead of it. */
static bool fail_the_tenth(void *context, size_t task, int worker)
{
    Record *record = context;
    record->started++;
    if (task == 9)
        return MLC_FAIL(record->ctx, MLC_BAD_DATA, NULL, "task %zu failed", task);
    while (task > 9 && mlc_poll(record->ctx))
        sched_yield();
    return true;
}

static void a_failure_stops_the_remaining_tasks(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    for (ctx->threads = 1; ctx->threads <= THREADS; ctx->threads++) {
        Record record = {.ctx = ctx};
        assert_refused(ctx, mlc_parallel(ctx, TASKS, fail_the_tenth, &record), MLC_BAD_DATA,
                       "task 9 failed");
        assert_in_range(record.started, 10, 9 + ctx->threads);
    }
}

/* Makes each thread take exactly one of THREADS tasks. */
static void meet(Record *record)
{
    record->started++;
    while (record->started < THREADS)
        sched_yield();
}

static bool work_until_stopped(void *context, size_t task, int worker)
{
    Record *record = context;
    meet(record);
    while (worker > 0 && mlc_poll(record->ctx))
        sched_yield();
    return true;
}

static bool interrupt_after_meeting(void *context)
{
    Record *record = context;
    record->faults += !pthread_equal(pthread_self(), record->ctx->owner);
    return record->started == THREADS && ++record->polls == 3;
}

static void an_idle_caller_still_passes_an_interrupt_on(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    Record record = {.ctx = ctx};
    ctx->threads = THREADS;
    ctx->host = (MlcHost){.interrupted = interrupt_after_meeting, .context = &record};
    assert_refused(ctx, mlc_parallel(ctx, THREADS, work_until_stopped, &record), MLC_CANCELLED,
                   "interrupted");
    assert_int_equal(record.faults, 0);
}

static int blocked_signals(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    return sigismember(&mask, SIGINT) + sigismember(&mask, SIGTERM) + sigismember(&mask, SIGUSR1) +
           sigismember(&mask, SIGALRM);
}

static bool record_mask(void *context, size_t task, int worker)
{
    Record *record = context;
    meet(record);
    record->visits[worker] = blocked_signals();
    return true;
}

static void only_the_calling_thread_takes_signals(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGALRM);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    Record record = {0};
    ctx->threads = THREADS;
    assert_ok(ctx, mlc_parallel(ctx, THREADS, record_mask, &record));
    for (int worker = 0; worker < THREADS; worker++)
        assert_int_equal(record.visits[worker], worker == 0 ? 1 : 4);
    assert_int_equal(blocked_signals(), 1);
}

static void the_first_error_is_kept_until_cleared(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    mlc_record_error(ctx, MLC_BAD_DATA, NULL, "first");
    mlc_record_error(ctx, MLC_BAD_IMAGE, NULL, "second");
    assert_refused(ctx, mlc_poll(ctx), MLC_BAD_DATA, "first");
    assert_true(mlc_poll(ctx));
}

static void a_long_message_is_cut_between_characters(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    int room = sizeof(ctx->error.message);
    for (int padding = room - 8; padding < room; padding++) {
        mlc_record_error(ctx, MLC_BAD_DATA, NULL, "%*s面包面包", padding, "");
        assert_true(mlc_is_valid_text(mlc_text(ctx->error.message)));
        assert_in_range(strlen(ctx->error.message), room - 5, room - 1);
        mlc_clear_error(ctx);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_task_runs_once_on_a_worker_of_its_own),
        TEST(a_failure_stops_the_remaining_tasks),
        TEST(an_idle_caller_still_passes_an_interrupt_on),
        TEST(only_the_calling_thread_takes_signals),
        TEST(the_first_error_is_kept_until_cleared),
        TEST(a_long_message_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
