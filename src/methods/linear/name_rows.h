/* A label's name is one more example of it, and with few rows the best one. */
#ifndef MLC_METHODS_LINEAR_NAME_ROWS_H
#define MLC_METHODS_LINEAR_NAME_ROWS_H

#include "methods/method.h"

/* The lines of every label's text, whichever labels a fit has. */
typedef struct MlcNameLines {
    MLC_VECTOR(MlcText) texts;
    uint32_t *starts; /* by a label's id, and one more. NULL where there are no lines */
} MlcNameLines;

/* A line says that no other label applies. So where most rows have several, it lists none. */
bool mlc_list_name_lines(MlcArena *arena, const MlcDataset *data, MlcNameLines *lines);

/*
 * Appends a row for each line of the data's labels, with first_id plus the line's place as its id.
 * Its weight is scaled by the fraction of the label's rows that have no other label.
 */
bool mlc_add_name_rows(MlcArena *arena, const MlcNameLines *lines, uint32_t first_id, float weight,
                       MlcDataset *data);

#endif
