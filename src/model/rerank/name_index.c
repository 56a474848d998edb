#include "model/rerank/name_index.h"

#define ENTRIES "evidence.name_index"
#define FLAGS "evidence.name_flags"

bool mlc_write_name_index(MlcImageWriter *writer, MlcSortItem *items, size_t count,
                          uint32_t feature_count)
{
    MlcNameEntry *entries = MLC_NEW(writer->arena, MlcNameEntry, count);
    size_t flag_bytes = feature_count / 8 + 1;
    uint8_t *flags = MLC_NEW(writer->arena, uint8_t, flag_bytes);
    if (!entries || !flags || !mlc_sort_items(writer->arena->ctx, items, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        entries[i] = (MlcNameEntry){items[i].major, (uint32_t)items[i].minor};
        flags[entries[i].feature / 8] |= (uint8_t)(1U << entries[i].feature % 8);
    }
    return mlc_add_section(writer, FLAGS, 0, flags, flag_bytes) &&
           mlc_add_section(writer, ENTRIES, 0, entries, count * sizeof(*entries));
}

bool mlc_read_name_index(const MlcImageReader *reader, uint32_t feature_count, uint32_t label_count,
                         MlcNameIndex *index)
{
    index->entries = mlc_read_array(reader, ENTRIES, 0, sizeof(MlcNameEntry), &index->count);
    index->flags = mlc_read_exact(reader, FLAGS, 0, 1, feature_count / 8 + 1);
    if (!index->entries || !index->flags)
        return false;
    bool is_valid = true;
    for (size_t i = 0; reader->untrusted && i < index->count; i++)
        is_valid &= index->entries[i].label < label_count;
    return is_valid || MLC_DAMAGED(reader->ctx, ENTRIES);
}

bool mlc_find_named_labels(MlcArena *arena, MlcNameIndex *index, MlcSparseRow row)
{
    const MlcNameEntry *entries = index->entries;
    index->found.count = 0;
    if (index->count == 0)
        return true;
    if (!MLC_RESERVE(arena, &index->searches, row.count))
        return false;
    MlcNameSearch *searches = index->searches.items;
    uint32_t count = 0;
    for (uint32_t i = 0; i < row.count; i++) {
        uint32_t feature = row.entries[i].column;
        searches[count] = (MlcNameSearch){0, feature};
        count += index->flags[feature / 8] >> feature % 8 & 1;
    }
    /* The binary searches go in step, so that their loads overlap. */
    for (size_t left = index->count; count > 0 && left > 1; left -= left / 2) {
        for (uint32_t i = 0; i < count; i++) {
            size_t is_before = entries[searches[i].at + left / 2 - 1].feature < searches[i].feature;
            searches[i].at += left / 2 & (0 - is_before);
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        for (size_t at = searches[i].at;
             at < index->count && entries[at].feature == searches[i].feature; at++) {
            if (!mlc_poll_at(arena->ctx, at) || !MLC_PUSH(arena, &index->found, entries[at].label))
                return false;
        }
    }
    return true;
}
