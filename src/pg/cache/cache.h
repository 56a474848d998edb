/* Gets a stored image into memory, verified, and shared with other backends if at all possible. */
#ifndef MLC_PG_CACHE_CACHE_H
#define MLC_PG_CACHE_CACHE_H

#include "pg/catalog/catalog.h"

#pragma GCC visibility push(hidden)

/* A read-only mapping of stored->bytes bytes. snapshot is the one that found the version. */
void *image_map(const StoredImage *stored, Snapshot snapshot);
void image_unmap(void *image, size_t bytes);

/* Fails unless the version's own chunks have its size and digest, whatever the cache holds. */
void image_check_chunks(const StoredImage *stored, Snapshot snapshot);

/* Checks every structure. Returns a sentence that says what is wrong, or NULL. */
const char *image_verify(const uint8 *image, size_t bytes);

/* Removes this database's files, apart from those of the given Digests. */
void cache_remove_others(const List *digests_in_use);

/*
 * Removes the files of dropped databases, and then the least recently mapped, until the rest and
 * room_wanted more bytes fit in mlcseq.max_cache_size.
 */
void cache_trim(size_t room_wanted);

#pragma GCC visibility pop

#endif
