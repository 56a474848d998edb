/*
 * The rows behind the views of models and versions. A view cannot read those tables itself: once
 * they are distributed, Citus would read them with the rights of the view's user, who has none.
 *
 * Any role can call these functions by name, so it is here that rows and columns are hidden.
 */
#include "pg/support/server.h"

#include "utils/tuplestore.h"

#include "pg/catalog/access.h"
#include "pg/support/result.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_usable_models);
PG_FUNCTION_INFO_V1(mlcseq_versions_of);

static void add_model_row(const ReturnSetInfo *result, const char *name, const ModelRow *row,
                          bool is_default)
{
    Grants grants = catalog_grants(name, GetActiveSnapshot());
    bool is_hidden = !acts_as_owner(row);
    Datum values[] = {
        CStringGetTextDatum(name),          ObjectIdGetDatum(row->owner),
        Int32GetDatum(row->active_version), BoolGetDatum(is_default),
        BoolGetDatum(grants.is_public),     oid_array(grants.roles, OIDOID),
    };
    bool nulls[lengthof(values)] = {false, false, false, false, is_hidden, is_hidden};
    add_result_row(result, values, nulls, lengthof(values));
}

Datum mlcseq_usable_models(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    Snapshot snapshot = GetActiveSnapshot();
    const char *default_model = catalog_default_model(snapshot);
    const List *names = catalog_model_names(snapshot);
    for (int i = 0; i < list_length(names); i++) {
        const char *name = list_nth(names, i);
        ModelRow row;
        if (catalog_find_model(name, snapshot, &row) && may_use(name, &row, snapshot))
            add_model_row((ReturnSetInfo *)fcinfo->resultinfo, name, &row,
                          default_model && strcmp(name, default_model) == 0);
    }
    PG_RETURN_VOID();
}

/* A recipe may hold anything that its owner wrote in a query or a setting, so grantees get NULL. */
Datum mlcseq_versions_of(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    Snapshot snapshot = GetActiveSnapshot();
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    ModelRow row;
    if (catalog_find_model(name, snapshot, &row) && may_use(name, &row, snapshot))
        catalog_copy_versions(name, acts_as_owner(&row), snapshot, result);
    PG_RETURN_VOID();
}
