#include "nn/beam.h"

#include <math.h>

#include "base/bits.h"

bool mlc_start_beam(MlcBeam *beam, uint32_t width, uint32_t wanted, float margin)
{
    beam->width = width;
    beam->wanted = wanted;
    beam->margin = margin;
    beam->ended.count = beam->past.count = 0;
    if (!MLC_RESERVE(beam->arena, &beam->live, width) ||
        !MLC_RESERVE(beam->arena, &beam->next, width) ||
        !MLC_RESERVE(beam->arena, &beam->ended, wanted))
        return false;
    beam->next.items[0] = (MlcHypothesis){.token = MLC_NO_TOKEN};
    beam->next.count = 1;
    return mlc_advance_beam(beam);
}

static void insert(MlcHypotheses *list, size_t limit, MlcHypothesis hypothesis)
{
    if (list->count == limit && hypothesis.log_prob <= list->items[limit - 1].log_prob)
        return;
    list->count = MLC_MIN(list->count + 1, limit);
    size_t at = list->count - 1;
    for (; at > 0 && list->items[at - 1].log_prob < hypothesis.log_prob; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = hypothesis;
}

void mlc_offer(MlcBeam *beam, uint32_t from, uint32_t token, float log_prob, bool ends)
{
    if (!isfinite(log_prob))
        return;
    const MlcHypothesis *prefix = &beam->live.items[from];
    MlcHypothesis longer = {prefix->log_prob + MLC_MIN(log_prob, 0), prefix->length + 1, token,
                            from, (uint32_t)(beam->past.count - beam->live.count) + from};
    insert(ends ? &beam->ended : &beam->next, ends ? beam->wanted : beam->width, longer);
}

/* A hypothesis only loses probability as it grows. */
static bool can_still_win(const MlcBeam *beam, float log_prob)
{
    const MlcHypotheses *ended = &beam->ended;
    return ended->count == 0 ||
           (log_prob >= ended->items[0].log_prob - beam->margin &&
            (ended->count < beam->wanted || log_prob > ended->items[ended->count - 1].log_prob));
}

bool mlc_advance_beam(MlcBeam *beam)
{
    MlcHypotheses *live = &beam->live, *next = &beam->next;
    for (live->count = 0; live->count < next->count; live->count++) {
        MlcHypothesis hypothesis = next->items[live->count];
        if (!can_still_win(beam, hypothesis.log_prob))
            break;
        live->items[live->count] = hypothesis;
        if (!MLC_PUSH(beam->arena, &beam->past, hypothesis))
            return false;
    }
    next->count = 0;
    return mlc_poll(beam->arena->ctx);
}

bool mlc_hypothesis_tokens(MlcBeam *beam, const MlcHypothesis *hypothesis, MlcList *tokens)
{
    if (!MLC_RESERVE(beam->arena, &beam->tokens, hypothesis->length))
        return false;
    *tokens = (MlcList){beam->tokens.items, hypothesis->length};
    for (; hypothesis->length > 0; hypothesis = &beam->past.items[hypothesis->prefix])
        beam->tokens.items[hypothesis->length - 1] = hypothesis->token;
    return true;
}
