#include "methods/sgm/ranking.h"

#include <math.h>

#include "methods/sgm/options.h"

/* Only this many of the likeliest stand for the truth. The rest weigh too little to matter. */
#define MOST_REFERENCES 16

/* Without the mask a sequence may repeat a label, which counts once. */
static uint32_t count_shared(MlcList first, MlcList second)
{
    uint32_t shared = 0;
    for (uint32_t i = 0; i < first.count; i++)
        shared += mlc_list_has(second, first.ids[i]) &&
                  !mlc_list_has((MlcList){first.ids, i}, first.ids[i]);
    return shared;
}

static float f1_between(MlcList first, MlcList second)
{
    uint32_t total = count_shared(first, first) + count_shared(second, second);
    return total > 0 ? 2 * (float)count_shared(first, second) / (float)total : 1;
}

bool mlc_rank_by_expected_f1(MlcContext *ctx, MlcSequence *sequences, size_t count)
{
    float gains[MLC_SGM_MAX_BEAM];
    for (size_t i = 0; i < count; i++) {
        if (!mlc_poll(ctx))
            return false;
        gains[i] = 0;
        for (size_t j = 0; j < MLC_MIN(count, MOST_REFERENCES); j++)
            gains[i] += (float)exp(sequences[j].log_prob - sequences[0].log_prob) *
                        f1_between(sequences[i].nodes, sequences[j].nodes);
    }
    /* An insertion sort leaves equals in their order, and these are nearly in order already. */
    for (size_t next = 1; next < count; next++) {
        MlcSequence sequence = sequences[next];
        float gain = gains[next];
        size_t at = next;
        for (; at > 0 && gains[at - 1] < gain; at--) {
            sequences[at] = sequences[at - 1];
            gains[at] = gains[at - 1];
        }
        sequences[at] = sequence;
        gains[at] = gain;
    }
    return true;
}
