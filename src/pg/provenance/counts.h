/*
 * The columns tagged and corrected of mlc_taggers. Of the rows that are in the table, the first
 * counts those whose tags are the tagger's, or were until a person confirmed or changed them. The
 * second counts those that a person changed.
 *
 * Each row's record says which it is, and the rows are counted when the view is read. So a writer
 * does nothing more for them, and they are right under any snapshot, after a restore, and whether
 * or not a sweep has removed the records of deleted rows. The price is a scan for each.
 */
#ifndef MLC_PG_PROVENANCE_COUNTS_H
#define MLC_PG_PROVENANCE_COUNTS_H

#include "pg/support/statement.h"

/* Runs a SELECT count(...) over every row of the current role's table, whatever policies hide. */
int64 count_in_table(Oid table, const char *sql, Parameters *parameters,
                     uint64 (*execute)(const char *sql, Parameters *parameters));

#endif
