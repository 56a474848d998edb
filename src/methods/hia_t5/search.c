/*
 * A step of the decoder takes the time to read its weights from memory, and little more for each
 * token that it is given. So there are as few steps as can be: a letter without an alternative
 * rides along with the next fork, and so do the likeliest ways on from that fork, in case the
 * search takes one. A token's result does not depend on the others in its step, so that guessing
 * changes nothing but the time.
 */
#include "methods/hia_t5/search.h"

/* What a token adds to a step's time, as a share of it. A guess must be likely to repay that. */
#define TOKEN_COST 0.1F
#define MOST_TOKENS_WITH_GUESSES 12

#define LEAST_CHANCE 1e-20F

bool mlc_start_hia_search(MlcArena *arena, MlcHiaSearch *search)
{
    search->tree = (MlcPrefixTree){.arena = arena, .outline = &search->decoder->hia->outline};
    mlc_restart_hia_decoder(search->decoder);
    return mlc_plant_prefixes(&search->tree) &&
           mlc_expand_prefix(&search->tree, &search->tree.root);
}

/* Queues a fork's last letter, after those before it that the decoder has not had. */
static bool queue_fork(MlcHiaSearch *search, MlcPrefix *fork)
{
    const MlcHia *hia = search->decoder->hia;
    while (fork->slot == MLC_NO_ID) {
        MlcPrefix *first = fork;
        while (first->parent && first->parent->slot == MLC_NO_ID)
            first = first->parent;
        uint32_t id = first->parent ? hia->outline.tokens[first->letter] : hia->t5.shape.start_id;
        if (!mlc_queue_hia_token(search->decoder, id,
                                 first->parent ? first->parent->slot : MLC_NO_ID, &first->slot))
            return false;
    }
    return mlc_list_prefix(search->tree.arena, &search->forks, fork) &&
           MLC_PUSH(search->tree.arena, &search->slots, fork->slot);
}

static bool is_open(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    return !search->is_open || mlc_is_open_choice(choice, search->is_open);
}

/* The list of forks grows behind the loop, so guesses go breadth first. */
static bool queue_guesses(MlcHiaSearch *search)
{
    /* By fork: the chance that the search comes to it. */
    float needs[MOST_TOKENS_WITH_GUESSES] = {0};
    size_t certain = search->forks.count;
    for (size_t i = 0; i < search->forks.count; i++) {
        const MlcPrefix *fork = search->forks.items[i];
        for (uint32_t j = 0; j < fork->choice_count; j++) {
            uint32_t queued = mlc_queued_hia_tokens(search->decoder);
            if (queued >= MOST_TOKENS_WITH_GUESSES)
                return true;
            float need = (i < certain ? 1 / (float)certain : needs[i]) * fork->choices[j].prior;
            if (need < TOKEN_COST || !is_open(search, &fork->choices[j]))
                continue;
            MlcPrefix *next = mlc_follow_forced(&search->tree, &fork->choices[j]);
            if (!next)
                return false;
            uint32_t tokens = next->length - fork->length;
            if (next->letter == MLC_END || next->slot != MLC_NO_ID ||
                need < TOKEN_COST * (float)tokens || queued + tokens > MOST_TOKENS_WITH_GUESSES)
                continue;
            needs[search->forks.count] = need;
            if (!queue_fork(search, next))
                return false;
        }
    }
    return true;
}

static void set_chances(const MlcHia *hia, MlcPrefix *fork, const float *logits)
{
    float largest = -INFINITY, sum = 0;
    MlcPrefix *end = fork->choices + fork->choice_count;
    for (MlcPrefix *choice = fork->choices; choice < end; choice++) {
        choice->chance =
            logits[mlc_output_of_letter(hia, choice->letter)] + mlc_logit_offset(hia, choice);
        largest = MLC_MAX(largest, choice->chance);
    }
    for (MlcPrefix *choice = fork->choices; choice < end; choice++) {
        choice->chance = mlc_exp(choice->chance - largest);
        sum += choice->chance;
    }
    for (MlcPrefix *choice = fork->choices; choice < end; choice++)
        choice->chance = MLC_MAX(choice->chance / sum, LEAST_CHANCE);
}

static bool weigh_forks(MlcHiaSearch *search, bool guesses)
{
    search->forks.count = search->slots.count = 0;
    for (size_t i = 0; i < search->wanted.count; i++) {
        MlcPrefix *fork = search->wanted.items[i];
        if (fork->slot == MLC_NO_ID && !queue_fork(search, fork))
            return false;
    }
    search->wanted.count = 0;
    if (search->forks.count == 0)
        return true;
    if (guesses && !queue_guesses(search))
        return false;
    MlcTensor *logits = mlc_step_hia_decoder(
        search->decoder, (MlcList){search->slots.items, (uint32_t)search->slots.count});
    for (size_t i = 0; logits && i < search->forks.count; i++)
        set_chances(search->decoder->hia, search->forks.items[i], mlc_row_of(logits, i));
    return logits != NULL;
}

bool mlc_weigh_wanted_forks(MlcHiaSearch *search)
{
    return weigh_forks(search, false);
}

static bool can_go_deeper(const MlcHiaSearch *search, const MlcPrefix *fork)
{
    const MlcPrefix *level = fork->parent ? mlc_choice_of(fork, MLC_BETWEEN) : fork;
    return level && is_open(search, level);
}

/* Under a filter, a separator is judged with a look at the names that could follow it. */
static bool needs_look_ahead(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    return search->is_open && !search->goes_deep && choice->letter < MLC_SEPARATOR_COUNT &&
           choice->terms.count > 1 && is_open(search, choice);
}

static bool want_fork(MlcHiaSearch *search, MlcPrefix *fork)
{
    bool listed = mlc_list_prefix(search->tree.arena, &search->wanted, fork);
    for (uint32_t i = 0; listed && i < fork->choice_count; i++) {
        if (!needs_look_ahead(search, &fork->choices[i]))
            continue;
        MlcPrefix *names = mlc_follow_forced(&search->tree, &fork->choices[i]);
        listed = names && mlc_list_prefix(search->tree.arena, &search->wanted, names);
    }
    return listed;
}

/*
 * What choices are ranked by. A separator whose likeliest name is barred keeps only the open names'
 * part of its chance, or the decoder would have to write some other label in that one's place.
 */
static float appeal_of(const MlcHiaSearch *search, const MlcPrefix *choice)
{
    if (!needs_look_ahead(search, choice))
        return choice->chance;
    const MlcPrefix *names = choice;
    while (names->choice_count == 1)
        names = names->choices;
    const MlcPrefix *best = names->choices;
    float open = 0;
    for (const MlcPrefix *name = best; name < names->choices + names->choice_count; name++) {
        best = name->chance > best->chance ? name : best;
        open += is_open(search, name) ? name->chance : 0;
    }
    return choice->chance * (is_open(search, best) ? 1 : open);
}

typedef struct Ranked {
    MlcPrefix *choice;
    float appeal;
} Ranked;

/* The best choice that comes after the last one in that order. Its choice is NULL if none does. */
static Ranked next_best(const MlcHiaSearch *search, const MlcPrefix *fork, Ranked last)
{
    Ranked best = {0};
    for (MlcPrefix *choice = fork->choices; choice < fork->choices + fork->choice_count; choice++) {
        float appeal = appeal_of(search, choice);
        bool is_after =
            !last.choice || appeal < last.appeal || (appeal == last.appeal && choice > last.choice);
        if (is_after && (!best.choice || appeal > best.appeal) && is_open(search, choice) &&
            !(choice->letter == MLC_END && search->goes_deep && can_go_deeper(search, fork)))
            best = (Ranked){choice, appeal};
    }
    return best;
}

static bool offer(MlcHiaSearch *search, MlcBeam *beam, uint32_t from, MlcPrefix *choice,
                  float log_prob)
{
    if (!mlc_list_prefix(search->tree.arena, &search->offered, choice))
        return false;
    mlc_offer(beam, from, (uint32_t)search->offered.count - 1, log_prob, choice->letter == MLC_END);
    return true;
}

/* An end is offered only where it is among the best choices, or short sequences would win. */
static bool offer_choices(MlcHiaSearch *search, MlcBeam *beam, uint32_t from, MlcPrefix *fork)
{
    if (fork->letter == MLC_END)
        return offer(search, beam, from, fork, 0);
    Ranked next = next_best(search, fork, (Ranked){0});
    for (uint32_t i = 0; next.choice && i < beam->width; i++) {
        if (!offer(search, beam, from, next.choice, logf(next.choice->chance)))
            return false;
        next = next_best(search, fork, next);
    }
    return true;
}

/* Most offers do not get into the beam, so only those that do are followed to a fork or an end. */
static MlcPrefix *fork_of(MlcHiaSearch *search, const MlcHypothesis *live)
{
    return live->length > 0 ? mlc_follow_forced(&search->tree, mlc_prefix_of(search, live))
                            : &search->tree.root;
}

bool mlc_run_hia_search(MlcHiaSearch *search, MlcBeam *beam)
{
    while (beam->live.count > 0) {
        for (size_t i = 0; i < beam->live.count; i++) {
            MlcPrefix *fork = fork_of(search, &beam->live.items[i]);
            if (!fork || (fork->letter != MLC_END && !want_fork(search, fork)))
                return false;
        }
        if (!weigh_forks(search, true))
            return false;
        for (uint32_t i = 0; i < beam->live.count; i++) {
            MlcPrefix *fork = fork_of(search, &beam->live.items[i]);
            if (!fork || !offer_choices(search, beam, i, fork))
                return false;
        }
        if (!mlc_advance_beam(beam))
            return false;
    }
    return true;
}
