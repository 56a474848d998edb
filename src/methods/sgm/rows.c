#include "methods/sgm/words.h"

#include "base/key_table.h"
#include "base/order.h"
#include "methods/sgm/network.h"
#include "text/words.h"

bool mlc_read_sgm_words(MlcTokens *tokens, MlcText text, uint32_t max_tokens)
{
    if (!mlc_read_words(tokens, text))
        return false;
    tokens->list.count = MLC_MIN(tokens->list.count, max_tokens);
    return true;
}

/* An item's minor is a word's key, and its major falls from UINT32_MAX by one for each row. */
typedef MLC_VECTOR(MlcSortItem) WordCounts;

static bool count_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                        WordCounts *counts)
{
    MlcTokens tokens = {.arena = arena};
    MlcKeyTable seen = {0};
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll(arena->ctx) || !mlc_read_sgm_words(&tokens, data->texts[row], max_tokens) ||
            !mlc_key_table_reserve(arena, &seen, tokens.list.count))
            return false;
        for (size_t i = 0; i < tokens.list.count; i++) {
            MlcKeySlot *slot = mlc_key_table_add(&seen, tokens.list.items[i].id);
            if (seen.count > counts->count &&
                !MLC_PUSH(arena, counts, (MlcSortItem){.minor = slot->key, .major = UINT32_MAX}))
                return false;
            counts->items[slot->id_plus_one - 1].major -= slot->payload != row + 1;
            slot->payload = row + 1;
        }
    }
    return true;
}

bool mlc_choose_sgm_words(MlcArena *arena, const MlcDataset *data, uint32_t max_tokens,
                          uint32_t most_words, MlcVocabulary *vocabulary, uint32_t *word_count)
{
    MLC_SCRATCH(scratch, arena->ctx);
    WordCounts counts = {0};
    if (!MLC_RESERVE(&scratch, &counts, 1) || !count_words(&scratch, data, max_tokens, &counts) ||
        !mlc_sort_items(arena->ctx, counts.items, counts.count))
        return false;
    uint32_t kept = (uint32_t)MLC_MIN(counts.count, most_words);
    uint64_t *keys = MLC_NEW(&scratch, uint64_t, kept);
    for (uint32_t i = 0; keys && i < kept; i++)
        keys[i] = counts.items[i].minor;
    *word_count = kept + 1;
    return keys && mlc_build_vocabulary(arena, keys, kept, vocabulary);
}

bool mlc_number_sgm_words(MlcArena *arena, const MlcVocabulary *vocabulary, const MlcTokens *tokens,
                          MlcIds *words, size_t *known_count)
{
    if (!MLC_RESERVE(arena, words, words->count + tokens->list.count))
        return false;
    for (size_t i = 0; i < tokens->list.count; i++)
        mlc_prefetch_features(vocabulary, &tokens->list.items[i].id, 1);
    *known_count = 0;
    for (size_t i = 0; i < tokens->list.count; i++) {
        uint32_t feature;
        size_t found =
            mlc_find_features_portable(vocabulary, &tokens->list.items[i].id, 1, &feature);
        words->items[words->count++] = found ? feature + 1 : MLC_SGM_UNKNOWN_WORD;
        *known_count += found;
    }
    return true;
}
