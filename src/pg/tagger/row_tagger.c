#include "pg/support/server.h"

#include "executor/executor.h"
#include "mb/pg_wchar.h"
#include "optimizer/optimizer.h"

#include "base/hash.h"
#include "model/predict/abilities.h"
#include "model/predict/predict.h"
#include "pg/catalog/access.h"
#include "pg/support/subtransaction.h"
#include "pg/support/table.h"
#include "pg/support/values.h"
#include "pg/tagger/row_tagger.h"

/* A million bad rows should not send a million warnings. */
#define MAX_ROW_WARNINGS 10

static void add_text_column(InputReader *input, const FormData_pg_attribute *attribute)
{
    const char *name = NameStr(attribute->attname);
    if (attribute->attgenerated)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("text column \"%s\" is generated, which happens after triggers", name),
                errhint("Give the columns that it is made from, as an array."));
    if (input)
        input_add_column(input, attribute->atttypid);
}

static void describe_tags(RowTagger *row_tagger, const Tagger *tagger, Relation table, Oid root)
{
    TagColumn *tags = &row_tagger->tags;
    tag_column_init(tags, tagger, table, root);
    if (row_tagger->options.fallback.count > 0)
        tags->fallback = row_tagger->options.fallback.items[0];
    row_tagger->constraints = constraints_find(table, tags);
    row_tagger->may_refuse = tags->parses_labels || tags->is_domain || row_tagger->constraints;
}

static void describe_links(RowTagger *row_tagger, const LinkColumns *links)
{
    Relation junction = table_open(links->table, AccessShareLock);
    describe_tags(row_tagger, &(Tagger){.tag_column = links->label, .score_column = links->score},
                  junction, links->table);
    table_close(junction, NoLock);
}

static bool gives_one_label(const RowTagger *row_tagger)
{
    return row_tagger->tags.form == TAG_FORM_SCALAR && !row_tagger->tagger->links;
}

RowTagger *row_tagger_create(const Tagger *tagger, Relation table)
{
    TupleDesc columns = RelationGetDescr(table);
    RowTagger *row_tagger = palloc0(sizeof(RowTagger));
    row_tagger->tagger = tagger;
    row_tagger->root = tagger_root_table(tagger);
    row_tagger->owner = table_owner(row_tagger->root);
    row_tagger->core = core_create();
    row_tagger->options = parse_tag_options(row_tagger->core, core_string(tagger->options), tagger);

    row_tagger->fields = field_columns_create(tagger, columns);
    if (field_columns_are_strings(row_tagger->fields))
        row_tagger->input = palloc0(sizeof(InputReader));
    for (int i = 0; i < tagger->text_column_count; i++)
        add_text_column(row_tagger->input, TupleDescAttr(columns, tagger->text_columns[i] - 1));
    if (tagger->links)
        describe_links(row_tagger, tagger->links);
    else
        describe_tags(row_tagger, tagger, table, row_tagger->root);

    /* Text in another encoding may hold a character that Unicode lacks. */
    row_tagger->needs_guard = tagger->condition || row_tagger->may_refuse || !row_tagger->input ||
                              GetDatabaseEncoding() != PG_UTF8;
    if (tagger->condition) {
        row_tagger->condition_context = CreateStandaloneExprContext();
        row_tagger->condition_memory =
            AllocSetContextCreate(CurrentMemoryContext, "mlcseq condition", ALLOCSET_SMALL_SIZES);
    }
    return row_tagger;
}

static int64 hash_model(const Digest *digest, uint64 overlay_hash, const char *options)
{
    uint64 hash = mlc_hash_bytes(digest->bytes, sizeof(digest->bytes)) ^
                  mlc_hash_bytes(options, strlen(options)) ^ overlay_hash;
    return (int64)(hash | 1);
}

/* With a cut-off, a parent stands in where no child is sure. Without, a root would always win. */
static void choose_ancestors(TagOptions *options, const MlcModel *model)
{
    if (options->call.ancestors == MLC_ANCESTORS_AUTO && model_has_hierarchy(model))
        options->call.ancestors = options->k > 0 ? MLC_ANCESTORS_NONE : MLC_ANCESTORS_ADD;
}

bool row_tagger_use_image(RowTagger *row_tagger, const StoredImage *stored)
{
    Core *core = row_tagger->core;
    OpenModel *open = open_model_with_overlay(stored, GetActiveSnapshot());
    const Predictor *predictor = open_model_predictor(open);
    MlcModel *opened = predictor->model;
    if (gives_one_label(row_tagger))
        choose_ancestors(&row_tagger->options, opened);
    HeldModel *held = hold_model(stored, &row_tagger->options.call, core);
    if (!held)
        return false;
    /* Only a search knows its limit on the beam. */
    MlcRanking none;
    if (held->options.beam > 0)
        core_check(predictor->core,
                   mlc_model_predict(opened, mlc_text(""), 1, &held->options, &none));
    row_tagger->needs_guard |= mlc_model_is_neural(opened) || predictor->has_fields;
    row_tagger->model_hash =
        hash_model(&stored->digest, held->overlay_hash, row_tagger->tagger->options);
    row_tagger->model = open;
    row_tagger->held = held;
    return true;
}

void row_tagger_open_model(RowTagger *row_tagger)
{
    if (row_tagger->model)
        return;
    ModelReference model = parse_model_reference(row_tagger->tagger->model);
    Caller caller = become_restricted(row_tagger->owner);
    StoredImage stored = find_usable_image(&model, GetActiveSnapshot());
    restore_caller(&caller);
    core_check(row_tagger->core, row_tagger_use_image(row_tagger, &stored));
    const MlcSchema *schema = mlc_model_schema(held_model_predictor(row_tagger->held)->model);
    if (row_tagger->is_new)
        field_columns_check(row_tagger->fields, schema);
    else
        field_columns_warn_of_rename(row_tagger->fields, schema);
}

static double max_precision(const RowTagger *row_tagger)
{
    return mlc_model_max_precision(open_model_predictor(row_tagger->model)->model);
}

bool reaches_min_precision(const RowTagger *row_tagger)
{
    return row_tagger->options.call.min_precision <= max_precision(row_tagger);
}

void warn_of_unreachable_precision(const RowTagger *row_tagger)
{
    if (!reaches_min_precision(row_tagger))
        ereport(WARNING, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("no row will get a tag, since min_precision is %g and the model's "
                       "max_precision is %g",
                       row_tagger->options.call.min_precision, max_precision(row_tagger)),
                errhint("Lower it, use min_score, or train with more labelled rows."));
}

void row_tagger_share_model(RowTagger *row_tagger, const RowTagger *other)
{
    row_tagger->model = other->model;
    row_tagger->model_hash = other->model_hash;
    row_tagger->options.call = other->options.call;
    row_tagger->held = other->held;
}

/* The caller's search path, or a temporary table of its, must not redirect the owner's code. */
Caller row_tagger_become_owner(const RowTagger *row_tagger)
{
    Caller caller = become_restricted(row_tagger->owner);
    /* The owner's own transaction or trigger may defer triggers. SET ROLE stays forbidden. */
    if (caller.user == row_tagger->owner || row_tagger->is_in_trigger)
        SetUserIdAndSecContext(row_tagger->owner,
                               caller.security_context | SECURITY_LOCAL_USERID_CHANGE);
    set_until_restored("search_path", row_tagger->tagger->search_path);
    return caller;
}

/* Planning runs immutable functions, and preparing checks the right to call the others. */
static ExprState *prepare_condition(const RowTagger *row_tagger)
{
    MemoryContextReset(row_tagger->condition_memory);
    MemoryContext caller_context = MemoryContextSwitchTo(row_tagger->condition_memory);
    Expr *planned = expression_planner(row_tagger->tagger->condition);
    ExprState *condition = ExecInitQual(list_make1(planned), NULL);
    MemoryContextSwitchTo(caller_context);
    return condition;
}

bool row_tagger_meets_condition(RowTagger *row_tagger, TupleTableSlot *row)
{
    if (!row_tagger->tagger->condition)
        return true;
    ExprState *condition =
        row_tagger->condition ? row_tagger->condition : prepare_condition(row_tagger);

    /* An error can leave a function's cached state half made, so it is kept only on success. */
    row_tagger->condition = NULL;
    row_tagger->condition_context->ecxt_scantuple = row;
    bool is_met = ExecQualAndReset(condition, row_tagger->condition_context);
    row_tagger->condition = condition;
    return is_met;
}

bool row_tagger_has_text(const RowTagger *row_tagger, TupleTableSlot *row)
{
    for (int i = 0; i < row_tagger->tagger->text_column_count; i++) {
        if (!slot_attisnull(row, row_tagger->tagger->text_columns[i]))
            return true;
    }
    return false;
}

bool row_tagger_read_input(const RowTagger *row_tagger, TupleTableSlot *row,
                           const MlcSchema *schema, size_t max_chars, MlcInput *input)
{
    const Tagger *tagger = row_tagger->tagger;
    NullableDatum values[MAX_TEXT_COLUMNS];
    for (int i = 0; i < tagger->text_column_count; i++)
        values[i] = row_value(row, tagger->text_columns[i]);
    if (row_tagger->input && schema->count == 0)
        return input_read(row_tagger->input, values, max_chars, input);
    *input = (MlcInput){.body = field_columns_read(row_tagger->fields, schema, values, max_chars)};
    return input->body.bytes != NULL;
}

MlcText row_tagger_read_text(const RowTagger *row_tagger, TupleTableSlot *row)
{
    MlcInput input;
    const Predictor *predictor = held_model_predictor(row_tagger->held);
    if (!row_tagger_read_input(row_tagger, row, mlc_model_schema(predictor->model),
                               predictor->max_chars, &input))
        return (MlcText){0};
    return predictor_text(held_model_predictor(row_tagger->held), &input);
}

void row_tagger_encode_batch(const RowTagger *row_tagger, const MlcText *texts, size_t count)
{
    const Predictor *predictor = held_model_predictor(row_tagger->held);
    core_check(predictor->core, mlc_model_encode_batch(predictor->model, texts, count));
}

/* What they point to lives in the current memory context. */
static MlcCallOptions options_without(const RowTagger *row_tagger, const MlcModel *model,
                                      const List *refused)
{
    MlcGivenCallOptions given = row_tagger->options.call;
    MlcStringList denied = given.deny;
    given.deny.items = palloc((denied.count + (size_t)list_length(refused)) * sizeof(MlcText));
    for (size_t i = 0; i < denied.count; i++)
        given.deny.items[i] = denied.items[i];
    for (int i = 0; i < list_length(refused); i++)
        given.deny.items[given.deny.count++] = *(const MlcText *)list_nth(refused, i);

    MlcCallOptions options;
    Core *core = core_create();
    core_check(core, mlc_model_bind_options(model, &core->arena, &given, &options));
    return options;
}

static Bitmapset *add_ancestors(Bitmapset *set, const MlcModel *model, uint32 label)
{
    MlcList parents = mlc_model_label_parents(model, label);
    for (uint32 i = 0; i < parents.count; i++) {
        if (!bms_is_member((int)parents.ids[i], set))
            set = add_ancestors(bms_add_member(set, (int)parents.ids[i]), model, parents.ids[i]);
    }
    return set;
}

/* The best label, or else its best descendant, and so on. Each comes after its ancestors. */
static Label *most_specific(const MlcModel *model, Labels labels)
{
    Label *best = labels.items;
    for (size_t i = 1; i < labels.count; i++) {
        Bitmapset *ancestors = add_ancestors(NULL, model, labels.items[i].id);
        if (bms_is_member((int)best->id, ancestors))
            best = &labels.items[i];
        bms_free(ancestors);
    }
    return best;
}

/* A check on the tags may predict under another snapshot, which can change the model's labels. */
static MlcText copy_label(const MlcModel *model, uint32 id)
{
    return copy_text(mlc_model_label(model, id));
}

Labels row_tagger_labels_of(const RowTagger *row_tagger, MlcText text, const List *refused)
{
    const Predictor *predictor = held_model_predictor(row_tagger->held);
    MlcModel *model = predictor->model;
    MemoryContext scratch = refused ? new_context("mlcseq refused labels") : CurrentMemoryContext;
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    MlcCallOptions options =
        refused ? options_without(row_tagger, model, refused) : row_tagger->held->options;
    MemoryContextSwitchTo(caller_context);

    uint64 k = (uint64)row_tagger->options.k;
    MlcRanking ranking;
    core_check(predictor->core, k > 0 ? mlc_model_predict(model, text, k, &options, &ranking)
                                      : mlc_model_tags(model, text, &options, &ranking));
    if (refused)
        MemoryContextDelete(scratch);

    Labels labels = {palloc(ranking.count * sizeof(Label)), ranking.count};
    for (size_t i = 0; i < ranking.count; i++) {
        uint32 id = ranking.items[i].id;
        labels.items[i] = (Label){copy_label(model, id), (float)mlc_score(ranking.items[i]), id};
    }
    if (gives_one_label(row_tagger) && labels.count > 1)
        labels = (Labels){most_specific(model, labels), 1};
    return labels;
}

MlcText row_tagger_label(const RowTagger *row_tagger, uint32 id)
{
    const MlcModel *model = held_model_predictor(row_tagger->held)->model;
    return id < mlc_model_label_count(model) ? copy_label(model, id) : (MlcText){0};
}

static void warn_of_row(Oid table, const char *verb, const ErrorData *error, uint64 *failures)
{
    if (++*failures > MAX_ROW_WARNINGS)
        return;
    const char *name = get_rel_name(table);
    ereport(WARNING, errcode(error->sqlerrcode),
            errmsg("could not %s a row of \"%s\": %s", verb, name, error->message),
            *failures == MAX_ROW_WARNINGS ? errdetail("Further rows fail without a warning.") : 0,
            error->hint ? errhint("%s", error->hint) : 0);
}

void warn_of_untagged_row(Oid table, const ErrorData *error, uint64 *failures)
{
    warn_of_row(table, "tag", error, failures);
}

typedef struct OwnerAction {
    const RowTagger *row_tagger;
    void (*action)(void *state);
    void *state;
} OwnerAction;

static void run_as_owner(void *argument)
{
    const OwnerAction *call = argument;
    Caller caller = row_tagger_become_owner(call->row_tagger);
    call->action(call->state);
    restore_caller(&caller);
}

const ErrorData *row_tagger_attempt(RowTagger *row_tagger, const char *verb,
                                    void (*action)(void *state), void *state)
{
    OwnerAction call = {row_tagger, action, state};
    if (row_tagger->options.on_error == ON_ERROR_FAIL) {
        run_as_owner(&call);
        return NULL;
    }
    const ErrorData *error = try_in_subtransaction(run_as_owner, &call);
    if (error)
        warn_of_row(row_tagger->root, verb, error, &row_tagger->failures);
    return error;
}
