#include "base/parallel.h"

#include <signal.h>
#include <time.h>

#include "base/bits.h"

/* glibc's usual size. The 128 kB of musl would barely hold a product's packed blocks. */
#define STACK_BYTES ((size_t)8 << 20)

/* How often the calling thread polls while it waits for the others. */
#define POLL_NANOSECONDS 10000000L
#define NANOSECONDS_PER_SECOND 1000000000L

typedef struct Crew {
    MlcContext *ctx;
    MlcTask task;
    void *context;
    size_t tasks;
    atomic_size_t next_task;

    pthread_mutex_t lock;
    pthread_cond_t worker_finished;
    int finished;
} Crew;

typedef struct Worker {
    Crew *crew;
    int index;
    pthread_t thread;
} Worker;

static void work(Crew *crew, int worker)
{
    while (mlc_poll(crew->ctx)) {
        size_t task = atomic_fetch_add(&crew->next_task, 1);
        if (task >= crew->tasks || !crew->task(crew->context, task, worker))
            return;
    }
}

static void *worker_main(void *argument)
{
    Worker *worker = argument;
    Crew *crew = worker->crew;
    work(crew, worker->index);
    pthread_mutex_lock(&crew->lock);
    crew->finished++;
    pthread_cond_signal(&crew->worker_finished);
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

/* Returns how many started. Results do not depend on the count, so a shortfall is no error. */
static int start_workers(Crew *crew, Worker *workers, int wanted)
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
        *worker = (Worker){.crew = crew, .index = started + 1};
        if (pthread_create(&worker->thread, &attributes, worker_main, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return started;
}

static bool wait_briefly(Crew *crew, int started)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += POLL_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;

    pthread_mutex_lock(&crew->lock);
    if (crew->finished < started)
        pthread_cond_timedwait(&crew->worker_finished, &crew->lock, &deadline);
    bool all_finished = crew->finished == started;
    pthread_mutex_unlock(&crew->lock);
    return all_finished;
}

bool mlc_parallel(MlcContext *ctx, size_t tasks, MlcTask task, void *context)
{
    Crew crew = {
        .ctx = ctx,
        .task = task,
        .context = context,
        .tasks = tasks,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .worker_finished = PTHREAD_COND_INITIALIZER,
    };
    Worker workers[MLC_MAX_THREADS];
    int threads = (int)MLC_MIN(tasks, (size_t)ctx->threads);
    int started = threads > 1 ? start_workers(&crew, workers, threads - 1) : 0;

    work(&crew, 0);
    /* Only this thread can learn of an interrupt, so it must not block in a join. */
    while (!wait_briefly(&crew, started))
        (void)mlc_poll(ctx);
    for (int i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_cond_destroy(&crew.worker_finished);
    return mlc_poll(ctx);
}
