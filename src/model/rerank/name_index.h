/* Finds the labels with few rows whose names a text may hold, by each name's rarest word. */
#ifndef MLC_MODEL_RERANK_NAME_INDEX_H
#define MLC_MODEL_RERANK_NAME_INDEX_H

#include "base/image.h"
#include "base/order.h"
#include "sparse/matrix.h"

/* The section "evidence.name_index" lists these by ascending feature. */
typedef struct MlcNameEntry {
    uint32_t feature, label;
} MlcNameEntry;

/* Each item's major is a feature, and its minor a label. It sorts them. */
bool mlc_write_name_index(MlcImageWriter *writer, MlcSortItem *items, size_t count,
                          uint32_t feature_count);

typedef struct MlcNameSearch {
    size_t at; /* among the entries */
    uint32_t feature;
} MlcNameSearch;

/* A zeroed one is empty. */
typedef struct MlcNameIndex {
    const MlcNameEntry *entries;
    size_t count;
    const uint8_t *flags; /* a bit for each feature that an entry has */

    MLC_VECTOR(MlcNameSearch) searches;
    MlcIds found;
} MlcNameIndex;

bool mlc_read_name_index(const MlcImageReader *reader, uint32_t feature_count, uint32_t label_count,
                         MlcNameIndex *index);

/* Lists in index->found the labels under the row's features, some of them twice. */
bool mlc_find_named_labels(MlcArena *arena, MlcNameIndex *index, MlcSparseRow row);

#endif
