/*
 * Made-up labelled text that any working model can learn. A row names one or two labels, and holds
 * words of those labels, words that neighbouring labels share, and filler.
 */
#ifndef MLC_TEST_TOPICS_H
#define MLC_TEST_TOPICS_H

#include "harness.h"
#include "model/train/train.h"

typedef struct Topics {
    MlcRow *rows;
    uint32_t row_count, label_count;
    MlcTaxon *taxa;
    uint32_t taxon_count;
    const char *method;          /* or NULL */
    MlcStartingPoint pretrained; /* for each member that has the option pretrained */
    MlcText teacher;             /* an image, for the option teacher */
    const MlcRow *unlabelled;
    uint32_t unlabelled_count;
    const char *checkpoint_path; /* or NULL; the first member saves there after every step */
    const MlcExample *examples;
    size_t example_count;
    MlcRelabellings relabellings;
} Topics;

/* Row i's first label is number i % label_count. Label numbers follow the labels' byte order. */
Topics make_topics(MlcArena *arena, uint32_t row_count, uint32_t label_count, uint64_t seed);

/*
 * Puts every four labels under a family "f0", "f1" and so on, every third label under "odd" too,
 * and those under "all". Label 7 is named "name7". "unused" has the name "quince" and no row.
 */
void add_taxonomy(MlcArena *arena, Topics *topics);

/*
 * 12 such labels, and validation rows that hold only their labels' names. The trial fit cannot know
 * those, so the rescoring network wins, and with EVERY_STAGE the model has every section.
 */
Topics make_named_topics(MlcArena *arena);
#define EVERY_STAGE                                                                                \
    "\"rescore\": true, \"neighbours\": 3, \"leaf_size\": 5, \"branching\": 2, \"members\": "      \
    "[{\"trees\": 1}, {\"trees\": 2}]"

/* Makes two labels share two rows. */
void pair_two_labels(Topics *topics);

/* With these, a model of them is pruned, and its reranker shares its rows. */
#define SHARED_ROWS "\"prune\": true, \"pieces\": \"never\", \"neighbours\": 0, \"name_weight\": 0"

/* Options for a network that trains in no time, and has every part. */
#define TINY_SGM                                                                                   \
    "{\"method\": \"sgm\", \"embedding_size\": 3, \"encoder_size\": 2, \"encoder_layers\": 2, "    \
    "\"decoder_size\": 3, \"max_tokens\": 5, \"hierarchical\": true, \"beam\": 2, \"epochs\": 1, " \
    "\"min_steps\": 0, \"batch_size\": 8, \"word2vec_epochs\": 1}"

/* The same for xtransformer. It needs add_pretrained. */
#define TINY_XTRANSFORMER                                                                          \
    "{\"method\": \"xtransformer\", \"pretrained\": \"tiny\", \"tuned_layers\": 1, "               \
    "\"max_tokens\": 6, \"min_clusters\": 2, \"label_text_weight\": 1, \"label_rows\": true, "     \
    "\"pair_weight\": 0, \"prefix_weight\": 0, \"max_passes\": 2, \"epochs\": 1, \"min_steps\": "  \
    "0, \"batch_size\": 8}"

/* A tiny one of this model type. */
void add_pretrained(MlcArena *arena, Topics *topics, const char *model_type);

#define TINY_HIA_T5                                                                                \
    "{\"method\": \"hia_t5\", \"width\": 32, \"layers\": 1, \"max_tokens\": 4, \"beam\": 2, "      \
    "\"vocabulary_size\": 24, \"epochs\": 1, \"min_steps\": 0, \"audit_rows\": 1}"

/* Whether a call that only some methods serve succeeded, or was refused for that reason. */
bool served_if_able(MlcContext *ctx, bool succeeded);

/* False where the core fails. */
bool try_training(MlcArena *arena, const Topics *topics, const char *options, MlcTrained *trained);

MlcTrained train(MlcArena *arena, const Topics *topics, const char *options);

/* Verifies the image first. */
MlcModel *open_trained(MlcArena *arena, const MlcTrained *trained);

/* A copy of the ranking, which later calls leave alone. */
MlcRanking predict(MlcArena *arena, MlcModel *model, const char *body, uint64_t k,
                   const char *json);

/* The share of rows whose best label is a true one. */
double precision_at_one(MlcArena *arena, MlcModel *model, const Topics *topics);

static inline bool same_image(const MlcTrained *a, const MlcTrained *b)
{
    return a->image_bytes == b->image_bytes && memcmp(a->image, b->image, a->image_bytes) == 0;
}

#endif
