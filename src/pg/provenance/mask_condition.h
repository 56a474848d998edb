/* The condition that tag_mask.h puts into a query: whether a row's tags are not a person's. */
#ifndef MLC_PG_PROVENANCE_MASK_CONDITION_H
#define MLC_PG_PROVENANCE_MASK_CONDITION_H

#include "nodes/parsenodes.h"

#pragma GCC visibility push(hidden)

/* No call that is written in SQL has this form, so it can vouch for a row read through a view. */
#define MASK_CALL_FORM COERCE_SQL_SYNTAX

/* NULL if no tagger has filled the column, in the table or in a child that is read with it. */
Expr *lacks_labels_test(const RangeTblEntry *source, const Var *column);

#pragma GCC visibility pop

#endif
