/*
 * Who may use or change a model.
 *
 * A model reveals the words and labels of its training rows, whatever protected those rows, so it
 * is private to its owner and the grantees. The owner can read whatever a version holds, so no
 * other role's rights may go into one.
 */
#ifndef MLC_PG_CATALOG_ACCESS_H
#define MLC_PG_CATALOG_ACCESS_H

#include "pg/catalog/catalog.h"

/* Fails if read-only, on a standby, or before an update of the extension. call names it. */
void check_can_write_here(const char *call);

/* Fails on a Citus worker too. */
void check_can_write(const char *call);
void check_can_train(void);

/* If the owner has been dropped, only a superuser does. */
bool acts_as_owner(const ModelRow *row);
bool may_use(const char *name, const ModelRow *row, Snapshot snapshot);

/* Under the active snapshot. False if there is no such model. */
bool role_may_use_model(Oid role, const char *name);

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

void report_missing_model(const char *name) __attribute__((noreturn));

/* Returns whether the model exists now. Fails if it is another role's. */
bool find_own_model(const char *name, ModelRow *row);

/* A recipe runs as the owner, so only a role that could become the owner may leave one. */
void check_can_store_recipe(const char *name, const ModelRow *row);

/* For a new query or an import, which only the owner itself may store. row may be NULL. */
void check_can_add_version(const char *name, const ModelRow *row);

#endif
