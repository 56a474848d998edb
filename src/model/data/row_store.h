/* The rows of a training run, copied out of the caller's hands. */
#ifndef MLC_MODEL_DATA_ROW_STORE_H
#define MLC_MODEL_DATA_ROW_STORE_H

#include "base/lists.h"
#include "labels/dictionary.h"
#include "model/options.h"
#include "model/row.h"
#include "text/tokens.h"

#define MLC_MAX_ROWS ((uint32_t)1 << 30)

/* The fold of a row that is never held out, and the number of the fit that holds out none. */
#define MLC_NO_FOLD UINT8_MAX

typedef struct MlcStoredRow {
    MlcText text;
    float weight;
    uint8_t split;  /* an MlcSplit */
    uint8_t fold;   /* the fold model that holds it out */
    bool is_repeat; /* not measured, since a copy of it is measured or learnt */
} MlcStoredRow;

typedef struct MlcRowStore {
    MlcArena *arena;
    size_t max_chars, max_test_chars;
    MLC_VECTOR(MlcStoredRow) rows;
    MlcListBuilder labels; /* by row: numbers in label_set */
    MlcLabelSet label_set;
    uint64_t skipped;
    uint32_t split_counts[MLC_SPLIT_TEST + 1];

    MlcLabelReader label_reader;
    bool has_only_strings;     /* as labels */
    bool has_known_header;     /* the caller has raised a notice about one */
    size_t row_label_count;    /* the different labels that rows have */
    MLC_VECTOR(uint64_t) keys; /* by row, while the rows may come from a junction join */
    MlcIds last_rows;          /* by label: the last row that had it, counting from 1 */
    MlcPool texts;
    MlcBytes joined;
    MlcTokens tokens;
} MlcRowStore;

bool mlc_init_row_store(MlcArena *arena, const MlcTrainOptions *options, MlcRowStore *store);

/* Skips a row of weight 0, and a row to be learnt from that has no word. */
bool mlc_store_row(MlcRowStore *store, const MlcRow *row);

/*
 * After the last row: mentions a header among them and, if they come from a junction join, makes
 * one of each document's.
 */
bool mlc_join_stored_rows(MlcRowStore *store);

static inline MlcList mlc_stored_labels(const MlcRowStore *store, size_t row)
{
    MlcLists labels = mlc_built_lists(&store->labels);
    return mlc_list(&labels, row);
}

/* Whether the fit that holds out this fold learns from the row. */
static inline bool mlc_is_learnt(const MlcStoredRow *row, uint8_t fold)
{
    return row->split != MLC_SPLIT_TEST && (fold == MLC_NO_FOLD || row->fold != fold);
}

bool mlc_learns_a_label(const MlcRowStore *store, uint8_t fold);
uint32_t mlc_fold_rows(const MlcRowStore *store, uint8_t fold);

#endif
