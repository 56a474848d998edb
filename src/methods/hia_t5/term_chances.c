#include "methods/hia_t5/term_chances.h"

#include <math.h>

bool mlc_start_term_chances(MlcTermChances *chances)
{
    size_t count = chances->outline->header.term_count;
    if (!MLC_RESERVE(chances->arena, &chances->terms, count))
        return false;
    memset(chances->terms.items, 0, count * sizeof(MlcTermChance));
    return true;
}

static bool list_side_fork(MlcPrefixTree *tree, MlcPrefix *separator, MlcPrefixes *forks)
{
    if (!separator || separator->terms.count == 1)
        return true;
    MlcPrefix *fork = mlc_follow_forced(tree, separator);
    return fork && mlc_list_prefix(tree->arena, forks, fork);
}

bool mlc_list_side_forks(MlcPrefixTree *tree, const MlcPrefix *end, MlcPrefixes *forks)
{
    if (!list_side_fork(tree, mlc_choice_of(end->parent, MLC_BETWEEN), forks))
        return false;
    for (const MlcPrefix *prefix = end; prefix->parent; prefix = prefix->parent) {
        if ((prefix->letter == MLC_END || prefix->letter == MLC_BETWEEN) &&
            !list_side_fork(tree, mlc_choice_of(prefix->parent, MLC_WITHIN), forks))
            return false;
    }
    return true;
}

static bool is_on_trail(const MlcTermChances *chances, const MlcPrefix *prefix)
{
    return prefix->length < chances->trail.count && chances->trail.items[prefix->length] == prefix;
}

static void share_out(MlcTermChances *chances, MlcList terms, double mass)
{
    const MlcOutlineTerm *all = chances->outline->terms;
    double total = 0;
    for (uint32_t i = 0; i < terms.count; i++)
        total += all[terms.ids[i]].share;
    for (uint32_t i = 0; i < terms.count; i++)
        chances->terms.items[terms.ids[i]].next += mass * all[terms.ids[i]].share / total;
}

/* Deals out the chance that a name follows a separator among the terms that it may spell. */
static void spread(MlcTermChances *chances, const MlcPrefix *prefix, double mass)
{
    while (prefix && (prefix->terms.count > 1 || !prefix->parent)) {
        const MlcPrefix *followed = NULL;
        for (uint32_t i = 0; i < prefix->choice_count; i++) {
            const MlcPrefix *choice = &prefix->choices[i];
            if (choice->letter < MLC_SEPARATOR_COUNT) {
                if (choice->written)
                    chances->terms.items[choice->written->term].next += mass * choice->chance;
            } else if (prefix->choice_count == 1 || is_on_trail(chances, choice)) {
                followed = choice;
            } else {
                share_out(chances, choice->terms, mass * choice->chance);
            }
        }
        prefix = followed;
        mass *= followed ? followed->chance : 0;
    }
    if (prefix)
        share_out(chances, prefix->terms, mass);
}

/* The term that the sequence writes after a separator, or MLC_NO_ID if it did not go that way. */
static uint32_t term_after(const MlcTermChances *chances, const MlcPrefix *separator)
{
    if (!is_on_trail(chances, separator))
        return MLC_NO_ID;
    const MlcPrefix *const *next = chances->trail.items + separator->length + 1;
    while ((*next)->letter >= MLC_SEPARATOR_COUNT)
        next++;
    return (*next)->written ? (*next)->written->term : MLC_NO_ID;
}

/* One place in a level. It is filled with the chance goes_on, and the level ends with stops. */
static void count_place(MlcTermChances *chances, const MlcPrefix *separator, double goes_on,
                        double stops, double weight)
{
    uint32_t written = term_after(chances, separator);
    for (uint32_t i = 0; separator->letter == MLC_BETWEEN && i < separator->level.count; i++) {
        chances->terms.items[separator->level.ids[i]].weight += weight;
        chances->terms.items[separator->level.ids[i]].waiting = 1;
    }
    spread(chances, separator, goes_on);
    double from_here = stops; /* the chance of this term, a later one, or none */
    for (uint32_t i = separator->terms.count; i-- > 0;) {
        MlcTermChance *term = &chances->terms.items[separator->terms.ids[i]];
        from_here += term->next;
        if (separator->terms.ids[i] > written) {
            term->sum += weight * term->waiting * term->next;
            term->waiting *= fmax(1 - from_here, 0);
        } else if (from_here > 0) {
            /* The sequence passes it here, so this is the last word on all that still wait. */
            term->sum += weight * term->waiting * term->next / from_here;
        }
        term->next = 0;
    }
}

static double chance_of(const MlcPrefix *choice)
{
    return choice ? choice->chance : 0;
}

static void count_separator(MlcTermChances *chances, const MlcPrefix *taken, double weight)
{
    const MlcPrefix *within = mlc_choice_of(taken->parent, MLC_WITHIN);
    const MlcPrefix *between = mlc_choice_of(taken->parent, MLC_BETWEEN);
    double ends = chance_of(mlc_choice_of(taken->parent, MLC_END));
    double leaves = ends + chance_of(between), all = leaves + chance_of(within);
    if (within)
        count_place(chances, within, within->chance / all, leaves / all, weight);
    if (between && taken != within)
        count_place(chances, between, between->chance / leaves, ends / leaves, weight);
}

bool mlc_count_sequence(MlcTermChances *chances, const MlcPrefix *end, double weight)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
    if (!MLC_RESERVE(chances->arena, &chances->trail, (size_t)end->length + 1) ||
        !mlc_poll(chances->arena->ctx))
        return false;
    const MlcPrefix **trail = chances->trail.items;
    chances->trail.count = (size_t)end->length + 1;
    for (const MlcPrefix *prefix = end; prefix; prefix = prefix->parent)
        trail[prefix->length] = prefix;
    count_place(chances, trail[0], 1, chance_of(mlc_choice_of(trail[0], MLC_END)), weight);
    for (uint32_t length = 1; length <= end->length; length++) {
        if (trail[length]->letter < MLC_SEPARATOR_COUNT)
            count_separator(chances, trail[length], weight);
    }
    return true;
}

void mlc_settle_term_chances(MlcTermChances *chances)
{
    const MlcOutline *outline = chances->outline;
    for (uint32_t id = 0; id < outline->header.term_count; id++) {
        MlcTermChance *term = &chances->terms.items[id];
        MlcList parents = mlc_parents(&outline->hierarchy, id);
        double above = 1;
        for (uint32_t i = 0; i < parents.count; i++)
            above = fmin(above, chances->terms.items[parents.ids[i]].chance);
        term->chance = above * (term->weight > 0 ? fmin(term->sum / term->weight, 1)
                                                 : outline->terms[id].share);
    }
}
