/* What the calls that take a table and a tag column have in common. */
#ifndef MLC_PG_TAGGER_ARGUMENTS_H
#define MLC_PG_TAGGER_ARGUMENTS_H

#include "storage/lockdefs.h"

#include "pg/tagger/tagger.h"

/* Fails if the argument is NULL. */
Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Locks the table, which the current role must own. Returns the column's tagger, or NULL. */
Tagger *lock_own_table(Oid table, const char *tag_column, LOCKMODE mode);

/* The same, but fails if there is none. */
Tagger *lock_own_tagger(Oid table, const char *tag_column, LOCKMODE mode);

/* The same for a call's first two arguments, against changes to the table only. */
Tagger *lock_tagger_argument(FunctionCallInfo fcinfo);

/* names is a name[]. */
void set_text_columns(Tagger *tagger, ArrayType *names);

#endif
