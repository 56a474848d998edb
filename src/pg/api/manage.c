/* The SQL functions that choose, prewarm and grant models. */
#include "pg/support/server.h"

#include <unistd.h>

#include "pg/api/api.h"
#include "pg/cache/resolve.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/learn/learn.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_set_default);
PG_FUNCTION_INFO_V1(mlcseq_promote);
PG_FUNCTION_INFO_V1(mlcseq_prewarm);
PG_FUNCTION_INFO_V1(mlcseq_grant);
PG_FUNCTION_INFO_V1(mlcseq_revoke);

Datum mlcseq_set_default(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_set_default()");
    ModelReference model = model_name_argument(fcinfo);
    ModelRow row = lock_existing_model(model.name);
    check_model_kind(model.name, &row, false);
    replace_default(model.name);
    PG_RETURN_VOID();
}

Datum mlcseq_promote(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_promote()");
    ModelReference model = parse_model_reference(optional_string_argument(fcinfo, 0));
    ModelRow row = lock_existing_model(model.name);
    if (model.version == ACTIVE_VERSION)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("this call takes a version, but \"%s\" is a model", model.name),
                errhint("Write, for instance, \"%s@%d\".", model.name, row.last_version));

    /* Opening it refuses a damaged version, and spares the first prediction the wait. */
    PushActiveSnapshot(GetLatestSnapshot());
    StoredImage stored = find_usable_image(&model, GetActiveSnapshot());
    (void)open_model(&stored, GetActiveSnapshot());
    PopActiveSnapshot();
    catalog_set_active(&model);
    encode_examples(&model);
    PG_RETURN_VOID();
}

Datum mlcseq_prewarm(PG_FUNCTION_ARGS)
{
    Snapshot snapshot = GetActiveSnapshot();
    ModelReference model = resolve_model_reference(optional_string_argument(fcinfo, 0), snapshot);
    StoredImage stored = find_usable_image(&model, snapshot);
    const volatile uint8 *image = open_model_image(open_model(&stored, snapshot));
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t at = 0; at < stored.bytes; at += page_bytes) {
        CHECK_FOR_INTERRUPTS();
        (void)image[at];
    }
    PG_RETURN_INT64((int64)stored.bytes);
}

static void set_grant(FunctionCallInfo fcinfo, bool is_granted)
{
    ModelReference model = model_name_argument(fcinfo);
    if (PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("role must not be NULL"),
                errhint("Give the name of a role, or 'public' for every role."));
    (void)lock_existing_model(model.name);
    catalog_set_grant(model.name, get_role_oid_or_public(NameStr(*PG_GETARG_NAME(1))), is_granted);
    catalog_forget_dropped_roles();
}

Datum mlcseq_grant(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_grant()");
    set_grant(fcinfo, true);
    PG_RETURN_VOID();
}

Datum mlcseq_revoke(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_revoke()");
    set_grant(fcinfo, false);
    PG_RETURN_VOID();
}
