/*
 * The directions of training rows that a model keeps. The nearest of them show whether a text is
 * like the rows at all. For the encoder's kind they also vote on its labels, which a linear ranker
 * needs most where a label's rows are few or of several sorts.
 */
#ifndef MLC_METHODS_LINEAR_KEPT_ROWS_H
#define MLC_METHODS_LINEAR_KEPT_ROWS_H

#include "base/top.h"
#include "methods/method.h"
#include "sparse/local_ridge.h"
#include "sparse/embedding.h"
#include "sparse/ranker.h"

/* The section "linear.nearness". */
typedef struct MlcNearness {
    float mean, deviation; /* of a kept row's mean cosine to the few nearest others */
    float nearest_weight;  /* of a label's nearest row, against the ranker and the vote */
} MlcNearness;

/* Keeps an even sample, if the examples are many. */
bool mlc_write_kept_rows(MlcImageWriter *writer, MlcEmbeddingKind kind, const MlcExamples *examples,
                         const MlcFitRequest *request);

typedef struct MlcKeptRows {
    MlcArena *arena;
    const MlcNearness *nearness;
    const int8_t *directions; /* [count, width], each of length INT8_MAX */
    uint32_t count, width;
    MlcLists labels; /* only for the encoder's kind */

    MlcTop top;
    MlcCandidates nearest; /* to the last direction; a log_score is a cosine */
    float weights[MLC_LOCAL_ROWS];
} MlcKeptRows;

bool mlc_read_kept_rows(MlcArena *arena, const MlcImageReader *reader, MlcEmbeddingKind kind,
                        uint32_t width, uint32_t label_count, MlcKeptRows *rows);

/* direction is [width], of length 1 or 0. The next two calls are about it. */
bool mlc_find_nearest_rows(MlcKeptRows *rows, const float *direction);

/* By how many standard deviations it is further from the rows than they are from each other. */
float mlc_nearest_rows_novelty(const MlcKeptRows *rows);

/* Moves the ranker's scores. A label's new score owes nothing to the others in the list. */
void mlc_vote_on_labels(const MlcKeptRows *rows, const MlcRanker *ranker, MlcCandidates *labels);

#endif
