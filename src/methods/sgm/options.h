/* The options of the method sgm. */
#ifndef MLC_METHODS_SGM_OPTIONS_H
#define MLC_METHODS_SGM_OPTIONS_H

#include "methods/method.h"
#include "methods/sgm/network.h"
#include "nn/train/training.h"

#define MLC_SGM_MAX_BEAM 1000

/* A step holds a few values for each hypothesis and class, and prediction has no memory limit. */
static inline uint32_t mlc_widest_sgm_beam(uint32_t node_count)
{
    return MLC_MIN(MLC_SGM_MAX_BEAM, (1U << 24) / (node_count + 1));
}

typedef enum MlcLabelOrder {
    MLC_COMMON_FIRST,
    MLC_RARE_FIRST,
    MLC_SHUFFLED,
} MlcLabelOrder;

typedef enum MlcSequenceRanking {
    MLC_BY_EXPECTED_F1,
    MLC_BY_PROBABILITY,
} MlcSequenceRanking;

typedef struct MlcSgmOptions {
    int64_t embedding_size, encoder_size, encoder_layers, decoder_size, decoder_layers;
    MlcSgmAttention attention;
    bool global_embedding, mask, hierarchical;
    MlcLabelOrder label_order;
    MlcSequenceRanking ranking;
    int64_t vocabulary_size, max_tokens, max_labels, beam, word2vec_epochs;
    double word_dropout;
    MlcPrecision precision;
    MlcTrainingOptions training;
} MlcSgmOptions;

extern const MlcOption mlc_sgm_options[];
extern const char mlc_sgm_paper[];

MlcPresets mlc_sgm_preset(const void *options, MlcDataSize size);

#endif
