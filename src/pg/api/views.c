/*
 * The rows behind the views of models, versions and taggers. A view cannot read the tables itself:
 * once they are distributed, Citus would read them with the rights of its user, who has none.
 *
 * Any role can call these functions by name, so it is here that rows and columns are hidden.
 */
#include "pg/support/server.h"

#include "pg/catalog/access.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/stopped.h"
#include "pg/worker/wake.h"

PG_FUNCTION_INFO_V1(mlcseq_usable_models);
PG_FUNCTION_INFO_V1(mlcseq_versions_of);
PG_FUNCTION_INFO_V1(mlcseq_taggers);
PG_FUNCTION_INFO_V1(mlcseq_tagger_ids);
PG_FUNCTION_INFO_V1(mlcseq_model_problem);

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

/* False if the table has been dropped since it was listed. */
static bool find_column_name(const Tagger *tagger, AttrNumber column, Datum *name)
{
    const char *found = get_attname(tagger->table, column, true);
    if (found)
        *name = DirectFunctionCall1(namein, CStringGetDatum(found));
    return found != NULL;
}

static void add_tagger_row(const ReturnSetInfo *result, const Tagger *tagger)
{
    Datum text_columns[MAX_TEXT_COLUMNS];
    const char *tag_column = tagger_column_name(tagger);
    if (!tag_column)
        return;
    for (int i = 0; i < tagger->text_column_count; i++) {
        if (!find_column_name(tagger, tagger->text_columns[i], &text_columns[i]))
            return;
    }
    Datum values[] = {
        Int64GetDatum(tagger->id),
        ObjectIdGetDatum(tagger->table),
        DirectFunctionCall1(namein, CStringGetDatum(tag_column)),
        CStringGetTextDatum(tagger->model),
        CStringGetTextDatum(tag_mode_names[tagger->mode]),
        PointerGetDatum(construct_array(text_columns, tagger->text_column_count, NAMEOID,
                                        NAMEDATALEN, false, TYPALIGN_CHAR)),
        CStringGetTextDatum(tagger_current_options(tagger)),
    };
    bool nulls[lengthof(values)] = {false};
    add_result_row(result, values, nulls, lengthof(values));
}

/* It checks no privilege, because anyone can read all of this in pg_trigger. */
Datum mlcseq_taggers(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    wake_workers();
    const List *taggers = list_taggers();
    for (int i = 0; i < list_length(taggers); i++)
        add_tagger_row((ReturnSetInfo *)fcinfo->resultinfo, list_nth(taggers, i));
    PG_RETURN_VOID();
}

/* It would tell a stranger of the owner's grants. */
Datum mlcseq_model_problem(PG_FUNCTION_ARGS)
{
    Oid owner = table_owner(PG_GETARG_OID(0));
    const char *model = text_to_cstring(PG_GETARG_TEXT_PP(1));
    const char *name = pnstrdup(model, strcspn(model, "@"));
    if (!OidIsValid(owner) || !has_privs_of_role(GetUserId(), owner) ||
        role_may_use_model(owner, name))
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(
        psprintf("model \"%s\" is missing, or is not granted to the table's owner \"%s\"", name,
                 GetUserNameFromId(owner, false))));
}

/* Of stopped taggers too. */
Datum mlcseq_tagger_ids(PG_FUNCTION_ARGS)
{
    InitMaterializedSRF(fcinfo, 0);
    const List *taggers = list_concat(list_tagger_ids(), list_stopped_tagger_ids());
    for (int i = 0; i < list_length(taggers); i++) {
        const TaggerId *tagger = list_nth(taggers, i);
        Datum values[] = {Int64GetDatum(tagger->id), ObjectIdGetDatum(tagger->table)};
        bool nulls[lengthof(values)] = {false};
        add_result_row((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    PG_RETURN_VOID();
}
