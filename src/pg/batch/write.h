/* The last of the steps in steps.h, and the SQL on a user's table that it takes. */
#ifndef MLC_PG_BATCH_WRITE_H
#define MLC_PG_BATCH_WRITE_H

#include "pg/batch/batch.h"

/* The next two take rows of one partition. */

/* Fails each ROW_DUE that a policy hides from the table's owner, unless it has tags. */
void fail_hidden_rows(Batch *batch, BatchRow **rows, int count);

/* Gives each ROW_PREDICTED its outcome. */
void write_rows(Batch *batch, BatchRow **rows, int count);

/* For the trigger: whether it is write_rows that updates this row, and if so with which model. */
bool tag_write_claim(const Tagger *tagger, ItemPointerData location, int64 *model_hash);

#endif
