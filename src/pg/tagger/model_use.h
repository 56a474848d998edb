/* Keeps a model from being dropped while a tagger uses it. */
#ifndef MLC_PG_TAGGER_MODEL_USE_H
#define MLC_PG_TAGGER_MODEL_USE_H

#include "pg/support/name.h"

/* Fails if a tagger uses the locked model, or the version that is given, and has the right to. */
void check_no_tagger_uses(const ModelReference *model);

/* Makes that check wait until this transaction, which is adding a tagger, has ended. */
void lock_model_for_tagger(const char *name);

#endif
