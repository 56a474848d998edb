/*
 * The first backend to need an image reads its chunks into private memory, checks the digest and
 * every structure, and writes the cache file. All later ones only map that file. If the file
 * cannot be written, the private copy serves.
 */
#include "pg/support/server.h"

#include <sys/mman.h>

#include "model/predict/model.h"
#include "pg/cache/cache.h"
#include "pg/cache/cache_file.h"
#include "pg/support/core.h"
#include "pg/support/values.h"

/* Far more than training can make, so a larger size is damage and not a lack of memory. */
#define MAX_IMAGE_BYTES ((uint64)1 << 42)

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

    cache_file_trim(stored->bytes);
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
    /* The cache grows only here, so this is when it sheds versions that were rolled back. */
    cache_file_remove_others(catalog_digests_in_use());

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
