/*
 * Rows that training makes for itself, from a teacher's tags or from the taxonomy's names. They
 * follow all the given rows. Methods learn from them as from any other, but nothing is measured or
 * calibrated on them.
 */
#ifndef MLC_MODEL_DATA_DERIVED_ROWS_H
#define MLC_MODEL_DATA_DERIVED_ROWS_H

#include "model/data/label_space.h"
#include "model/data/row_store.h"

/*
 * Makes a row of each name, alias and description of each leaf without rows, and counts those as
 * learnt. A parent has its children's scores, and would compete with them. But in a model that
 * rests on names, a named parent gets rows too, or "Iron Age" would find "Late Iron Age".
 */
bool mlc_store_name_rows(MlcRowStore *store, MlcLabelSpace *space, bool rests_on_names);

#endif
