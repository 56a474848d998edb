/* Runs a user's query, read-only and with the user's rights, and hands over a row at a time. */
#ifndef MLC_PG_SUPPORT_QUERY_H
#define MLC_PG_SUPPORT_QUERY_H

#include "nodes/parsenodes.h"

typedef struct QueryReader {
    const char *argument; /* the argument that holds the query, for messages */

    /* Called once, even if there are no rows. What it allocates lasts until the query ends. */
    void (*check_columns)(void *state, TupleDesc columns);

    /* What it allocates is freed after the row. */
    void (*take_row)(void *state, const Datum *values, const bool *nulls);

    void *state;

    /* If it is not NULL, it may change the rewritten Query before that is planned. */
    void (*amend)(Query *query);
} QueryReader;

void query_stream(const char *sql, const QueryReader *reader);

/* Pushes the snapshot that a new statement would get, as a volatile function should. */
void push_statement_snapshot(void);

/* For instance "(id integer, body text)". */
char *describe_columns(TupleDesc columns);

#endif
