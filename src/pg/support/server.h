/*
 * This folder joins the server to the core, and knows nothing of the extension's tables. Every .c
 * file in src/pg includes this header first, in place of postgres.h.
 *
 * The core speaks UTF-8, allocates with malloc and returns its errors. The server speaks the
 * database's encoding, has memory contexts and jumps at an error. Data goes in through query.h,
 * which streams a user's query, and column.h and input.h, which read values of any type. It comes
 * back through values.h. core.h ties the core's memory to a memory context, and raises its errors
 * only once it has returned.
 *
 * A user's query or code runs as that user, and never with the extension's rights. role.h changes
 * the role, statement.h runs SQL, and subtransaction.h confines an error.
 */
#ifndef MLC_PG_SUPPORT_SERVER_H
#define MLC_PG_SUPPORT_SERVER_H

#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "executor/tuptable.h"
#include "fmgr.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* This function, and the scans' flags, are new in version 19. */
#if PG_VERSION_NUM < 190000
#define TupleDescFinalize(columns) ((void)(columns))
#define table_beginscan(table, snapshot, count, keys, flags)                                       \
    table_beginscan(table, snapshot, count, keys)
#define table_beginscan_tidrange(table, snapshot, first, last, flags)                              \
    table_beginscan_tidrange(table, snapshot, first, last)
#endif

/* A child of the current memory context. The server wants its name as a literal. */
#define new_context(name) AllocSetContextCreate(CurrentMemoryContext, name, ALLOCSET_DEFAULT_SIZES)

#endif
