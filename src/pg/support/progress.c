#include "pg/support/server.h"

#include <math.h>

#include "portability/instr_time.h"

#include "pg/support/progress.h"
#include "pg/support/settings.h"

/* Before this fraction of the work, the time left would be a wild guess. */
#define MIN_DONE_FOR_ESTIMATE 0.02
#define MAX_SECONDS_SHOWN 120

/* A sink hears of every phase and every percent, and of the time left this often. */
#define SINK_INTERVAL_MS 1000

static double seconds_now(void)
{
    instr_time time;
    INSTR_TIME_SET_CURRENT(time);
    return INSTR_TIME_GET_DOUBLE(time);
}

static int percent(double done)
{
    return (int)(100 * done);
}

void progress_start(Progress *progress, const char *model, ProgressSink sink)
{
    *progress = (Progress){
        .model = model,
        .sink = sink,
        .interval_ms = sink ? SINK_INTERVAL_MS : settings.progress_interval_ms,
    };
    progress->started = seconds_now();
    progress->next_report = progress->started + progress->interval_ms / 2000.0;
}

double progress_seconds(const Progress *progress)
{
    return seconds_now() - progress->started;
}

static bool interval_has_passed(const Progress *progress)
{
    return progress->interval_ms >= 0 && seconds_now() >= progress->next_report;
}

static void restart_interval(Progress *progress)
{
    progress->next_report = seconds_now() + progress->interval_ms / 1000.0;
}

static ProgressState state_of(const char *phase, double done, double seconds_left)
{
    ProgressState state = {.done = done, .seconds_left = seconds_left};
    strlcpy(state.phase, phase, sizeof(state.phase));
    return state;
}

void progress_enter(const Progress *progress, const char *phase, double done)
{
    ProgressState state = state_of(phase, done, NAN);
    if (progress->sink)
        progress->sink(&state);
}

static void send_notice(Progress *progress, const char *news)
{
    bool gives_hint = !progress->has_given_hint;
    progress->has_given_hint = true;
    ereport(NOTICE, errmsg("training \"%s\": %s", progress->model, news),
            gives_hint ? errhint("mlc_train_async trains in the background, where a long run keeps "
                                 "no transaction open.")
                       : 0,
            errhidecontext(true));
}

void progress_report_rows(Progress *progress, uint64 rows)
{
    if (progress->sink || !interval_has_passed(progress))
        return;
    restart_interval(progress);
    send_notice(progress, psprintf("%llu rows read", (unsigned long long)rows));
}

bool progress_is_due(Progress *progress, const char *phase, double done)
{
    if (progress->fitting_started == 0 && done >= progress->done_before)
        progress->fitting_started = seconds_now();
    bool has_moved = phase != progress->last_phase || percent(done) != progress->last_percent;
    if (progress->interval_ms == 0)
        return has_moved;
    return (progress->sink && has_moved) || interval_has_passed(progress);
}

static void send_state(Progress *progress, const ProgressState *state)
{
    char time_left[64] = "";
    if (state->seconds_left <= MAX_SECONDS_SHOWN)
        (void)snprintf(time_left, sizeof(time_left), ", about %.0f s left", state->seconds_left);
    else if (!isnan(state->seconds_left))
        (void)snprintf(time_left, sizeof(time_left), ", about %.0f min left",
                       state->seconds_left / 60);

    char news[sizeof(state->phase) + sizeof(time_left) + 32];
    (void)snprintf(news, sizeof(news), "%s, %d%% done%s", state->phase, percent(state->done),
                   time_left);
    send_notice(progress, news);
}

void progress_report(Progress *progress, const char *phase, double done)
{
    restart_interval(progress);
    progress->last_phase = phase;
    progress->last_percent = percent(done);

    double done_here = done - progress->done_before;
    double seconds_left =
        done_here < MIN_DONE_FOR_ESTIMATE
            ? NAN
            : ceil((seconds_now() - progress->fitting_started) * (1 - done) / done_here);
    ProgressState state = state_of(phase, done, seconds_left);
    if (progress->sink)
        progress->sink(&state);
    else
        send_state(progress, &state);
}

void progress_relay(Progress *progress, const ProgressState *state)
{
    if (!interval_has_passed(progress))
        return;
    restart_interval(progress);
    progress->has_given_hint = true; /* the training is in the background already */
    send_state(progress, state);
}
