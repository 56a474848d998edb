#include "pg/support/server.h"

#include "pg/catalog/access.h"
#include "pg/support/locks.h"
#include "pg/support/table.h"
#include "pg/tagger/model_use.h"
#include "pg/tagger/tagger.h"

/* Not the lock on the model's name, which a training run holds for as long as it takes. */
void lock_model_for_tagger(const char *name)
{
    lock_until_transaction_ends(LOCK_KIND_TAGGERS, name, ShareLock);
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
    lock_until_transaction_ends(LOCK_KIND_TAGGERS, model->name, ExclusiveLock);
    const List *taggers = list_taggers();
    for (int i = 0; i < list_length(taggers); i++) {
        const Tagger *tagger = list_nth(taggers, i);
        const char *column = tagger_column_name(tagger);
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
