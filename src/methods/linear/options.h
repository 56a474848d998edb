/* The linear method's options. options.c explains each. */
#ifndef MLC_METHODS_LINEAR_OPTIONS_H
#define MLC_METHODS_LINEAR_OPTIONS_H

#include "methods/linear/parts.h"
#include "nn/autograd/weights.h"
#include "sparse/cluster.h"
#include "sparse/ranker_fit.h"

#define MLC_MAX_TREES 16

typedef enum MlcEffort {
    MLC_EFFORT_FAST,
    MLC_EFFORT_BALANCED,
    MLC_EFFORT_BEST,
} MlcEffort;

typedef enum MlcLabelEmbedding {
    MLC_EMBED_PIFA,
    MLC_EMBED_TEXT,
    MLC_EMBED_BLEND,
} MlcLabelEmbedding;

typedef enum MlcPieces {
    MLC_PIECES_AUTO,
    MLC_PIECES_ALWAYS,
    MLC_PIECES_NEVER,
} MlcPieces;

typedef enum MlcTermWeighting {
    MLC_WEIGH_AUTO,
    MLC_WEIGH_BY_IDF,
    MLC_WEIGH_BY_LABELS,
} MlcTermWeighting;

typedef struct MlcLinearOptions {
    MlcEffort effort;

    const char *pretrained;
    int64_t max_tokens;
    MlcPrecision precision;
    double embedding_weight, vector_weight, unlabelled_weight, cascade_margin;

    MlcFeatureOptions features;
    double name_weight;
    MlcPieces pieces;
    bool prune;
    MlcTermWeighting term_weighting;

    MlcLabelEmbedding label_embedding;
    double alpha;
    MlcClustering clustering;
    int64_t branching, leaf_size, trees;

    MlcLoss loss;
    MlcNegatives negatives;
    double cost, tolerance, min_weight;
    int64_t max_passes, beam;
} MlcLinearOptions;

/*
 * With up to this many labels the search is short, so the balanced effort spends its time on more
 * features and on neighbours. With more, label names gain far more than those do.
 */
#define MLC_FEW_LABELS 256

/*
 * Fewer rows say too little about which features matter, and a model of them is small and quick
 * whatever it holds.
 */
#define MLC_FEW_ROWS 2000
#define MLC_MANY_ROWS 20000

/* A dense part scales the rows, and stands in for the features that have no weight. */
static inline bool mlc_prunes(const MlcLinearOptions *options)
{
    return options->prune && !options->pretrained;
}

extern const MlcOption mlc_linear_options[];
extern const char mlc_linear_paper[];

MlcPresets mlc_linear_preset(const void *options, MlcDataSize size);
double mlc_linear_weight_factor(const void *options);

#endif
