/*
 * Reads the files of a folder, such as a pretrained model's. Only regular files are read, through
 * any symbolic links, and never mapped, so a file that shrinks is an error and not a signal.
 * No descriptor stays open between calls, so there is nothing to close.
 */
#ifndef MLC_BASE_FILES_H
#define MLC_BASE_FILES_H

#include "base/arena.h"

typedef struct MlcMemoryFile {
    const char *name;
    MlcText contents;
} MlcMemoryFile;

/* (MlcFolder){.path = ...} is on disk. With files, which tests use, path only names it. */
typedef struct MlcFolder {
    const char *path;
    const MlcMemoryFile *files;
    size_t file_count;
} MlcFolder;

/* Fails unless the folder is one, and can be searched. */
bool mlc_check_folder(MlcContext *ctx, const MlcFolder *folder);

/* True for a broken link too, so that reading it can say what is wrong. */
bool mlc_has_file(const MlcFolder *folder, const char *name);

typedef struct MlcFile {
    const char *path; /* with the folder's */
    uint64_t length;
    const MlcMemoryFile *in_memory;
} MlcFile;

/* Fails if the file is missing, is not a regular one, or is only Git LFS's pointer to one. */
bool mlc_find_file(MlcArena *arena, const MlcFolder *folder, const char *name, MlcFile *file);

bool mlc_read_file_part(MlcContext *ctx, const MlcFile *file, uint64_t offset, size_t length,
                        void *bytes);

bool mlc_read_whole_file(MlcArena *arena, const MlcFile *file, size_t max_bytes, MlcText *contents);

/* Records MLC_BAD_DATA: that the file is damaged, then the cause, and to download it again. */
void mlc_record_bad_file(MlcContext *ctx, const MlcFile *file, const char *format, ...)
    MLC_PRINTF(3, 4);
#define MLC_BAD_FILE(...) (mlc_record_bad_file(__VA_ARGS__), false)

#endif
