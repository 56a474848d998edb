#include "pg/support/server.h"

#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "tcop/utility.h"
#include "utils/inval.h"

#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/ownership.h"
#include "pg/support/locks.h"

#if PG_VERSION_NUM >= 160000
#define database_aclcheck(...) object_aclcheck(DatabaseRelationId, __VA_ARGS__)
#define database_ownercheck(...) object_ownercheck(DatabaseRelationId, __VA_ARGS__)
#define pg_class_ownercheck(...) object_ownercheck(RelationRelationId, __VA_ARGS__)
#else
#define database_aclcheck pg_database_aclcheck
#define database_ownercheck pg_database_ownercheck
#define member_can_set_role is_member_of_role
#endif

bool extension_is_updated(void)
{
    return ownership_has_schema();
}

void check_extension_is_updated(void)
{
    if (!extension_is_updated())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the extension mlcseq is at version %s, which is older than its library",
                       catalog_extension_version()),
                errhint("As a superuser, run ALTER EXTENSION mlcseq UPDATE in this database."));
}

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
    if (database_aclcheck(MyDatabaseId, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to train a model"),
                errhint("Training needs the CREATE privilege on database \"%s\".",
                        get_database_name(MyDatabaseId)));
}

bool owns_database(void)
{
    return database_ownercheck(MyDatabaseId, GetUserId());
}

bool owns_table(Oid table)
{
    return pg_class_ownercheck(table, GetUserId());
}

bool can_become(Oid role)
{
    return member_can_set_role(GetUserId(), role);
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

static __attribute__((noreturn)) void report_missing_model(const char *name)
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

static void lock_until_transaction_ends(LockKind kind, uint64 key)
{
    LOCKTAG tag = lock_tag(MyDatabaseId, kind, key);
    (void)LockAcquire(&tag, ExclusiveLock, false, false);
    AcceptInvalidationMessages();
}

static bool find_model_in(Snapshot snapshot, const char *name, ModelRow *row)
{
    PushActiveSnapshot(snapshot);
    bool found = catalog_find_model(name, GetActiveSnapshot(), row);
    PopActiveSnapshot();
    return found;
}

static char *default_model_in(Snapshot snapshot)
{
    PushActiveSnapshot(snapshot);
    char *name = catalog_default_model(GetActiveSnapshot());
    PopActiveSnapshot();
    return name;
}

static __attribute__((noreturn)) void report_concurrent_change(const char *name)
{
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent change of model \"%s\"", name),
            errhint("Run the transaction again."));
}

bool find_own_model(const char *name, ModelRow *row)
{
    bool exists = find_model_in(GetLatestSnapshot(), name, row);
    if (exists)
        check_owner(name, row);
    return exists;
}

void lock_model_name(const char *name)
{
    lock_until_transaction_ends(
        LOCK_KIND_MODEL, hash_bytes_extended((const unsigned char *)name, (int)strlen(name), 0));
}

bool lock_model(const char *name, ModelRow *row)
{
    /* Checked first too, so that a stranger cannot get in the queue for the lock. */
    (void)find_own_model(name, row);
    lock_model_name(name);
    bool exists = find_own_model(name, row);

    /* The write would fail in the same way, but only after the training. */
    if (IsolationUsesXactSnapshot()) {
        ModelRow seen;
        bool is_seen = find_model_in(GetTransactionSnapshot(), name, &seen);
        if (is_seen != exists || (exists && !ItemPointerEquals(&seen.location, &row->location)))
            report_concurrent_change(name);
    }
    return exists;
}

ModelRow lock_existing_model(const char *name)
{
    ModelRow row;
    if (!lock_model(name, &row))
        report_missing_model(name);
    return row;
}

int32 next_version(const char *name, const ModelRow *row)
{
    if (row && row->last_version == PG_INT32_MAX)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("model \"%s\" has used all %d version numbers", name, row->last_version),
                errhint("Train under another name."));
    return row ? row->last_version + 1 : 1;
}

static void set_default_if_alone(const char *name)
{
    if (default_model_in(GetTransactionSnapshot()) || default_model_in(GetLatestSnapshot()))
        return;
    PushActiveSnapshot(GetLatestSnapshot());
    bool has_several = catalog_has_several_models(GetActiveSnapshot());
    PopActiveSnapshot();
    if (has_several)
        return;
    /* Of two first models, the second waits here and then finds that it is not needed. */
    lock_until_transaction_ends(LOCK_KIND_DEFAULT, 0);
    if (!default_model_in(GetLatestSnapshot()))
        catalog_set_default(name, false);
}

void add_version(const NewVersion *version)
{
    catalog_add_version(version, GetUserId());
    if (version->labels > 0)
        set_default_if_alone(version->model.name);
    catalog_forget_dropped_roles();
}

/* Other roles' queries may rely on the default, so it cannot be taken from its owner at will. */
static void check_can_replace_default(void)
{
    const char *current = default_model_in(GetLatestSnapshot());
    ModelRow row;
    if (!current || !find_model_in(GetLatestSnapshot(), current, &row))
        return;
    if (!acts_as_owner(&row) && !owns_database())
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to replace the default model \"%s\"", current),
                errdetail("Only its owner or the database's owner can do that."),
                errhint("SET mlcseq.model chooses a model for your own session."));
}

void replace_default(const char *name)
{
    check_can_replace_default();
    lock_until_transaction_ends(LOCK_KIND_DEFAULT, 0);
    check_can_replace_default();
    catalog_set_default(name, true);
}

static bool is_default_in(Snapshot snapshot, const char *name)
{
    const char *current = default_model_in(snapshot);
    return current && strcmp(current, name) == 0;
}

void check_default_is_visible(const char *name)
{
    if (is_default_in(GetLatestSnapshot(), name) && !is_default_in(GetTransactionSnapshot(), name))
        report_concurrent_change(name);
}
