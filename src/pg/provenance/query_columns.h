/*
 * Whether a query that ran long ago can have read a column. It goes by names alone, since the query
 * may no longer be valid and its search path may have changed. Any doubt means that it can.
 */
#ifndef MLC_PG_PROVENANCE_QUERY_COLUMNS_H
#define MLC_PG_PROVENANCE_QUERY_COLUMNS_H

bool query_may_read(const char *query, Oid table, const char *column);

#endif
