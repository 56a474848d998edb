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
    const MlcDataset *held_out; /* or NULL */
    uint32_t *trained;          /* the model's number for each of the data's labels and nodes */
    uint32_t *numbers;          /* the other way round */
} MlcSample;

/* All rows but the test rows and those of one fold. */
bool mlc_draw_sample(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                     uint8_t fold, MlcSample *sample);

/* Gives the data its nodes. */
bool mlc_add_nodes(MlcArena *arena, MlcSample *sample);

/* Adds the rows of the fold that the sample left out. It must have all their labels. */
bool mlc_add_held_out(MlcArena *arena, const MlcRowStore *store, uint8_t fold, MlcSample *sample);

#endif
