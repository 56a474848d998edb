/*
 * Keeps a model from learning, or being measured on, what a tagger wrote.
 *
 * A query's labels are followed back through subqueries, views, joins, WITH and UNION. Where they
 * read a tagger's column, the query is changed to read NULL unless the tags are a person's. A
 * tagger's column in WHERE stays as it is.
 */
#ifndef MLC_PG_TAG_MASK_H
#define MLC_PG_TAG_MASK_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

#pragma GCC visibility push(hidden)

/* query has been rewritten. labels is the number of a column of its result. */
void mask_auto_tags(Query *query, AttrNumber labels);

/* Once the query has run: says so, if it met any tags of a tagger's. */
void mask_report_hidden_rows(void);

/* For mlcseq_internal.lacks_labels: whether the call is one that mask_auto_tags put there. */
bool mask_made_call(const FmgrInfo *function);
void mask_note_hidden_row(void);

#pragma GCC visibility pop

#endif
