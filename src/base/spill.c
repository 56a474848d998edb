#include "base/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/clock.h"

/* The page cache keeps a write in one piece, and a read of one row may map all of that piece. */
#define WRITE_BYTES ((size_t)64 << 10)

#define STEP_BYTES ((size_t)16 << 20)

#define SECONDS_BETWEEN_CHECKS 0.002

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* With no previous one, it comes first. */
static void insert(MlcExtents *list, MlcExtent *previous, MlcExtent *extent)
{
    extent->previous = previous;
    extent->next = previous ? previous->next : list->first;
    *(previous ? &previous->next : &list->first) = extent;
    *(extent->next ? &extent->next->previous : &list->last) = extent;
}

static void take_out(MlcExtents *list, const MlcExtent *extent)
{
    *(extent->previous ? &extent->previous->next : &list->first) = extent->next;
    *(extent->next ? &extent->next->previous : &list->last) = extent->previous;
}

void mlc_spill_offer(MlcSpill *spill, MlcExtent *extent, uint8_t *start, size_t bytes)
{
    size_t page = page_bytes(), skipped = mlc_round_up((uintptr_t)start, page) - (uintptr_t)start;
    if (bytes < skipped + page)
        return;
    *extent = (MlcExtent){.start = start + skipped, .bytes = (bytes - skipped) / page * page};
    insert(&spill->waiting, spill->waiting.last, extent);
}

size_t mlc_spill_withdraw(MlcSpill *spill, MlcExtent *extent)
{
    if (extent == spill->waiting.first)
        spill->written = 0;
    if (extent->start)
        take_out(extent->file_end ? &spill->spilled : &spill->waiting, extent);
    return extent->file_end ? extent->bytes : 0;
}

static int write_all(int file, const uint8_t *bytes, size_t count, size_t offset)
{
    for (size_t done = 0; done < count;) {
        ssize_t written =
            pwrite(file, bytes + done, MLC_MIN(count - done, WRITE_BYTES), (off_t)(offset + done));
        if (written < 0 && errno != EINTR)
            return errno;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

/* The third figure of statm. It is 0 on a system without that file, which then never trims. */
static size_t mapped_bytes(void)
{
    char line[128] = "", *at = line;
    int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    size_t pages = 0;
    for (int field = read(file, line, sizeof(line) - 1) > 0 ? 3 : 0; field > 0; field--)
        pages = strtoull(at, &at, 10);
    (void)close(file);
    return pages * page_bytes();
}

/* The first gap that is wide enough. */
static size_t find_room(const MlcSpill *spill, size_t bytes)
{
    size_t offset = 0;
    for (const MlcExtent *next = spill->spilled.first;
         next && next->file_end - next->bytes < offset + bytes; next = next->next)
        offset = next->file_end;
    return offset;
}

int mlc_spill_oldest(MlcSpill *spill, size_t most_bytes, size_t *moved)
{
    MlcExtent *extent = spill->waiting.first, *previous = spill->spilled.last;
    if (spill->written == 0)
        spill->target = find_room(spill, extent->bytes);
    size_t offset = spill->target, step = MLC_MIN(extent->bytes - spill->written, STEP_BYTES);
    if (offset + extent->bytes > most_bytes)
        return EFBIG;
    int error =
        write_all(spill->file, extent->start + spill->written, step, offset + spill->written);
    spill->written = error ? 0 : (spill->written + step) % extent->bytes;
    if (error || spill->written > 0)
        return error;

    if (!spill->spilled.first)
        spill->base_mapped = mapped_bytes();
    if (mmap(extent->start, extent->bytes, PROT_READ, MAP_SHARED | MAP_FIXED, spill->file,
             (off_t)offset) == MAP_FAILED)
        return errno;
    while (previous && previous->file_end > offset)
        previous = previous->previous;
    *moved = extent->bytes;
    take_out(&spill->waiting, extent);
    insert(&spill->spilled, previous, extent);
    extent->file_end = offset + extent->bytes;
    spill->file_bytes = MLC_MAX(spill->file_bytes, extent->file_end);
    return 0;
}

void mlc_spill_trim(MlcSpill *spill, size_t most_bytes)
{
    if (!spill->spilled.first || mlc_now() < spill->checked + SECONDS_BETWEEN_CHECKS)
        return;
    spill->checked = mlc_now();
    if (mapped_bytes() <= spill->base_mapped + most_bytes)
        return;
    for (const MlcExtent *extent = spill->spilled.first; extent; extent = extent->next)
        (void)madvise(extent->start, extent->bytes, MADV_DONTNEED);
    spill->base_mapped = mapped_bytes();
}
