/*
 * Who may use or change a model, and the locks that keep two changes apart.
 *
 * A transaction that changes a model holds the lock on its name. One that changes the default
 * takes the default's lock after that. Readers take neither.
 */
#ifndef MLC_PG_ACCESS_H
#define MLC_PG_ACCESS_H

#include "pg/catalog.h"

#pragma GCC visibility push(hidden)

/* Fails in a read-only transaction and on a standby. call is the name for the message. */
void check_can_write(const char *call);
void check_can_train(void);

/* The version's image. Fails unless it exists and the current role may predict with it. */
StoredImage find_usable_image(const ModelReference *model, Snapshot snapshot);

/*
 * Locks the name until the transaction ends, and returns whether the model exists. Fails if it is
 * another role's, or if it has changed since the snapshot of a REPEATABLE READ transaction.
 */
bool lock_model(const char *name, ModelRow *row);
ModelRow lock_existing_model(const char *name);

/* These two expect the model to be locked. */
void set_default_if_none(const char *name);
void replace_default(const char *name);

/* Fails if a REPEATABLE READ transaction cannot see that the locked model is now the default. */
void check_default_is_visible(const char *name);

#pragma GCC visibility pop

#endif
