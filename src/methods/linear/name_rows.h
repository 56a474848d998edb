/* A label's name is one more example of it, and with few rows the best one. */
#ifndef MLC_METHODS_LINEAR_NAME_ROWS_H
#define MLC_METHODS_LINEAR_NAME_ROWS_H

#include "methods/method.h"

/*
 * Appends a row for each line of the labels' texts. Such a row says that no other label applies, so
 * its weight is scaled by the fraction of the label's rows that say so too. Where most rows have
 * several labels, none is added. Only texts, weights and labels grow.
 */
bool mlc_add_name_rows(MlcArena *arena, float weight, MlcDataset *data);

#endif
