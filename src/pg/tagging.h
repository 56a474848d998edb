/* What the rest of the extension needs from tagging. docs/tagging.md describes the behaviour. */
#ifndef MLC_PG_TAGGING_H
#define MLC_PG_TAGGING_H

#include "nodes/pg_list.h"

#include "pg/name.h"

#pragma GCC visibility push(hidden)

void tagging_init(void);

/* Fails if a tagger uses the model, or the one version that is given. Expects it to be locked. */
void check_no_tagger_uses(const ModelReference *model);

/* Warns if a training query's labels come from a tagger's column. queries are rewritten Querys. */
void warn_if_labels_are_tags(const List *queries);

/* Whether this database has queued rows to tag. Needs a transaction. */
bool tagging_has_backlog(void);

#pragma GCC visibility pop

#endif
