#include "methods/hia_t5/prefixes.h"

#include "base/bits.h"

/* A prior is a product of many frequencies, and must have a logarithm. */
#define LEAST_PRIOR 1e-12

#define TAKE(tree, type, count)                                                                    \
    ((type *)mlc_pool_take((tree)->arena, &(tree)->pool, (size_t)(count) * sizeof(type)))

bool mlc_start_prefix_tree(MlcPrefixTree *tree)
{
    const MlcGrammarHeader *header = &tree->grammar->header;
    uint32_t *roots = TAKE(tree, uint32_t, header->root_count);
    if (!roots || !MLC_RESERVE(tree->arena, &tree->counts, header->symbol_count))
        return false;
    for (uint32_t node = 0; node < header->root_count; node++)
        roots[node] = node;
    MlcList level = {roots, header->root_count};
    tree->root = (MlcPrefix){
        .symbol = MLC_NEXT_LEVEL, .level = level, .nodes = level, .prob = 1, .slot = MLC_NO_ID};
    return true;
}

/* MLC_END where the prefix has matched the whole node. */
static uint32_t next_symbol(const MlcGrammar *grammar, const MlcPrefix *prefix, uint32_t node)
{
    MlcList label_tokens = mlc_list(&grammar->token_lists, node);
    return prefix->matched < label_tokens.count ? label_tokens.ids[prefix->matched] : MLC_END;
}

static MlcPrefix *add_choice(MlcPrefix *prefix, uint32_t symbol)
{
    MlcPrefix *choice = &prefix->choices[prefix->choice_count++];
    *choice = (MlcPrefix){.parent = prefix,
                          .length = prefix->length + 1,
                          .symbol = symbol,
                          .written = prefix->written,
                          .prob = 1,
                          .slot = MLC_NO_ID};
    return choice;
}

static float as_prior(double prob)
{
    return (float)MLC_MAX(prob, LEAST_PRIOR);
}

/* What a prefix's nodes leave for its separators. */
typedef struct Whole {
    uint32_t node; /* the one that it has matched in full, or MLC_NO_ID */
    double prior;  /* of that node; or at the root, of there being none */
} Whole;

/*
 * Groups the nodes by their next symbols into sorted, which has room for them. A node's prior
 * is the probability that it is the first of them to apply, were they independent.
 */
static Whole add_name_choices(MlcPrefixTree *tree, MlcPrefix *prefix, uint32_t *sorted)
{
    uint32_t *counts = tree->counts.items;
    for (size_t i = 0, start = 0; i < tree->ids.count; i++) {
        MlcPrefix *choice = add_choice(prefix, tree->ids.items[i]);
        choice->level = prefix->level;
        choice->nodes.ids = sorted + start;
        choice->matched = prefix->matched + 1;
        start += counts[choice->symbol];
        counts[choice->symbol] = (uint32_t)i;
    }
    Whole whole = {MLC_NO_ID, 0};
    double total = 0, none = 1;
    for (uint32_t i = 0; i < prefix->nodes.count; i++) {
        uint32_t node = prefix->nodes.ids[i], symbol = next_symbol(tree->grammar, prefix, node);
        double prior = none * tree->grammar->nodes[node].frequency;
        total += prior;
        none = MLC_MAX(none - prior, LEAST_PRIOR);
        if (symbol == MLC_END) {
            whole = (Whole){node, prior};
            continue;
        }
        MlcPrefix *choice = &prefix->choices[counts[symbol]];
        sorted[choice->nodes.ids - sorted + choice->nodes.count++] = node;
        choice->prior += (float)prior;
    }
    if (!prefix->parent)
        total += whole.prior = none;
    for (uint32_t i = 0; i < prefix->choice_count; i++) {
        counts[prefix->choices[i].symbol] = 0;
        prefix->choices[i].prior = as_prior(prefix->choices[i].prior / total);
    }
    whole.prior /= total;
    return whole;
}

static bool are_written(const MlcWritten *written, MlcList ascending)
{
    uint32_t left = ascending.count;
    for (; written && left > 0; written = written->previous)
        left -= written->node == ascending.ids[left - 1];
    return left == 0;
}

/* The children, with all their parents written, of the nodes of the level that written ends. */
static bool list_next_level(MlcPrefixTree *tree, const MlcPrefix *prefix, const MlcWritten *written,
                            MlcList *level)
{
    const MlcGrammar *grammar = tree->grammar;
    const MlcPrefix *start = prefix;
    while (start->symbol != MLC_NEXT_LEVEL)
        start = start->parent;
    size_t most = 0;
    for (const MlcWritten *parent = written; parent != start->written; parent = parent->previous)
        most += grammar->nodes[parent->node].child_count;
    uint32_t *nodes = TAKE(tree, uint32_t, most + 1);
    if (!nodes)
        return false;
    size_t first = most;
    for (const MlcWritten *parent = written; parent != start->written; parent = parent->previous) {
        const MlcTargetNode *above = &grammar->nodes[parent->node];
        for (uint32_t node = above->first_child + above->child_count; node > above->first_child;) {
            if (!mlc_poll_at(tree->arena->ctx, --node))
                return false;
            if (are_written(written, mlc_parents(&grammar->hierarchy, node)))
                nodes[--first] = node;
        }
    }
    *level = (MlcList){nodes + first, (uint32_t)(most - first)};
    return true;
}

static MlcList nodes_after(MlcList level, uint32_t node)
{
    while (level.count > 0 && level.ids[0] <= node)
        level = (MlcList){level.ids + 1, level.count - 1};
    return level;
}

/*
 * How many of a level's remaining nodes there are up to the last child of the first parent that
 * still needs one; or 0 if none does. The last node written has given its own parent a child.
 */
static uint32_t count_due_nodes(const MlcGrammar *grammar, MlcList level, uint32_t last_written)
{
    for (uint32_t i = 0; i < level.count; i++) {
        MlcList parents = mlc_parents(&grammar->hierarchy, level.ids[i]);
        const MlcTargetNode *parent = parents.count ? &grammar->nodes[parents.ids[0]] : NULL;
        if (parent && parent->needs_child && parent->first_child > last_written)
            return i + parent->child_count;
    }
    return 0;
}

/*
 * Adds a separator after which one of the level's nodes follows. Returns the prior that it leaves
 * for the separators after it, which is 0 only where a node must follow.
 */
static double add_separator(const MlcGrammar *grammar, MlcPrefix *prefix, uint32_t symbol,
                            const MlcWritten *written, MlcList level, double prior)
{
    if (prior == 0 || level.count == 0 || prefix->length >= grammar->header.length_limit)
        return prior;
    uint32_t due = count_due_nodes(grammar, level, written->node);
    double none = due ? 0 : 1;
    for (uint32_t i = 0; !due && i < level.count; i++)
        none = MLC_MAX(none * (1 - grammar->nodes[level.ids[i]].frequency), LEAST_PRIOR);
    MlcPrefix *choice = add_choice(prefix, symbol);
    choice->written = written;
    choice->level = level;
    choice->nodes = (MlcList){level.ids, due ? due : level.count};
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
    *written = (MlcWritten){prefix->written, whole.node};
    if (!list_next_level(tree, prefix, written, &next_level))
        return false;
    double prior = add_separator(tree->grammar, prefix, MLC_SAME_LEVEL, written,
                                 nodes_after(prefix->level, whole.node), whole.prior);
    prior = add_separator(tree->grammar, prefix, MLC_NEXT_LEVEL, written, next_level, prior);
    if (prior > 0)
        add_end(prefix, written, prior);
    return true;
}

bool mlc_expand_prefix(MlcPrefixTree *tree, MlcPrefix *prefix)
{
    if (prefix->choices || prefix->symbol == MLC_END)
        return true;
    MlcIds *symbols = &tree->ids;
    uint32_t *sorted = TAKE(tree, uint32_t, prefix->nodes.count);
    if (!sorted || !mlc_poll(tree->arena->ctx) ||
        !MLC_RESERVE(tree->arena, symbols, tree->grammar->header.symbol_count))
        return false;
    symbols->count = 0;
    for (uint32_t i = 0; i < prefix->nodes.count; i++) {
        uint32_t symbol = next_symbol(tree->grammar, prefix, prefix->nodes.ids[i]);
        if (symbol != MLC_END && tree->counts.items[symbol]++ == 0)
            symbols->items[symbols->count++] = symbol;
    }
    prefix->choices = TAKE(tree, MlcPrefix, symbols->count + MLC_SEPARATOR_COUNT);
    if (!prefix->choices)
        return false;
    Whole whole = add_name_choices(tree, prefix, sorted);
    if (!prefix->parent)
        add_end(prefix, NULL, whole.prior);
    return whole.node == MLC_NO_ID || add_separators(tree, prefix, whole);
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

MlcPrefix *mlc_choice_of(const MlcPrefix *prefix, uint32_t symbol)
{
    /* The separators come last. */
    for (uint32_t i = prefix->choice_count; i-- > 0;) {
        if (prefix->choices[i].symbol == symbol)
            return &prefix->choices[i];
    }
    return NULL;
}

void mlc_allow_ancestors(const MlcGrammar *grammar, bool *is_allowed)
{
    for (uint32_t node = grammar->header.node_count; node-- > 0;) {
        MlcList parents = mlc_parents(&grammar->hierarchy, node);
        for (uint32_t i = 0; is_allowed[node] && i < parents.count; i++)
            is_allowed[parents.ids[i]] = true;
    }
}

bool mlc_is_allowed_choice(const MlcPrefix *choice, const bool *is_allowed)
{
    if (choice->symbol < MLC_SEPARATOR_COUNT && choice->written &&
        !is_allowed[choice->written->node])
        return false;
    for (uint32_t i = 0; i < choice->nodes.count; i++) {
        if (is_allowed[choice->nodes.ids[i]])
            return true;
    }
    return choice->symbol == MLC_END;
}
