/* The conditions that mask.h puts into a query: whether a row's tags are not a person's. */
#ifndef MLC_PG_PROVENANCE_MASK_CONDITION_H
#define MLC_PG_PROVENANCE_MASK_CONDITION_H

#include "nodes/parsenodes.h"

/* NULL if no tagger has filled the column, in the table or in a child that is read with it. */
Expr *lacks_labels_test(const RangeTblEntry *source, const Var *column);

/* Whether a subquery lost all its rows to such tests. original is a copy from before them. */
Expr *lost_all_rows_test(const Query *original, const Query *filtered);

/* CASE WHEN test THEN NULL ELSE value END */
Node *null_if(Expr *test, Node *value);

/* Whether null_if made it, from lacks_labels_test. */
bool is_masked(const Node *node);

/* For mlcseq_internal.lacks_labels: whether the call is part of such a test. */
bool mask_made_call(const FmgrInfo *function);

/* Before a query, for each row of a tagger's that it meets, and after it, for a notice if any. */
void mask_forget_hidden_rows(void);
void mask_note_hidden_row(void);
void mask_report_hidden_rows(void);

#endif
