/* A label's name is one more example of it, and with few rows the best one. */
#ifndef MLC_METHODS_LINEAR_NAME_ROWS_H
#define MLC_METHODS_LINEAR_NAME_ROWS_H

#include "methods/method.h"

/* Appends a row for each line of the labels' texts. Only texts, weights and labels grow. */
bool mlc_add_name_rows(MlcArena *arena, float weight, MlcDataset *data);

#endif
