#include "base/parallel.h"

#include <signal.h>
#include <time.h>

#include "base/bits.h"

/* glibc's usual size. The 128 kB of musl would barely hold a GEMM's packed blocks. */
#define STACK_BYTES ((size_t)8 << 20)

/* How often the calling thread polls while it waits for the others. */
#define POLL_NANOSECONDS 10000000L
#define NANOSECONDS_PER_SECOND 1000000000L

typedef struct Pool {
    MlcContext *ctx;
    MlcTask task;
    void *context;
    size_t tasks;
    atomic_size_t next_task;

    pthread_mutex_t lock;
    pthread_cond_t worker_finished;
    int finished;
} Pool;

typedef struct Worker {
    Pool *pool;
    int index;
    pthread_t thread;
} Worker;

static void work(Pool *pool, int worker)
{
    while (mlc_poll(pool->ctx)) {
        size_t task = atomic_fetch_add(&pool->next_task, 1);
        if (task >= pool->tasks || !pool->task(pool->context, task, worker))
            return;
    }
}

static void *worker_main(void *argument)
{
    Worker *worker = argument;
    Pool *pool = worker->pool;
    work(pool, worker->index);
    pthread_mutex_lock(&pool->lock);
    pool->finished++;
    pthread_cond_signal(&pool->worker_finished);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* Returns how many started. Results do not depend on the count, so a shortfall is no error. */
static int start_workers(Pool *pool, Worker *workers, int wanted)
{
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int started = 0;
    for (; started < wanted; started++) {
        Worker *worker = &workers[started];
        *worker = (Worker){.pool = pool, .index = started + 1};
        if (pthread_create(&worker->thread, &attributes, worker_main, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return started;
}

static bool wait_briefly(Pool *pool, int started)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += POLL_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;

    pthread_mutex_lock(&pool->lock);
    if (pool->finished < started)
        pthread_cond_timedwait(&pool->worker_finished, &pool->lock, &deadline);
    bool all_finished = pool->finished == started;
    pthread_mutex_unlock(&pool->lock);
    return all_finished;
}

bool mlc_parallel(MlcContext *ctx, size_t tasks, MlcTask task, void *context)
{
    Pool pool = {
        .ctx = ctx,
        .task = task,
        .context = context,
        .tasks = tasks,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .worker_finished = PTHREAD_COND_INITIALIZER,
    };
    Worker workers[MLC_MAX_THREADS];
    int threads = (int)MLC_MIN(tasks, (size_t)ctx->threads);
    int started = threads > 1 ? start_workers(&pool, workers, threads - 1) : 0;

    work(&pool, 0);
    /* Only this thread can learn of an interrupt, so it must not block in a join. */
    while (!wait_briefly(&pool, started))
        (void)mlc_poll(ctx);
    for (int i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_cond_destroy(&pool.worker_finished);
    return mlc_poll(ctx);
}
