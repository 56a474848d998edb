#include "pg/support/server.h"

#include "pg/cache/open_model.h"
#include "pg/catalog/schema.h"
#include "pg/support/locks.h"
#include "pg/tagger/tagger.h"
#include "pg/train/old_versions.h"

#define NAMES_VERSION(recipe)                                                                      \
    "jsonb_path_exists(" recipe ", '$.options.** ? (@.teacher == $v || @.pretrained == $v)',"      \
    " jsonb_build_object('v', old.name || '@' || old.version))"

/* Two statements, since Citus has one of the tables and not the other. */
static List *list_unneeded(const char *name, int64 kept)
{
    Parameters parameters = name_key(name);
    add_parameter(&parameters, INT8OID, Int64GetDatum(kept));
    MemoryContext caller_context = CurrentMemoryContext;
    Caller caller = begin_statements();
    (void)execute_on_latest(
        "SELECT coalesce(array_agg(version), '{}') FROM (SELECT name, version FROM mlcseq.versions"
        " WHERE name = $1 ORDER BY version DESC OFFSET $2) AS old WHERE NOT EXISTS"
        " (SELECT FROM mlcseq.versions AS other WHERE " NAMES_VERSION("other.recipe") ")",
        &parameters);
    parameters = name_key(name);
    add_parameter(&parameters, INT4ARRAYOID, result_value(0, 1));
    uint64 count = execute_on_latest(
        "SELECT version FROM (SELECT $1 AS name, unnest($2) AS version) AS old WHERE NOT EXISTS"
        " (SELECT FROM mlcseq.jobs AS j WHERE j.state IN ('queued', 'running')"
        " AND " NAMES_VERSION("j.recipe") ")",
        &parameters);
    MemoryContextSwitchTo(caller_context);
    List *versions = NIL;
    for (uint64 i = 0; i < count; i++)
        versions = lappend_int(versions, DatumGetInt32(result_value(i, 1)));
    end_statements(&caller);
    return versions;
}

static List *without_taggers_versions(List *versions, const char *name)
{
    lock_until_transaction_ends(LOCK_KIND_TAGGERS, name, ExclusiveLock);
    const List *taggers = list_taggers();
    for (int i = 0; i < list_length(taggers); i++) {
        ModelReference model;
        if (try_model_reference(((const Tagger *)list_nth(taggers, i))->model, &model) &&
            strcmp(model.name, name) == 0)
            versions = list_delete_int(versions, model.version);
    }
    return versions;
}

void drop_old_versions(const char *name, int64 kept)
{
    List *versions =
        list_delete_int(list_unneeded(name, kept), catalog_latest_row(name).active_version);
    if (versions == NIL)
        return;
    versions = without_taggers_versions(versions, name);
    ModelReference old = parse_model_name(name);
    for (int i = 0; i < list_length(versions); i++) {
        old.version = list_nth_int(versions, i);
        catalog_delete_version(&old);
    }
    release_dropped_images();
}
