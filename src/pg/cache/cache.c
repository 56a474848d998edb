/*
 * The first backend to need an image reads its chunks into private memory, checks the digest and
 * every structure, and writes the cache file. All later ones only map that file. If the file cannot
 * be written, that is logged and the private copy serves.
 *
 * The directory is among the server's temporary files. Base backups and checksum tools skip it, and
 * every start of the server removes it, which is why nothing here needs an fsync.
 */
#include "pg/support/server.h"

#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file_utils.h"
#include "model/predict/model.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "base/bits.h"
#include "pg/cache/cache.h"
#include "pg/support/core.h"
#include "pg/support/locks.h"
#include "pg/support/settings.h"
#include "pg/support/values.h"

#define TEMPORARY_DIRECTORY "base/" PG_TEMP_FILES_DIR
#define CACHE_DIRECTORY TEMPORARY_DIRECTORY "/" PG_TEMP_FILE_PREFIX ".mlcseq"

#define BYTES_PER_WRITE ((size_t)4 * 1024 * 1024)
#define LOCK_POLL_MS 2
#define FILES_PER_SWEEP 16

/* Far more than training can make, so a larger size is damage and not a lack of memory. */
#define MAX_IMAGE_BYTES ((uint64)1 << 42)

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

/* A read-only shared mapping for munmap to end, or NULL if the cache lacks the image. */
static void *cache_file_map(const StoredImage *stored)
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
#ifdef MADV_HUGEPAGE
    /* A search reads it at random, so pages that were evicted should come back as huge ones. */
    if (image != MAP_FAILED)
        (void)madvise(image, stored->bytes, MADV_HUGEPAGE);
#endif
    /* Its time of modification says when it was last wanted. */
    (void)futimens(descriptor, NULL);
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

/* Adds an image that has been verified. False if it could not be written. */
static bool cache_file_write(const StoredImage *stored, const uint8 *image)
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

/*
 * Waits until no other process is filling this file. It is not a lock of the server's, since the
 * workers of a parallel query share those. It only saves work and memory, so it is fine to go on
 * without it, which the result -1 means.
 */
static int cache_file_lock(const StoredImage *stored)
{
    CachePath file = path_of(&stored->digest, ".lock");
    int lock = create_file(&file, 0);
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        nap(LOCK_POLL_MS);
    return lock;
}

static void cache_file_unlock(const StoredImage *stored, int lock)
{
    if (lock < 0)
        return;
    CachePath file = path_of(&stored->digest, ".lock");
    (void)unlink(file.path);
    (void)CloseTransientFile(lock);
}

typedef struct CacheEntry {
    char *path;
    Oid database;
    const char *digest; /* in hex, and then the suffix of a lock or of a file being written */
    uint64 bytes;
    struct timespec last_mapped;
} CacheEntry;

static List *list_entries(void)
{
    List *entries = NIL;
    DIR *directory = AllocateDir(CACHE_DIRECTORY);
    if (!directory)
        return NIL;
    for (const struct dirent *file; (file = ReadDirExtended(directory, CACHE_DIRECTORY, LOG));) {
        char *path = psprintf(CACHE_DIRECTORY "/%s", file->d_name);
        char *rest = NULL;
        Oid database = (Oid)strtoul(path + sizeof(CACHE_DIRECTORY), &rest, 10);
        struct stat status;
        if (*rest != '-' || stat(path, &status) != 0)
            continue;
        CacheEntry *entry = palloc(sizeof(CacheEntry));
        *entry = (CacheEntry){path, database, rest + 1, (uint64)status.st_size, status.st_mtim};
        entries = lappend(entries, entry);
    }
    (void)FreeDir(directory);
    return entries;
}

static uint32 count_files(void)
{
    uint32 count = 0;
    DIR *directory = AllocateDir(CACHE_DIRECTORY);
    while (directory && ReadDirExtended(directory, CACHE_DIRECTORY, LOG))
        count++;
    (void)FreeDir(directory);
    return count;
}

static int compare_hex(const void *a, const void *b)
{
    return strncmp(a, b, DIGEST_HEX_SIZE - 1);
}

void cache_remove_others(const List *digests_in_use)
{
    size_t count = (size_t)list_length(digests_in_use);
    char(*in_use)[DIGEST_HEX_SIZE] = palloc(count * DIGEST_HEX_SIZE);
    for (size_t i = 0; i < count; i++)
        digest_to_hex(list_nth(digests_in_use, (int)i), in_use[i]);
    qsort(in_use, count, DIGEST_HEX_SIZE, compare_hex);

    const List *entries = list_entries();
    for (int i = 0; i < list_length(entries); i++) {
        const CacheEntry *entry = list_nth(entries, i);
        if (entry->database == MyDatabaseId &&
            !bsearch(entry->digest, in_use, count, DIGEST_HEX_SIZE, compare_hex))
            (void)unlink(entry->path);
    }
}

static int newest_first(const ListCell *a, const ListCell *b)
{
    const struct timespec *first = &((const CacheEntry *)lfirst(a))->last_mapped;
    const struct timespec *second = &((const CacheEntry *)lfirst(b))->last_mapped;
    if (first->tv_sec != second->tv_sec)
        return first->tv_sec < second->tv_sec ? 1 : -1;
    return (first->tv_nsec < second->tv_nsec) - (first->tv_nsec > second->tv_nsec);
}

void cache_trim(size_t room_wanted)
{
    const uint64 limit = (uint64)settings.max_cache_size_mb * 1024 * 1024;
    List *entries = list_entries();
    list_sort(entries, newest_first);

    uint64 total = room_wanted;
    for (int i = 0; i < list_length(entries); i++) {
        const CacheEntry *entry = list_nth(entries, i);
        bool is_whole = strlen(entry->digest) == DIGEST_HEX_SIZE - 1;
        /* One image stays whatever its size, or each backend would need a copy of its own. */
        bool is_too_much = is_whole && total > 0 && total + entry->bytes > limit;
        if (is_too_much || !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(entry->database)))
            (void)unlink(entry->path);
        else if (is_whole)
            total += entry->bytes;
    }
}

/* A mapping that ends with its memory context, unless it has been taken by then. */
typedef struct PrivateCopy {
    uint8 *image;
    size_t bytes;
    MemoryContextCallback release;
} PrivateCopy;

void image_unmap(void *image, size_t bytes)
{
    if (image)
        (void)munmap(image, bytes);
}

static __attribute__((noreturn)) void report_damage(const StoredImage *stored, const char *detail)
{
    ereport(
        ERROR, errcode(ERRCODE_DATA_CORRUPTED),
        errmsg("version %d of model \"%s\" is damaged", stored->model.version, stored->model.name),
        errdetail("%s", detail), errhint("Train it again, or restore it from a backup."));
}

static void release_copy(void *argument)
{
    PrivateCopy *copy = argument;
    image_unmap(copy->image, copy->bytes);
}

static PrivateCopy *allocate_copy(const StoredImage *stored)
{
    if (stored->bytes == 0 || stored->bytes > MAX_IMAGE_BYTES)
        report_damage(stored, "Its recorded size is impossible.");

    PrivateCopy *copy = palloc(sizeof(PrivateCopy));
    void *image =
        mmap(NULL, stored->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (image == MAP_FAILED)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"),
                errdetail("Model \"%s\" needs %zu bytes.", stored->model.name, stored->bytes));
#ifdef MADV_HUGEPAGE
    (void)madvise(image, stored->bytes, MADV_HUGEPAGE);
#endif
    *copy = (PrivateCopy){image, stored->bytes, {.func = release_copy, .arg = copy}};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &copy->release);
    return copy;
}

const char *image_verify(const uint8 *image, size_t bytes)
{
    Core *core = core_create();
    bool is_sound = mlc_model_verify(&core->ctx, image, bytes);
    if (!is_sound && core->ctx.error.status == MLC_BAD_IMAGE)
        return psprintf("Verification failed: %s.", server_string(core->ctx.error.message));
    core_check(core, is_sound);
    return NULL;
}

/* The digest catches accidents. It proves nothing about whoever wrote both it and the chunks. */
static PrivateCopy *read_copy(const StoredImage *stored, Snapshot snapshot)
{
    PrivateCopy *copy = allocate_copy(stored);
    if (!catalog_read_chunks(stored, snapshot, copy->image))
        report_damage(stored, "Its chunks do not add up to its recorded size.");
    Digest digest = digest_of(copy->image, stored->bytes);
    if (!digests_equal(&digest, &stored->digest))
        report_damage(stored, "Its chunks do not match its digest.");
    return copy;
}

void image_check_chunks(const StoredImage *stored, Snapshot snapshot)
{
    PrivateCopy *copy = read_copy(stored, snapshot);
    release_copy(copy);
    copy->image = NULL;
}

static void *load_from_tables(const StoredImage *stored, Snapshot snapshot)
{
    PrivateCopy *copy = read_copy(stored, snapshot);
    const char *problem = image_verify(copy->image, stored->bytes);
    if (problem)
        report_damage(stored, problem);

    cache_trim(stored->bytes);
    void *image = cache_file_write(stored, copy->image) ? cache_file_map(stored) : NULL;
    if (!image) {
        image = copy->image;
        copy->image = NULL;
        (void)mprotect(image, stored->bytes, PROT_READ);
    }
    return image;
}

static void *fill_cache(const StoredImage *stored, Snapshot snapshot)
{
    /*
     * The cache grows only here, so this is when it sheds versions that were rolled back. That
     * lists every version, so the digest picks ever fewer fills for it as the files become many.
     */
    if (mlc_load32(stored->digest.bytes) % (count_files() / FILES_PER_SWEEP + 1) == 0)
        cache_remove_others(catalog_digests_in_use());

    /* The server could not detect a deadlock if the file lock's holder waited for a table. */
    catalog_lock_chunks();
    int lock = cache_file_lock(stored);
    void *image = cache_file_map(stored);
    if (!image)
        image = load_from_tables(stored, snapshot);
    cache_file_unlock(stored, lock);
    return image;
}

void *image_map(const StoredImage *stored, Snapshot snapshot)
{
    void *image = cache_file_map(stored);
    if (image)
        return image;

    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "mlcseq image", ALLOCSET_SMALL_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    image = fill_cache(stored, snapshot);
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(scratch);
    return image;
}
