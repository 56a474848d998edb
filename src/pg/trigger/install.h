/* What the calls that take a table and a tag column have in common. */
#ifndef MLC_PG_TRIGGER_INSTALL_H
#define MLC_PG_TRIGGER_INSTALL_H

#include "storage/lockdefs.h"

#include "pg/tagger/tagger.h"

#pragma GCC visibility push(hidden)

/* Fails if the argument is NULL. */
Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Locks the table. Fails unless the current role owns it and the column has a tagger. */
Tagger *lock_own_tagger(Oid table, const char *tag_column, LOCKMODE mode);

/* The same for a call's first two arguments, against changes to the table only. */
Tagger *lock_tagger_argument(FunctionCallInfo fcinfo);

/* Fails if there is none. */
AttrNumber find_column(Oid table, const char *name);

/* names is a name[]. */
void set_text_columns(Tagger *tagger, ArrayType *names);

#pragma GCC visibility pop

#endif
