/* The rows of a set-returning function. */
#ifndef MLC_PG_SUPPORT_RESULT_H
#define MLC_PG_SUPPORT_RESULT_H

#include "nodes/execnodes.h"

#pragma GCC visibility push(hidden)

/* Refuses a result of another width, as when this library is older than the extension's SQL. */
void add_result_row(const ReturnSetInfo *result, Datum *values, bool *nulls, int count);

#pragma GCC visibility pop

#endif
