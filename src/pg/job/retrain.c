/*
 * The option retrain_after. A learner only launches a worker, which finds the models that are due
 * and adds their jobs.
 *
 * New examples are counted in steps of retrain_after from the last that any version was trained on.
 * Each step gets one job, so one that fails or is cancelled is not tried again before the next.
 */
#include "pg/support/server.h"

#include "pg/catalog/citus.h"
#include "pg/catalog/examples.h"
#include "pg/catalog/schema.h"
#include "pg/job/job.h"
#include "pg/support/role.h"
#include "pg/support/settings.h"
#include "pg/support/subtransaction.h"
#include "pg/train/recipe_settings.h"

typedef struct DueModel {
    TrainingRequest request; /* without its recipe */
    int64 last_example;
} DueModel;

/* A dropped model's jobs no longer count: see job_forget_examples. */
static bool has_job_from(const char *name, int64 first_example)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, INT8OID, Int64GetDatum(first_example));
    Caller caller = begin_statements();
    uint64 count = execute_on_latest("SELECT FROM mlcseq.jobs WHERE name = $1"
                                     " AND (state IN ('queued', 'running') OR last_example >= $2)",
                                     &parameters);
    end_statements(&caller);
    return count > 0;
}

static DueModel *if_due(const char *name, Snapshot snapshot)
{
    ModelRow row;
    StoredImage active;
    if (!catalog_find_model(name, snapshot, &row) || !role_exists(row.owner) ||
        !catalog_find_image(name, row.active_version, snapshot, &active) ||
        active.retrain_after <= 0 || !catalog_recipe(&active.model, snapshot))
        return NULL;
    int64 last = Max(examples_last_number_of(name, snapshot), 0);
    int64 untrained = last - catalog_last_trained_example(name, snapshot);
    if (untrained < active.retrain_after ||
        has_job_from(name, last - untrained % active.retrain_after))
        return NULL;

    DueModel *due = palloc(sizeof(DueModel));
    *due = (DueModel){
        {.model = active.model, .caller = row.owner, .owner = row.owner, .is_rerun = true}, last};
    return due;
}

static List *list_due_models(void)
{
    List *models = NIL;
    if (!extension_is_updated() || citus_is_worker())
        return NIL;
    PushActiveSnapshot(GetLatestSnapshot());
    const List *names = catalog_model_names(GetActiveSnapshot());
    for (int i = 0; i < list_length(names); i++) {
        DueModel *due = if_due(list_nth(names, i), GetActiveSnapshot());
        if (due)
            models = lappend(models, due);
    }
    PopActiveSnapshot();
    return models;
}

bool job_any_retraining_is_due(void)
{
    return list_due_models() != NIL;
}

/* No session submits the job, so its limits are those that the owner would log in with. */
static void add_limits(Parameters *parameters, Oid owner)
{
    Caller worker = become_restricted(owner);
    apply_login_settings(false);
    add_parameter(parameters, INT4OID, Int32GetDatum(settings.max_threads));
    add_parameter(parameters, INT4OID, Int32GetDatum(settings.max_training_memory_kb));
    add_parameter(parameters, INT4OID, Int32GetDatum(temp_file_limit));
    restore_caller(&worker);
}

static void add_job(void *argument)
{
    DueModel *due = argument;
    due->request.recipe = recipe_inherit(&due->request.model, &(Recipe){0});
    const Job *job = job_insert(&due->request);
    if (!job)
        return;
    Parameters parameters = first_parameter(UUIDOID, PointerGetDatum(&job->id));
    add_parameter(&parameters, INT8OID, Int64GetDatum(due->last_example));
    add_limits(&parameters, due->request.owner);
    execute_alone("UPDATE mlcseq.jobs SET last_example = $2, max_threads = $3, max_memory_kb = $4,"
                  " max_file_kb = $5 WHERE job = $1",
                  &parameters);
}

/* One model's damaged recipe must not hold up the others' jobs. */
void job_add_due_retraining(void)
{
    const List *models = list_due_models();
    for (int i = 0; i < list_length(models); i++) {
        const ErrorData *error = try_in_subtransaction(add_job, list_nth(models, i));
        if (error)
            ereport(LOG, errmsg("could not start a job for retrain_after: %s", error->message));
    }
}

void job_forget_examples(const char *name)
{
    Parameters key = name_key(name);
    Caller caller = begin_statements();
    (void)execute_on_latest("UPDATE mlcseq.jobs SET last_example = NULL"
                            " WHERE name = $1 AND last_example IS NOT NULL",
                            &key);
    end_statements(&caller);
}
