#include "model/filler.h"

#include "base/order.h"

#define SAMPLED_ROWS 1000

/* A token is common in one row of this many, and filler is rare below one row in that many. */
#define COMMON_ONE_IN 8
#define RARE_ONE_IN 200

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
    MlcMember *member;
    size_t stride;
    uint32_t rows, filler_rows;
    MlcKeyTable seen;               /* the payload is the last row that had the token */
    MLC_VECTOR(MlcSortItem) tokens; /* in order of first sight: the id, 0, and its rows */
    MlcFiller filler;
} Sampler;

static bool count_tokens(Sampler *sampler, const MlcTokens *tokens)
{
    if (!mlc_key_table_reserve(sampler->scratch, &sampler->seen, tokens->list.count) ||
        !MLC_RESERVE(sampler->scratch, &sampler->tokens, sampler->seen.count + tokens->list.count))
        return false;
    sampler->rows++;
    for (size_t i = 0; i < tokens->list.count; i++) {
        MlcKeySlot *slot = mlc_key_table_add(&sampler->seen, tokens->list.items[i].id);
        MlcSortItem *token = &sampler->tokens.items[slot->id_plus_one - 1];
        token->minor = slot->key;
        token->payload += slot->payload != sampler->rows;
        slot->payload = sampler->rows;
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
    MlcMember *member = sampler->member;
    for (size_t i = 0; i < sampler->store->rows.count; i += sampler->stride) {
        const MlcStoredRow *row = &sampler->store->rows.items[i];
        if (mlc_is_learnt(row, MLC_NO_FOLD) &&
            (!mlc_poll(sampler->scratch->run) ||
             !member->method->read(member->view, row->text, &member->tokens) ||
             !count(sampler, &member->tokens)))
            return false;
    }
    return true;
}

bool mlc_find_filler(MlcArena *arena, const MlcRowStore *store, MlcMember *member,
                     MlcFiller *filler)
{
    MLC_SCRATCH(scratch, arena->run);
    size_t learnt_rows = store->rows.count - store->split_counts[MLC_SPLIT_TEST];
    /* An odd stride does not fall in step with a split that takes every second or tenth row. */
    Sampler sampler = {.scratch = &scratch,
                       .store = store,
                       .member = member,
                       .stride = learnt_rows / SAMPLED_ROWS | 1};
    if (!read_sample(&sampler, count_tokens))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < sampler.seen.count; i++) {
        if (sampler.tokens.items[i].payload * COMMON_ONE_IN >= sampler.rows)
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
