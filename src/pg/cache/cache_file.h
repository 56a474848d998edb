/*
 * The directory of verified images that all backends map.
 *
 * A file is named after its database and its digest, appears whole by a rename, and is never
 * written again, so it cannot be stale. Removing one is always safe: mappings outlive the name,
 * and the tables can fill it again. A failure here is logged, and is never an error.
 */
#ifndef MLC_PG_CACHE_CACHE_FILE_H
#define MLC_PG_CACHE_CACHE_FILE_H

#include "pg/catalog/catalog.h"

#pragma GCC visibility push(hidden)

/* A read-only shared mapping for munmap to end, or NULL if the cache lacks the image. */
void *cache_file_map(const StoredImage *stored);

/* Adds an image that has been verified. False if it could not be written. */
bool cache_file_write(const StoredImage *stored, const uint8 *image);

/*
 * Waits until no other process is filling this file. The lock only saves work and memory, so it is
 * fine to go on without it, which the result -1 means.
 */
int cache_file_lock(const StoredImage *stored);
void cache_file_unlock(const StoredImage *stored, int lock);

/* Removes this database's files, apart from those of the given Digests. */
void cache_file_remove_others(const List *digests_in_use);

/*
 * Removes the files of dropped databases, and then the least recently mapped, until the rest and
 * room_wanted more bytes fit in mlcseq.max_cache_size.
 */
void cache_file_trim(size_t room_wanted);

#pragma GCC visibility pop

#endif
