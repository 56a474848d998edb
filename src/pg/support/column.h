/*
 * Reads a column of any type as a list of texts: an array's elements, a JSON array's, or one
 * scalar. NULL elements are left out. The texts are UTF-8, and live in the current memory context
 * or point into the value.
 */
#ifndef MLC_PG_SUPPORT_COLUMN_H
#define MLC_PG_SUPPORT_COLUMN_H

#include "labels/reader.h"

typedef struct Column Column;

typedef struct TextList {
    const MlcText *items; /* good until the column's next read */
    size_t count;
    size_t null_count; /* of the elements, which are left out */
    bool is_null;      /* SQL's NULL or JSON's */
    MlcLabelForm form; /* that of a list, unless it is one value, and not a list of one */
} TextList;

/* As labels, it is a cell that nobody has filled in yet. */
static inline bool is_blank_scalar(TextList list)
{
    return list.form != MLC_LABELS_LIST && mlc_is_blank_label(list.items[0]);
}

/* It lives in the current memory context. */
Column *column_create(Oid type);

TextList column_read(Column *column, Datum value, bool is_null);

/* For a column of a string type: at least the first max_chars characters. */
MlcText column_read_prefix(Column *column, Datum value, size_t max_chars);

/* These two look through domains. */
bool is_string_type(Oid type);
bool is_array_type(Oid type);

#define LTREE_SEPARATOR "."

/* Whether it is ltree, under any layers of domains and arrays. */
bool holds_ltree(Oid type);

#endif
