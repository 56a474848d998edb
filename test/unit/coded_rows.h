/* Rows of five labels, on which pieces of words help or do not. */
#ifndef MLC_TEST_CODED_ROWS_H
#define MLC_TEST_CODED_ROWS_H

#include "methods/method.h"

typedef struct CodedRows {
    uint32_t count;
    bool hides_label; /* inside a product code that no other row has; else it is a word */
    bool is_long;
} CodedRows;

MlcDataset make_coded_rows(MlcArena *arena, CodedRows kind);

/* What the linear method decides for these rows, with its default options. */
bool settle_pieces(MlcArena *arena, const MlcDataset *data, bool *uses_pieces);

#endif
