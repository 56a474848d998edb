/*
 * The model image: a header, a directory, and named sections. It is little-endian, holds no
 * pointers, and is used in place. docs/format.md describes every section.
 *
 * Sections start on cache lines, and MLC_IMAGE_SLACK bytes follow the last one, so a kernel may
 * load a whole vector from any byte of a section.
 */
#ifndef MLC_BASE_IMAGE_H
#define MLC_BASE_IMAGE_H

#include "base/arena.h"

#define MLC_IMAGE_VERSION 2
#define MLC_IMAGE_SLACK 64

/*
 * A directory entry. member tells apart the models of an ensemble, and is 0 for what they share.
 * index tells apart a member's sections of one name, such as those of its trees.
 */
typedef struct MlcSectionEntry {
    char name[24];
    uint32_t member, index;
    uint64_t offset, bytes;
} MlcSectionEntry;

/* Writes a section to its place in the image, which is zeroed. */
typedef bool (*MlcSectionFill)(MlcContext *ctx, const void *source, void *target);

typedef struct MlcSection {
    MlcSectionEntry entry;
    const void *bytes;   /* or the source for fill */
    MlcSectionFill fill; /* or NULL */
} MlcSection;

/* Start it as (MlcImageWriter){.arena = ...}. It borrows bytes, so allocate them in that arena. */
typedef struct MlcImageWriter {
    MlcArena *arena;
    uint32_t member; /* given to the sections added from now on */
    MLC_VECTOR(MlcSection) sections;
} MlcImageWriter;

bool mlc_add_section(MlcImageWriter *writer, const char *name, uint32_t index, const void *bytes,
                     size_t length);

/* For a section too large to hold twice. mlc_finish_image makes it in place. */
bool mlc_defer_section(MlcImageWriter *writer, const char *name, uint32_t index,
                       MlcSectionFill fill, const void *source, size_t length);

/* Joins the sections into one block of arena. */
uint8_t *mlc_finish_image(MlcImageWriter *writer, MlcArena *arena, size_t *bytes);

typedef struct MlcImageReader {
    MlcContext *ctx;
    const uint8_t *bytes;
    const MlcSectionEntry *sections;
    uint32_t version, section_count;
    uint32_t member; /* whose sections are looked up */
    bool untrusted;  /* every reader must check the contents of its sections too */
} MlcImageReader;

/* Checks the header and the directory. */
bool mlc_open_image(MlcContext *ctx, const void *bytes, size_t length, bool untrusted,
                    MlcImageReader *reader);

/* Finishes an image in arena, and opens it for the writer's member. */
bool mlc_reopen_image(MlcImageWriter *writer, MlcArena *arena, MlcImageReader *reader);

/* For sections that a model may lack. */
bool mlc_has_section(const MlcImageReader *reader, const char *name);

/* A section as an array of any length. NULL, with an error, if it is missing or ends mid-item. */
const void *mlc_read_array(const MlcImageReader *reader, const char *name, uint32_t index,
                           size_t item_bytes, size_t *count);

/* The same for a section that must hold exactly count items. */
const void *mlc_read_exact(const MlcImageReader *reader, const char *name, uint32_t index,
                           size_t item_bytes, size_t count);

void mlc_record_damage(MlcContext *ctx, const char *section);
#define MLC_DAMAGED(ctx, section) (mlc_record_damage(ctx, section), false)

#endif
