#include "pg/support/server.h"

#include "pg/cache/open_model.h"
#include "pg/catalog/access.h"
#include "pg/catalog/examples.h"
#include "pg/support/query.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/train/named_models.h"

typedef struct Lookup {
    Core *core;
    Oid role;
    bool opens;
} Lookup;

typedef StoredImage (*Finder)(const ModelReference *model, Snapshot snapshot);

static void name_option_in_error(void *option)
{
    errcontext("%s", (const char *)option);
}

typedef struct ExampleList {
    Core *core;
    MLC_VECTOR(MlcExample) examples;
} ExampleList;

static MlcText keep_bytes(const Core *core, MlcText bytes)
{
    void *copy = MemoryContextAlloc(core->context, bytes.length);
    return (MlcText){memcpy(copy, bytes.bytes, bytes.length), bytes.length};
}

static void keep_example(void *state, int64 number, const MlcPackedExample *packed)
{
    ExampleList *list = state;
    Core *core = list->core;
    MlcPackedExample kept = {.body = keep_bytes(core, packed->body),
                             .labels = keep_bytes(core, packed->labels),
                             .encoding = keep_bytes(core, packed->encoding)};
    MlcExample example;
    core_check(core, mlc_unpack_example(&core->arena, &kept, number, &example) &&
                         MLC_PUSH(&core->arena, &list->examples, example));
}

/* Only the teacher's answers reach the new model, so a grant is enough for this too. */
static void read_overlay(Core *core, const char *name, MlcTeacher *teacher)
{
    ExampleList list = {.core = core};
    MlcText relabellings = keep_bytes(core, catalog_relabellings(name, GetActiveSnapshot()));
    core_check(core, mlc_unpack_relabellings(&core->arena, relabellings, &teacher->relabellings));
    (void)examples_visit(name, GetActiveSnapshot(), keep_example, &list);
    teacher->examples = (MlcLearntExamples){list.examples.items, list.examples.count};
}

/* As the training's role. The image is set only if the look-up opens it, and lasts with the core.
 */
static MlcStartingPoint look_up(const Lookup *lookup, const char *name, Finder find,
                                const char *option, MlcTeacher *teacher)
{
    ErrorContextCallback error_context = {error_context_stack, name_option_in_error,
                                          unconstify(char *, option)};
    error_context_stack = &error_context;
    push_statement_snapshot();

    ModelReference model = parse_model_reference(server_string(name));
    Caller caller = become_restricted(lookup->role);
    StoredImage stored = find(&model, GetActiveSnapshot());
    restore_caller(&caller);
    MlcStartingPoint start = {.bytes = stored.bytes};
    memcpy(&start.hash, stored.digest.bytes, sizeof(start.hash));
    if (lookup->opens) {
        OpenModel *open = open_model(&stored, GetActiveSnapshot());
        open_model_hold(open, lookup->core->context);
        start.image = open_model_image(open);
        if (teacher) {
            *teacher = (MlcTeacher){.image = start.image, .bytes = start.bytes};
            read_overlay(lookup->core, model.name, teacher);
        }
    }

    PopActiveSnapshot();
    error_context_stack = error_context.previous;
    return start;
}

static StoredImage find_teacher(const ModelReference *model, Snapshot snapshot)
{
    StoredImage stored = find_usable_image(model, snapshot);
    if (stored.is_pretrained)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is a pretrained model, which has no labels to teach", model->name),
                errhint("Name it in the option \"pretrained\" instead."));
    return stored;
}

static void look_up_all(MlcTrainer *trainer, const Lookup *lookup)
{
    for (uint32 member = 0; member < mlc_trainer_member_count(trainer); member++) {
        const char *name = mlc_trainer_pretrained_name(trainer, member);
        if (!name)
            continue;
        MlcStartingPoint start = look_up(
            lookup, name, find_image_to_train_from,
            "option \"pretrained\", which takes a name given to mlc_import_pretrained", NULL);
        if (lookup->opens)
            core_check(lookup->core, mlc_trainer_start_from(trainer, member, start));
    }
    const char *teacher = mlc_trainer_options(trainer)->teacher;
    if (!teacher)
        return;
    MlcTeacher found = {0};
    (void)look_up(lookup, teacher, find_teacher,
                  "option \"teacher\", which takes the name of a trained model", &found);
    if (lookup->opens)
        mlc_trainer_set_teacher(trainer, found);
}

void named_models_check(MlcTrainer *trainer, Core *core, Oid role)
{
    look_up_all(trainer, &(Lookup){core, role, false});
}

void named_models_open(MlcTrainer *trainer, Core *core, Oid role)
{
    look_up_all(trainer, &(Lookup){core, role, true});
}
