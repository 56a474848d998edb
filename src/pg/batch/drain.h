/*
 * Works off a tagger's queue, for the worker, mlc_backfill and mlc_tag_batch.
 *
 * An entry is deleted only once its row has been found free, or gone. So the entry of a locked row
 * stays where it is, and waiting for the row writes nothing.
 */
#ifndef MLC_PG_BATCH_DRAIN_H
#define MLC_PG_BATCH_DRAIN_H

#include "pg/batch/queue.h"
#include "pg/tagger/tagger.h"

/* One pass over the entries that were due at some time. */
typedef struct Drain {
    QueuePosition position;
    TimestampTz until;
    bool gives_up_at_once; /* on a row that fails, since the caller is there to see the warning */
    bool is_finished;
    uint64 taken, passed_over, tagged, changed, failures;
} Drain;

static inline Drain drain_from(TimestampTz from, TimestampTz until)
{
    return (Drain){.position = queue_position_at(from), .until = until};
}

/* Goes on by up to limit entries. The table must be locked. */
void drain_step(const Tagger *tagger, Drain *drain, int limit);

/* The same where the tagger itself has failed, which counts as an attempt for each entry. */
void drain_fail(const Tagger *tagger, Drain *drain, int limit, const ErrorData *error);

#endif
