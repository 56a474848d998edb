#include "text/subword/subword_models.h"

#include <math.h>

#include "base/top.h"

#define NO_SYMBOL UINT32_MAX

/* Longest first. A word with any part that does not match is unknown as a whole. */
static bool cut_wordpiece(const MlcSubwords *subwords, MlcChars word, MlcTokens *tokens)
{
    size_t first = tokens->list.count, at = 0;
    while (at < word.count && word.count <= subwords->rules->max_word_chars) {
        uint32_t id, root = at == 0 ? MLC_ROOT_VOCABULARY : subwords->rules->continuation;
        size_t length =
            mlc_longest_subword(subwords, root, mlc_chars_between(word, at, word.count), &id);
        if (length == 0)
            break;
        if (!mlc_poll_at(tokens->arena->ctx, tokens->list.count) ||
            !mlc_push_subword(tokens, id, mlc_chars_between(word, at, at + length)))
            return false;
        at += length;
    }
    if (at == word.count)
        return true;
    tokens->list.count = first;
    return mlc_push_subword(tokens, subwords->unknown_id, word);
}

/* Merges wait in a heap, by rank and then by place, so a word takes n log n steps. */
typedef struct Merging {
    const MlcPairTable *merges;
    MlcSymbol *symbols;
    MlcCandidates *queue;
} Merging;

/* A float holds every rank exactly, since a file has fewer than 2^24 merges. */
static float priority_of(const MlcPair *merge)
{
    return -(float)merge->number;
}

static void offer_merge(Merging *merging, uint32_t place)
{
    MlcSymbol *symbol = &merging->symbols[place];
    symbol->merge = NULL;
    if (symbol->next == NO_SYMBOL)
        return;
    const MlcPair *merge =
        mlc_find_pair(merging->merges, symbol->id, merging->symbols[symbol->next].id);
    if (merge && merge->id != MLC_NO_ID) {
        symbol->merge = merge;
        mlc_heap_push(merging->queue, (MlcCandidate){place, priority_of(merge)});
    }
}

/* An entry is stale if one of its two symbols has merged since it was queued. */
static void apply_merge(Merging *merging, MlcCandidate entry)
{
    uint32_t place = entry.id;
    MlcSymbol *left = &merging->symbols[place];
    if (!left->merge || priority_of(left->merge) != entry.log_score)
        return;
    MlcSymbol *right = &merging->symbols[left->next];
    left->id = left->merge->id;
    left->end = right->end;
    left->next = right->next;
    right->merge = NULL;
    if (left->next != NO_SYMBOL)
        merging->symbols[left->next].previous = place;
    if (left->previous != NO_SYMBOL)
        offer_merge(merging, left->previous);
    offer_merge(merging, place);
}

static bool spell_in_bytes(const MlcSubwords *subwords, MlcChars word, MlcArena *arena,
                           MlcModelBuffers *buffers)
{
    buffers->symbols.count = 0;
    for (const MlcChar *c = word.items; c < word.items + word.count; c++) {
        uint8_t bytes[4];
        for (size_t i = 0, width = mlc_encode_char(c->code, bytes); i < width; i++) {
            uint32_t id = subwords->rules->byte_ids[bytes[i]];
            uint32_t place = (uint32_t)buffers->symbols.count;
            MlcSymbol symbol = {id,        c->start, c->end, place ? place - 1 : NO_SYMBOL,
                                place + 1, NULL};
            if (id != MLC_NO_ID && !MLC_PUSH(arena, &buffers->symbols, symbol))
                return false;
        }
    }
    if (buffers->symbols.count > 0)
        buffers->symbols.items[buffers->symbols.count - 1].next = NO_SYMBOL;
    return true;
}

static bool cut_byte_pairs(const MlcSubwords *subwords, MlcChars word, MlcModelBuffers *buffers,
                           MlcTokens *tokens)
{
    MlcArena *arena = tokens->arena;
    /* Each merge takes one entry from the queue, and adds at most two. */
    if (!spell_in_bytes(subwords, word, arena, buffers) ||
        !MLC_RESERVE(arena, &buffers->queue, 2 * buffers->symbols.count))
        return false;
    size_t count = buffers->symbols.count;
    Merging merging = {&subwords->merges, buffers->symbols.items, &buffers->queue};
    buffers->queue.count = 0;
    for (uint32_t place = 0; place < count; place++) {
        if (!mlc_poll_at(arena->ctx, place))
            return false;
        offer_merge(&merging, place);
    }
    for (size_t step = 0; buffers->queue.count > 0; step++) {
        if (!mlc_poll_at(arena->ctx, step))
            return false;
        apply_merge(&merging, mlc_heap_pop(&buffers->queue));
    }
    for (uint32_t place = 0; place < count; place = merging.symbols[place].next) {
        const MlcSymbol *symbol = &merging.symbols[place];
        MlcToken token = {.id = symbol->id, .start = symbol->start, .end = symbol->end};
        if (!MLC_PUSH(arena, &tokens->list, token))
            return false;
    }
    return true;
}

/* Of equal paths, the one whose last token is longest stays. */
static inline void offer_path(MlcPathEnd *start, uint32_t length, uint32_t id, double score)
{
    if (start->score + score > start[length].score)
        start[length] = (MlcPathEnd){start->score + score, id, length};
}

static void extend_paths(const MlcSubwords *subwords, MlcChars rest, MlcPathEnd *start)
{
    bool knows_first = false;
    uint32_t node = MLC_ROOT_VOCABULARY;
    for (uint32_t i = 0; i < MLC_MIN(rest.count, MLC_MAX_SUBWORD_BYTES); i++) {
        const MlcPair *edge = mlc_find_pair(&subwords->trie, node, rest.items[i].code);
        if (!edge)
            break;
        node = edge->number;
        if (edge->id != MLC_NO_ID) {
            offer_path(start, i + 1, edge->id, subwords->scores[edge->id]);
            knows_first |= i == 0;
        }
    }
    if (!knows_first)
        offer_path(start, 1, subwords->unknown_id, subwords->rules->unknown_score);
}

static void reverse(MlcToken *tokens, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        MlcToken swapped = tokens[i];
        tokens[i] = tokens[count - 1 - i];
        tokens[count - 1 - i] = swapped;
    }
}

/* Viterbi. Unknown characters that are neighbours make one token. */
static bool cut_unigram(const MlcSubwords *subwords, MlcChars word, MlcModelBuffers *buffers,
                        MlcTokens *tokens)
{
    if (!MLC_RESERVE(tokens->arena, &buffers->ends, word.count + 1))
        return false;
    MlcPathEnd *ends = buffers->ends.items;
    ends[0] = (MlcPathEnd){.id = MLC_NO_ID};
    for (size_t at = 1; at <= word.count; at++)
        ends[at].score = -INFINITY;
    for (size_t at = 0; at < word.count; at++) {
        if (!mlc_poll_at(tokens->arena->ctx, at))
            return false;
        extend_paths(subwords, mlc_chars_between(word, at, word.count), &ends[at]);
    }
    size_t first = tokens->list.count;
    for (size_t end = word.count, start; end > 0; end = start) {
        uint32_t id = ends[end].id;
        start = end - ends[end].length;
        while (id == subwords->unknown_id && ends[start].id == id)
            start -= ends[start].length;
        if (!mlc_push_subword(tokens, id, mlc_chars_between(word, start, end)))
            return false;
    }
    reverse(tokens->list.items + first, tokens->list.count - first);
    return true;
}

bool mlc_cut_word(const MlcSubwords *subwords, MlcChars word, MlcModelBuffers *buffers,
                  MlcTokens *tokens)
{
    if (subwords->rules->model == MLC_WORDPIECE)
        return cut_wordpiece(subwords, word, tokens);
    if (subwords->rules->model == MLC_BYTE_PAIRS)
        return cut_byte_pairs(subwords, word, buffers, tokens);
    return cut_unigram(subwords, word, buffers, tokens);
}
