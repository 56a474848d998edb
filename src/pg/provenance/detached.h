/*
 * A partition that has been detached may be attached again, so a sweep must keep its rows' records.
 *
 * Neither the server nor a record says where such a table came from. It is known by its looks
 * instead, which also last through a dump. A mistake only keeps some records for longer.
 */
#ifndef MLC_PG_PROVENANCE_DETACHED_H
#define MLC_PG_PROVENANCE_DETACHED_H

#include "pg/tagger/tagger.h"

/* The OIDs of the tables that could have been partitions of the tagger's. It locks none. */
List *detached_partitions(const Tagger *tagger);

typedef struct Detached Detached;

/* NULL if the table has changed since it was listed, and no longer could. */
Detached *detached_create(const Tagger *tagger, Relation table);

/* The row with the columns of the tagger's table. It lasts as long as row's values do. */
TupleTableSlot *detached_row(Detached *detached, TupleTableSlot *row);

#endif
