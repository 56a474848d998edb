/* What the rest of the extension needs from tagging. docs/tagging.md describes the behaviour. */
#ifndef MLC_PG_TAGGING_H
#define MLC_PG_TAGGING_H

#include "nodes/pg_list.h"

#include "pg/name.h"

#pragma GCC visibility push(hidden)

void tagging_init(void);

/* Fails if a tagger uses the model, or the one version that is given. Expects it to be locked. */
void check_no_tagger_uses(const ModelReference *model);

/* Makes that check wait until this transaction, which is adding a tagger, has ended. */
void lock_model_for_tagger(const char *name);

/* Warns if a training query's labels come from a tagger's column. queries are rewritten Querys. */
void warn_if_labels_are_tags(const List *queries);

#pragma GCC visibility pop

#endif
