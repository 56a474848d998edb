/* Decoding as published: any token may come next, and each takes a step. */
#include "base/top.h"
#include "methods/hia_t5/search.h"

typedef struct Search {
    const MlcHia *hia;
    MlcArena *arena;
    MlcTop top;
    MlcCandidates best;
} Search;

static bool offer_tokens(Search *search, MlcBeam *beam, uint32_t from, float *logits,
                         uint32_t count)
{
    const MlcHia *hia = search->hia;
    uint32_t end = mlc_output_of_symbol(hia, MLC_END);
    bool must_end = beam->live.items[from].length >= hia->grammar.header.length_limit;
    if (!mlc_top_start(search->arena, &search->top, beam->width))
        return false;
    for (uint32_t output = 0; output < count; output++) {
        if (must_end ? output == end : logits[output] >= search->top.floor)
            mlc_top_offer(&search->top, (MlcCandidate){output, logits[output]});
    }
    if (!mlc_top_finish(search->arena, &search->top, &search->best))
        return false;
    float log_total = mlc_softmax_of(logits, count);
    for (size_t i = 0; i < search->best.count; i++) {
        MlcCandidate output = search->best.items[i];
        mlc_offer(beam, from, mlc_token_of_output(hia, output.id), output.log_score - log_total,
                  output.id == end);
    }
    return true;
}

bool mlc_search_hia_unconstrained(MlcHiaDecoder *decoder, MlcBeam *beam)
{
    MLC_SCRATCH(scratch, decoder->graph.ctx);
    Search search = {.hia = decoder->hia, .arena = &scratch};
    uint32_t slots[MLC_HIA_MAX_BEAM];
    mlc_restart_hia_decoder(decoder);
    /* The live hypotheses of a step have consecutive slots. */
    for (uint32_t before = 0; beam->live.count > 0; before = slots[0]) {
        uint32_t count = (uint32_t)beam->live.count;
        for (uint32_t i = 0; i < count; i++) {
            const MlcHypothesis *live = &beam->live.items[i];
            if (!mlc_queue_hia_token(decoder,
                                     live->length ? live->token : decoder->hia->t5.shape.start_id,
                                     live->length ? before + live->from : MLC_NO_ID, &slots[i]))
                return false;
        }
        MlcTensor *logits = mlc_step_hia_decoder(decoder, (MlcList){slots, count});
        for (uint32_t i = 0; logits && i < count; i++) {
            if (!offer_tokens(&search, beam, i, mlc_row_of(logits, i), logits->columns))
                return false;
        }
        if (!logits || !mlc_advance_beam(beam))
            return false;
    }
    return true;
}
