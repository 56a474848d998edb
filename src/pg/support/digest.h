/* The SHA-256 of an image, which checks its chunks and names its cache file. */
#ifndef MLC_PG_SUPPORT_DIGEST_H
#define MLC_PG_SUPPORT_DIGEST_H

#include "common/sha2.h"

#define DIGEST_HEX_SIZE (2 * PG_SHA256_DIGEST_LENGTH + 1)

typedef struct Digest {
    uint8 bytes[PG_SHA256_DIGEST_LENGTH];
} Digest;

Digest digest_of(const uint8 *image, size_t bytes);
void digest_to_hex(const Digest *digest, char hex[DIGEST_HEX_SIZE]);

static inline bool digests_equal(const Digest *a, const Digest *b)
{
    return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

#endif
