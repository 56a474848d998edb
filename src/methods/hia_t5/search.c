/*
 * A step of the decoder takes the time to read its weights from memory, and little more for each
 * token that it is given. So there are as few steps as can be: a symbol without an alternative
 * rides along with the next branch point, and so do the likeliest ways on from that branch point,
 * in case the search takes one. A token's result does not depend on the others in its step, so this
 * speculative decoding changes nothing but the time.
 */
#include "methods/hia_t5/search.h"

/* What a token adds to a step's time, as a fraction of it. A guess must be likely to repay that. */
#define TOKEN_COST 0.1F
#define MOST_SPECULATIVE_TOKENS 12

#define LEAST_PROB 1e-20F

bool mlc_start_hia_search(MlcArena *arena, MlcHiaSearch *search)
{
    search->tree = (MlcPrefixTree){.arena = arena, .grammar = &search->decoder->hia->grammar};
    mlc_restart_hia_decoder(search->decoder);
    return mlc_start_prefix_tree(&search->tree) &&
           mlc_expand_prefix(&search->tree, &search->tree.root);
}

/* Queues a branch point's last symbol, after those before it that the decoder has not had. */
static bool queue_branch(MlcHiaSearch *search, MlcPrefix *branch)
{
    const MlcHia *hia = search->decoder->hia;
    while (branch->slot == MLC_NO_ID) {
        MlcPrefix *first = branch;
        while (first->parent && first->parent->slot == MLC_NO_ID)
            first = first->parent;
        uint32_t id = first->parent ? hia->grammar.tokens[first->symbol] : hia->t5.shape.start_id;
        if (!mlc_queue_hia_token(search->decoder, id,
                                 first->parent ? first->parent->slot : MLC_NO_ID, &first->slot))
            return false;
    }
    return mlc_list_prefix(search->tree.arena, &search->branches, branch) &&
           MLC_PUSH(search->tree.arena, &search->slots, branch->slot);
}

static bool is_allowed(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    return !search->is_allowed || mlc_is_allowed_choice(choice, search->is_allowed);
}

/* The list of branch points grows behind the loop, so guesses go breadth first. */
static bool queue_speculation(MlcHiaSearch *search)
{
    /* By branch point: the probability that the search comes to it. */
    float needs[MOST_SPECULATIVE_TOKENS] = {0};
    size_t certain = search->branches.count;
    for (size_t i = 0; i < search->branches.count; i++) {
        const MlcPrefix *branch = search->branches.items[i];
        for (uint32_t j = 0; j < branch->choice_count; j++) {
            uint32_t queued = mlc_queued_hia_tokens(search->decoder);
            if (queued >= MOST_SPECULATIVE_TOKENS)
                return true;
            float need = (i < certain ? 1 / (float)certain : needs[i]) * branch->choices[j].prior;
            if (need < TOKEN_COST || !is_allowed(search, &branch->choices[j]))
                continue;
            MlcPrefix *next = mlc_follow_forced(&search->tree, &branch->choices[j]);
            if (!next)
                return false;
            uint32_t tokens = next->length - branch->length;
            if (next->symbol == MLC_END || next->slot != MLC_NO_ID ||
                need < TOKEN_COST * (float)tokens || queued + tokens > MOST_SPECULATIVE_TOKENS)
                continue;
            needs[search->branches.count] = need;
            if (!queue_branch(search, next))
                return false;
        }
    }
    return true;
}

static void set_probs(const MlcHia *hia, MlcPrefix *branch, const float *logits)
{
    float largest = -INFINITY, sum = 0;
    MlcPrefix *end = branch->choices + branch->choice_count;
    for (MlcPrefix *choice = branch->choices; choice < end; choice++) {
        choice->prob =
            logits[mlc_output_of_symbol(hia, choice->symbol)] + mlc_logit_offset(hia, choice);
        largest = MLC_MAX(largest, choice->prob);
    }
    for (MlcPrefix *choice = branch->choices; choice < end; choice++) {
        choice->prob = mlc_exp(choice->prob - largest);
        sum += choice->prob;
    }
    for (MlcPrefix *choice = branch->choices; choice < end; choice++)
        choice->prob = MLC_MAX(choice->prob / sum, LEAST_PROB);
}

bool mlc_weigh_branches(MlcHiaSearch *search, bool speculates)
{
    search->branches.count = search->slots.count = 0;
    for (size_t i = 0; i < search->wanted.count; i++) {
        MlcPrefix *branch = search->wanted.items[i];
        if (branch->slot == MLC_NO_ID && !queue_branch(search, branch))
            return false;
    }
    search->wanted.count = 0;
    if (search->branches.count == 0)
        return true;
    if (speculates && !queue_speculation(search))
        return false;
    MlcTensor *logits = mlc_step_hia_decoder(
        search->decoder, (MlcList){search->slots.items, (uint32_t)search->slots.count});
    for (size_t i = 0; logits && i < search->branches.count; i++)
        set_probs(search->decoder->hia, search->branches.items[i], mlc_row_of(logits, i));
    return logits != NULL;
}

static bool can_go_deeper(const MlcHiaSearch *search, const MlcPrefix *branch)
{
    const MlcPrefix *level = branch->parent ? mlc_choice_of(branch, MLC_NEXT_LEVEL) : branch;
    return level && is_allowed(search, level);
}

/* Under a filter, a separator is judged with a look at the names that could follow it. */
static bool needs_look_ahead(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    return search->is_allowed && !search->goes_deep && choice->symbol < MLC_SEPARATOR_COUNT &&
           choice->nodes.count > 1 && is_allowed(search, choice);
}

static bool want_branch(MlcHiaSearch *search, MlcPrefix *branch)
{
    bool listed = mlc_list_prefix(search->tree.arena, &search->wanted, branch);
    for (uint32_t i = 0; listed && i < branch->choice_count; i++) {
        if (!needs_look_ahead(search, &branch->choices[i]))
            continue;
        MlcPrefix *names = mlc_follow_forced(&search->tree, &branch->choices[i]);
        listed = names && mlc_list_prefix(search->tree.arena, &search->wanted, names);
    }
    return listed;
}

/*
 * What choices are ranked by. A separator whose likeliest name is filtered out keeps only the
 * allowed names' part of its probability, or the decoder would have to write some other label in
 * that one's place.
 */
static float priority_of(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    if (!needs_look_ahead(search, choice))
        return choice->prob;
    const MlcPrefix *names = choice;
    while (names->choice_count == 1)
        names = names->choices;
    const MlcPrefix *best = names->choices;
    float allowed = 0;
    for (const MlcPrefix *name = best; name < names->choices + names->choice_count; name++) {
        best = name->prob > best->prob ? name : best;
        allowed += is_allowed(search, name) ? name->prob : 0;
    }
    return choice->prob * (is_allowed(search, best) ? 1 : allowed);
}

typedef struct Ranked {
    MlcPrefix *choice;
    float priority;
} Ranked;

/* The best choice that comes after the last one in that order. Its choice is NULL if none does. */
static Ranked next_best(const MlcHiaSearch *search, const MlcPrefix *branch, Ranked last)
{
    Ranked best = {0};
    for (MlcPrefix *choice = branch->choices; choice < branch->choices + branch->choice_count;
         choice++) {
        float priority = priority_of(search, choice);
        bool is_after = !last.choice || priority < last.priority ||
                        (priority == last.priority && choice > last.choice);
        if (is_after && (!best.choice || priority > best.priority) && is_allowed(search, choice) &&
            !(choice->symbol == MLC_END && search->goes_deep && can_go_deeper(search, branch)))
            best = (Ranked){choice, priority};
    }
    return best;
}

static bool offer(MlcHiaSearch *search, MlcBeam *beam, uint32_t from, MlcPrefix *choice,
                  float log_prob)
{
    if (!mlc_list_prefix(search->tree.arena, &search->offered, choice))
        return false;
    mlc_offer(beam, from, (uint32_t)search->offered.count - 1, log_prob, choice->symbol == MLC_END);
    return true;
}

/* An end is offered only where it is among the best choices, or short sequences would win. */
static bool offer_choices(MlcHiaSearch *search, MlcBeam *beam, uint32_t from, MlcPrefix *branch)
{
    if (branch->symbol == MLC_END)
        return offer(search, beam, from, branch, 0);
    Ranked next = next_best(search, branch, (Ranked){0});
    for (uint32_t i = 0; next.choice && i < beam->width; i++) {
        if (!offer(search, beam, from, next.choice, logf(next.choice->prob)))
            return false;
        next = next_best(search, branch, next);
    }
    return true;
}

/* Most offers miss the beam, so only the others are followed to a branch point or an end. */
static MlcPrefix *branch_of(MlcHiaSearch *search, const MlcHypothesis *live)
{
    return live->length > 0 ? mlc_follow_forced(&search->tree, mlc_prefix_of(search, live))
                            : &search->tree.root;
}

bool mlc_run_hia_search(MlcHiaSearch *search, MlcBeam *beam)
{
    while (beam->live.count > 0) {
        for (size_t i = 0; i < beam->live.count; i++) {
            MlcPrefix *branch = branch_of(search, &beam->live.items[i]);
            if (!branch || (branch->symbol != MLC_END && !want_branch(search, branch)))
                return false;
        }
        if (!mlc_weigh_branches(search, true))
            return false;
        for (uint32_t i = 0; i < beam->live.count; i++) {
            MlcPrefix *branch = branch_of(search, &beam->live.items[i]);
            if (!branch || !offer_choices(search, beam, i, branch))
                return false;
        }
        if (!mlc_advance_beam(beam))
            return false;
    }
    return true;
}
