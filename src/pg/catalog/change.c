#include "pg/support/server.h"

#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/support/locks.h"
#include "pg/support/role.h"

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

void report_concurrent_change(const char *name)
{
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent change of model \"%s\"", name),
            errhint("Run the transaction again."));
}

void lock_model_name(const char *name)
{
    lock_until_transaction_ends(LOCK_KIND_MODEL, name, ExclusiveLock);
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
    lock_until_transaction_ends(LOCK_KIND_DEFAULT, NULL, ExclusiveLock);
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
    lock_until_transaction_ends(LOCK_KIND_DEFAULT, NULL, ExclusiveLock);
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
