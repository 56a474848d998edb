/*
 * The directory is among the server's temporary files. Base backups and checksum tools skip it,
 * and every start of the server removes it, which is why nothing here needs an fsync.
 */
#include "postgres.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "utils/wait_event.h"

#include "pg/cache_file.h"

#define TEMPORARY_DIRECTORY "base/" PG_TEMP_FILES_DIR
#define CACHE_DIRECTORY TEMPORARY_DIRECTORY "/" PG_TEMP_FILE_PREFIX ".mlcseq"

#define BYTES_PER_WRITE ((size_t)4 * 1024 * 1024)
#define LOCK_POLL_MS 2

typedef struct CachePath {
    char path[sizeof(CACHE_DIRECTORY) + DIGEST_HEX_SIZE + 40];
} CachePath;

static CachePath path_of(const Digest *digest, const char *suffix)
{
    char hex[DIGEST_HEX_SIZE];
    digest_to_hex(digest, hex);
    CachePath file;
    (void)snprintf(file.path, sizeof(file.path), CACHE_DIRECTORY "/%u-%s%s", MyDatabaseId, hex,
                   suffix);
    return file;
}

void *cache_file_map(const StoredImage *stored)
{
    CachePath file = path_of(&stored->digest, "");
    int descriptor = OpenTransientFile(file.path, O_RDONLY | PG_BINARY);
    if (descriptor < 0)
        return NULL;

    /* Reading a mapping past the end of its file would kill the backend. */
    struct stat status;
    void *image = MAP_FAILED;
    if (fstat(descriptor, &status) == 0 && (size_t)status.st_size == stored->bytes)
        image = mmap(NULL, stored->bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    (void)CloseTransientFile(descriptor);
    return image == MAP_FAILED ? NULL : image;
}

static int create_file(const CachePath *file, int flags)
{
    /* These usually exist. If one cannot be made, the open fails too. */
    (void)MakePGDirectory(TEMPORARY_DIRECTORY);
    (void)MakePGDirectory(CACHE_DIRECTORY);
    return OpenTransientFile(file->path, O_WRONLY | O_CREAT | PG_BINARY | flags);
}

static bool write_all(int descriptor, const uint8 *image, size_t bytes)
{
    for (size_t at = 0; at < bytes;) {
        CHECK_FOR_INTERRUPTS();
        errno = ENOSPC; /* what a write of no bytes means */
        ssize_t written = write(descriptor, image + at, Min(bytes - at, BYTES_PER_WRITE));
        if (written > 0)
            at += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static bool write_file(const CachePath *file, const uint8 *image, size_t bytes)
{
    int descriptor = create_file(file, O_EXCL);
    if (descriptor < 0)
        return false;
    bool written = write_all(descriptor, image, bytes);
    int write_errno = errno;
    if (CloseTransientFile(descriptor) != 0)
        return false;
    errno = write_errno;
    return written;
}

static void remove_file(int code, Datum path)
{
    (void)unlink(DatumGetCString(path));
}

bool cache_file_write(const StoredImage *stored, const uint8 *image)
{
    CachePath whole = path_of(&stored->digest, "");
    CachePath partial = path_of(&stored->digest, psprintf(".%d", MyProcPid));
    volatile bool written = false;

    PG_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(partial.path));
    {
        written =
            write_file(&partial, image, stored->bytes) && rename(partial.path, whole.path) == 0;
    }
    PG_END_ENSURE_ERROR_CLEANUP(remove_file, CStringGetDatum(partial.path));

    if (!written) {
        ereport(LOG, errcode_for_file_access(),
                errmsg("could not write model cache file \"%s\": %m", whole.path),
                errdetail("This process keeps a copy of model \"%s\" in its own memory.",
                          stored->model.name));
        (void)unlink(partial.path);
    }
    return written;
}

/* Not a lock of the server's, since the workers of a parallel query share those. */
int cache_file_lock(const StoredImage *stored)
{
    CachePath file = path_of(&stored->digest, ".lock");
    int lock = create_file(&file, 0);
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        (void)WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, LOCK_POLL_MS,
                        PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
    return lock;
}

void cache_file_unlock(const StoredImage *stored, int lock)
{
    if (lock < 0)
        return;
    CachePath file = path_of(&stored->digest, ".lock");
    (void)unlink(file.path);
    (void)CloseTransientFile(lock);
}

static int compare_hex(const void *a, const void *b)
{
    return strncmp(a, b, DIGEST_HEX_SIZE - 1);
}

void cache_file_remove_others(const List *digests_in_use)
{
    size_t count = (size_t)list_length(digests_in_use);
    char(*in_use)[DIGEST_HEX_SIZE] = palloc(count * DIGEST_HEX_SIZE);
    for (size_t i = 0; i < count; i++)
        digest_to_hex(list_nth(digests_in_use, (int)i), in_use[i]);
    qsort(in_use, count, DIGEST_HEX_SIZE, compare_hex);

    DIR *directory = AllocateDir(CACHE_DIRECTORY);
    if (!directory)
        return;
    const char *prefix = psprintf("%u-", MyDatabaseId);
    size_t prefix_length = strlen(prefix);
    const struct dirent *entry = NULL;
    while ((entry = ReadDirExtended(directory, CACHE_DIRECTORY, LOG))) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, prefix_length) == 0 &&
            !bsearch(name + prefix_length, in_use, count, DIGEST_HEX_SIZE, compare_hex))
            (void)unlink(psprintf(CACHE_DIRECTORY "/%s", name));
    }
    (void)FreeDir(directory);
}
