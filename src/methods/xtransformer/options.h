/* The xtransformer method's options. options.c explains each. */
#ifndef MLC_METHODS_XTRANSFORMER_OPTIONS_H
#define MLC_METHODS_XTRANSFORMER_OPTIONS_H

#include "methods/linear/parts.h"
#include "methods/xtransformer/matcher.h"
#include "nn/train/training.h"
#include "sparse/cluster.h"
#include "sparse/ranker_fit.h"

#define MLC_XT_MAX_TOKENS 2048
#define MLC_XT_MAX_WEIGHT 100

typedef enum MlcXtPooling {
    MLC_XT_POOL_MEAN,
    MLC_XT_POOL_SUMMARY,
    MLC_XT_POOL_AUTO,
} MlcXtPooling;

typedef enum MlcXtLabelEmbedding {
    MLC_XT_PIFA,
    MLC_XT_PIFA_NEURAL,
    MLC_XT_TEXT,
    MLC_XT_BLEND,
} MlcXtLabelEmbedding;

typedef struct MlcXtOptions {
    const char *pretrained;
    int64_t width, layers, vocabulary_size;
    int64_t max_tokens;
    MlcXtPooling pooling;
    MlcPrecision precision;

    MlcXtLabelEmbedding label_embedding;
    double alpha;
    MlcClustering clustering;
    int64_t leaf_size, min_clusters;

    int64_t tuned_layers;
    bool warm_start;
    double label_text_weight;
    MlcTrainingOptions training;

    MlcFeatureOptions features;
    double embedding_weight;
    bool centre, label_rows, vote;
    MlcNegatives negatives;
    double cost, tolerance, min_weight;
    int64_t max_passes, beam;
    double matcher_weight;
} MlcXtOptions;

extern const MlcOption mlc_xt_options[];
extern const char mlc_xt_paper[];

MlcPresets mlc_xt_preset(const void *options, MlcDataSize size);

#endif
