#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bits.h"

#define READ_STEP ((size_t)4 << 20) /* bytes between polls */
#define MAX_POINTER_BYTES 1024      /* as Git LFS specifies */

static const char pointer_start[] = "version https://git-lfs";

/* Reports errno. */
static bool fail_to_read(MlcContext *ctx, const char *kind, const char *path)
{
    if (errno == ENOENT || errno == ENOTDIR)
        return MLC_FAIL(ctx, MLC_MISSING_FILE,
                        "Check the path, which is on the server's machine. If it is a symbolic "
                        "link, its target must be there too.",
                        "%s \"%.300s\" does not exist", kind, path);
    return MLC_FAIL(ctx, MLC_UNREADABLE_FILE,
                    "The server's operating system user must be able to read it.",
                    "could not read %s \"%.300s\": %m", kind, path);
}

static bool fail_as_changed(MlcContext *ctx, const MlcFile *file)
{
    return MLC_FAIL(ctx, MLC_UNREADABLE_FILE, "Wait until the download is complete, and try again.",
                    "file \"%.300s\" changed while it was being read", file->path);
}

void mlc_record_bad_file(MlcContext *ctx, const MlcFile *file, const char *format, ...)
{
    char cause[sizeof(ctx->error.message)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    mlc_record_error(ctx, MLC_BAD_DATA, "Download or save the file again.",
                     "file \"%.300s\" is damaged: %s", file->path, cause);
}

bool mlc_check_folder(MlcContext *ctx, const MlcFolder *folder)
{
    if (folder->files)
        return true;
    struct stat status;
    if (stat(folder->path, &status) != 0)
        return fail_to_read(ctx, "folder", folder->path);
    if (!S_ISDIR(status.st_mode))
        return MLC_FAIL(ctx, MLC_UNREADABLE_FILE, "Give the path of the folder that holds it.",
                        "\"%.300s\" is not a folder", folder->path);
    return access(folder->path, X_OK) == 0 || fail_to_read(ctx, "folder", folder->path);
}

static bool join_path(const MlcFolder *folder, const char *name, char path[PATH_MAX])
{
    size_t length = strlen(folder->path);
    const char *slash = length > 0 && folder->path[length - 1] != '/' ? "/" : "";
    if (snprintf(path, PATH_MAX, "%s%s%s", folder->path, slash, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

static const MlcMemoryFile *find_in_memory(const MlcFolder *folder, const char *name)
{
    for (size_t i = 0; i < folder->file_count; i++) {
        if (strcmp(folder->files[i].name, name) == 0)
            return &folder->files[i];
    }
    errno = ENOENT;
    return NULL;
}

bool mlc_has_file(const MlcFolder *folder, const char *name)
{
    if (folder->files)
        return find_in_memory(folder, name) != NULL;
    char path[PATH_MAX];
    struct stat status;
    return join_path(folder, name, path) && lstat(path, &status) == 0;
}

/* Merely opening a device can have effects, so the kind of file is checked first. */
static bool measure_file(MlcContext *ctx, const MlcFolder *folder, const char *name, MlcFile *file)
{
    if (folder->files) {
        file->in_memory = find_in_memory(folder, name);
        if (!file->in_memory)
            return fail_to_read(ctx, "file", file->path);
        file->length = file->in_memory->contents.length;
        return true;
    }
    struct stat status;
    if (stat(file->path, &status) != 0)
        return fail_to_read(ctx, "file", file->path);
    if (!S_ISREG(status.st_mode))
        return MLC_FAIL(ctx, MLC_UNREADABLE_FILE, "Replace it with a file, or a link to one.",
                        "\"%.300s\" is not a regular file", file->path);
    file->length = (uint64_t)status.st_size;
    return true;
}

static bool refuse_pointer(MlcContext *ctx, const MlcFile *file)
{
    char start[sizeof(pointer_start) - 1];
    if (file->length < sizeof(start) || file->length > MAX_POINTER_BYTES)
        return true;
    if (!mlc_read_file_part(ctx, file, 0, sizeof(start), start))
        return false;
    return memcmp(start, pointer_start, sizeof(start)) != 0 ||
           MLC_FAIL(ctx, MLC_BAD_DATA, "Run \"git lfs pull\" in its folder.",
                    "file \"%.300s\" is a Git LFS pointer, not the file itself", file->path);
}

bool mlc_find_file(MlcArena *arena, const MlcFolder *folder, const char *name, MlcFile *file)
{
    char path[PATH_MAX];
    if (!join_path(folder, name, path))
        return fail_to_read(arena->ctx, "file", path);
    size_t path_bytes = strlen(path) + 1;
    char *kept_path = MLC_NEW(arena, char, path_bytes);
    if (!kept_path)
        return false;
    *file = (MlcFile){.path = memcpy(kept_path, path, path_bytes)};
    return measure_file(arena->ctx, folder, name, file) && refuse_pointer(arena->ctx, file);
}

static bool read_from(MlcContext *ctx, const MlcFile *file, int descriptor, uint64_t offset,
                      size_t length, uint8_t *bytes)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return fail_to_read(ctx, "file", file->path);
    if (!S_ISREG(status.st_mode) || (uint64_t)status.st_size != file->length)
        return fail_as_changed(ctx, file);
    for (size_t done = 0; done < length;) {
        if (!mlc_poll(ctx))
            return false;
        ssize_t count = pread(descriptor, bytes + done, MLC_MIN(length - done, READ_STEP),
                              (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return fail_as_changed(ctx, file);
        else if (errno != EINTR)
            return fail_to_read(ctx, "file", file->path);
    }
    return true;
}

bool mlc_read_file_part(MlcContext *ctx, const MlcFile *file, uint64_t offset, size_t length,
                        void *bytes)
{
    if (offset > file->length || length > file->length - offset)
        return MLC_BAD_FILE(ctx, file, "it ends early, after %" PRIu64 " bytes", file->length);
    if (length == 0)
        return true;
    if (file->in_memory) {
        memcpy(bytes, file->in_memory->contents.bytes + offset, length);
        return true;
    }
    /* O_NONBLOCK, in case a FIFO has taken the file's place. */
    int descriptor = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_to_read(ctx, "file", file->path);
    bool done = read_from(ctx, file, descriptor, offset, length, bytes);
    (void)close(descriptor);
    return done;
}

bool mlc_read_whole_file(MlcArena *arena, const MlcFile *file, size_t max_bytes, MlcText *contents)
{
    if (file->length > max_bytes)
        return MLC_FAIL(arena->ctx, MLC_TOO_LARGE, "Check that it is the right file.",
                        "file \"%.300s\" has %" PRIu64 " bytes, but the limit is %zu", file->path,
                        file->length, max_bytes);
    char *bytes = MLC_NEW(arena, char, file->length);
    *contents = (MlcText){bytes, file->length};
    return bytes && mlc_read_file_part(arena->ctx, file, 0, file->length, bytes);
}
