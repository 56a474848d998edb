/* How long a fit may take, and where it saves its work in case it is interrupted. */
#ifndef MLC_BASE_BUDGET_H
#define MLC_BASE_BUDGET_H

#include <stdbool.h>

typedef struct MlcBudget {
    double max_seconds; /* 0 for no limit */
    double later_rows; /* a network's fit leaves the time to predict this many out of max_seconds */
    bool was_hurried; /* set by a fit that did less for lack of time, so that training can say so */
    const char *checkpoint_path; /* or NULL. A fit resumes from it if it holds the same work. */
    double checkpoint_interval;  /* seconds between saves */
} MlcBudget;

#endif
