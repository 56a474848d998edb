#include "pg/support/server.h"

#include "utils/rls.h"

#include "pg/batch/queue.h"
#include "pg/catalog/citus.h"
#include "pg/support/query.h"
#include "pg/tagger/choose.h"
#include "pg/tagger/learning.h"
#include "pg/trigger/decide.h"
#include "pg/trigger/refill.h"

typedef struct Prediction {
    Decider *decider;
    Destination to;
    const Decision *known; /* for the same text, or NULL */
    const Decision *kept;  /* what the row has otherwise */

    /* What has been found. An error leaves it as far as it got. */
    bool knows_condition, meets_condition;
    Decision decision; /* its author is AUTHOR_NONE unless there are new tags */
} Prediction;

const ErrorData *decider_attempt(Decider *decider, void (*action)(void *state), void *state)
{
    return row_tagger_attempt(decider->table->row_tagger, "tag", action, state);
}

bool decider_open_model(Decider *decider)
{
    if (!decider->has_sought_model) {
        decider->has_sought_model = true;
        row_tagger_open_model(decider->table->row_tagger);
    }
    return decider->table->row_tagger->model != NULL;
}

/* Every dump starts with these three settings, and nothing else marks its session. */
bool is_restoring(void)
{
    return !check_function_bodies && !row_security && namespace_search_path[0] == '\0';
}

const TriggerData *trigger_event(FunctionCallInfo fcinfo)
{
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("mlcseq_internal.%s can only be called as a trigger",
                       get_func_name(fcinfo->flinfo->fn_oid)),
                errhint("Install it with mlc_auto_tag."));
    return (const TriggerData *)fcinfo->context;
}

Decider *decider_create(TaggedTable *table)
{
    Decider *decider = palloc0(sizeof(Decider));
    if (table && !is_restoring()) {
        decider->table = table;
        table->row_tagger->is_in_trigger = true;
    }
    return decider;
}

typedef struct KeyPrinting {
    const TaggedTable *table;
    TupleTableSlot *row;
    Datum key;
} KeyPrinting;

static void print_key(void *argument)
{
    KeyPrinting *printing = argument;
    const TaggedTable *table = printing->table;
    citus_check_can_queue(table->row_tagger->root);
    if (!table->key)
        report_missing_key(table->row_tagger->root);
    printing->key = row_key_print(table->key, printing->row);
}

void decider_queue_row(Decider *decider, TupleTableSlot *row, int64 placeholder_hash)
{
    const TaggedTable *table = decider->table;
    int64 tagger = table->row_tagger->tagger->id;
    KeyPrinting printing = {.table = table, .row = row};
    Datum values[INDEX_MAX_KEYS];
    const ErrorData *error = NULL;
    if (table->key && row_key_read(table->key, row, values) && !citus_is_installed())
        print_key(&printing);
    else
        error = decider_attempt(decider, print_key, &printing);

    if (error) {
        tag_queue_give_up(tagger, 0, error->message);
        return;
    }
    QueueEntry entry = {
        .key = printing.key,
        .key_index = table->key->index,
        .has_text_hash = true,
        .text_hash = fingerprint_text(table->fingerprinter, row),
        .placeholder_hash = placeholder_hash,
    };
    tag_queue_add(tagger, &entry);
}

/* A subtransaction and a change of role cost a good part of a prediction, so most rows get none. */
static void run_step(Prediction *prediction, void (*step)(void *prediction))
{
    Decider *decider = prediction->decider;
    const RowTagger *row_tagger = decider->table->row_tagger;
    bool may_open_model =
        row_tagger->tagger->mode == TAG_MODE_IMMEDIATE && !decider->has_sought_model;
    if (may_open_model || row_tagger->needs_guard)
        (void)decider_attempt(decider, step, prediction);
    else
        step(prediction);
}

static void predict_now(Prediction *prediction)
{
    Decider *decider = prediction->decider;
    RowTagger *row_tagger = decider->table->row_tagger;
    if (!decider_open_model(decider))
        return;
    /* This model has already found no label for this text. */
    const Decision *kept = prediction->kept;
    if (kept->author == AUTHOR_TAGGER && kept->model_hash == row_tagger->model_hash &&
        tag_column_is_blank(&row_tagger->tags, kept->value.tags)) {
        prediction->decision = *kept;
        return;
    }
    MlcText text = row_tagger_read_text(row_tagger, prediction->to.row);
    if (!text.bytes)
        return;
    TagValue value =
        choose_tags(row_tagger, &prediction->to, text, row_tagger_labels_of(row_tagger, text, NIL));
    prediction->decision =
        (Decision){.value = value, .author = AUTHOR_TAGGER, .model_hash = row_tagger->model_hash};
}

static void predict_step(void *argument)
{
    Prediction *prediction = argument;
    RowTagger *row_tagger = prediction->decider->table->row_tagger;
    prediction->meets_condition = row_tagger_meets_condition(row_tagger, prediction->to.row);
    prediction->knows_condition = true;
    if (!prediction->meets_condition || !row_tagger_has_text(row_tagger, prediction->to.row))
        return;
    if (row_tagger->tagger->mode == TAG_MODE_QUEUED)
        prediction->decision.is_queued = true;
    else if (prediction->known)
        prediction->decision = *prediction->known;
    else
        predict_now(prediction);
}

/* Without a record, a fallback in place of NULL would pass for a person's tag. */
static void blank_step(void *argument)
{
    Prediction *prediction = argument;
    RowTagger *row_tagger = prediction->decider->table->row_tagger;
    Decision *decision = &prediction->decision;
    decision->value = choose_placeholder(row_tagger, &prediction->to);
    bool is_nobodys = tag_column_is_placeholder(&row_tagger->tags, decision->value.tags);
    decision->author = is_nobodys ? AUTHOR_NONE : AUTHOR_TAGGER;
    decision->model_hash = 0;
}

/* Whether the tags that a row has go, although there are no new ones. */
static bool must_go(const Prediction *prediction, const Decision *kept, bool is_outdated)
{
    const RowTagger *row_tagger = prediction->decider->table->row_tagger;
    if (kept->author == AUTHOR_NONE)
        return kept->value.tags.isnull && row_tagger->tags.is_not_null &&
               prediction->meets_condition;
    if (!is_outdated)
        return false;
    bool has_text = row_tagger_has_text(row_tagger, prediction->to.row);
    if (kept->author == AUTHOR_TAGGER)
        return prediction->knows_condition || !has_text;
    /* A person's come here only under "overwrite", and outlast a prediction that fails. */
    return prediction->meets_condition && (prediction->decision.is_queued || !has_text);
}

static Destination destination(TupleTableSlot *row, TupleTableSlot *before)
{
    return (Destination){row, before, LOCKING_WAIT};
}

/* kept is what the row has otherwise, and is_outdated whether that is for another text. */
static Decision tag_anew(Decider *decider, Destination to, const Decision *known, Decision kept,
                         bool is_outdated)
{
    Prediction prediction = {.decider = decider, .to = to, .known = known, .kept = &kept};
    run_step(&prediction, predict_step);
    if (prediction.decision.author == AUTHOR_TAGGER)
        return prediction.decision;

    kept.is_queued = prediction.decision.is_queued;
    prediction.decision = kept;
    if (must_go(&prediction, &kept, is_outdated))
        run_step(&prediction, blank_step);
    return prediction.decision;
}

static Decision persons_write(NullableDatum tags)
{
    return (Decision){.value = without_score(tags), .author = AUTHOR_PERSON};
}

Decision decide_insert(Decider *decider, TupleTableSlot *row)
{
    NullableDatum given = tags_in(decider->table, row);
    if (!tag_column_is_default(&decider->table->row_tagger->tags, given))
        return persons_write(given);
    return tag_anew(decider, destination(row, NULL), NULL,
                    (Decision){.value = without_score(given)}, false);
}

/* As in SET tags = excluded.tags, where the statement itself gave none. */
static bool carries_proposed_tags(const TaggedTable *table, const RowUpdate *update)
{
    return update->proposed && update->assigns_tags && update->may_carry &&
           tag_values_equal(&table->row_tagger->tags, tags_in(table, update->after),
                            update->for_proposed.value.tags);
}

static bool changes_tags(const TaggedTable *table, const RowUpdate *update)
{
    return !tag_values_equal(&table->row_tagger->tags, tags_in(table, update->before),
                             tags_in(table, update->after));
}

/* As another trigger may do, in a statement that does not write them. */
static bool only_sorts_tags(const TaggedTable *table, const RowUpdate *update)
{
    return !update->assigns_tags &&
           fingerprint_same_labels(table->fingerprinter, tags_in(table, update->before),
                                   tags_in(table, update->after));
}

/* ON UPDATE CASCADE and the like. Only the server's statements for those have that flag. */
static bool is_referential_action(const TaggedTable *table, const RowUpdate *update)
{
    return InNoForceRLSOperation() && update->assigns_tags &&
           referenced_tables(table->row_tagger->constraints);
}

/* By writing NULL, or by ON DELETE SET DEFAULT. */
static bool asks_for_tags(const TaggedTable *table, const RowUpdate *update)
{
    const TagColumn *column = &table->row_tagger->tags;
    NullableDatum given = tags_in(table, update->after);
    if (is_referential_action(table, update) && changes_tags(table, update))
        return tag_column_is_default(column, given);
    return tag_column_is_null(column, given) &&
           (update->assigns_tags || changes_tags(table, update));
}

bool update_matters(const Decider *decider, const RowUpdate *update)
{
    const TaggedTable *table = decider->table;
    return changes_tags(table, update) || asks_for_tags(table, update) ||
           carries_proposed_tags(table, update) ||
           fingerprint_text_differs(table->fingerprinter, update->before, update->after) ||
           fingerprint_key_differs(table->fingerprinter, update->before, update->after) ||
           constraint_inputs_differ(table->row_tagger->constraints, update->before, update->after);
}

/* The row may be waiting in the queue under its old key. */
static bool changes_primary_key(const TaggedTable *table, const RowUpdate *update)
{
    return table->key && !table->key->is_generated &&
           row_key_differs(table->key, update->before, update->after);
}

static bool may_replace(const TaggedTable *table, const RowUpdate *update, const Authorship *old,
                        bool changes_text, bool is_carried)
{
    Overwrite replaces = table->row_tagger->options.replaces;
    if (old->author == AUTHOR_PERSON)
        return replaces == OVERWRITE_ALL && changes_text;
    if (old->author == AUTHOR_TAGGER && !old->is_blank)
        return replaces != OVERWRITE_NONE && (changes_text || is_carried);
    return changes_text || is_carried || changes_primary_key(table, update);
}

typedef struct FitTest {
    RowTagger *row_tagger;
    Destination to;
    TagValue value;
    bool fits;
} FitTest;

static void test_fit(void *argument)
{
    FitTest *test = argument;
    test->fits = value_fits(test->row_tagger, &test->to, test->value);
}

/* As when a row goes to another tenant, who has other categories. */
static bool outgrows_tags(Decider *decider, const RowUpdate *update, const Authorship *old,
                          TagValue value)
{
    FitTest test = {.row_tagger = decider->table->row_tagger,
                    .to = destination(update->after, update->before),
                    .value = value};
    if (old->author != AUTHOR_TAGGER ||
        !constraint_inputs_differ(test.row_tagger->constraints, update->before, update->after))
        return false;
    if (!old->is_blank)
        (void)decider_attempt(decider, test_fit, &test);
    return !test.fits;
}

/* The prediction for the proposed row, if it holds for the updated one too. */
static const Decision *known_decision(const TaggedTable *table, const RowUpdate *update)
{
    bool is_known =
        update->proposed && update->for_proposed.author == AUTHOR_TAGGER &&
        !fingerprint_text_differs(table->fingerprinter, update->proposed, update->after) &&
        !constraint_inputs_differ(table->row_tagger->constraints, update->proposed, update->after);
    return is_known ? &update->for_proposed : NULL;
}

/* The tagger's blank stands while its text and its model do, unless what it names has gone. */
static Decision tag_on_request(Decider *decider, const RowUpdate *update, const Authorship *old)
{
    const TaggedTable *table = decider->table;
    const RowTagger *row_tagger = table->row_tagger;
    Decision kept = {.value = without_score(tags_in(table, update->after))};
    if (old->is_blank && !is_referential_action(table, update) &&
        !fingerprint_text_differs(table->fingerprinter, update->before, update->after) &&
        !constraint_inputs_differ(row_tagger->constraints, update->before, update->after))
        kept = (Decision){.value = tag_column_read(&row_tagger->tags, update->before),
                          .author = AUTHOR_TAGGER,
                          .model_hash = old->model_hash};
    Decision decision =
        tag_anew(decider, destination(update->after, update->before), NULL, kept, false);
    refill_note(row_tagger, decision.value.tags);
    return decision;
}

/* The example of the person's tags goes first, or it would give them straight back. */
static Decision tag_without_example(Decider *decider, const RowUpdate *update,
                                    const Authorship *old)
{
    RowTagger *row_tagger = decider->table->row_tagger;
    forget_row(row_tagger, update->before);
    push_statement_snapshot();
    if (row_tagger->held)
        held_model_outdate(row_tagger->held);
    Decision decision = tag_on_request(decider, update, old);
    PopActiveSnapshot();
    return decision;
}

static bool predicts_from_example(const RowTagger *row_tagger, const Authorship *old)
{
    return old->author == AUTHOR_PERSON && row_tagger->options.learn &&
           row_tagger->tagger->mode == TAG_MODE_IMMEDIATE;
}

Decision decide_update(Decider *decider, const RowUpdate *update, Authorship *old)
{
    TaggedTable *table = decider->table;
    (void)take_author(table, update->before, true, old);

    Decision kept = {.value = tag_column_read(&table->row_tagger->tags, update->before),
                     .author = old->author,
                     .model_hash = old->model_hash};
    bool is_carried = carries_proposed_tags(table, update);
    if (!is_carried) {
        NullableDatum given = tags_in(table, update->after);
        bool is_action = is_referential_action(table, update);
        /* A default that follows its renumbered category would pass for a person's tag. */
        if (asks_for_tags(table, update) || (is_action && old->author == AUTHOR_NONE))
            return predicts_from_example(table->row_tagger, old)
                       ? tag_without_example(decider, update, old)
                       : tag_on_request(decider, update, old);
        if (changes_tags(table, update) && !only_sorts_tags(table, update) && !is_action)
            return persons_write(given);
        kept.value.tags = given;
    }

    bool changes_text =
        fingerprint_text_differs(table->fingerprinter, update->before, update->after);
    bool is_outgrown = outgrows_tags(decider, update, old, kept.value);
    if (old->author == AUTHOR_TAGGER && (changes_text || is_outgrown))
        kept.model_hash = 0;
    if (!is_outgrown && !may_replace(table, update, old, changes_text, is_carried))
        return kept;
    return tag_anew(decider, destination(update->after, update->before),
                    known_decision(table, update), kept, changes_text || is_outgrown);
}
