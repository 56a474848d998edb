/*
 * While a tagger is stopped, a row's text or key can change and leave its record behind. So a row
 * without a record goes by the records without a row that have its tags, and its key or its text.
 *
 * A person's counts first. The tagger's count only if there are enough for all the rows that claim
 * them, since one of those is otherwise new.
 */
#ifndef MLC_PG_PROVENANCE_ORPHANS_H
#define MLC_PG_PROVENANCE_ORPHANS_H

#include "pg/provenance/tagged_table.h"

/* AUTHOR_NONE if they do not tell. The first call reads the table under the active snapshot. */
Author author_among_orphans(TaggedTable *table, const Fingerprint *fingerprint);

#endif
