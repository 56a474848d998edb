/* The rows that one fit learns from. */
#ifndef MLC_MODEL_SAMPLE_H
#define MLC_MODEL_SAMPLE_H

#include "methods/method.h"
#include "model/taxonomy.h"

typedef struct MlcSample {
    const MlcLabelSpace *space;
    MlcLists labels;         /* by row, with the model's numbers */
    const uint32_t *support; /* by those numbers */

    /* Methods see only the labels that have rows, numbered afresh in the same order. */
    MlcDataset data;
    const uint32_t *trained; /* [data.label_count]: the model's number for each */
} MlcSample;

/* All rows but the test rows and those of one fold. */
bool mlc_draw_sample(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                     uint8_t fold, MlcSample *sample);

#endif
