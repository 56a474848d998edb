/*
 * A method is one way to rank labels for a text. It sees only numbered labels and its own sections
 * of a model's image. Folds, label names, ensembles, reranking and calibration are in model/.
 *
 * Training fills an MlcFitRequest and calls fit, which adds sections to the image. It does so for
 * the folds that calibrate the scores, and then for all rows. Prediction calls open once, to get a
 * view that points into the image, and then read and score for each text.
 *
 * To add a method:
 *
 *  1. Make methods/NAME/. See linear/ for its parts: options.c, fit.c, and linear.c, which
 * predicts.
 *  2. Describe its options in an MlcOption table, which parses, checks and documents them.
 *  3. Define its MlcMethod. It needs name, options, options_bytes, paper, fit, open, read and
 *     score. List its abilities, and give it the hooks that those name.
 *  4. Add it to the table in model/registry.c. The Makefile finds the files. SQL needs no change.
 *  5. Add its options to docs/options.md, which a test compares with the table, and its sections to
 *     docs/format.md. Add it to test/unit/specimens.c, which the fault and damage tests train.
 *
 * nn/train/training.h trains a neural network, and nn/embed/text_encoder.h embeds texts.
 */
#ifndef MLC_METHODS_METHOD_H
#define MLC_METHODS_METHOD_H

#include "base/budget.h"
#include "base/candidate.h"
#include "base/history.h"
#include "base/image.h"
#include "base/lists.h"
#include "base/options.h"
#include "labels/hierarchy.h"
#include "sparse/tfidf.h"

#define MLC_MAX_BEAM 10000

/* The rows to learn from. A row may have no label. See learns_labels_late for the reverse. */
typedef struct MlcDataset {
    uint32_t row_count;
    const MlcText *texts; /* [rows], cut to max_chars */
    const float *weights; /* [rows], above 0, with a geometric mean of 1 */
    MlcLists labels;      /* by row, without repeats */
    const uint32_t *ids;  /* [rows], ascending: the same for a row in every fit of one training */

    /* Texts without labels, for a member that names a pretrained model. The same in every fit. */
    const MlcText *unlabelled;
    uint32_t unlabelled_count;

    uint32_t label_count;
    const uint32_t *support;    /* [labels]: how many rows have it */
    const MlcText *label_texts; /* [labels]: the label, then its names and descriptions */

    /* What all the fits of one training draw on. A text that none of them learns is empty. */
    const MlcText *texts_by_id, *label_texts_by_id;
    uint32_t id_count, label_id_count;
    const uint32_t *label_ids; /* [labels] */

    /*
     * Only for a method that generates. The nodes are the labels and, numbered on from them, their
     * ancestors that have no rows. nodes.label_count counts both.
     */
    MlcHierarchy nodes;
    const MlcText *node_names; /* [nodes]: the taxonomy's name, else the label or its last part */
    bool rows_carry_ancestors; /* all but a few do, so answers will too */
} MlcDataset;

/* What a method's first fit leaves for its later ones. The arena outlives them all. */
typedef struct MlcWarmStart {
    MlcArena *arena;
    void *state; /* NULL in the first */
} MlcWarmStart;

/*
 * The reranker compares texts by TF-IDF too. If the first member shares its rows, no text is
 * vectorised twice, and the model holds one vocabulary.
 */
typedef struct MlcSharedRows {
    /* The caller's. A fit that shares allocates the rest in arena. */
    MlcArena *arena;
    const bool *is_wanted; /* by a label's id: whether it needs a row for its text */

    MlcTfidf tfidf;        /* as stored; no spec where the member shares nothing */
    MlcMatrix label_texts; /* by a label's id */
    MlcMatrix rows;        /* the data's, in their order, with the columns from before pruning */
    const uint32_t *renumbered; /* from those columns: see sparse/pruning.h */
} MlcSharedRows;

typedef struct MlcFitRequest {
    const MlcDataset *data;
    const void *options; /* the method's own */
    uint64_t seed;
    MlcSpan span;
    MlcBudget *budget;
    MlcHistory *history;
    MlcWarmStart *warm_start;
    MlcSharedRows *shared; /* NULL in every fit of a training, or in none */

    /* The rest is only for a method that trains once, or a member with a pretrained model. */
    const MlcDataset *held_out; /* the same labels, though some have no row; NULL where none are */
    const MlcImageReader *pretrained; /* verified, and set to the member to read; or NULL */
    uint64_t fingerprint;             /* of all else in the request that shapes the result */
} MlcFitRequest;

typedef struct MlcScoreRequest {
    const MlcTokens *tokens; /* from the view's last call of read */
    uint64_t k;              /* may be more than there are */
    uint32_t beam;           /* 0 for the model's own */
    const bool *eligible;    /* [labels], or NULL for all */
    const bool *passable;    /* only for generate: the same, with those labels' ancestors */
    uint64_t eligible_hash;  /* a hash of eligible, under which a view may remember things; or 0 */
    uint64_t used; /* unless 0, a view may give only this many, if they are the first of the k */
} MlcScoreRequest;

typedef struct MlcSequence {
    MlcList nodes;  /* in the order generated; see MlcDataset */
    MlcList labels; /* those that a row would carry; no ids where the method cannot tell */
    MlcText text;   /* as the decoder wrote it; no bytes where it writes whole labels */
    double log_prob;
} MlcSequence;

/* These numbers are part of the format, as the index of a kind's sections. */
typedef enum MlcEmbeddingKind {
    MLC_STATIC_EMBEDDING, /* a sum of word vectors, which takes microseconds */
    MLC_ENCODER_EMBEDDING,
    MLC_EMBEDDING_KINDS
} MlcEmbeddingKind;

/* A text's direction is its embedding less the centre. */
typedef struct MlcEmbeddingSpace {
    uint32_t width; /* 0 where the model has no embeddings of the kind */
    const float *centre;
    uint64_t encoder; /* equal for models whose encoders give the same embeddings */
} MlcEmbeddingSpace;

/* What the defaults may depend on. */
typedef struct MlcDataSize {
    uint32_t rows, labels;
    bool has_fields;
    size_t text_bytes;
} MlcDataSize;

/* Objects of JSON, of which a later one overrides an earlier. Any may be NULL. */
typedef struct MlcPresets {
    const char *layers[4];
} MlcPresets;

/* A method's view of its sections, with its working memory. One thread uses it at a time. */
typedef void MlcView;

/* What a model is and can do. The layers above ask for these, and never look for a hook. */
typedef enum MlcAbility {
    MLC_IS_NEURAL = 1 << 0,         /* a prediction may run a neural network */
    MLC_RUNS_TRANSFORMER = 1 << 1,  /* and that is a transformer, which takes milliseconds */
    MLC_READS_WORDS = 1 << 2,       /* its tokens are all those of mlc_read_words */
    MLC_READS_PAST_TOKENS = 1 << 3, /* the text after its last token counts too */
    MLC_CAN_RANK_CLUSTERS = 1 << 4,
    MLC_CAN_GENERATE = 1 << 5,
    MLC_CAN_EMBED = 1 << 6,
    MLC_KNOWS_MEANING = 1 << 7,  /* so a text can be like its rows without sharing their words */
    MLC_HAS_DIRECTIONS = 1 << 8, /* it scores a text by an embedding, so examples can too */
} MlcAbility;

typedef unsigned MlcAbilities;

typedef struct MlcMethod {
    const char *name;       /* of at most 15 bytes */
    MlcAbilities abilities; /* of every model of the method */
    /* Optional: those that this model has as well, such as from an encoder that others lack. */
    MlcAbilities (*more_abilities)(const MlcView *view);

    const MlcOption *options;
    size_t options_bytes;
    /* Optional: given the parsed options, what overrides the defaults but not the user's. */
    MlcPresets (*preset)(const void *options, MlcDataSize size);

    const char *paper; /* the JSON that follows it under "preset": "paper" */

    /* Optional: the name of the model whose weights the options ask for, or NULL. */
    const char *(*pretrained)(const void *options);

    /* Optional: a floor on its sections' size, so that too large an ensemble is refused at once. */
    size_t (*least_bytes)(const void *options, const MlcImageReader *pretrained);

    /* Optional: about how many times as many weights the options keep as the defaults do. */
    double (*weight_factor)(const void *options);

    /*
     * It is too slow to train for each fold. Where rows are held out, it is fitted without them,
     * and then again with them, with the same labels and the warm start of the first fit.
     */
    bool trains_once;

    /*
     * Its second fit can learn a label that had no row in the first. Rare labels can then be held
     * out whole, from which the later stages learn how to treat labels without rows.
     */
    bool learns_labels_late;

    /* Adds the method's sections, whose bytes live in the writer's arena. */
    bool (*fit)(const MlcFitRequest *request, MlcImageWriter *writer);

    /* Checks all that later calls rely on if the reader is untrusted, and else takes no time. */
    MlcView *(*open)(MlcArena *arena, const MlcImageReader *reader, uint32_t label_count);

    /* The text stays in place until the calls that use its tokens have been made. */
    bool (*read)(MlcView *view, MlcText text, MlcTokens *tokens);

    /*
     * Up to k labels with raw log scores, best first, and none where no token is known. The
     * calibration starts from a prior that suits log probabilities or mlc_hinge_log_score.
     * The list grows in the arena that opened the view.
     */
    bool (*score)(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels);

    /* For a method that may share its rows. The row is that of the text that was last read. */
    const MlcTfidf *(*tfidf)(const MlcView *view);
    bool (*row)(MlcView *view, const MlcTokens *tokens, MlcSparseRow *row);

    /*
     * For MLC_KNOWS_MEANING: by how many standard deviations the text of last_direction is
     * further from the training rows than they are from each other.
     */
    bool (*novelty)(MlcView *view, float *deviations);

    /*
     * For MLC_HAS_DIRECTIONS. embed_as sets embedding [width] for the text that was last read.
     * last_direction gives that of the text that was last scored, at any length, or else NULL.
     */
    MlcEmbeddingSpace (*space)(const MlcView *view, MlcEmbeddingKind kind);
    bool (*embed_as)(MlcView *view, const MlcTokens *tokens, MlcEmbeddingKind kind,
                     float *embedding);
    const float *(*last_direction)(const MlcView *view, MlcEmbeddingKind *kind);

    /* For MLC_CAN_RANK_CLUSTERS. Clusters are numbered from 0. */
    bool (*rank_clusters)(MlcView *view, const MlcScoreRequest *request, MlcCandidates *clusters);
    MlcList (*cluster_labels)(const MlcView *view, uint32_t cluster);

    /* For MLC_CAN_GENERATE. The k best sequences or more, best first, valid until the next call. */
    bool (*generate)(MlcView *view, const MlcScoreRequest *request, const MlcSequence **sequences,
                     size_t *count);
    uint32_t (*node_count)(const MlcView *view);

    /* For MLC_CAN_EMBED: the mean of the encoder's token states, valid until the next call. */
    bool (*embed)(MlcView *view, const MlcTokens *tokens, const float **values, size_t *width);

    /*
     * Optional: says that calls on these texts come next, so that they can be encoded together.
     * It changes no result. The texts are not read after it returns.
     */
    bool (*encode_batch)(MlcView *view, const MlcText *texts, size_t count);
} MlcMethod;

static inline MlcAbilities mlc_abilities_of(const MlcMethod *method, const MlcView *view)
{
    return method->abilities | (method->more_abilities ? method->more_abilities(view) : 0);
}

#endif
