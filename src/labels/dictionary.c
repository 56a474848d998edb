#include "labels/dictionary.h"

#include "base/bits.h"
#include "base/hash.h"
#include "labels/spelling.h"

/* The key under which the label is, or would be, stored. Unequal labels never share one. */
static uint64_t key_of(const MlcLabelSet *set, MlcText label, uint32_t *id)
{
    for (uint64_t key = mlc_hash_bytes(label.bytes, label.length);; key = mlc_mix(key + 1)) {
        *id = set->table.count ? mlc_key_table_probe(&set->table, key)->id_plus_one - 1 : MLC_NO_ID;
        if (*id == MLC_NO_ID || mlc_text_compare(set->labels.items[*id], label) == 0)
            return key;
    }
}

bool mlc_label_set_add(MlcLabelSet *set, MlcText label, uint32_t *id)
{
    uint64_t key = key_of(set, label, id);
    if (*id != MLC_NO_ID)
        return true;
    if (set->labels.count == MLC_MAX_LABELS)
        return MLC_FAIL(set->arena->ctx, MLC_TOO_LARGE, "Leave out the rarest labels.",
                        "the rows hold more than %d distinct labels", MLC_MAX_LABELS);

    char *copy = mlc_pool_copy(set->arena, &set->bytes, label.bytes, label.length);
    if (!copy || !mlc_key_table_reserve(set->arena, &set->table, 1) ||
        !MLC_PUSH(set->arena, &set->labels, (MlcText){copy, label.length}))
        return false;
    *id = mlc_key_table_add(&set->table, key)->id_plus_one - 1;
    return true;
}

uint32_t mlc_dictionary_find(const MlcDictionary *dictionary, MlcText label)
{
    uint32_t low = 0, high = dictionary->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        int order = mlc_text_compare(label, mlc_dictionary_label(dictionary, middle));
        if (order == 0)
            return middle;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return MLC_NO_ID;
}

/* Merges the sorted runs from[0, middle) and from[middle, count) into to. */
static void merge_runs(const MlcText *labels, const uint32_t *from, size_t middle, size_t count,
                       uint32_t *to)
{
    size_t left = 0, right = middle;
    for (size_t i = 0; i < count; i++) {
        bool take_right =
            left == middle ||
            (right < count && mlc_text_compare(labels[from[right]], labels[from[left]]) < 0);
        to[i] = take_right ? from[right++] : from[left++];
    }
}

/* A merge sort, because qsort cannot be cancelled. Returns ids or spare, whichever is sorted. */
static uint32_t *sort_labels(MlcContext *ctx, const MlcText *labels, uint32_t *ids, uint32_t *spare,
                             size_t count)
{
    for (size_t width = 1; width < count; width *= 2) {
        if (!mlc_poll(ctx))
            return NULL;
        for (size_t start = 0; start < count; start += 2 * width) {
            size_t length = MLC_MIN(2 * width, count - start);
            merge_runs(labels, ids + start, MLC_MIN(width, length), length, spare + start);
        }
        uint32_t *merged = spare;
        spare = ids;
        ids = merged;
    }
    return ids;
}

bool mlc_build_dictionary(MlcArena *arena, const MlcLabelSet *set, const uint8_t *wanted,
                          uint32_t *renumbered, MlcDictionary *dictionary)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcText *labels = set->labels.items;
    uint32_t *ids = MLC_NEW(&scratch, uint32_t, 2 * set->labels.count);
    if (!ids)
        return false;
    uint32_t count = 0;
    size_t total_bytes = 0;
    for (uint32_t id = 0; id < set->labels.count; id++) {
        renumbered[id] = MLC_NO_ID;
        if (wanted[id]) {
            ids[count++] = id;
            total_bytes += labels[id].length;
        }
    }

    const uint32_t *sorted = sort_labels(arena->ctx, labels, ids, ids + count, count);
    uint64_t *starts = MLC_NEW(arena, uint64_t, (size_t)count + 1);
    char *bytes = MLC_NEW(arena, char, total_bytes);
    if (!sorted || !starts || !bytes)
        return false;
    for (uint32_t label = 0; label < count; label++) {
        uint32_t id = sorted[label];
        memcpy(bytes + starts[label], labels[id].bytes, labels[id].length);
        starts[label + 1] = starts[label] + labels[id].length;
        renumbered[id] = label;
    }
    *dictionary = (MlcDictionary){.count = count, .starts = starts, .bytes = bytes};
    return true;
}

bool mlc_name_labels(MlcArena *arena, const MlcText *names, MlcDictionary *dictionary)
{
    size_t total_bytes = 0;
    for (uint32_t label = 0; label < dictionary->count; label++)
        total_bytes += names[label].length;
    if (total_bytes == 0)
        return true;
    uint64_t *starts = MLC_NEW(arena, uint64_t, (size_t)dictionary->count + 1);
    char *bytes = MLC_NEW(arena, char, total_bytes);
    if (!starts || !bytes)
        return false;
    for (uint32_t label = 0; label < dictionary->count; label++) {
        if (names[label].length > 0)
            memcpy(bytes + starts[label], names[label].bytes, names[label].length);
        starts[label + 1] = starts[label] + names[label].length;
    }
    dictionary->name_starts = starts;
    dictionary->name_bytes = bytes;
    return true;
}

/* The two sections of a list of texts. */
typedef struct TextSections {
    const char *starts, *bytes;
    bool are_labels; /* so none is empty, and they ascend */
} TextSections;

static const TextSections label_sections = {"label.starts", "label.bytes", true};
static const TextSections name_sections = {"name.starts", "name.bytes", false};
static const TextSections former_sections = {"former.starts", "former.bytes", true};

static bool write_texts(MlcImageWriter *writer, TextSections sections, const uint64_t *starts,
                        const char *bytes, size_t count)
{
    return mlc_add_section(writer, sections.starts, 0, starts, (count + 1) * sizeof(*starts)) &&
           mlc_add_section(writer, sections.bytes, 0, bytes, starts[count]);
}

static bool write_former_labels(MlcImageWriter *writer, const MlcFormerLabels *former)
{
    if (!former || former->names.count == 0)
        return true;
    const MlcDictionary *names = &former->names;
    return mlc_add_section(writer, "former.current", 0, former->current,
                           names->count * sizeof(uint32_t)) &&
           write_texts(writer, former_sections, names->starts, names->bytes, names->count);
}

bool mlc_write_dictionary(MlcImageWriter *writer, const MlcDictionary *dictionary)
{
    size_t count = dictionary->count;
    MlcText separator = dictionary->path_separator;
    if (!mlc_add_section(writer, "label.support", 0, dictionary->support,
                         count * sizeof(uint32_t)) ||
        !write_texts(writer, label_sections, dictionary->starts, dictionary->bytes, count))
        return false;
    if (separator.length > 0 &&
        !mlc_add_section(writer, "label.separator", 0, separator.bytes, separator.length))
        return false;
    const char *list = dictionary->list_separator;
    if (list && !mlc_add_section(writer, "label.list_separator", 0, list, strlen(list) + 1))
        return false;
    if (dictionary->name_starts &&
        !write_texts(writer, name_sections, dictionary->name_starts, dictionary->name_bytes, count))
        return false;
    return write_former_labels(writer, dictionary->former);
}

static bool read_texts(const MlcImageReader *reader, TextSections sections, size_t count,
                       const uint64_t **starts, const char **bytes)
{
    size_t byte_count;
    *starts = mlc_read_exact(reader, sections.starts, 0, sizeof(uint64_t), count + 1);
    *bytes = mlc_read_array(reader, sections.bytes, 0, 1, &byte_count);
    if (!*starts || !*bytes)
        return false;
    MlcText previous = {"", 0};
    for (size_t i = 0; reader->untrusted && i < count; i++) {
        if (!mlc_poll_at(reader->ctx, i))
            return false;
        uint64_t start = (*starts)[i], end = (*starts)[i + 1];
        if (start > end || (start == end && sections.are_labels) || end > byte_count ||
            end - start > MLC_MAX_LABEL_BYTES)
            return MLC_DAMAGED(reader->ctx, sections.starts);
        MlcText text = {*bytes + start, end - start};
        if (!mlc_is_valid_text(text) ||
            (sections.are_labels && mlc_text_compare(previous, text) >= 0))
            return MLC_DAMAGED(reader->ctx, sections.bytes);
        previous = text;
    }
    return true;
}

static bool read_former_labels(const MlcImageReader *reader, uint32_t label_count,
                               MlcFormerLabels *former)
{
    size_t count;
    former->current = mlc_read_array(reader, "former.current", 0, sizeof(uint32_t), &count);
    if (!former->current)
        return false;
    bool is_sound = count <= MLC_MAX_LABELS;
    for (size_t i = 0; is_sound && reader->untrusted && i < count; i++)
        is_sound = former->current[i] < label_count || former->current[i] == MLC_NO_ID;
    if (!is_sound)
        return MLC_DAMAGED(reader->ctx, "former.current");
    former->names.count = (uint32_t)count;
    return read_texts(reader, former_sections, count, &former->names.starts, &former->names.bytes);
}

static bool read_path_separator(const MlcImageReader *reader, MlcText *separator)
{
    *separator = (MlcText){0};
    if (!mlc_has_section(reader, "label.separator"))
        return true;
    separator->bytes = mlc_read_array(reader, "label.separator", 0, 1, &separator->length);
    return separator->bytes &&
           ((separator->length <= MLC_MAX_LABEL_BYTES && mlc_is_valid_text(*separator)) ||
            MLC_DAMAGED(reader->ctx, "label.separator"));
}

static bool read_list_separator(const MlcImageReader *reader, const char **separator)
{
    *separator = NULL;
    if (!mlc_has_section(reader, "label.list_separator"))
        return true;
    size_t size;
    const char *bytes = mlc_read_array(reader, "label.list_separator", 0, 1, &size);
    if (!bytes)
        return false;
    if (size < 2 || strnlen(bytes, size) != size - 1 || !mlc_is_valid_text(mlc_text(bytes)))
        return MLC_DAMAGED(reader->ctx, "label.list_separator");
    *separator = bytes;
    return true;
}

bool mlc_read_dictionary(const MlcImageReader *reader, MlcDictionary *dictionary,
                         MlcFormerLabels *former)
{
    size_t count;
    dictionary->support = mlc_read_array(reader, "label.support", 0, sizeof(uint32_t), &count);
    if (!dictionary->support)
        return false;
    if (count == 0 || count > MLC_MAX_LABELS)
        return MLC_DAMAGED(reader->ctx, "label.support");
    dictionary->count = (uint32_t)count;
    if (!read_texts(reader, label_sections, count, &dictionary->starts, &dictionary->bytes) ||
        !read_path_separator(reader, &dictionary->path_separator) ||
        !read_list_separator(reader, &dictionary->list_separator))
        return false;
    if (mlc_has_section(reader, name_sections.starts) &&
        !read_texts(reader, name_sections, count, &dictionary->name_starts,
                    &dictionary->name_bytes))
        return false;
    dictionary->former = mlc_has_section(reader, "former.current") ? former : NULL;
    return !dictionary->former || read_former_labels(reader, dictionary->count, former);
}
