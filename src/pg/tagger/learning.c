#include "pg/support/server.h"

#include "base/hash.h"
#include "pg/catalog/access.h"
#include "pg/catalog/citus.h"
#include "pg/catalog/examples.h"
#include "pg/learn/learn.h"
#include "pg/support/table.h"
#include "pg/tagger/learning.h"

PG_FUNCTION_INFO_V1(mlcseq_learning_problem);

/* NULL if there is none. */
static char *ownership_problem(Oid owner, const char *reference)
{
    ModelReference model;
    ModelRow row;
    if (!try_model_reference(reference, &model) ||
        !catalog_find_model(model.name, GetActiveSnapshot(), &row))
        return NULL;
    Caller caller = become_restricted(owner);
    bool is_owner = acts_as_owner(&row);
    restore_caller(&caller);
    return is_owner
               ? NULL
               : psprintf("option \"learn\" needs the table's owner \"%s\" to own model \"%s\"",
                          GetUserNameFromId(owner, false), model.name);
}

Datum mlcseq_learning_problem(PG_FUNCTION_ARGS)
{
    Oid owner = table_owner(PG_GETARG_OID(0));
    const char *problem = OidIsValid(owner) && has_privs_of_role(GetUserId(), owner)
                              ? ownership_problem(owner, text_to_cstring(PG_GETARG_TEXT_PP(1)))
                              : NULL;
    if (!problem)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(problem));
}

void check_can_learn(const RowTagger *row_tagger)
{
    if (citus_manages(row_tagger->root))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a tagger cannot learn from table \"%s\", which Citus manages",
                       get_rel_name(row_tagger->root)),
                errhint("Leave out the option \"learn\", and call mlc_learn on the coordinator."));
    const char *problem = ownership_problem(row_tagger->owner, row_tagger->tagger->model);
    if (problem)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE), errmsg("%s", problem),
                errhint("A grant is not enough, since examples change the model for all its "
                        "users. Train a model as that role."));
}

static void count_example(void *count, int64 number, const MlcPackedExample *example)
{
    ++*(int64 *)count;
}

static bool finds_same_examples(const Tagger *old, const char *model, const RowTagger *successor)
{
    return successor && successor->options.learn && reads_same_text(old, successor->tagger) &&
           strcmp(parse_model_reference(successor->tagger->model).name, model) == 0;
}

void mention_kept_examples(const Tagger *old, const RowTagger *successor, Oid caller)
{
    ModelReference model;
    ModelRow row;
    if (!parse_tag_options(core_create(), core_string(old->options), old).learn ||
        !try_model_reference(old->model, &model) || finds_same_examples(old, model.name, successor))
        return;
    int64 count = 0;
    PushActiveSnapshot(GetLatestSnapshot());
    if (catalog_find_model(model.name, GetActiveSnapshot(), &row) && acts_as_owner(&row))
        (void)examples_visit(model.name, GetActiveSnapshot(), count_example, &count);
    PopActiveSnapshot();
    if (count == 0)
        return;
    const char *prefix = prefix_of_function(caller);
    ereport(NOTICE,
            errmsg_plural("model \"%s\" keeps %lld example, which deleting or editing a row of "
                          "\"%s\" will not forget",
                          "model \"%s\" keeps %lld examples, which deleting or editing a row of "
                          "\"%s\" will not forget",
                          (unsigned long)count, model.name, (long long)count,
                          get_rel_name(old->table)),
            errhint("To forget all its examples, whoever gave them, run:\n"
                    "SELECT %smlc_forget(name, body) FROM %smlc_examples WHERE name = %s;",
                    prefix, prefix, quote_literal_cstr(model.name)));
}

typedef struct Lesson {
    RowTagger *row_tagger;
    TupleTableSlot *row;
    bool forgets;
    const Datum *values;
    int count;
    ExampleLabels labels; /* in place of values */
    bool is_learnt;
} Lesson;

/* Its bytes are NULL if every text column is. */
static MlcText example_text(const RowTagger *row_tagger, TupleTableSlot *row,
                            const ModelReference *model)
{
    MlcInput input;
    if (!row_tagger_read_input(row_tagger, row, schema_for_examples(model), MLC_MAX_CHARS, &input))
        return (MlcText){0};
    MlcText text = input.body;
    if (input.title_count > 0) {
        Core *core = core_create();
        core_check(core, mlc_input_text(&core->arena, &input, MLC_MAX_CHARS, false, &(MlcBytes){0},
                                        &text));
    }
    return text;
}

/* As a training query reads the column, or an array of the links. False for a blank cell. */
static bool read_labels(const Lesson *lesson, MlcRow *example)
{
    if (!lesson->values) {
        example->labels = lesson->labels.items;
        example->label_count = lesson->labels.count;
        return true;
    }
    Column *column = column_create(lesson->row_tagger->tags.type);
    MlcText *labels = palloc(0);
    for (int i = 0; i < lesson->count; i++) {
        TextList list = column_read(column, lesson->values[i], false);
        if (!lesson->row_tagger->tagger->links) {
            if (is_blank_scalar(list))
                return false;
            example->label_form = list.form;
        }
        labels = repalloc(labels, (example->label_count + list.count) * sizeof(MlcText));
        for (size_t j = 0; j < list.count; j++)
            labels[example->label_count++] = copy_text(list.items[j]);
    }
    example->labels = labels;
    return true;
}

static void change_examples(void *argument)
{
    Lesson *lesson = argument;
    RowTagger *row_tagger = lesson->row_tagger;
    if (!lesson->forgets && !row_tagger_meets_condition(row_tagger, lesson->row))
        return;
    if (!row_tagger_has_text(row_tagger, lesson->row))
        return;
    ModelReference model = parse_model_reference(row_tagger->tagger->model);
    MlcRow example = {.input.body = example_text(row_tagger, lesson->row, &model),
                      .weight = 1,
                      .label_form = MLC_LABELS_LIST};
    check_can_write("a tagger with the option \"learn\"");
    if (lesson->forgets) {
        (void)forget_example(model.name, example.input.body, LEARN_WHAT_FITS);
        return;
    }
    lesson->is_learnt =
        read_labels(lesson, &example) && learn_example(&model, &example, LEARN_WHAT_FITS);
}

typedef struct Attempt {
    OnError on_error;
    void (*action)(void *state);
    void *state;
} Attempt;

/* A conflict over an example is no reason to repeat the user's transaction. */
static void run_attempt(void *argument)
{
    const Attempt *call = argument;
    MemoryContext context = CurrentMemoryContext;
    PG_TRY();
    {
        call->action(call->state);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        ErrorData *error = CopyErrorData();
        FlushErrorState();
        if (call->on_error == ON_ERROR_WARN &&
            (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
             error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
            error->sqlerrcode = ERRCODE_OBJECT_IN_USE;
        ReThrowError(error);
    }
    PG_END_TRY();
}

void attempt_to_learn(RowTagger *row_tagger, void (*action)(void *state), void *state)
{
    if (row_tagger->options.learn)
        (void)row_tagger_attempt(row_tagger, "learn from", run_attempt,
                                 &(Attempt){row_tagger->options.on_error, action, state});
}

bool learn_from_row(RowTagger *row_tagger, TupleTableSlot *row, const Datum *values, int count)
{
    Lesson lesson = {.row_tagger = row_tagger, .row = row, .values = values, .count = count};
    attempt_to_learn(row_tagger, change_examples, &lesson);
    return lesson.is_learnt;
}

ExampleLabels example_of_row(const RowTagger *row_tagger, TupleTableSlot *row)
{
    ModelReference model = parse_model_reference(row_tagger->tagger->model);
    MlcExample example;
    if (!row_tagger_has_text(row_tagger, row) ||
        !find_example(model.name, example_text(row_tagger, row, &model), &example))
        return (ExampleLabels){0};
    uint64 hash = 0;
    for (size_t i = 0; i < example.label_count; i++)
        hash += mlc_hash_bytes(example.labels[i].bytes, example.labels[i].length);
    return (ExampleLabels){example.labels, example.label_count, (int64)(hash | 1)};
}

ExampleLabels labels_without(const RowTagger *row_tagger, ExampleLabels labels, Datum value)
{
    TextList gone = column_read(column_create(row_tagger->tags.type), value, false);
    MlcText *items = palloc(labels.count * sizeof(MlcText));
    size_t count = 0;
    for (size_t i = 0; i < labels.count; i++) {
        if (gone.count != 1 || mlc_text_compare(labels.items[i], gone.items[0]) != 0)
            items[count++] = labels.items[i];
    }
    return (ExampleLabels){items, count, 0};
}

bool relearn_from_row(RowTagger *row_tagger, TupleTableSlot *row, ExampleLabels labels)
{
    Lesson lesson = {.row_tagger = row_tagger, .row = row, .labels = labels};
    attempt_to_learn(row_tagger, change_examples, &lesson);
    return lesson.is_learnt;
}

/* Here a conflict does end the statement, or the model would keep a text that has been erased. */
void forget_row(RowTagger *row_tagger, TupleTableSlot *row)
{
    if (!row_tagger->options.learn)
        return;
    Lesson lesson = {.row_tagger = row_tagger, .row = row, .forgets = true};
    const ErrorData *error =
        row_tagger_attempt(row_tagger, "forget the example of", change_examples, &lesson);
    if (error && error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
        ReThrowError(unconstify(ErrorData *, error));
}
