#include "base/image.h"

#include <inttypes.h>

#include "base/bits.h"

#define MAX_SECTIONS 4096
#define COPY_STEP ((size_t)16 << 20) /* bytes between polls */

static const char magic[8] = {'m', 'l', 'c', 's', 'e', 'q', '\r', '\n'};

typedef struct Header {
    char magic[8];
    uint32_t version;
    uint32_t section_count;
    uint64_t bytes;
} Header;

_Static_assert(sizeof(Header) == 24 && sizeof(MlcSectionEntry) == 48, "the stored layout is fixed");

bool mlc_defer_section(MlcImageWriter *writer, const char *name, uint32_t index,
                       MlcSectionFill fill, const void *source, size_t length)
{
    MlcSection section = {
        {.member = writer->member, .index = index, .bytes = length}, source, fill};
    memcpy(section.entry.name, name, strnlen(name, sizeof(section.entry.name) - 1));
    return MLC_PUSH(writer->arena, &writer->sections, section);
}

bool mlc_add_section(MlcImageWriter *writer, const char *name, uint32_t index, const void *bytes,
                     size_t length)
{
    return mlc_defer_section(writer, name, index, NULL, bytes, length);
}

static bool copy_section(MlcContext *ctx, const MlcSection *section, uint8_t *image)
{
    if (section->fill)
        return section->fill(ctx, section->bytes, image + section->entry.offset);
    for (size_t at = 0; at < section->entry.bytes; at += COPY_STEP) {
        if (!mlc_poll(ctx))
            return false;
        memcpy(image + section->entry.offset + at, (const uint8_t *)section->bytes + at,
               MLC_MIN(COPY_STEP, section->entry.bytes - at));
    }
    return true;
}

uint8_t *mlc_finish_image(MlcImageWriter *writer, MlcArena *arena, size_t *bytes)
{
    size_t end = sizeof(Header) + writer->sections.count * sizeof(MlcSectionEntry);
    for (size_t i = 0; i < writer->sections.count; i++) {
        MlcSectionEntry *entry = &writer->sections.items[i].entry;
        entry->offset = mlc_round_up(end, MLC_CACHE_LINE);
        end = entry->offset + entry->bytes;
    }
    *bytes = end + MLC_IMAGE_SLACK;
    Header *header = mlc_alloc(arena, *bytes, 1);
    if (!header)
        return NULL;

    memcpy(header->magic, magic, sizeof(magic));
    header->version = MLC_IMAGE_VERSION;
    header->section_count = (uint32_t)writer->sections.count;
    header->bytes = *bytes;
    MlcSectionEntry *directory = (MlcSectionEntry *)(header + 1);
    for (size_t i = 0; i < writer->sections.count; i++) {
        directory[i] = writer->sections.items[i].entry;
        if (!copy_section(arena->ctx, &writer->sections.items[i], (uint8_t *)header))
            return NULL;
    }
    return (uint8_t *)header;
}

void mlc_record_damage(MlcContext *ctx, const char *section)
{
    mlc_record_error(ctx, MLC_BAD_IMAGE, "Restore the model from a backup, or train it again.",
                     "the model is damaged in its \"%s\" section", section);
}

static bool check_directory(const MlcImageReader *reader, size_t length)
{
    size_t end = sizeof(Header) + reader->section_count * sizeof(MlcSectionEntry);
    size_t limit = length - MLC_IMAGE_SLACK;
    if (end > limit)
        return false;
    for (uint32_t i = 0; i < reader->section_count; i++) {
        const MlcSectionEntry *entry = &reader->sections[i];
        if (entry->name[sizeof(entry->name) - 1] != '\0' || entry->offset % MLC_CACHE_LINE != 0 ||
            entry->offset < end || entry->offset > limit || entry->bytes > limit - entry->offset)
            return false;
        end = entry->offset + entry->bytes;
    }
    return true;
}

bool mlc_open_image(MlcContext *ctx, const void *bytes, size_t length, bool untrusted,
                    MlcImageReader *reader)
{
    const Header *header = bytes;
    if (length < sizeof(Header) + MLC_IMAGE_SLACK ||
        memcmp(header->magic, magic, sizeof(magic)) != 0)
        return MLC_DAMAGED(ctx, "header");
    if (header->version < 1 || header->version > MLC_IMAGE_VERSION)
        return MLC_FAIL(ctx, MLC_UNSUPPORTED, "Install a newer release of mlcseq.",
                        "the model has format version %" PRIu32 ", but this release reads 1 to %d",
                        header->version, MLC_IMAGE_VERSION);
    if (header->bytes != length || header->section_count > MAX_SECTIONS)
        return MLC_DAMAGED(ctx, "header");

    *reader = (MlcImageReader){
        .ctx = ctx,
        .bytes = bytes,
        .sections = (const MlcSectionEntry *)(header + 1),
        .version = header->version,
        .section_count = header->section_count,
        .untrusted = untrusted,
    };
    return check_directory(reader, length) || MLC_DAMAGED(ctx, "directory");
}

bool mlc_reopen_image(MlcImageWriter *writer, MlcArena *arena, MlcImageReader *reader)
{
    size_t length;
    const uint8_t *bytes = mlc_finish_image(writer, arena, &length);
    if (!bytes || !mlc_open_image(arena->ctx, bytes, length, false, reader))
        return false;
    reader->member = writer->member;
    return true;
}

static const MlcSectionEntry *find_section(const MlcImageReader *reader, const char *name,
                                           uint32_t index)
{
    for (uint32_t i = 0; i < reader->section_count; i++) {
        const MlcSectionEntry *entry = &reader->sections[i];
        if (entry->member == reader->member && entry->index == index &&
            strcmp(entry->name, name) == 0)
            return entry;
    }
    return NULL;
}

bool mlc_has_section(const MlcImageReader *reader, const char *name)
{
    return find_section(reader, name, 0) != NULL;
}

const void *mlc_read_array(const MlcImageReader *reader, const char *name, uint32_t index,
                           size_t item_bytes, size_t *count)
{
    const MlcSectionEntry *entry = find_section(reader, name, index);
    if (!entry || entry->bytes % item_bytes != 0) {
        mlc_record_damage(reader->ctx, name);
        return NULL;
    }
    *count = entry->bytes / item_bytes;
    return reader->bytes + entry->offset;
}

const void *mlc_read_exact(const MlcImageReader *reader, const char *name, uint32_t index,
                           size_t item_bytes, size_t count)
{
    size_t found;
    const void *items = mlc_read_array(reader, name, index, item_bytes, &found);
    if (items && found != count) {
        mlc_record_damage(reader->ctx, name);
        return NULL;
    }
    return items;
}
