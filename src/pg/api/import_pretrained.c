/* mlc_import_pretrained, which stores a Hugging Face folder as a model with no labels. */
#include "pg/support/server.h"

#include "catalog/pg_authid.h"

#include "model/header.h"
#include "model/train/import.h"
#include "pg/api/api.h"
#include "pg/catalog/access.h"
#include "pg/catalog/change.h"
#include "pg/support/core.h"
#include "pg/support/values.h"

PG_FUNCTION_INFO_V1(mlcseq_import_pretrained);

static const char *folder_argument(FunctionCallInfo fcinfo)
{
    if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_SERVER_FILES))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to read a folder on the server"),
                errhint("That needs the privileges of the role pg_read_server_files."));
    const char *path = optional_string_argument(fcinfo, 1);
    if (!path)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("path must not be NULL"),
                errhint("Give the folder on the server that holds config.json."));
    if (!is_absolute_path(path) || strlen(path) >= MAXPGPATH)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("path must be absolute, and shorter than %d bytes", MAXPGPATH),
                errhint("The server downloads nothing. Give the folder on it that holds "
                        "config.json, such as '/srv/models/all-MiniLM-L6-v2'."));
    return path;
}

/* The core's words for this limit are about rows and threads. */
static void check_import(Core *core, bool succeeded)
{
    const MlcContext *ctx = &core->ctx;
    if (!succeeded && ctx->error.status == MLC_OVER_MEMORY_LIMIT)
        ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                errmsg("importing the model takes more memory than the limit of %zu MB",
                       ctx->host.memory_limit >> 20),
                ctx->memory_estimate > ctx->host.memory_limit
                    ? errdetail("It takes about %zu MB.", (ctx->memory_estimate >> 20) + 1)
                    : 0,
                errhint("A superuser can raise the limit with the setting "
                        "mlcseq.max_training_memory."));
    core_check(core, succeeded);
}

Datum mlcseq_import_pretrained(PG_FUNCTION_ARGS)
{
    check_can_write("mlc_import_pretrained()");
    check_can_train();
    const char *folder = folder_argument(fcinfo);
    MemoryContext context = new_context("mlcseq import");
    MemoryContext caller_context = MemoryContextSwitchTo(context);

    NewVersion version = {
        .model = model_name_argument(fcinfo),
        .method = MLC_PRETRAINED_METHOD,
        .metrics = DirectFunctionCall1(jsonb_in, CStringGetDatum("{\"measured_on\": null}")),
        .is_active = true,
    };
    ModelRow locked;
    const ModelRow *row = lock_model(version.model.name, &locked) ? &locked : NULL;
    check_can_add_version(version.model.name, row);
    check_model_kind(version.model.name, row, true);
    version.model.version = next_version(version.model.name, row);

    Core *core = core_create_for_import();
    version.image =
        mlc_pretrained_image(&core->arena, &(MlcFolder){.path = folder}, &version.bytes);
    check_import(core, version.image != NULL);
    version.digest = digest_of(version.image, version.bytes);
    add_version(&version);

    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    PG_RETURN_INT32(version.model.version);
}
