/*
 * Lets a module act on the DELETE statements that follow in the same transaction. This takes an
 * executor hook, since a trigger needs rights on the table and cannot see the statement.
 */
#ifndef MLC_PG_SUPPORT_DELETE_WATCH_H
#define MLC_PG_SUPPORT_DELETE_WATCH_H

#include "executor/execdesc.h"

/* It must be static. Only the first member is the module's to set. */
typedef struct DeleteWatch {
    /* Called while there are notes, once the rows are deleted and before any AFTER trigger. */
    void (*after_delete)(QueryDesc *query, Oid table);
    List *notes; /* NIL again when the transaction ends, but not when a subtransaction does */
    MemoryContextCallback at_end;
} DeleteWatch;

/* The note must be in TopTransactionContext. */
void delete_watch_add(DeleteWatch *watch, void *note);

#endif
