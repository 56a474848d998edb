/*
 * The steps of a batch. They are apart so that the failure of one repeats none before it.
 *
 * The write looks at the row's latest version, so tags never land on a text that has changed, or on
 * tags that someone has given in between. Rows are read directly, so that none goes unnoticed, but
 * are written by SQL as the table's owner, so that its policies and triggers apply.
 */
#ifndef MLC_PG_BATCH_STEPS_H
#define MLC_PG_BATCH_STEPS_H

#include "pg/batch/batch.h"

/*
 * Both take a List of BatchRow in which each partition's rows are together. The first leaves no row
 * ROW_FOUND, and the second gives each an outcome. One row's error does not stop the others.
 */
void examine_rows(Batch *batch, const List *rows);
void tag_rows(Batch *batch, const List *rows);

#endif
