/* The rows that one fit learns from. */
#ifndef MLC_MODEL_DATA_SAMPLE_H
#define MLC_MODEL_DATA_SAMPLE_H

#include "methods/method.h"
#include "model/data/label_space.h"
#include "model/data/row_store.h"

typedef struct MlcSample {
    const MlcLabelSpace *space;
    MlcLists labels;         /* by row, with the model's numbers */
    const uint32_t *support; /* by those numbers */
    uint32_t given_count;    /* the first rows; the others are derived */

    /* Methods see only the labels that have rows, in either, numbered afresh in the same order. */
    MlcDataset data;
    MlcDataset *held_out; /* or NULL */
    uint32_t *trained;    /* the model's number for each of the data's labels and nodes */
    uint32_t *numbers;    /* the other way round */
} MlcSample;

/* All rows but the test rows and those of one fold, which may be added as held out. */
bool mlc_draw_sample(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                     uint8_t fold, bool adds_held_out, MlcSample *sample);

/* Gives the data its nodes. */
bool mlc_add_nodes(MlcArena *arena, MlcSample *sample);

#endif
