/*
 * Reports of a training run's progress: by NOTICE, as often as mlcseq.progress_interval says, or
 * to a sink.
 */
#ifndef MLC_PG_SUPPORT_PROGRESS_H
#define MLC_PG_SUPPORT_PROGRESS_H

/* It holds no pointer, so another process can read it. */
typedef struct ProgressState {
    char phase[64];
    double done;         /* the fraction of the core's work, from 0 to 1 */
    double seconds_left; /* NaN while it is unknown */
} ProgressState;

/* Training threads may be running, so it must be quick and raise no error. */
typedef void (*ProgressSink)(const ProgressState *state);

typedef struct Progress {
    const char *model;
    ProgressSink sink;
    int interval_ms;
    double started;         /* in seconds, like the other times */
    double fitting_started; /* when the core first reported new work, or 0 */
    double done_before;     /* the fraction that earlier attempts did, which goes by in a moment */
    double next_report;
    const char *last_phase;
    int last_percent;
    bool has_given_hint;
} Progress;

/* sink is NULL for notices. */
void progress_start(Progress *progress, const char *model, ProgressSink sink);
double progress_seconds(const Progress *progress);

/* Tells the sink, if there is one, of a phase outside the core. */
void progress_enter(const Progress *progress, const char *phase, double done);

/* Reports, if a notice is due, how many rows the query has returned. */
void progress_report_rows(Progress *progress, uint64 rows);

/* Cheap, and raises no error. */
bool progress_is_due(Progress *progress, const char *phase, double done);
void progress_report(Progress *progress, const char *phase, double done);

/* For one who watches another process: sends a notice of its state, if one is due. */
void progress_relay(Progress *progress, const ProgressState *state);

#endif
