/*
 * Who may use or change a model, and the locks that keep two changes apart.
 *
 * A transaction that changes a model holds the lock on its name. One that changes the default
 * takes the default's lock after that. Readers take neither.
 */
#ifndef MLC_PG_CATALOG_ACCESS_H
#define MLC_PG_CATALOG_ACCESS_H

#include "pg/catalog/catalog.h"

#pragma GCC visibility push(hidden)

/* Between a new library and ALTER EXTENSION UPDATE, models can be read but not changed. */
bool extension_is_updated(void);
void check_extension_is_updated(void);

/* Fails then, in a read-only transaction and on a standby. call is the name for the message. */
void check_can_write_here(const char *call);

/* Fails on a Citus worker too. */
void check_can_write(const char *call);
void check_can_train(void);

bool owns_database(void);
bool owns_table(Oid table);
bool can_become(Oid role); /* by SET ROLE */

/* If the owner has been dropped, only a superuser does. */
bool acts_as_owner(const ModelRow *row);
bool may_use(const char *name, const ModelRow *row, Snapshot snapshot);

/* The version's image. Fails unless it exists and the current role may predict with it. */
StoredImage find_usable_image(const ModelReference *model, Snapshot snapshot);

/* The same, under the latest snapshot. */
StoredImage find_latest_image(const ModelReference *model);

/* The same as find_usable_image, but a grant is not enough. */
StoredImage find_own_image(const ModelReference *model, Snapshot snapshot);

/* A grant is enough for a pretrained model, but not for a trained one. */
StoredImage find_image_to_train_from(const ModelReference *model, Snapshot snapshot);

/* Fails unless the model is new, which a NULL row means, or is of this kind. */
void check_model_kind(const char *name, const ModelRow *row, bool is_pretrained);

/* Returns whether the model exists now. Fails if it is another role's. */
bool find_own_model(const char *name, ModelRow *row);

/* A recipe runs as the owner, so only a role that could become the owner may leave one. */
void check_can_store_recipe(const char *name, const ModelRow *row);

/* For a new query or an import, which only the owner itself may store. row may be NULL. */
void check_can_add_version(const char *name, const ModelRow *row);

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

/* Fails if a REPEATABLE READ transaction cannot see that the locked model is now the default. */
void check_default_is_visible(const char *name);

#pragma GCC visibility pop

#endif
