/*
 * Moves memory that is no longer written to a temporary file, and maps the file at the same
 * address. So pointers stay valid, and other threads may go on reading. Only arena.c and context.c
 * call it, under the context's lock.
 *
 * The file is written with write calls and mapped read-only, so a full disk is an error and not a
 * signal.
 */
#ifndef MLC_BASE_SPILL_H
#define MLC_BASE_SPILL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whole pages of an anonymous mapping. Start it zeroed. */
typedef struct MlcExtent {
    struct MlcExtent *previous, *next;
    uint8_t *start;
    size_t bytes;
    size_t file_end; /* 0 while it is in memory */
} MlcExtent;

typedef struct MlcExtents {
    MlcExtent *first, *last;
} MlcExtents;

/* Start it zeroed. */
typedef struct MlcSpill {
    MlcExtents waiting; /* oldest first */
    MlcExtents spilled; /* in the file's order */
    bool has_file;
    int file;
    size_t file_bytes;
    size_t target, written; /* of the oldest waiting extent: its offset, and how much is there */

    double checked;     /* by mlc_now */
    size_t base_mapped; /* the process's resident bytes of files, without those of this one */
} MlcSpill;

/* Offers the whole pages among these bytes. */
void mlc_spill_offer(MlcSpill *spill, MlcExtent *extent, uint8_t *start, size_t bytes);

/* Before the extent is unmapped. Returns how many of its bytes were in the file. */
size_t mlc_spill_withdraw(MlcSpill *spill, MlcExtent *extent);

/*
 * Writes some of the oldest waiting extent, so that the caller can poll between steps. With the
 * last it maps the file, and sets moved. Returns 0 or an errno, which is EFBIG if the file would
 * pass most_bytes. After ENOMEM, the extent's bytes may be lost.
 */
int mlc_spill_oldest(MlcSpill *spill, size_t most_bytes, size_t *moved);

/* Unmaps the file's pages if more than most_bytes are resident. The next read maps them again. */
void mlc_spill_trim(MlcSpill *spill, size_t most_bytes);

#endif
