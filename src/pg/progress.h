/* Reports of a training run's progress, by NOTICE, as often as mlcseq.progress_interval says. */
#ifndef MLC_PG_PROGRESS_H
#define MLC_PG_PROGRESS_H

#pragma GCC visibility push(hidden)

typedef struct Progress {
    const char *model;
    int interval_ms;
    double started;         /* in seconds, like the other times */
    double fitting_started; /* when the core first reported, or 0 */
    double next_report;
    const char *last_phase;
    int last_percent;
} Progress;

void progress_start(Progress *progress, const char *model);
double progress_seconds(const Progress *progress);

/* Reports, if a report is due, how many rows the query has returned. */
void progress_report_rows(Progress *progress, uint64 rows);

/* Cheap, and raises no error. done is the share of the core's work, from 0 to 1. */
bool progress_is_due(Progress *progress, const char *phase, double done);
void progress_report(Progress *progress, const char *phase, double done);

#pragma GCC visibility pop

#endif
