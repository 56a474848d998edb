/* Runs the network on one text, a step at a time. */
#ifndef MLC_METHODS_HIA_T5_DECODER_H
#define MLC_METHODS_HIA_T5_DECODER_H

#include "methods/hia_t5/parts.h"

/* Start it as (MlcHiaDecoder){.hia = ..., .graph = mlc_graph_in(...)}, and reuse it. */
typedef struct MlcHiaDecoder {
    const MlcHia *hia;
    MlcGraph graph;

    MlcListBuilder batch;           /* short texts that were encoded together */
    uint32_t batch_count;           /* how many of them are done */
    MLC_VECTOR(float) batch_states; /* [their tokens, width] */

    uint32_t text_starts[2];
    MlcTensor *encoded;
    MlcT5Memory memory;
    MlcMark after_memory;

    MlcIds ids, previous; /* by slot */
    uint32_t decoded;     /* the slots after these are queued */
    MLC_VECTOR(float) cache;
} MlcHiaDecoder;

/*
 * Encodes the short ones of these texts together, so that the weights are read once for many.
 * It forgets the text that was started.
 */
bool mlc_encode_hia_batch(MlcHiaDecoder *decoder, const MlcText *texts, size_t count);

/* text is not empty. */
bool mlc_start_hia_text(MlcHiaDecoder *decoder, MlcList text);

/* Forgets every token but the text's. */
static inline void mlc_restart_hia_decoder(MlcHiaDecoder *decoder)
{
    decoder->ids.count = decoder->previous.count = decoder->decoded = 0;
}

/* Queues a token after the one in the slot previous, which may be MLC_NO_ID, and gives its slot. */
bool mlc_queue_hia_token(MlcHiaDecoder *decoder, uint32_t id, uint32_t previous, uint32_t *slot);

static inline uint32_t mlc_queued_hia_tokens(const MlcHiaDecoder *decoder)
{
    return (uint32_t)decoder->ids.count - decoder->decoded;
}

/*
 * Decodes all the queued tokens in one pass over the weights, and gives the logits after those in
 * these slots. They are finite, and valid until the next step.
 */
MlcTensor *mlc_step_hia_decoder(MlcHiaDecoder *decoder, MlcList slots);

#endif
