/*
 * Work that looks at all of a model's examples. It falls to the learner that draws a round number,
 * and the numbers are so far apart that the cost of an example does not grow.
 */
#ifndef MLC_PG_LEARN_SWEEP_H
#define MLC_PG_LEARN_SWEEP_H

#include "pg/catalog/examples.h"

/* Deletes tombstones, and the rows that two learners of one text have left. It never waits. */
void sweep_if_due(const ExampleTable *table, int64 number);

/* After adding that number. A refused one is drawn again, so the refusal lasts. */
void check_limits_if_due(const ExampleTable *table, const char *name, int64 number,
                         int64 last_trained);

#endif
