/* The clock for time limits. */
#ifndef MLC_BASE_CLOCK_H
#define MLC_BASE_CLOCK_H

/* Seconds on a clock that never steps back. */
double mlc_now(void);

#endif
