#include "pg/support/server.h"

#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/support/query.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/train/teacher.h"

static void name_option_in_error(void *argument)
{
    errcontext("option \"teacher\", which takes the name of a trained model");
}

static void find_teacher(MlcTrainer *trainer, Core *core, Oid role, bool opens)
{
    const char *name = mlc_trainer_options(trainer)->teacher;
    if (!name)
        return;
    ErrorContextCallback error_context = {error_context_stack, name_option_in_error, NULL};
    error_context_stack = &error_context;
    push_statement_snapshot();

    ModelReference model = parse_model_reference(server_string(name));
    Caller caller = become_restricted(role);
    StoredImage stored = find_usable_image(&model, GetActiveSnapshot());
    restore_caller(&caller);
    if (stored.is_pretrained)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is a pretrained model, which has no labels to teach", model.name),
                errhint("Name it in the option \"pretrained\" instead."));
    if (opens) {
        OpenModel *open = open_model(&stored, GetActiveSnapshot());
        open_model_hold(open, core->context);
        mlc_trainer_set_teacher(trainer, open_model_image(open), stored.bytes);
    }

    PopActiveSnapshot();
    error_context_stack = error_context.previous;
}

void teacher_check(MlcTrainer *trainer, Core *core, Oid role)
{
    find_teacher(trainer, core, role, false);
}

void teacher_open(MlcTrainer *trainer, Core *core, Oid role)
{
    find_teacher(trainer, core, role, true);
}
