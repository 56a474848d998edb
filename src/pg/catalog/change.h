/*
 * The locks that keep two changes of a model apart, and the changes that need more than one write.
 *
 * A transaction that changes a model holds the lock on its name. One that changes the default takes
 * the default's lock after that. Readers take neither.
 */
#ifndef MLC_PG_CATALOG_CHANGE_H
#define MLC_PG_CATALOG_CHANGE_H

#include "pg/catalog/catalog.h"

/* The lock of lock_model, with none of its checks. */
void lock_model_name(const char *name);

/*
 * Locks the name until the transaction ends, and returns whether the model exists. Fails if it is
 * another role's, or if it has changed since the snapshot of a REPEATABLE READ transaction.
 */
bool lock_model(const char *name, ModelRow *row);
ModelRow lock_existing_model(const char *name);

/* These three expect the model to be locked. row is NULL for a new one, which the caller owns. */
int32 next_version(const char *name, const ModelRow *row);
void add_version(const NewVersion *version);
void replace_default(const char *name);

void report_concurrent_change(const char *name) __attribute__((noreturn));

/* Fails if a REPEATABLE READ transaction cannot see that the locked model is now the default. */
void check_default_is_visible(const char *name);

#endif
