/*
 * MinHash: two texts have the same smallest hash of a few words in a row about as often as they
 * share such runs. Texts that agree in any of several smallest hashes join one group.
 */
#include "model/copies.h"

#include "base/random.h"
#include "text/words.h"

#define RUN_WORDS ((size_t)8)
#define HASHES 4

/* Words that more than one row in this many share are a signature or a footer, not a copy. */
#define LARGEST_GROUP_ONE_IN 100

typedef struct Text {
    uint64_t whole; /* a hash of all its words */
    uint64_t smallest[HASHES];
    uint32_t leader, group_size; /* a leader is its own leader, and knows the size */
} Text;

static void hash_text(const MlcTokens *words, uint64_t seed, Text *text)
{
    const MlcToken *word = words->list.items;
    size_t count = words->list.count, window = MLC_MIN(count, RUN_WORDS);
    uint64_t run = seed, total = seed, smallest[HASHES];
    memset(smallest, 0xFF, sizeof(smallest));
    for (size_t i = 0; i < count; i++) {
        total += word[i].id;
        run += word[i].id - (i >= window ? word[i - window].id : 0);
        uint64_t hash = run;
        for (int j = 0; j < HASHES && i + 1 >= window; j++) {
            hash *= MLC_RANDOM_STEP;
            smallest[j] = MLC_MIN(smallest[j], hash);
        }
    }
    text->whole = mlc_mix(total);
    memcpy(text->smallest, smallest, sizeof(smallest));
}

static uint32_t leader_of(Text *texts, uint32_t row)
{
    while (texts[row].leader != row)
        row = texts[row].leader = texts[texts[row].leader].leader;
    return row;
}

static void join(Text *texts, uint32_t a, uint32_t b, size_t largest)
{
    a = leader_of(texts, a);
    b = leader_of(texts, b);
    if (a != b && (size_t)texts[a].group_size + texts[b].group_size <= largest) {
        texts[MLC_MAX(a, b)].leader = MLC_MIN(a, b);
        texts[MLC_MIN(a, b)].group_size += texts[MLC_MAX(a, b)].group_size;
    }
}

/* Joins each row to the first that has the same hash. At HASHES, that is the hash of the whole. */
static bool join_by_hash(MlcRun *run, Text *texts, uint32_t count, int hash)
{
    MLC_SCRATCH(scratch, run);
    MlcKeyTable first_rows = {0}; /* the payload is the row, plus one */
    if (!mlc_key_table_reserve(&scratch, &first_rows, count))
        return false;
    bool is_whole = hash == HASHES;
    for (uint32_t row = 0; row < count; row++) {
        if (!mlc_poll_at(run, row))
            return false;
        MlcKeySlot *slot =
            mlc_key_table_add(&first_rows, is_whole ? texts[row].whole : texts[row].smallest[hash]);
        if (slot->payload)
            join(texts, row, slot->payload - 1, is_whole ? count : count / LARGEST_GROUP_ONE_IN);
        else
            slot->payload = row + 1;
    }
    return true;
}

uint64_t *mlc_group_copies(MlcArena *arena, MlcRowStore *store, uint64_t seed)
{
    MLC_SCRATCH(scratch, arena->run);
    uint32_t count = (uint32_t)store->rows.count;
    Text *texts = MLC_NEW(&scratch, Text, count);
    uint64_t *keys = MLC_NEW(arena, uint64_t, count);
    if (!texts || !keys)
        return NULL;
    for (uint32_t row = 0; row < count; row++) {
        if (!mlc_poll(arena->run) || !mlc_read_words(&store->tokens, store->rows.items[row].text))
            return NULL;
        texts[row] = (Text){.leader = row, .group_size = 1};
        hash_text(&store->tokens, mlc_derive_seed(seed, 0), &texts[row]);
    }
    for (int hash = HASHES; hash >= 0; hash--) {
        if (!join_by_hash(arena->run, texts, count, hash))
            return NULL;
    }
    for (uint32_t row = 0; row < count; row++)
        keys[row] = texts[leader_of(texts, row)].whole;
    return keys;
}
