#include "pg/support/server.h"

#include "common/cryptohash.h"

#include "pg/support/digest.h"

#define BYTES_BETWEEN_INTERRUPT_CHECKS ((size_t)1024 * 1024)

static void check_hash(pg_cryptohash_ctx *hash, int result)
{
    if (result < 0)
        ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
                errmsg("could not compute SHA-256: %s", pg_cryptohash_error(hash)));
}

Digest digest_of(const uint8 *image, size_t bytes)
{
    pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
    check_hash(hash, pg_cryptohash_init(hash));
    for (size_t at = 0; at < bytes; at += BYTES_BETWEEN_INTERRUPT_CHECKS) {
        CHECK_FOR_INTERRUPTS();
        size_t length = Min(bytes - at, BYTES_BETWEEN_INTERRUPT_CHECKS);
        check_hash(hash, pg_cryptohash_update(hash, image + at, length));
    }
    Digest digest;
    check_hash(hash, pg_cryptohash_final(hash, digest.bytes, sizeof(digest.bytes)));
    pg_cryptohash_free(hash);
    return digest;
}

void digest_to_hex(const Digest *digest, char hex[DIGEST_HEX_SIZE])
{
    hex[hex_encode((const char *)digest->bytes, sizeof(digest->bytes), hex)] = '\0';
}
