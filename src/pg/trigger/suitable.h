/* What mlc_auto_tag refuses, since the tagger would fail a user's writes or never write a tag. */
#ifndef MLC_PG_TRIGGER_SUITABLE_H
#define MLC_PG_TRIGGER_SUITABLE_H

#include "pg/tagger/row_tagger.h"

/* The table must be locked, and the model open. */
void check_columns_suit(RowTagger *row_tagger);

#endif
