/* The rows of a training run, copied out of the caller's hands, and the data sets drawn from them.
 */
#ifndef MLC_MODEL_ROW_STORE_H
#define MLC_MODEL_ROW_STORE_H

#include "labels/dictionary.h"
#include "methods/method.h"
#include "model/options.h"
#include "model/row.h"

#define MLC_MAX_ROWS ((uint32_t)1 << 30)

typedef struct MlcStoredRow {
    MlcText text;
    float weight;
    MlcSplit split;
} MlcStoredRow;

typedef struct MlcRowStore {
    MlcArena *arena;
    size_t max_chars;
    MLC_VECTOR(MlcStoredRow) rows;
    MlcListBuilder labels; /* by row: numbers in label_set */
    MlcLabelSet label_set;
    uint64_t skipped;
    uint32_t split_counts[MLC_SPLIT_TEST + 1];

    MlcLabelReader label_reader;
    MlcIds last_rows;                  /* by label: the last row that had it, counting from 1 */
    MLC_VECTOR(MlcBytes) descriptions; /* by label; shorter than label_set if the rest have none */
    MlcPool texts;
    MlcBytes joined;
    MlcTokens tokens;
} MlcRowStore;

bool mlc_init_row_store(MlcArena *arena, const MlcTrainOptions *options, MlcRowStore *store);

/* Skips a row of weight 0, and a row to be learnt from that has no word. */
bool mlc_store_row(MlcRowStore *store, const MlcRow *row);

bool mlc_store_description(MlcRowStore *store, MlcText label, MlcText text);

/* The rows of every split up to last_split, and the labels that they carry. */
bool mlc_draw_dataset(MlcArena *arena, const MlcRowStore *store, MlcSplit last_split,
                      MlcDataset *data, MlcDictionary *dictionary);

#endif
