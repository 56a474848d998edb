/*
 * Which labels share rows. Where no neighbours are searched, the rows of a text's best labels vote
 * in their place: for each label, the fraction of its rows that have each other label.
 */
#ifndef MLC_MODEL_RERANK_COOCCURRENCE_H
#define MLC_MODEL_RERANK_COOCCURRENCE_H

#include "base/lists.h"

/* A label lists only the commonest, and none that it shares just one row with. */
#define MLC_MOST_COOCCURRING 24

/* labels are by row. The lists are by label, and packed (sparse/packed.h). */
bool mlc_write_cooccurrence(MlcImageWriter *writer, const MlcLists *labels, uint32_t label_count);

/* It leaves lists as they are if the image has none. */
bool mlc_read_cooccurrence(const MlcImageReader *reader, uint32_t label_count, MlcLists *lists);

#endif
