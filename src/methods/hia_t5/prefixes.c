#include "methods/hia_t5/prefixes.h"

#include "base/bits.h"

/* A prior is a product of many shares, and must have a logarithm. */
#define LEAST_PRIOR 1e-12

#define TAKE(tree, type, count)                                                                    \
    ((type *)mlc_pool_take((tree)->arena, &(tree)->pool, (size_t)(count) * sizeof(type)))

bool mlc_plant_prefixes(MlcPrefixTree *tree)
{
    const MlcOutlineHeader *header = &tree->outline->header;
    uint32_t *roots = TAKE(tree, uint32_t, header->root_count);
    if (!roots || !MLC_RESERVE(tree->arena, &tree->counts, header->letter_count))
        return false;
    for (uint32_t term = 0; term < header->root_count; term++)
        roots[term] = term;
    MlcList level = {roots, header->root_count};
    tree->root = (MlcPrefix){
        .letter = MLC_BETWEEN, .level = level, .terms = level, .chance = 1, .slot = MLC_NO_ID};
    return true;
}

/* MLC_END where the prefix has spelt the whole term. */
static uint32_t next_letter(const MlcOutline *outline, const MlcPrefix *prefix, uint32_t term)
{
    MlcList spelling = mlc_list(&outline->spellings, term);
    return prefix->spelt < spelling.count ? spelling.ids[prefix->spelt] : MLC_END;
}

static MlcPrefix *add_choice(MlcPrefix *prefix, uint32_t letter)
{
    MlcPrefix *choice = &prefix->choices[prefix->choice_count++];
    *choice = (MlcPrefix){.parent = prefix,
                          .length = prefix->length + 1,
                          .letter = letter,
                          .written = prefix->written,
                          .chance = 1,
                          .slot = MLC_NO_ID};
    return choice;
}

static float as_prior(double chance)
{
    return (float)MLC_MAX(chance, LEAST_PRIOR);
}

/* What a prefix's terms leave for its separators. */
typedef struct Whole {
    uint32_t term; /* the one that it has spelt in full, or MLC_NO_ID */
    double prior;  /* of that term; or at the root, of there being none */
} Whole;

/*
 * Deals the terms out by their next letters into sorted, which has room for them. A term's prior
 * is the chance that it is the first of them to apply, were they independent.
 */
static Whole add_name_choices(MlcPrefixTree *tree, MlcPrefix *prefix, uint32_t *sorted)
{
    uint32_t *counts = tree->counts.items;
    for (size_t i = 0, start = 0; i < tree->ids.count; i++) {
        MlcPrefix *choice = add_choice(prefix, tree->ids.items[i]);
        choice->level = prefix->level;
        choice->terms.ids = sorted + start;
        choice->spelt = prefix->spelt + 1;
        start += counts[choice->letter];
        counts[choice->letter] = (uint32_t)i;
    }
    Whole whole = {MLC_NO_ID, 0};
    double total = 0, none = 1;
    for (uint32_t i = 0; i < prefix->terms.count; i++) {
        uint32_t term = prefix->terms.ids[i], letter = next_letter(tree->outline, prefix, term);
        double prior = none * tree->outline->terms[term].share;
        total += prior;
        none = MLC_MAX(none - prior, LEAST_PRIOR);
        if (letter == MLC_END) {
            whole = (Whole){term, prior};
            continue;
        }
        MlcPrefix *choice = &prefix->choices[counts[letter]];
        sorted[choice->terms.ids - sorted + choice->terms.count++] = term;
        choice->prior += (float)prior;
    }
    if (!prefix->parent)
        total += whole.prior = none;
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        counts[prefix->choices[i].letter] = 0;
        prefix->choices[i].prior = as_prior(prefix->choices[i].prior / total);
    }
    whole.prior /= total;
    return whole;
}

static bool are_written(const MlcWritten *written, MlcList ascending)
{
    uint32_t left = ascending.count;
    for (; written && left > 0; written = written->previous)
        left -= written->term == ascending.ids[left - 1];
    return left == 0;
}

/* The children, with all their parents written, of the terms of the level that written ends. */
static bool list_next_level(MlcPrefixTree *tree, const MlcPrefix *prefix, const MlcWritten *written,
                            MlcList *level)
{
    const MlcOutline *outline = tree->outline;
    const MlcPrefix *start = prefix;
    while (start->letter != MLC_BETWEEN)
        start = start->parent;
    size_t most = 0;
    for (const MlcWritten *parent = written; parent != start->written; parent = parent->previous)
        most += outline->terms[parent->term].child_count;
    uint32_t *terms = TAKE(tree, uint32_t, most + 1);
    if (!terms)
        return false;
    size_t first = most;
    for (const MlcWritten *parent = written; parent != start->written; parent = parent->previous) {
        const MlcOutlineTerm *above = &outline->terms[parent->term];
        for (uint32_t term = above->first_child + above->child_count; term > above->first_child;) {
            if (!mlc_poll_at(tree->arena->ctx, --term))
                return false;
            if (are_written(written, mlc_parents(&outline->hierarchy, term)))
                terms[--first] = term;
        }
    }
    *level = (MlcList){terms + first, (uint32_t)(most - first)};
    return true;
}

static MlcList terms_after(MlcList level, uint32_t term)
{
    while (level.count > 0 && level.ids[0] <= term)
        level = (MlcList){level.ids + 1, level.count - 1};
    return level;
}

/*
 * How many of a level's remaining terms there are up to the last child of the first parent that
 * still needs one; or 0 if none does. The last term written has given its own parent a child.
 */
static uint32_t count_due_terms(const MlcOutline *outline, MlcList level, uint32_t last_written)
{
    for (uint32_t i = 0; i < level.count; i++) {
        MlcList parents = mlc_parents(&outline->hierarchy, level.ids[i]);
        const MlcOutlineTerm *parent = parents.count ? &outline->terms[parents.ids[0]] : NULL;
        if (parent && parent->needs_child && parent->first_child > last_written)
            return i + parent->child_count;
    }
    return 0;
}

/*
 * Adds a separator after which one of the level's terms follows. Returns the prior that it leaves
 * for the separators after it, which is 0 only where a term must follow.
 */
static double add_separator(const MlcOutline *outline, MlcPrefix *prefix, uint32_t letter,
                            const MlcWritten *written, MlcList level, double prior)
{
    if (prior == 0 || level.count == 0 || prefix->length >= outline->header.length_limit)
        return prior;
    uint32_t due = count_due_terms(outline, level, written->term);
    double none = due ? 0 : 1;
    for (uint32_t i = 0; !due && i < level.count; i++)
        none = MLC_MAX(none * (1 - outline->terms[level.ids[i]].share), LEAST_PRIOR);
    MlcPrefix *choice = add_choice(prefix, letter);
    choice->written = written;
    choice->level = level;
    choice->terms = (MlcList){level.ids, due ? due : level.count};
    choice->prior = as_prior(prior * (1 - none));
    return prior * none;
}

static void add_end(MlcPrefix *prefix, const MlcWritten *written, double prior)
{
    MlcPrefix *end = add_choice(prefix, MLC_END);
    end->written = written;
    end->prior = as_prior(prior);
}

static bool add_separators(MlcPrefixTree *tree, MlcPrefix *prefix, Whole whole)
{
    MlcWritten *written = TAKE(tree, MlcWritten, 1);
    MlcList next_level;
    if (!written)
        return false;
    *written = (MlcWritten){prefix->written, whole.term};
    if (!list_next_level(tree, prefix, written, &next_level))
        return false;
    double prior = add_separator(tree->outline, prefix, MLC_WITHIN, written,
                                 terms_after(prefix->level, whole.term), whole.prior);
    prior = add_separator(tree->outline, prefix, MLC_BETWEEN, written, next_level, prior);
    if (prior > 0)
        add_end(prefix, written, prior);
    return true;
}

bool mlc_expand_prefix(MlcPrefixTree *tree, MlcPrefix *prefix)
{
    if (prefix->choices || prefix->letter == MLC_END)
        return true;
    MlcIds *letters = &tree->ids;
    uint32_t *sorted = TAKE(tree, uint32_t, prefix->terms.count);
    if (!sorted || !mlc_poll(tree->arena->ctx) ||
        !MLC_RESERVE(tree->arena, letters, tree->outline->header.letter_count))
        return false;
    letters->count = 0;
    for (uint32_t i = 0; i < prefix->terms.count; i++) {
        uint32_t letter = next_letter(tree->outline, prefix, prefix->terms.ids[i]);
        if (letter != MLC_END && tree->counts.items[letter]++ == 0)
            letters->items[letters->count++] = letter;
    }
    prefix->choices = TAKE(tree, MlcPrefix, letters->count + MLC_SEPARATOR_COUNT);
    if (!prefix->choices)
        return false;
    Whole whole = add_name_choices(tree, prefix, sorted);
    if (!prefix->parent)
        add_end(prefix, NULL, whole.prior);
    return whole.term == MLC_NO_ID || add_separators(tree, prefix, whole);
}

MlcPrefix *mlc_follow_forced(MlcPrefixTree *tree, MlcPrefix *prefix)
{
    while (mlc_expand_prefix(tree, prefix)) {
        if (prefix->choice_count != 1)
            return prefix;
        prefix = prefix->choices;
    }
    return NULL;
}

MlcPrefix *mlc_choice_of(const MlcPrefix *prefix, uint32_t letter)
{
    /* The separators come last. */
    for (uint32_t i = prefix->choice_count; i-- > 0;) {
        if (prefix->choices[i].letter == letter)
            return &prefix->choices[i];
    }
    return NULL;
}

void mlc_open_ancestors(const MlcOutline *outline, bool *is_open)
{
    for (uint32_t term = outline->header.term_count; term-- > 0;) {
        MlcList parents = mlc_parents(&outline->hierarchy, term);
        for (uint32_t i = 0; is_open[term] && i < parents.count; i++)
            is_open[parents.ids[i]] = true;
    }
}

bool mlc_is_open_choice(const MlcPrefix *choice, const bool *is_open)
{
    if (choice->letter < MLC_SEPARATOR_COUNT && choice->written && !is_open[choice->written->term])
        return false;
    for (uint32_t i = 0; i < choice->terms.count; i++) {
        if (is_open[choice->terms.ids[i]])
            return true;
    }
    return choice->letter == MLC_END;
}
