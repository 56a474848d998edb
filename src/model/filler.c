#include "model/filler.h"

#include "base/order.h"
#include "text/words.h"

#define SAMPLED_ROWS 1000

/* A word is common in one row of this many, and filler is rare below one row in that many. */
#define COMMON_ONE_IN 8
#define RARE_ONE_IN 200

/* A word tells of a label if it raises its share of the rows by this much, or halfway to all. */
#define TELLING_RISE 0.2

/* Halfway counts only if chance would leave this many of the word's rows without the label. */
#define FEWEST_EXPECTED_EXCEPTIONS 10

static bool is_common(const MlcFiller *filler, uint64_t id)
{
    size_t low = 0;
    for (size_t left = filler->count; left > 1; left -= left / 2)
        low += filler->ids[low + left / 2] <= id ? left / 2 : 0;
    return filler->ids[low] == id;
}

bool mlc_is_filler(const MlcFiller *filler, const MlcTokens *tokens)
{
    bool is_filler = filler->count > 0 && tokens->list.count > 0;
    for (size_t i = 0; is_filler && i < tokens->list.count; i++)
        is_filler = is_common(filler, tokens->list.items[i].id);
    return is_filler;
}

typedef struct Sampler {
    MlcArena *scratch;
    const MlcRowStore *store;
    MlcTokens words;
    size_t one_in;
    uint32_t rows, filler_rows;
    MlcKeyTable seen; /* the payload is the last row that had the token */
    MLC_VECTOR(MlcSortItem)
    tokens; /* in order of first sight: the id, whether it tells, and its rows */
    MlcFiller filler;
    size_t row;
    uint32_t *label_rows; /* by the store's label */
    MlcKeyTable together; /* the rows that have both a common token and a label */
} Sampler;

static bool count_tokens(Sampler *sampler, const MlcTokens *tokens)
{
    if (!mlc_key_table_reserve(sampler->scratch, &sampler->seen, tokens->list.count) ||
        !MLC_RESERVE(sampler->scratch, &sampler->tokens, sampler->seen.count + tokens->list.count))
        return false;
    sampler->rows++;
    MlcList labels = mlc_stored_labels(sampler->store, sampler->row);
    for (uint32_t i = 0; i < labels.count; i++)
        sampler->label_rows[labels.ids[i]]++;
    for (size_t i = 0; i < tokens->list.count; i++) {
        MlcKeySlot *slot = mlc_key_table_add(&sampler->seen, tokens->list.items[i].id);
        MlcSortItem *token = &sampler->tokens.items[slot->id_plus_one - 1];
        token->minor = slot->key;
        token->payload += slot->payload != sampler->rows;
        slot->payload = sampler->rows;
    }
    return true;
}

static bool is_frequent(const Sampler *sampler, const MlcSortItem *token)
{
    return token->payload * COMMON_ONE_IN >= sampler->rows;
}

/* How many of a token's rows must have a label with this share of all rows, for it to tell. */
static double telling_rows(double share, uint32_t token_rows)
{
    bool halfway_counts = (1 - share) * token_rows >= FEWEST_EXPECTED_EXCEPTIONS;
    return (share + MLC_MIN(TELLING_RISE, halfway_counts ? (1 - share) / 2 : 1)) * token_rows;
}

/* Sets major in each common token that tells of a label, as "acme" does in a pile of invoices. */
static bool find_telling_tokens(Sampler *sampler, const MlcTokens *tokens)
{
    MlcList labels = mlc_stored_labels(sampler->store, sampler->row);
    uint32_t mark = sampler->rows + 1 + (uint32_t)sampler->row;
    for (size_t i = 0; i < tokens->list.count; i++) {
        MlcKeySlot *slot = mlc_key_table_probe(&sampler->seen, tokens->list.items[i].id);
        MlcSortItem *token = &sampler->tokens.items[slot->id_plus_one - 1];
        if (slot->payload == mark || token->major || !is_frequent(sampler, token))
            continue;
        slot->payload = mark;
        if (!mlc_poll(sampler->scratch->run) ||
            !mlc_key_table_reserve(sampler->scratch, &sampler->together, labels.count))
            return false;
        for (uint32_t j = 0; j < labels.count; j++) {
            double share = (double)sampler->label_rows[labels.ids[j]] / sampler->rows;
            double needed = telling_rows(share, token->payload);
            uint64_t pair = (uint64_t)slot->id_plus_one << 32 | labels.ids[j];
            if (sampler->label_rows[labels.ids[j]] >= needed)
                token->major |= ++mlc_key_table_add(&sampler->together, pair)->payload >= needed;
        }
    }
    return true;
}

static bool count_filler(Sampler *sampler, const MlcTokens *tokens)
{
    sampler->filler_rows += mlc_is_filler(&sampler->filler, tokens);
    return true;
}

static bool read_sample(Sampler *sampler, bool (*count)(Sampler *, const MlcTokens *))
{
    for (size_t i = 0; i < sampler->store->rows.count; i++) {
        const MlcStoredRow *row = &sampler->store->rows.items[i];
        sampler->row = i;
        /* By a hash, since a fixed step could fall in with rows whose labels take turns. */
        if (mlc_mix(i) % sampler->one_in == 0 && mlc_is_learnt(row, MLC_NO_FOLD) &&
            (!mlc_poll(sampler->scratch->run) || !mlc_read_words(&sampler->words, row->text) ||
             !count(sampler, &sampler->words)))
            return false;
    }
    return true;
}

bool mlc_find_filler(MlcArena *arena, const MlcRowStore *store, MlcFiller *filler)
{
    MLC_SCRATCH(scratch, arena->run);
    size_t learnt_rows = store->rows.count - store->split_counts[MLC_SPLIT_TEST];
    Sampler sampler = {.scratch = &scratch,
                       .store = store,
                       .words.arena = &scratch,
                       .one_in = learnt_rows / SAMPLED_ROWS + 1};
    sampler.label_rows = MLC_NEW(&scratch, uint32_t, store->label_set.labels.count);
    if (!sampler.label_rows || !read_sample(&sampler, count_tokens) ||
        !read_sample(&sampler, find_telling_tokens))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < sampler.seen.count; i++) {
        if (is_frequent(&sampler, &sampler.tokens.items[i]) && !sampler.tokens.items[i].major)
            sampler.tokens.items[count++] = sampler.tokens.items[i];
    }
    uint64_t *ids = MLC_NEW(arena, uint64_t, count);
    if (!ids || !mlc_sort_items(arena->run, sampler.tokens.items, count))
        return false;
    for (size_t i = 0; i < count; i++)
        ids[i] = sampler.tokens.items[i].minor;
    sampler.filler = (MlcFiller){ids, count};
    if (!read_sample(&sampler, count_filler))
        return false;
    *filler = (MlcFiller){ids, sampler.filler_rows * RARE_ONE_IN < sampler.rows ? count : 0};
    return true;
}
