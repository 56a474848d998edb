/*
 * Makes work fail at every point where it can: each allocation, and each poll for an interrupt.
 *
 * The work runs once, on one thread. At each such point the process may fork, and the child takes
 * the fault and checks how the work ends. It forks only where the stack holds a call that no fault
 * has yet returned through, so each call's handling of a failure is tried about once.
 */
#ifndef MLC_TEST_FAULTS_H
#define MLC_TEST_FAULTS_H

#include "base/arena.h"

/* Without a fault it must succeed. With one it must fail, with that error, and leak nothing. */
typedef bool (*Work)(MlcArena *arena, const void *context);

void try_every_fault(Work work, const void *context);

/* By this program so far. */
size_t faults_tried(void);

#endif
