/*
 * Progress goes through memory because the worker cannot run a transaction while its threads live.
 * The segment is a few bytes, so the small /dev/shm of a container is no obstacle.
 */
#include "pg/support/server.h"

#include <math.h>

#include "storage/spin.h"

#include "pg/job/job.h"

typedef struct SharedStatus {
    slock_t lock; /* guards the progress; the rest is set before the job's row names the segment */
    JobStatus status;
} SharedStatus;

static SharedStatus *own;

dsm_handle job_status_create(void)
{
    dsm_segment *segment = dsm_create(sizeof(SharedStatus), 0);
    dsm_pin_mapping(segment);
    own = dsm_segment_address(segment);
    SpinLockInit(&own->lock);
    own->status = (JobStatus){.pid = MyProcPid, .progress = {"starting", 0, NAN}};
    return dsm_segment_handle(segment);
}

void job_status_assign(const pg_uuid_t *id)
{
    own->status.id = *id;
}

void job_status_report(const ProgressState *state)
{
    SpinLockAcquire(&own->lock);
    own->status.progress = *state;
    SpinLockRelease(&own->lock);
}

/* Once the worker has gone, its handle may be given to any other segment. */
static bool read_segment(dsm_segment *segment, const pg_uuid_t *id, JobStatus *status)
{
    SharedStatus *shared = dsm_segment_address(segment);
    if (dsm_segment_map_length(segment) < sizeof(SharedStatus) ||
        memcmp(&shared->status.id, id, sizeof(*id)) != 0)
        return false;
    SpinLockAcquire(&shared->lock);
    *status = shared->status;
    SpinLockRelease(&shared->lock);
    return true;
}

bool job_status_read(const Job *job, JobStatus *status)
{
    if (job->status == DSM_HANDLE_INVALID)
        return false;
    dsm_segment *segment = dsm_find_mapping(job->status);
    if (segment)
        return read_segment(segment, &job->id, status);

    segment = dsm_attach(job->status);
    if (!segment)
        return false;
    bool found = read_segment(segment, &job->id, status);
    dsm_detach(segment);
    return found;
}
