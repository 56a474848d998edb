#include "pg/support/server.h"

#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/support/query.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/train/pretrained.h"

static void name_option_in_error(void *argument)
{
    errcontext("option \"pretrained\", which takes a name given to mlc_import_pretrained");
}

static void find_for_member(MlcTrainer *trainer, Core *core, Oid role, uint32 member,
                            const char *name, bool opens)
{
    ErrorContextCallback error_context = {error_context_stack, name_option_in_error, NULL};
    error_context_stack = &error_context;
    push_statement_snapshot();

    ModelReference model = parse_model_reference(server_string(name));
    Caller caller = become_restricted(role);
    StoredImage stored = find_image_to_train_from(&model, GetActiveSnapshot());
    restore_caller(&caller);
    if (opens) {
        OpenModel *open = open_model(&stored, GetActiveSnapshot());
        open_model_hold(open, core->context);
        MlcStartingPoint start = {.image = open_model_image(open), .bytes = stored.bytes};
        memcpy(&start.hash, stored.digest.bytes, sizeof(start.hash));
        core_check(core, mlc_trainer_start_from(trainer, member, start));
    }

    PopActiveSnapshot();
    error_context_stack = error_context.previous;
}

static void find_for_all(MlcTrainer *trainer, Core *core, Oid role, bool opens)
{
    for (uint32 member = 0; member < mlc_trainer_member_count(trainer); member++) {
        const char *name = mlc_trainer_pretrained_name(trainer, member);
        if (name)
            find_for_member(trainer, core, role, member, name, opens);
    }
}

void pretrained_check(MlcTrainer *trainer, Core *core, Oid role)
{
    find_for_all(trainer, core, role, false);
}

void pretrained_open(MlcTrainer *trainer, Core *core, Oid role)
{
    find_for_all(trainer, core, role, true);
}
