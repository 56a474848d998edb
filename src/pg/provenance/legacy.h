/*
 * The tags that release 1.0.0 left have no provenance. In a column that its tagger added, they are
 * the tagger's if a version of the model that 1.0.0 stored gives them. A later version does not
 * count, since it may have learnt a person's tags and would give those too. For the same
 * reason, nor does one whose query can have read the column.
 *
 * That is worked out when a row is first met, so that neither an update of the extension nor a
 * restore has to predict every row.
 */
#ifndef MLC_PG_PROVENANCE_LEGACY_H
#define MLC_PG_PROVENANCE_LEGACY_H

#include "pg/tagger/row_tagger.h"

/* A RowTagger for each such version that the table's owner may use. */
List *legacy_versions(const RowTagger *row_tagger);

bool legacy_versions_give(const List *versions, TupleTableSlot *row, NullableDatum tags);

#endif
