#include "model/rerank/learnt_texts.h"

#include <math.h>
#include <stdlib.h>

#include "base/order.h"

/* The model's own answer weighs as much as this many rows of the text. */
#define MODEL_ROWS 2

/* Only this many of a text's commonest labels are kept. */
#define MOST_ANSWERS 100

/* In a prefix such as "Re:" or "[Ticket 4711]". */
#define MOST_PREFIX_WORDS 4

#define WHOLE 65535.0

typedef MLC_VECTOR(MlcSortItem) SortItems;
typedef MLC_VECTOR(MlcLabelFraction) Fractions;

typedef struct Counter {
    MlcArena *arena, *scratch;
    const MlcRowStore *store;
    const MlcLabelSpace *space;
    double *weights; /* by label; all zero between texts */
    MlcCandidates answers;
    Fractions fractions;
} Counter;

static uint32_t short_hash(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

/* Sums the weights of one text's rows by label, and lists those labels in answers. */
static bool count_answers(Counter *counter, const MlcSortItem *rows, size_t count, double *total)
{
    counter->answers.count = 0;
    *total = 0;
    for (size_t i = 0; i < count; i++) {
        MlcList labels = mlc_stored_labels(counter->store, rows[i].payload);
        double weight = counter->store->rows.items[rows[i].payload].weight;
        *total += weight;
        for (uint32_t j = 0; j < labels.count; j++) {
            uint32_t label = counter->space->renumbered[labels.ids[j]];
            if (counter->weights[label] == 0 &&
                !MLC_PUSH(counter->scratch, &counter->answers, (MlcCandidate){.id = label}))
                return false;
            counter->weights[label] += weight;
        }
        if (!mlc_poll_at(counter->arena->ctx, i))
            return false;
    }
    return true;
}

static bool add_fractions(Counter *counter, const MlcSortItem *rows, size_t count)
{
    MlcCandidates *answers = &counter->answers;
    double total, rest = MODEL_ROWS / ((double)count + MODEL_ROWS);
    bool conflict = false;
    if (!count_answers(counter, rows, count, &total))
        return false;
    for (size_t i = 0; i < answers->count; i++) {
        double *weight = &counter->weights[answers->items[i].id];
        conflict |= *weight < total;
        answers->items[i].log_score = (float)log(*weight / total);
        *weight = 0;
    }
    if (!conflict)
        return true;
    mlc_sort_candidates(answers->items, answers->count);
    for (size_t i = 0; i < MLC_MIN(answers->count, MOST_ANSWERS); i++) {
        MlcLabelFraction fraction = {rows[0].minor, answers->items[i].id,
                                     (uint16_t)(WHOLE * (1 - rest) * mlc_score(answers->items[i])),
                                     (uint16_t)ceil(WHOLE * rest)};
        if (!MLC_PUSH(counter->arena, &counter->fractions, fraction))
            return false;
    }
    return true;
}

/* rows holds each learnt row's exact key, ascending. */
static bool list_fractions(Counter *counter, const SortItems *rows, MlcLearntTexts *learnt)
{
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        while (end < rows->count && rows->items[end].minor == rows->items[first].minor)
            end++;
        if (end - first > 1 && !add_fractions(counter, rows->items + first, end - first))
            return false;
    }
    learnt->fractions = counter->fractions.items;
    learnt->fraction_count = counter->fractions.count;
    return true;
}

/* It adds the other key of each row to keys, which has room for them. */
static bool list_hashes(const Counter *counter, const MlcNearDuplicates *duplicates,
                        SortItems *keys, MlcLearntTexts *learnt)
{
    for (size_t i = 0, rows = keys->count; i < rows; i++) {
        MlcTextKeys own = duplicates->keys[keys->items[i].payload];
        if (own.without_numbers != own.exact)
            keys->items[keys->count++] = (MlcSortItem){.minor = own.without_numbers};
    }
    uint32_t *hashes = MLC_NEW(counter->arena, uint32_t, keys->count);
    if (!hashes || !mlc_sort_items(counter->arena->ctx, keys->items, keys->count))
        return false;
    learnt->hashes = hashes;
    for (size_t i = 0; i < keys->count; i++) {
        uint32_t hash = short_hash(keys->items[i].minor);
        if (learnt->hash_count == 0 || hashes[learnt->hash_count - 1] != hash)
            hashes[learnt->hash_count++] = hash;
    }
    return true;
}

bool mlc_list_learnt_texts(MlcArena *arena, const MlcRowStore *store,
                           const MlcNearDuplicates *duplicates, const MlcLabelSpace *space,
                           MlcLearntTexts *learnt)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Counter counter = {.arena = arena,
                       .scratch = &scratch,
                       .store = store,
                       .space = space,
                       .weights = MLC_NEW(&scratch, double, space->dictionary.count)};
    SortItems rows = {0};
    *learnt = (MlcLearntTexts){0};
    if (!MLC_RESERVE(&scratch, &rows, 2 * store->rows.count))
        return false;
    for (uint32_t row = 0; row < mlc_given_rows(store); row++) {
        if (mlc_is_learnt(&store->rows.items[row], MLC_NO_FOLD))
            rows.items[rows.count++] = (MlcSortItem){duplicates->keys[row].exact, 0, row};
    }
    return counter.weights && mlc_sort_items(arena->ctx, rows.items, rows.count) &&
           list_fractions(&counter, &rows, learnt) &&
           list_hashes(&counter, duplicates, &rows, learnt);
}

bool mlc_write_learnt_texts(MlcImageWriter *writer, const MlcLearntTexts *learnt)
{
    return mlc_add_section(writer, "learnt.texts", 0, learnt->hashes,
                           learnt->hash_count * sizeof(uint32_t)) &&
           mlc_add_section(writer, "learnt.answers", 0, learnt->fractions,
                           learnt->fraction_count * sizeof(MlcLabelFraction)) &&
           mlc_add_section(writer, "learnt.examples", 0, learnt->examples,
                           learnt->example_count * sizeof(uint64_t));
}

/* The order needs no check: out of it, a text would only be missed. */
bool mlc_read_learnt_texts(const MlcImageReader *reader, uint32_t label_count,
                           MlcLearntTexts *learnt)
{
    if (!mlc_has_section(reader, "learnt.texts"))
        return true;
    learnt->hashes =
        mlc_read_array(reader, "learnt.texts", 0, sizeof(uint32_t), &learnt->hash_count);
    learnt->fractions = mlc_read_array(reader, "learnt.answers", 0, sizeof(MlcLabelFraction),
                                       &learnt->fraction_count);
    learnt->examples =
        mlc_read_array(reader, "learnt.examples", 0, sizeof(uint64_t), &learnt->example_count);
    if (!learnt->hashes || !learnt->fractions || !learnt->examples)
        return false;
    bool is_valid = true;
    for (size_t i = 0; reader->untrusted && i < learnt->fraction_count; i++)
        is_valid &= learnt->fractions[i].label < label_count && learnt->fractions[i].rest > 0;
    return is_valid || MLC_DAMAGED(reader->ctx, "learnt.answers");
}

static bool has_words(const MlcLearntTexts *learnt, const MlcTokens *words)
{
    MlcTextKeys keys = mlc_text_keys(words);
    uint32_t hashes[] = {short_hash(keys.exact), short_hash(keys.without_numbers)};
    bool found = false;
    for (size_t i = 0; learnt->hash_count > 0 && i < MLC_COUNT_OF(hashes); i++)
        found |= bsearch(&hashes[i], learnt->hashes, learnt->hash_count, sizeof(uint32_t),
                         mlc_compare_u32) != NULL;
    return found;
}

bool mlc_has_learnt(const MlcLearntTexts *learnt, MlcText text, const MlcTokens *words)
{
    const MlcToken *word = words->list.items;
    bool found = has_words(learnt, words);
    for (size_t skipped = 1; skipped <= MOST_PREFIX_WORDS && 2 * skipped < words->list.count;
         skipped++) {
        size_t from = word[skipped - 1].end, to = MLC_MAX(word[skipped].start, from);
        MlcTokens rest = *words;
        rest.list.items += skipped;
        rest.list.count -= skipped;
        if (memchr(text.bytes + from, ':', to - from) || memchr(text.bytes + from, ']', to - from))
            found |= has_words(learnt, &rest);
    }
    return found;
}

bool mlc_has_learnt_example(const MlcLearntTexts *learnt, uint64_t hash)
{
    return learnt->example_count > 0 && bsearch(&hash, learnt->examples, learnt->example_count,
                                                sizeof(hash), mlc_compare_u64) != NULL;
}

static void add_fraction(const MlcLabelFraction *fraction, MlcCandidates *labels)
{
    size_t at = 0;
    while (at < labels->count && labels->items[at].id != fraction->label)
        at++;
    if (at == labels->count)
        labels->items[labels->count++] = (MlcCandidate){fraction->label, MLC_LOWEST_LOG_SCORE};
    double score = mlc_score(labels->items[at]) + fraction->fraction / WHOLE;
    if (fraction->fraction > 0)
        labels->items[at].log_score = (float)log(fmin(score, 1 - 1 / WHOLE));
}

bool mlc_weigh_in_answers(MlcArena *arena, const MlcLearntTexts *learnt, const MlcTokens *words,
                          MlcCandidates *labels)
{
    if (learnt->fraction_count == 0)
        return true;
    uint64_t key = mlc_exact_key(words);
    size_t first = 0;
    for (size_t left = learnt->fraction_count; left > 1; left -= left / 2)
        first += learnt->fractions[first + left / 2 - 1].text < key ? left / 2 : 0;
    if (learnt->fractions[first].text != key)
        return true;
    if (!MLC_RESERVE(arena, labels, labels->count + MOST_ANSWERS))
        return false;
    float log_rest = (float)log(learnt->fractions[first].rest / WHOLE);
    for (size_t i = 0; i < labels->count; i++)
        labels->items[i].log_score += log_rest;
    size_t end = MLC_MIN(learnt->fraction_count, first + MOST_ANSWERS);
    for (size_t i = first; i < end && learnt->fractions[i].text == key; i++) {
        if (!mlc_poll(arena->ctx))
            return false;
        add_fraction(&learnt->fractions[i], labels);
    }
    mlc_sort_candidates(labels->items, labels->count);
    return true;
}
