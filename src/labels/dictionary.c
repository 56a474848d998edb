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

    char *copy = mlc_pool_take(set->arena, &set->bytes, label.length);
    if (!copy || !mlc_key_table_reserve(set->arena, &set->table, 1) ||
        !MLC_PUSH(set->arena, &set->labels, (MlcText){copy, label.length}))
        return false;
    memcpy(copy, label.bytes, label.length);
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

bool mlc_write_dictionary(MlcImageWriter *writer, const MlcDictionary *dictionary)
{
    size_t count = dictionary->count;
    return mlc_add_section(writer, "label.support", 0, dictionary->support,
                           count * sizeof(uint32_t)) &&
           mlc_add_section(writer, "label.starts", 0, dictionary->starts,
                           (count + 1) * sizeof(uint64_t)) &&
           mlc_add_section(writer, "label.bytes", 0, dictionary->bytes,
                           dictionary->starts[count]) &&
           (dictionary->path_separator.length == 0 ||
            mlc_add_section(writer, "label.separator", 0, dictionary->path_separator.bytes,
                            dictionary->path_separator.length));
}

static bool verify_labels(MlcContext *ctx, const MlcDictionary *dictionary, size_t byte_count)
{
    MlcText previous = {"", 0};
    for (uint32_t label = 0; label < dictionary->count; label++) {
        if (!mlc_poll_at(ctx, label))
            return false;
        uint64_t start = dictionary->starts[label], end = dictionary->starts[label + 1];
        if (start >= end || end > byte_count || end - start > MLC_MAX_LABEL_BYTES)
            return MLC_DAMAGED(ctx, "label.starts");
        MlcText text = mlc_dictionary_label(dictionary, label);
        if (!mlc_is_valid_text(text) || mlc_text_compare(previous, text) >= 0)
            return MLC_DAMAGED(ctx, "label.bytes");
        previous = text;
    }
    return true;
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

bool mlc_read_dictionary(const MlcImageReader *reader, MlcDictionary *dictionary)
{
    size_t count, byte_count;
    dictionary->support = mlc_read_array(reader, "label.support", 0, sizeof(uint32_t), &count);
    if (!dictionary->support)
        return false;
    if (count == 0 || count > MLC_MAX_LABELS)
        return MLC_DAMAGED(reader->ctx, "label.support");
    dictionary->count = (uint32_t)count;
    dictionary->starts = mlc_read_exact(reader, "label.starts", 0, sizeof(uint64_t), count + 1);
    dictionary->bytes = mlc_read_array(reader, "label.bytes", 0, 1, &byte_count);
    return dictionary->starts && dictionary->bytes &&
           read_path_separator(reader, &dictionary->path_separator) &&
           (!reader->untrusted || verify_labels(reader->ctx, dictionary, byte_count));
}
