/*
 * Made-up labelled text that any working model can learn. A row names one or two labels, and holds
 * words of those labels, words that neighbouring labels share, and filler.
 */
#ifndef MLC_TEST_TOPICS_H
#define MLC_TEST_TOPICS_H

#include "harness.h"
#include "model/train.h"

typedef struct Topics {
    MlcRow *rows;
    uint32_t row_count, label_count;
} Topics;

/* Row i's first label is number i % label_count. Label numbers follow the labels' byte order. */
Topics make_topics(MlcArena *arena, uint32_t row_count, uint32_t label_count, uint64_t seed);

/* False where the core fails. */
bool try_training(MlcArena *arena, const Topics *topics, const char *options, MlcTrained *trained);

MlcTrained train(MlcArena *arena, const Topics *topics, const char *options);

/* Verifies the image first. */
MlcModel *open_trained(MlcArena *arena, const MlcTrained *trained);

/* The share of rows whose best label is a true one. */
double precision_at_one(MlcArena *arena, MlcModel *model, const Topics *topics);

static inline bool same_image(const MlcTrained *a, const MlcTrained *b)
{
    return a->image_bytes == b->image_bytes && memcmp(a->image, b->image, a->image_bytes) == 0;
}

#endif
