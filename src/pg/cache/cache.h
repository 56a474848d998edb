/*
 * From a model's name to an image in memory that all backends share.
 *
 * resolve.h finds the version under the statement's snapshot, and checks the role's rights. All
 * that follows is keyed by the image's digest, so a rollback, a restore or a reused name needs no
 * invalidation. open_model.h keeps the images that this backend has mapped, each with the working
 * memory to predict from it, and overlay.h gives those the examples that the snapshot sees.
 *
 * This module fills the cache: a directory of verified images. Only the first backend to need one
 * pays for checking it, and the operating system holds one copy for all. Training does not fill the
 * cache, since many versions are never used and the transaction may roll back.
 *
 * A file is named after its database and its digest, appears whole by a rename, and is never
 * written again, so it cannot be stale. Removing one is always safe: mappings outlive the name, and
 * the tables can fill it again. Truncating one would crash the backends that map it.
 */
#ifndef MLC_PG_CACHE_CACHE_H
#define MLC_PG_CACHE_CACHE_H

#include "pg/catalog/catalog.h"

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

#endif
