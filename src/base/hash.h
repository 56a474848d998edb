/* A 64-bit hash of bytes. Stored models depend on its values. */
#ifndef MLC_BASE_HASH_H
#define MLC_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

uint64_t mlc_hash_bytes(const void *bytes, size_t length);

#endif
