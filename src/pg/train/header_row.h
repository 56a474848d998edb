/* Notices a file's header that was loaded as a row. */
#ifndef MLC_PG_TRAIN_HEADER_ROW_H
#define MLC_PG_TRAIN_HEADER_ROW_H

#include "base/slice.h"

typedef enum Heading {
    HEADING_OF_TEXT,
    HEADING_OF_LABELS,
    HEADING_OF_TAXONOMY /* of any column but its labels */
} Heading;

/* Whether a value is its column's name, or a usual name of such a column, however it is spelt. */
bool is_heading(MlcText value, const char *column_name, Heading kind);

/* argument is "query" or "taxonomy". */
void mention_header_row(const char *argument, MlcText first, MlcText second);

#endif
