#include "nn/train/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"
#include "base/hash.h"

#define CHUNK_BYTES ((size_t)1 << 20)

typedef enum Pass {
    WRITE,
    CHECK,
    READ,
} Pass;

/* The checksum ends the file. It starts from the fingerprint, and so vouches for that too. */
static bool transfer(MlcContext *ctx, const MlcCheckpoint *file, FILE *stream, Pass pass,
                     uint8_t *spare_chunk)
{
    uint64_t checksum = file->fingerprint, stored;
    for (size_t i = 0; i < file->blocks.count; i++) {
        MlcStateBlock block = file->blocks.items[i];
        for (size_t at = 0; at < block.length; at += CHUNK_BYTES) {
            size_t length = MLC_MIN(CHUNK_BYTES, block.length - at);
            uint8_t *chunk = pass == CHECK ? spare_chunk : (uint8_t *)block.bytes + at;
            if (!mlc_poll(ctx) || (pass == WRITE ? fwrite(chunk, length, 1, stream)
                                                 : fread(chunk, length, 1, stream)) != 1)
                return false;
            checksum = mlc_mix(checksum ^ mlc_hash_bytes(chunk, length));
        }
    }
    if (pass == WRITE)
        return fwrite(&checksum, sizeof(checksum), 1, stream) == 1;
    return fread(&stored, sizeof(stored), 1, stream) == 1 && stored == checksum;
}

/* Returns an errno, or 0. */
static int write_file(MlcContext *ctx, const MlcCheckpoint *file, const char *path)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0)
        return errno;
    FILE *stream = fdopen(descriptor, "wb");
    bool written = stream && transfer(ctx, file, stream, WRITE, NULL) && fflush(stream) == 0 &&
                   fsync(descriptor) == 0;
    int problem = written ? 0 : MLC_MAX(errno, 1);
    (void)(stream ? fclose(stream) : close(descriptor));
    return problem;
}

bool mlc_save_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, int *problem)
{
    MLC_SCRATCH(scratch, ctx);
    size_t size = strlen(file->path) + sizeof(".tmp");
    char *draft = MLC_NEW(&scratch, char, size);
    if (!draft)
        return false;
    (void)snprintf(draft, size, "%s.tmp", file->path);
    *problem = write_file(ctx, file, draft);
    if (!*problem && rename(draft, file->path) != 0)
        *problem = errno;
    if (*problem)
        (void)unlink(draft);
    return mlc_poll(ctx);
}

bool mlc_load_checkpoint(MlcContext *ctx, const MlcCheckpoint *file, bool *found)
{
    MLC_SCRATCH(scratch, ctx);
    uint8_t *spare_chunk = MLC_NEW(&scratch, uint8_t, CHUNK_BYTES);
    FILE *stream = spare_chunk ? fopen(file->path, "rbe") : NULL;
    /* The blocks hold the state to start from otherwise, so the first pass leaves them alone. */
    *found = stream && transfer(ctx, file, stream, CHECK, spare_chunk);
    if (*found && (fseek(stream, 0, SEEK_SET) != 0 || !transfer(ctx, file, stream, READ, NULL)))
        mlc_record_error(ctx, MLC_BAD_IMAGE, "Train again.",
                         "the checkpoint \"%s\" changed while it was read", file->path);
    if (stream && !*found && mlc_poll(ctx))
        mlc_notice(ctx, "To resume, a job's query must give the same rows in the same order.",
                   "the checkpoint is damaged or is for other rows, so training starts again");
    if (stream)
        (void)fclose(stream);
    return mlc_poll(ctx);
}
