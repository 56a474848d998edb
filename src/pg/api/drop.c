/*
 * mlc_drop, and the event triggers on DROP OWNED.
 *
 * The server would refuse to drop a model's type, which belongs to the extension, so that goes
 * before DROP OWNED. The model goes after it, and so after the roles' own tables, whose taggers may
 * use it.
 */
#include "pg/support/server.h"

#include "commands/event_trigger.h"
#include "commands/user.h"

#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/ownership.h"
#include "pg/job/job.h"
#include "pg/support/values.h"
#include "pg/tagger/model_use.h"

PG_FUNCTION_INFO_V1(mlcseq_drop);
PG_FUNCTION_INFO_V1(mlcseq_drop_owned);

/* Falling back on an older version would change what applications get, without being asked to. */
static void drop_version(const ModelReference *version, const ModelRow *row)
{
    if (version->version == row->active_version)
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("cannot drop version %d of model \"%s\" because it is the active one",
                   version->version, version->name),
            errhint("Promote another version first, or drop the whole model with mlc_drop('%s').",
                    version->name));

    (void)find_latest_image(version);
    catalog_delete_version(version);
}

/* The model is locked. */
static void drop_model(const char *name)
{
    check_default_is_visible(name);
    catalog_delete_model(name);
    /* An open job would bring the model back. */
    const Job *job = job_find_newest(name);
    if (job)
        (void)job_cancel(job);
    job_forget_examples(name);
}

Datum mlcseq_drop(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_drop()");
    ModelReference model = parse_model_reference(optional_string_argument(fcinfo, 0));
    ModelRow row = lock_existing_model(model.name);
    check_no_tagger_uses(&model);
    if (model.version == ACTIVE_VERSION)
        drop_model(model.name);
    else
        drop_version(&model, &row);
    release_dropped_images();
    PG_RETURN_VOID();
}

static List *latest_model_names(void)
{
    PushActiveSnapshot(GetLatestSnapshot());
    List *names = catalog_model_names(GetActiveSnapshot());
    PopActiveSnapshot();
    return names;
}

static bool is_granted_to(const char *name, Oid role)
{
    PushActiveSnapshot(GetLatestSnapshot());
    bool is_granted = list_member_oid(catalog_grants(name, GetActiveSnapshot()).roles, role);
    PopActiveSnapshot();
    return is_granted;
}

static void take_from_role(const char *name, Oid role)
{
    if (catalog_latest_row(name).owner != role && !is_granted_to(name, role))
        return;
    lock_model_name(name);
    if (catalog_latest_row(name).owner == role)
        catalog_mark_being_dropped(name);
    else if (is_granted_to(name, role))
        catalog_set_grant(name, role, false);
}

static void before_command(const List *roles)
{
    const List *names = latest_model_names();
    for (int i = 0; i < list_length(names); i++) {
        for (int j = 0; j < list_length(roles); j++)
            take_from_role(list_nth(names, i), list_nth_oid(roles, j));
    }

    /* An open job would give a role a new model. */
    const List *jobs = job_list_open();
    for (int i = 0; i < list_length(jobs); i++) {
        const Job *job = list_nth(jobs, i);
        if (list_member_oid(roles, job->request.owner))
            (void)job_cancel(job);
    }
}

static void after_command(DropBehavior behavior)
{
    const List *names = latest_model_names();
    for (int i = 0; i < list_length(names); i++) {
        ModelReference model = parse_model_name(list_nth(names, i));
        ModelRow row = catalog_latest_row(model.name);
        if (row.active_version == 0 || row.last_version != BEING_DROPPED)
            continue;
        if (behavior == DROP_RESTRICT)
            check_no_tagger_uses(&model);
        drop_model(model.name);
    }
    catalog_forget_dropped_roles();
    release_dropped_images();
}

Datum mlcseq_drop_owned(PG_FUNCTION_ARGS)
{
    const EventTriggerData *event = (const EventTriggerData *)fcinfo->context;
    if (!CALLED_AS_EVENT_TRIGGER(fcinfo) || !IsA(event->parsetree, DropOwnedStmt))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq.drop_owned() is only for event triggers on DROP OWNED"));
    const DropOwnedStmt *command = (const DropOwnedStmt *)event->parsetree;

    /* The command itself is about to refuse these. */
    const List *roles = roleSpecsToIds(command->roles);
    for (int i = 0; i < list_length(roles); i++) {
        if (!has_privs_of_role(GetUserId(), list_nth_oid(roles, i)))
            PG_RETURN_VOID();
    }

    /* A Citus worker has types of its own, but its rows are the coordinator's to change. */
    if (strcmp(event->event, "ddl_command_start") == 0) {
        if (!citus_is_worker())
            before_command(roles);
        ownership_drop_types(roles);
    } else if (!citus_is_worker()) {
        after_command(command->behavior);
    }
    PG_RETURN_VOID();
}
