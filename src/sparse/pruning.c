#include "sparse/pruning.h"

#include "base/key_table.h"

/* The commonest stay, so that an ordinary text is always known and keeps about its length. */
#define COMMON_FEATURES 2048

static uint32_t number_kept_features(const MlcMatrix *wanted, const MlcRanker *rankers,
                                     uint32_t ranker_count, uint32_t *renumbered)
{
    uint32_t count = 0;
    for (uint32_t row = 0; row < wanted->row_count; row++) {
        for (uint32_t i = 0; i < wanted->rows[row].count; i++)
            renumbered[wanted->rows[row].entries[i].column] = true;
    }
    for (uint32_t feature = 0; feature < rankers[0].feature_count; feature++) {
        /* A field's length is measured in the last feature's idf. */
        bool is_last = feature + 1 == rankers[0].feature_count;
        bool is_kept = renumbered[feature] || feature < COMMON_FEATURES || is_last;
        for (uint32_t i = 0; i < ranker_count; i++)
            is_kept |= rankers[i].roots[feature] != 0;
        renumbered[feature] = is_kept ? count++ : MLC_NO_ID;
    }
    return count;
}

/* Copies the items of the kept features, which have size bytes each. */
static void *keep_items(MlcArena *arena, const uint32_t *renumbered, uint32_t before,
                        uint32_t after, const void *items, size_t size)
{
    uint8_t *kept = mlc_alloc(arena, after, size);
    for (size_t feature = 0; kept && feature < before; feature++) {
        if (renumbered[feature] != MLC_NO_ID)
            memcpy(kept + renumbered[feature] * size, (const uint8_t *)items + feature * size,
                   size);
    }
    return kept;
}

const uint32_t *mlc_prune_features(MlcArena *arena, const MlcMatrix *wanted, MlcTfidfFit *fit,
                                   MlcRanker *rankers, uint32_t ranker_count)
{
    MlcTfidf *tfidf = &fit->tfidf;
    uint32_t before = tfidf->feature_count, *renumbered = MLC_NEW(arena, uint32_t, before);
    if (!renumbered)
        return NULL;
    uint32_t after = number_kept_features(wanted, rankers, ranker_count, renumbered);
    for (uint32_t i = 0; i < ranker_count; i++) {
        rankers[i].feature_count = after;
        rankers[i].roots =
            keep_items(arena, renumbered, before, after, rankers[i].roots, sizeof(uint64_t));
        if (!rankers[i].roots || !mlc_poll(arena->ctx))
            return NULL;
    }
    tfidf->feature_count = after;
    tfidf->idf = keep_items(arena, renumbered, before, after, tfidf->idf, sizeof(float));
    fit->keys = keep_items(arena, renumbered, before, after, fit->keys, sizeof(uint64_t));
    return tfidf->idf && fit->keys &&
                   mlc_build_vocabulary(arena, fit->keys, after, &tfidf->vocabulary)
               ? renumbered
               : NULL;
}

bool mlc_renumber_columns(MlcContext *ctx, const uint32_t *renumbered, uint32_t column_count,
                          MlcMatrix *matrix)
{
    matrix->column_count = column_count;
    for (uint32_t at = 0; at < matrix->row_count; at++) {
        MlcSparseRow *row = &matrix->rows[at];
        uint32_t kept = 0;
        for (uint32_t i = 0; i < row->count; i++) {
            MlcEntry entry = {renumbered[row->entries[i].column], row->entries[i].value};
            row->entries[kept] = entry;
            kept += entry.column != MLC_NO_ID;
        }
        row->count = kept;
        if (!mlc_poll_at(ctx, at))
            return false;
    }
    return true;
}
