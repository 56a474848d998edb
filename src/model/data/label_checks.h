/* Mistakes in a training query or a taxonomy that show only once all their rows are in. */
#ifndef MLC_MODEL_DATA_LABEL_CHECKS_H
#define MLC_MODEL_DATA_LABEL_CHECKS_H

#include "model/data/label_space.h"
#include "model/data/row_store.h"

/* Refuses rows whose texts look like labels, and whose labels like texts. In doubt, a notice. */
bool mlc_check_column_order(const MlcRowStore *store);

/* Raises a notice if the first row looks like a file's header, in whatever language. */
bool mlc_report_header(const MlcRowStore *store);

/* Raises a notice if the labels look like several each, joined by spaces. */
bool mlc_report_joined_labels(const MlcRowStore *store, const MlcLabelSpace *space);

/* Raises a notice if the taxonomy has none of the rows' labels, or gives parents and lacks some. */
bool mlc_report_unlisted_labels(const MlcRowStore *store, const MlcLabelSpace *space,
                                bool lists_parents);

#endif
