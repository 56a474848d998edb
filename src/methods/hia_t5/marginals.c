#include "methods/hia_t5/marginals.h"

#include <math.h>

bool mlc_start_marginals(MlcMarginals *marginals)
{
    size_t count = marginals->grammar->header.node_count;
    if (!MLC_RESERVE(marginals->arena, &marginals->nodes, count))
        return false;
    memset(marginals->nodes.items, 0, count * sizeof(MlcMarginal));
    return true;
}

static bool list_side_branch(MlcPrefixTree *tree, MlcPrefix *separator, MlcPrefixes *branches)
{
    if (!separator || separator->nodes.count == 1)
        return true;
    MlcPrefix *branch = mlc_follow_forced(tree, separator);
    return branch && mlc_list_prefix(tree->arena, branches, branch);
}

bool mlc_list_side_branches(MlcPrefixTree *tree, const MlcPrefix *end, MlcPrefixes *branches)
{
    if (!list_side_branch(tree, mlc_choice_of(end->parent, MLC_NEXT_LEVEL), branches))
        return false;
    for (const MlcPrefix *prefix = end; prefix->parent; prefix = prefix->parent) {
        if ((prefix->symbol == MLC_END || prefix->symbol == MLC_NEXT_LEVEL) &&
            !list_side_branch(tree, mlc_choice_of(prefix->parent, MLC_SAME_LEVEL), branches))
            return false;
    }
    return true;
}

static bool is_on_path(const MlcMarginals *marginals, const MlcPrefix *prefix)
{
    return prefix->length < marginals->path.count &&
           marginals->path.items[prefix->length] == prefix;
}

static void split_by_frequency(MlcMarginals *marginals, MlcList nodes, double mass)
{
    const MlcTargetNode *all = marginals->grammar->nodes;
    double total = 0;
    for (uint32_t i = 0; i < nodes.count; i++)
        total += all[nodes.ids[i]].frequency;
    for (uint32_t i = 0; i < nodes.count; i++)
        marginals->nodes.items[nodes.ids[i]].next += mass * all[nodes.ids[i]].frequency / total;
}

/* Divides the probability that a name follows a separator among the nodes that may have it. */
static void spread(MlcMarginals *marginals, const MlcPrefix *prefix, double mass)
{
    while (prefix && (prefix->nodes.count > 1 || !prefix->parent)) {
        const MlcPrefix *followed = NULL;
        for (uint32_t i = 0; i < prefix->choice_count; i++) {
            const MlcPrefix *choice = &prefix->choices[i];
            if (choice->symbol < MLC_SEPARATOR_COUNT) {
                if (choice->written)
                    marginals->nodes.items[choice->written->node].next += mass * choice->prob;
            } else if (prefix->choice_count == 1 || is_on_path(marginals, choice)) {
                followed = choice;
            } else {
                split_by_frequency(marginals, choice->nodes, mass * choice->prob);
            }
        }
        prefix = followed;
        mass *= followed ? followed->prob : 0;
    }
    if (prefix)
        split_by_frequency(marginals, prefix->nodes, mass);
}

/* The node that the sequence writes after a separator, or MLC_NO_ID if it did not go that way. */
static uint32_t node_after(const MlcMarginals *marginals, const MlcPrefix *separator)
{
    if (!is_on_path(marginals, separator))
        return MLC_NO_ID;
    const MlcPrefix *const *next = marginals->path.items + separator->length + 1;
    while ((*next)->symbol >= MLC_SEPARATOR_COUNT)
        next++;
    return (*next)->written ? (*next)->written->node : MLC_NO_ID;
}

/* One place in a level. goes_on is the probability that it is filled, stops that it is not. */
static void count_place(MlcMarginals *marginals, const MlcPrefix *separator, double goes_on,
                        double stops, double weight)
{
    uint32_t written = node_after(marginals, separator);
    for (uint32_t i = 0; separator->symbol == MLC_NEXT_LEVEL && i < separator->level.count; i++) {
        marginals->nodes.items[separator->level.ids[i]].weight += weight;
        marginals->nodes.items[separator->level.ids[i]].waiting = 1;
    }
    spread(marginals, separator, goes_on);
    double from_here = stops; /* the probability of this node, a later one, or none */
    for (uint32_t i = separator->nodes.count; i-- > 0;) {
        MlcMarginal *node = &marginals->nodes.items[separator->nodes.ids[i]];
        from_here += node->next;
        if (separator->nodes.ids[i] > written) {
            node->sum += weight * node->waiting * node->next;
            node->waiting *= fmax(1 - from_here, 0);
        } else if (from_here > 0) {
            /* The sequence passes it here, so this is the last word on all that still wait. */
            node->sum += weight * node->waiting * node->next / from_here;
        }
        node->next = 0;
    }
}

static double prob_of(const MlcPrefix *choice)
{
    return choice ? choice->prob : 0;
}

static void count_separator(MlcMarginals *marginals, const MlcPrefix *taken, double weight)
{
    const MlcPrefix *within = mlc_choice_of(taken->parent, MLC_SAME_LEVEL);
    const MlcPrefix *between = mlc_choice_of(taken->parent, MLC_NEXT_LEVEL);
    double ends = prob_of(mlc_choice_of(taken->parent, MLC_END));
    double leaves = ends + prob_of(between), all = leaves + prob_of(within);
    if (within)
        count_place(marginals, within, within->prob / all, leaves / all, weight);
    if (between && taken != within)
        count_place(marginals, between, between->prob / leaves, ends / leaves, weight);
}

bool mlc_count_sequence(MlcMarginals *marginals, const MlcPrefix *end, double weight)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    if (!MLC_RESERVE(marginals->arena, &marginals->path, (size_t)end->length + 1) ||
        !mlc_poll(marginals->arena->ctx))
        return false;
    const MlcPrefix **path = marginals->path.items;
    marginals->path.count = (size_t)end->length + 1;
    for (const MlcPrefix *prefix = end; prefix; prefix = prefix->parent)
        path[prefix->length] = prefix;
    count_place(marginals, path[0], 1, prob_of(mlc_choice_of(path[0], MLC_END)), weight);
    for (uint32_t length = 1; length <= end->length; length++) {
        if (path[length]->symbol < MLC_SEPARATOR_COUNT)
            count_separator(marginals, path[length], weight);
    }
    return true;
}

void mlc_finish_marginals(MlcMarginals *marginals)
{
    const MlcGrammar *grammar = marginals->grammar;
    for (uint32_t id = 0; id < grammar->header.node_count; id++) {
        MlcMarginal *node = &marginals->nodes.items[id];
        MlcList parents = mlc_parents(&grammar->hierarchy, id);
        double above = 1;
        for (uint32_t i = 0; i < parents.count; i++)
            above = fmin(above, marginals->nodes.items[parents.ids[i]].prob);
        node->prob = above * (node->weight > 0 ? fmin(node->sum / node->weight, 1)
                                               : grammar->nodes[id].frequency);
    }
}
