#include "postgres.h"

#include <math.h>

#include "portability/instr_time.h"

#include "pg/progress.h"
#include "pg/settings.h"

/* Before this share of the work, the time left would be a wild guess. */
#define MIN_DONE_FOR_ESTIMATE 0.02
#define MAX_SECONDS_SHOWN 120

static double now(void)
{
    instr_time time;
    INSTR_TIME_SET_CURRENT(time);
    return INSTR_TIME_GET_DOUBLE(time);
}

static int percent(double done)
{
    return (int)(100 * done);
}

void progress_start(Progress *progress, const char *model)
{
    *progress = (Progress){.model = model, .interval_ms = settings.progress_interval_ms};
    progress->started = now();
    progress->next_report = progress->started + progress->interval_ms / 2000.0;
}

double progress_seconds(const Progress *progress)
{
    return now() - progress->started;
}

static bool interval_has_passed(const Progress *progress)
{
    return progress->interval_ms >= 0 && now() >= progress->next_report;
}

static void restart_interval(Progress *progress)
{
    progress->next_report = now() + progress->interval_ms / 1000.0;
}

void progress_report_rows(Progress *progress, uint64 rows)
{
    if (!interval_has_passed(progress))
        return;
    restart_interval(progress);
    ereport(NOTICE,
            errmsg("training \"%s\": %llu rows read", progress->model, (unsigned long long)rows),
            errhidecontext(true));
}

bool progress_is_due(Progress *progress, const char *phase, double done)
{
    if (progress->fitting_started == 0)
        progress->fitting_started = now();
    if (progress->interval_ms == 0)
        return phase != progress->last_phase || percent(done) != progress->last_percent;
    return interval_has_passed(progress);
}

static void describe_time_left(const Progress *progress, double done, char *words, size_t size)
{
    if (done < MIN_DONE_FOR_ESTIMATE) {
        words[0] = '\0';
        return;
    }
    double seconds = ceil((now() - progress->fitting_started) * (1 - done) / done);
    if (seconds <= MAX_SECONDS_SHOWN)
        (void)snprintf(words, size, ", about %.0f s left", seconds);
    else
        (void)snprintf(words, size, ", about %.0f min left", seconds / 60);
}

void progress_report(Progress *progress, const char *phase, double done)
{
    restart_interval(progress);
    progress->last_phase = phase;
    progress->last_percent = percent(done);

    char time_left[64];
    describe_time_left(progress, done, time_left, sizeof(time_left));
    ereport(NOTICE,
            errmsg("training \"%s\": %s, %d%% done%s", progress->model, phase, percent(done),
                   time_left),
            errhidecontext(true));
}
