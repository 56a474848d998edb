/* What the calls that take a table and a tag column have in common. */
#ifndef MLC_PG_TAG_INSTALL_H
#define MLC_PG_TAG_INSTALL_H

#include "fmgr.h"
#include "storage/lockdefs.h"

#include "pg/tagger.h"

#pragma GCC visibility push(hidden)

/* Fails if the argument is NULL. */
Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Locks the table. Fails unless the current role owns it and the column has a tagger. */
Tagger *lock_own_tagger(Oid table, const char *tag_column, LOCKMODE mode);

#pragma GCC visibility pop

#endif
