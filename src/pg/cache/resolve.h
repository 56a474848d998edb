/* From a call's model argument to an open model that the current role may use. */
#ifndef MLC_PG_CACHE_RESOLVE_H
#define MLC_PG_CACHE_RESOLVE_H

#include "pg/cache/open_model.h"

/* A NULL argument means mlcseq.model, or else the default. It reads under the active snapshot. */
OpenModel *resolve_model_argument(FunctionCallInfo fcinfo, int position);

/* What a NULL argument stands for. Fails if that is nothing. */
const char *implied_model(Snapshot snapshot);

/* The same, but among several models it does not take one that is the default for being first. */
const char *implied_model_for_tagger(Snapshot snapshot);

/* Parses a model argument, which may be NULL. */
ModelReference resolve_model_reference(const char *argument, Snapshot snapshot);

/* Forgets the cached lookups. Safe anywhere, and cannot fail. */
void resolve_forget(void);

void resolve_register_callbacks(void);

#endif
