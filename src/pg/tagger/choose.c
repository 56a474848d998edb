#include "pg/support/server.h"

#include "pg/support/subtransaction.h"
#include "pg/tagger/choose.h"

/* Each is a prediction. A row whose labels are refused this often gets those that are left. */
#define MAX_ROUNDS 50

/* A value on its way to a row, and why the last one was refused. */
typedef struct Trial {
    RowTagger *row_tagger;
    const Destination *to;
    const Labels *labels; /* to make the value of, or NULL if it is given */
    TagValue value;
    ErrorData *error;
    const char *check, *foreign_key;
} Trial;

/* What an input function or a domain raises for a value. ltree's is a syntax error. */
static bool is_refusal(const ErrorData *error)
{
    int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);
    return category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           error->sqlerrcode == ERRCODE_SYNTAX_ERROR ||
           error->sqlerrcode == ERRCODE_NAME_TOO_LONG ||
           error->sqlerrcode == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
           error->sqlerrcode == ERRCODE_UNSAFE_NEW_ENUM_VALUE_USAGE;
}

static ErrorData *refusal_of(void (*action)(void *state), void *state)
{
    ErrorData *error = try_in_subtransaction(action, state);
    if (error && !is_refusal(error))
        ReThrowError(error);
    return error;
}

typedef struct Parsing {
    TagColumn *column;
    MlcText label;
} Parsing;

static void parse_label(void *argument)
{
    const Parsing *parsing = argument;
    (void)tag_column_parse(parsing->column, parsing->label);
}

bool label_fits_type(RowTagger *row_tagger, MlcText label)
{
    return !row_tagger->tags.parses_labels ||
           !refusal_of(parse_label, &(Parsing){&row_tagger->tags, label});
}

static void make_and_check(void *argument)
{
    Trial *trial = argument;
    RowTagger *row_tagger = trial->row_tagger;
    if (trial->labels)
        trial->value =
            tag_column_value(&row_tagger->tags, trial->labels->items, trial->labels->count);
    tag_column_check_domain(&row_tagger->tags, trial->value.tags);
    if (row_tagger->constraints)
        trial->check = violated_check(row_tagger->constraints, trial->to, trial->value);
}

static bool run_trial(Trial *trial)
{
    Constraints *constraints = trial->row_tagger->constraints;
    trial->error = NULL;
    trial->check = trial->foreign_key = NULL;
    if (trial->row_tagger->may_refuse)
        trial->error = refusal_of(make_and_check, trial);
    else
        make_and_check(trial);
    if (trial->error || trial->check)
        return false;
    if (constraints)
        trial->foreign_key = violated_foreign_key(constraints, trial->to, trial->value.tags);
    return !trial->foreign_key;
}

static bool try_labels(Trial *trial, Label *labels, size_t count)
{
    Labels list = {labels, count};
    trial->labels = &list;
    bool fits = run_trial(trial);
    trial->labels = NULL;
    return fits;
}

static bool try_value(Trial *trial, TagValue value)
{
    trial->value = value;
    return run_trial(trial);
}

bool value_fits(RowTagger *row_tagger, const Destination *to, TagValue value)
{
    return try_value(&(Trial){.row_tagger = row_tagger, .to = to}, value);
}

static __attribute__((noreturn)) void report_refusal(const Trial *trial)
{
    const Tagger *tagger = trial->row_tagger->tagger;
    const char *table = get_rel_name(tagger->table);
    if (trial->error)
        ReThrowError(trial->error);
    if (trial->check)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("new row for relation \"%s\" violates check constraint \"%s\"", table,
                       trial->check));
    ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
            errmsg("no label fits column \"%s\" of \"%s\", which cannot be NULL",
                   get_attname(tagger->table, tagger->tag_column, false), table),
            errhint("Give the tagger a \"fallback\" that fits, or the column a default."));
}

/* A label that is not the model's, and so has no score. */
static bool try_name(Trial *trial, MlcText name)
{
    return name.bytes && try_labels(trial, &(Label){.name = name, .score = NO_SCORE}, 1);
}

static TagValue first_placeholder(Trial *trial)
{
    const TagColumn *column = &trial->row_tagger->tags;
    bool is_scalar = column->form == TAG_FORM_SCALAR;
    bool fits =
        !column->is_not_null && try_value(trial, without_score((NullableDatum){.isnull = true}));
    if (!fits && !is_scalar)
        fits = try_labels(trial, NULL, 0);
    if (!fits && is_scalar && !column->default_value.isnull)
        fits = try_value(trial, without_score(column->default_value));
    if (!fits)
        fits = try_name(trial, column->fallback);
    if (!fits && is_scalar && column->may_default_to_empty)
        fits = try_name(trial, mlc_text(""));
    if (!fits)
        report_refusal(trial);
    return trial->value;
}

TagValue choose_placeholder(RowTagger *row_tagger, const Destination *to)
{
    return first_placeholder(&(Trial){.row_tagger = row_tagger, .to = to});
}

/* Adds the names of those that the type refuses or, if it takes them all, that do not fit alone. */
static List *add_misfits(List *refused, Trial *trial, Labels labels)
{
    int known = list_length(refused);
    for (size_t i = 0; i < labels.count; i++) {
        if (labels.count == 1 || !label_fits_type(trial->row_tagger, labels.items[i].name))
            refused = lappend(refused, &labels.items[i].name);
    }
    bool all_parse = list_length(refused) == known;
    for (size_t i = 0; i < labels.count && all_parse; i++) {
        if (!try_labels(trial, &labels.items[i], 1))
            refused = lappend(refused, &labels.items[i].name);
    }
    return refused;
}

/* For labels that do not fit as they are. */
static TagValue best_part(Trial *trial, Labels labels)
{
    const TagColumn *column = &trial->row_tagger->tags;
    if (column->form == TAG_FORM_SCALAR)
        return try_name(trial, column->fallback) ? trial->value : first_placeholder(trial);
    size_t kept = 0;
    for (size_t i = 0; i < labels.count; i++) {
        labels.items[kept] = labels.items[i];
        kept += try_labels(trial, labels.items, kept + 1);
    }
    if (!try_labels(trial, labels.items, kept))
        report_refusal(trial);
    return trial->value;
}

TagValue choose_tags(RowTagger *row_tagger, const Destination *to, MlcText text, Labels labels)
{
    /* The text may be in the predictor's memory, which a user's check could use too. */
    if (row_tagger->may_refuse)
        text.bytes = memcpy(palloc(text.length), text.bytes, text.length);
    Trial trial = {.row_tagger = row_tagger, .to = to};
    List *refused = NIL;
    for (int round = 1; labels.count > 0; round++) {
        CHECK_FOR_INTERRUPTS();
        if (try_labels(&trial, labels.items, labels.count))
            return trial.value;
        int known = list_length(refused);
        refused = add_misfits(refused, &trial, labels);
        if (list_length(refused) == known || round == MAX_ROUNDS)
            break;
        labels = row_tagger_labels_of(row_tagger, text, refused);
    }
    return best_part(&trial, labels);
}
