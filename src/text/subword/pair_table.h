/*
 * A stored hash table whose keys are pairs of numbers. It holds the edges of a tokenizer's tries,
 * and BPE's merges. A search looks at a bounded number of slots, whatever the table holds.
 */
#ifndef MLC_TEXT_SUBWORD_PAIR_TABLE_H
#define MLC_TEXT_SUBWORD_PAIR_TABLE_H

#include "base/bits.h"
#include "base/image.h"
#include "base/key_table.h"

#define MLC_PAIR_PROBES 128

typedef struct MlcPair {
    uint32_t left, right; /* a node and a character, or two tokens */
    uint32_t number;      /* the node that they lead to, or the merge's rank; 0 in an empty slot */
    uint32_t id;          /* the token that they make; MLC_NO_ID inside a trie */
} MlcPair;

typedef struct MlcPairTable {
    const MlcPair *slots; /* [homes + MLC_PAIR_PROBES], so that no search wraps round */
    uint32_t homes;
} MlcPairTable;

static inline uint64_t mlc_pair_key(uint32_t left, uint32_t right)
{
    return (uint64_t)left << 32 | right;
}

static inline uint32_t mlc_pair_home(uint32_t left, uint32_t right, uint32_t homes)
{
    return mlc_scale32((uint32_t)(mlc_mix(mlc_pair_key(left, right)) >> 32), homes);
}

/* NULL if there is none. */
static inline const MlcPair *mlc_find_pair(const MlcPairTable *table, uint32_t left, uint32_t right)
{
    const MlcPair *slot = table->slots + mlc_pair_home(left, right, table->homes);
    for (const MlcPair *end = slot + MLC_PAIR_PROBES; slot < end && slot->number; slot++) {
        if (slot->left == left && slot->right == right)
            return slot;
    }
    return NULL;
}

/* Start it zeroed. */
typedef struct MlcPairBuilder {
    MlcKeyTable places;
    MLC_VECTOR(MlcPair) pairs;
} MlcPairBuilder;

/* The pair, until the next call. A new one has no id, and the number 0, which must be changed. */
MlcPair *mlc_add_pair(MlcArena *arena, MlcPairBuilder *builder, uint32_t left, uint32_t right);

bool mlc_write_pairs(MlcImageWriter *writer, const char *name, const MlcPairBuilder *builder);

/* Each id must be below id_limit, or be MLC_NO_ID. */
bool mlc_read_pairs(const MlcImageReader *reader, const char *name, uint32_t id_limit,
                    MlcPairTable *table);

#endif
