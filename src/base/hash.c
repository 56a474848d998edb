#include "base/hash.h"

#ifndef XXH_INLINE_ALL
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

_Static_assert(XXH_VERSION_NUMBER >= 800, "XXH3's values are fixed from xxHash 0.8.0 on");

uint64_t mlc_hash_bytes(const void *bytes, size_t length)
{
    return XXH3_64bits(bytes, length);
}
