#include "pg/support/server.h"

#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "tcop/utility.h"

#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/schema.h"

#if PG_VERSION_NUM >= 160000
#define pg_database_aclcheck(...) object_aclcheck(DatabaseRelationId, __VA_ARGS__)
#endif

void check_can_write_here(const char *call)
{
    PreventCommandDuringRecovery(call);
    PreventCommandIfReadOnly(call);
    PreventCommandIfParallelMode(call);
    check_extension_is_updated();
}

void check_can_write(const char *call)
{
    check_can_write_here(call);
    citus_check_coordinator(call);
}

void check_can_train(void)
{
    if (pg_database_aclcheck(MyDatabaseId, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to train a model"),
                errhint("Training needs the CREATE privilege on database \"%s\".",
                        get_database_name(MyDatabaseId)));
}

bool acts_as_owner(const ModelRow *row)
{
    return has_privs_of_role(GetUserId(), row->owner);
}

static void check_owner(const char *name, const ModelRow *row)
{
    if (!acts_as_owner(row))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for model \"%s\"", name),
                errhint("Only its owner can change or export a model."));
}

static bool is_granted(const char *name, Snapshot snapshot)
{
    Grants grants = catalog_grants(name, snapshot);
    for (int i = 0; i < list_length(grants.roles); i++) {
        if (has_privs_of_role(GetUserId(), list_nth_oid(grants.roles, i)))
            return true;
    }
    return grants.is_public;
}

bool may_use(const char *name, const ModelRow *row, Snapshot snapshot)
{
    return acts_as_owner(row) || is_granted(name, snapshot);
}

void report_missing_model(const char *name)
{
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("model \"%s\" does not exist", name),
            errhint("The view mlc_models lists the models that you can use."));
}

StoredImage find_usable_image(const ModelReference *model, Snapshot snapshot)
{
    ModelRow row;
    if (!catalog_find_model(model->name, snapshot, &row))
        report_missing_model(model->name);
    if (!may_use(model->name, &row, snapshot))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for model \"%s\"", model->name),
                errhint("Its owner can let you predict with it, by mlc_grant."));

    StoredImage image;
    int32 version = model->version == ACTIVE_VERSION ? row.active_version : model->version;
    if (!catalog_find_image(model->name, version, snapshot, &image))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("model \"%s\" has no version %d", model->name, version),
                errhint("The view mlc_versions lists the versions."));
    image.row = row;
    return image;
}

StoredImage find_latest_image(const ModelReference *model)
{
    PushActiveSnapshot(GetLatestSnapshot());
    StoredImage image = find_usable_image(model, GetActiveSnapshot());
    PopActiveSnapshot();
    return image;
}

StoredImage find_own_image(const ModelReference *model, Snapshot snapshot)
{
    ModelRow row;
    if (catalog_find_model(model->name, snapshot, &row))
        check_owner(model->name, &row);
    return find_usable_image(model, snapshot);
}

/* Whoever trains from a model can export the result, and so most of that model's weights. */
StoredImage find_image_to_train_from(const ModelReference *model, Snapshot snapshot)
{
    StoredImage image = find_usable_image(model, snapshot);
    ModelRow row;
    if (!image.is_pretrained && catalog_find_model(model->name, snapshot, &row) &&
        !acts_as_owner(&row))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to train from model \"%s\"", model->name),
                errhint("That copies its weights, which only its owner may do."));
    return image;
}

/* No name holds both kinds, so a new version cannot take the labels from a tagger or a query. */
void check_model_kind(const char *name, const ModelRow *row, bool is_pretrained)
{
    if (!row)
        return;
    StoredImage active;
    PushActiveSnapshot(GetLatestSnapshot());
    bool found = catalog_find_image(name, row->active_version, GetActiveSnapshot(), &active);
    PopActiveSnapshot();
    if (!found || active.is_pretrained == is_pretrained)
        return;
    if (is_pretrained)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is a trained model, not a pretrained one", name),
                errhint("Give the pretrained model a name of its own."));
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is a pretrained model, not a trained one", name),
            errhint("Train under another name, with the option {\"pretrained\": \"%s\"}.", name));
}

void check_can_store_recipe(const char *name, const ModelRow *row)
{
    if (!can_become(row->owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to train model \"%s\"", name),
                errhint("Training a model needs the right to SET ROLE to its owner."));
}

/* The owner could read the new version, and so what the caller's rights put into it. */
void check_can_add_version(const char *name, const ModelRow *row)
{
    if (!row || row->owner == GetUserId())
        return;
    const char *owner = GetUserNameFromId(row->owner, true);
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied to add a version to model \"%s\"", name),
            owner
                ? errdetail("It belongs to role \"%s\", which could then read that version.", owner)
                : errdetail("Its owner is missing, and its grantees could read that version."),
            owner ? errhint("Use another name, or SET ROLE %s first.", quote_identifier(owner))
                  : errhint("Use another name, or give the model an owner in mlcseq.models."));
}

bool find_own_model(const char *name, ModelRow *row)
{
    PushActiveSnapshot(GetLatestSnapshot());
    bool exists = catalog_find_model(name, GetActiveSnapshot(), row);
    PopActiveSnapshot();
    if (exists)
        check_owner(name, row);
    return exists;
}

bool role_may_use_model(Oid role, const char *name)
{
    ModelRow row;
    Caller caller = become_restricted(role);
    bool may = catalog_find_model(name, GetActiveSnapshot(), &row) &&
               may_use(name, &row, GetActiveSnapshot());
    restore_caller(&caller);
    return may;
}
