/* The rows of a training run, copied out of the caller's hands. */
#ifndef MLC_MODEL_DATA_ROW_STORE_H
#define MLC_MODEL_DATA_ROW_STORE_H

#include "base/lists.h"
#include "labels/dictionary.h"
#include "model/options.h"
#include "model/row.h"
#include "text/tokens.h"
#include "model/schema.h"

#define MLC_MAX_ROWS ((uint32_t)1 << 30)

/* The fold of a row that is never held out, and the number of the fit that holds out none. */
#define MLC_NO_FOLD UINT8_MAX

/* All but the first are derived rows: see derived_rows.h. */
typedef enum MlcOrigin {
    MLC_FROM_QUERY,
    MLC_FROM_TEACHER,
    MLC_FROM_NAME,
} MlcOrigin;

typedef struct MlcStoredRow {
    MlcText text;
    float weight;
    uint8_t split;  /* an MlcSplit */
    uint8_t fold;   /* the fold model that holds it out */
    uint8_t origin; /* an MlcOrigin */
    bool is_repeat; /* not measured, since it is derived, or a copy of it is measured or learnt */
    bool is_known_to_teacher;
    uint32_t number; /* of the query's stored rows, from 1 */
} MlcStoredRow;

typedef struct MlcRowStore {
    MlcArena *arena;
    size_t max_chars, max_test_chars;
    MLC_VECTOR(MlcStoredRow) rows;
    uint32_t derived_count; /* the last of the rows */
    bool has_late_labels;   /* from an example or a teacher, after the query's were tidied */
    MlcListBuilder labels;  /* by row: numbers in label_set */
    MlcLabelSet label_set;
    const MlcText *unlabelled; /* see unlabelled.h */
    uint32_t unlabelled_count;
    bool has_objects; /* they are held as they are, until field_rows.h reads them */
    MlcSchema schema;
    uint64_t skipped;
    uint32_t split_counts[MLC_SPLIT_TEST + 1];

    MlcLabelReader label_reader;
    bool has_only_strings;      /* as labels */
    bool has_known_header;      /* the caller has raised a notice about one */
    size_t row_label_count;     /* the different labels that rows have */
    MLC_VECTOR(uint64_t) keys;  /* by row, while the rows may come from a junction join */
    MlcIds last_rows;           /* by label: the last row that had it, counting from 1 */
    MlcPool texts, field_texts; /* the second are written again for each fold */
    MlcBytes joined;
    MlcTokens tokens;
} MlcRowStore;

bool mlc_init_row_store(MlcArena *arena, const MlcTrainOptions *options, MlcRowStore *store);

/* Checks the row, and says whether it would be stored. The text is valid until the next call. */
bool mlc_read_row_text(MlcRowStore *store, const MlcRow *row, MlcText *text, bool *is_useful);

/* Skips a row of weight 0, and a row to be learnt from that has no word. */
bool mlc_store_row(MlcRowStore *store, const MlcRow *row);

/* Skips the rows that are flagged. */
void mlc_skip_stored_rows(MlcRowStore *store, const bool *is_skipped);

/* After the last given row: if they come from a junction join, makes one of each document's. */
bool mlc_join_stored_rows(MlcRowStore *store);

/* After that, a training row of weight 1. Its text must last. Derived rows come last. */
bool mlc_append_row(MlcRowStore *store, MlcOrigin origin, MlcText text, MlcList labels);

/*
 * Gives the rows' labels new numbers in the label set, and drops those with MLC_NO_ID.
 * With skips_emptied, a row that loses all its labels is skipped.
 */
bool mlc_renumber_rows(MlcRowStore *store, const uint32_t *renumbered, bool skips_emptied);

static inline MlcList mlc_stored_labels(const MlcRowStore *store, size_t row)
{
    MlcLists labels = mlc_built_lists(&store->labels);
    return mlc_list(&labels, row);
}

static inline size_t mlc_given_rows(const MlcRowStore *store)
{
    return store->rows.count - store->derived_count;
}

/* Whether the fit that holds out this fold learns from the row. */
static inline bool mlc_is_learnt(const MlcStoredRow *row, uint8_t fold)
{
    return row->split != MLC_SPLIT_TEST && (fold == MLC_NO_FOLD || row->fold != fold);
}

/* By label of the set: whether a row outside the test split has it. */
bool *mlc_flag_learnt_labels(MlcArena *arena, const MlcRowStore *store);

bool mlc_learns_a_label(const MlcRowStore *store, uint8_t fold);
uint32_t mlc_fold_rows(const MlcRowStore *store, uint8_t fold);

#endif
