/* The taggers of a database as a whole: the rows of mlc_taggers, and the models that they use. */
#include "pg/support/server.h"

#include "common/hashfn.h"
#include "utils/inval.h"
#include "utils/tuplestore.h"

#include "pg/batch/tagging_worker.h"
#include "pg/support/locks.h"
#include "pg/support/result.h"
#include "pg/tagger/model_use.h"
#include "pg/tagger/row_tagger.h"
#include "pg/tagger/stopped.h"
#include "pg/worker/wake.h"

PG_FUNCTION_INFO_V1(mlcseq_taggers);
PG_FUNCTION_INFO_V1(mlcseq_tagger_ids);
PG_FUNCTION_INFO_V1(mlcseq_model_problem);

void tagging_init(void)
{
    worker_register_kind(&tagging_worker);
}

/* Not the lock on the model's name, which a training run holds for as long as it takes. */
static void lock_taggers_of(const char *name, LOCKMODE mode)
{
    uint64 key = hash_bytes_extended((const unsigned char *)name, (int)strlen(name), 0);
    LOCKTAG tag = lock_tag(MyDatabaseId, LOCK_KIND_TAGGERS, key);
    (void)LockAcquire(&tag, mode, false, false);
    AcceptInvalidationMessages();
}

void lock_model_for_tagger(const char *name)
{
    lock_taggers_of(name, ShareLock);
}

static bool uses(const Tagger *tagger, const ModelReference *model)
{
    size_t length = strcspn(tagger->model, "@");
    if (length != strlen(model->name) || memcmp(tagger->model, model->name, length) != 0)
        return false;
    return model->version == ACTIVE_VERSION ||
           strcmp(tagger->model + length, psprintf("@%d", model->version)) == 0;
}

/* A tagger whose grant has been revoked must not keep the model's owner from dropping it. */
static bool owner_may_use(const Tagger *tagger, const char *name)
{
    PushActiveSnapshot(GetLatestSnapshot());
    bool may = role_may_use_model(table_owner(tagger->table), name);
    PopActiveSnapshot();
    return may;
}

void check_no_tagger_uses(const ModelReference *model)
{
    lock_taggers_of(model->name, ExclusiveLock);
    const List *taggers = list_taggers();
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *tagger = list_nth(taggers, i);
        const char *column = get_attname(tagger->table, tagger->tag_column, true);
        if (!column || !uses(tagger, model) || !owner_may_use(tagger, model->name))
            continue;
        const char *table =
            DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(tagger->table)));
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("cannot drop model \"%s\" because a tagger uses it", tagger->model),
                errhint("The table's owner can end that with mlc_stop_tagging(%s, %s).",
                        quote_literal_cstr(table), quote_literal_cstr(column)));
    }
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
    Datum tag_column = 0, text_columns[MAX_TEXT_COLUMNS];
    if (!find_column_name(tagger, tagger->tag_column, &tag_column))
        return;
    for (int i = 0; i < tagger->text_column_count; i++) {
        if (!find_column_name(tagger, tagger->text_columns[i], &text_columns[i]))
            return;
    }
    Datum values[] = {
        Int64GetDatum(tagger->id),
        ObjectIdGetDatum(tagger->table),
        tag_column,
        CStringGetTextDatum(tagger->model),
        CStringGetTextDatum(tag_mode_names[tagger->mode]),
        PointerGetDatum(construct_array(text_columns, tagger->text_column_count, NAMEOID,
                                        NAMEDATALEN, false, TYPALIGN_CHAR)),
        CStringGetTextDatum(tagger->options),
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
