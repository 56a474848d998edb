/*
 * Keeps a model from learning, or being measured on, what a tagger wrote.
 *
 * A query's labels are followed back through expressions, subqueries, views, WITH and UNION, and
 * through the joins that look them up. Where they are simply a tagger's column, the query is
 * changed to read NULL unless the tags are a person's. Where they depend on one in any other way,
 * NULL could come out as a wrong label, so the query is changed to leave such rows out. A tagger's
 * column that is only read as text, or only picks rows, stays as it is.
 */
#ifndef MLC_PG_PROVENANCE_MASK_H
#define MLC_PG_PROVENANCE_MASK_H

#include "nodes/parsenodes.h"

/* query has been rewritten. labels is the number of a column of its result. */
void mask_auto_tags(Query *query, AttrNumber labels);

#endif
