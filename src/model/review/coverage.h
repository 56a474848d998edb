/*
 * Picks rows that stand for many others, and not for the same ones: weighted facility location,
 * maximised greedily. A row is covered as far as its cosine with the nearest one that is labelled
 * or picked, and a pick gains the weight that it newly covers among its neighbours, times its own.
 */
#ifndef MLC_MODEL_REVIEW_COVERAGE_H
#define MLC_MODEL_REVIEW_COVERAGE_H

#include "sparse/packed.h"

typedef struct MlcCoveredRow {
    float weight;   /* from 0 to 1 */
    uint32_t group; /* each pick lowers the gains of its group */
} MlcCoveredRow;

typedef struct MlcCoverage MlcCoverage;

/* The matrix's rows have length 1. It and rows, which has an item for each, must last. */
MlcCoverage *mlc_coverage_create(MlcArena *arena, const MlcMatrix *matrix,
                                 const MlcCoveredRow *rows, uint32_t group_count);

/* For a labelled text, before the picks. */
bool mlc_cover(MlcCoverage *coverage, MlcSparseRow text);

/*
 * Up to n rows, each with its gain in place of a log score. The gains never rise. A row that is a
 * near-duplicate of a labelled or a picked one is left out.
 */
bool mlc_pick_rows(MlcCoverage *coverage, size_t n, MlcRanking *picks);

#endif
