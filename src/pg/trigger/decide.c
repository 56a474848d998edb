#include "pg/support/server.h"

#include "pg/support/subtransaction.h"
#include "pg/trigger/decide.h"

typedef struct Prediction {
    Decider *decider;
    TupleTableSlot *row;
    const Decision *known; /* for the same text, or NULL */

    /* What has been found. An error leaves it as far as it got. */
    bool knows_condition, meets_condition;
    Decision decision; /* its author is AUTHOR_NONE unless there are new tags */
} Prediction;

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

const ErrorData *decider_attempt(Decider *decider, void (*action)(void *state), void *state)
{
    const RowTagger *row_tagger = decider->table->row_tagger;
    OwnerAction call = {row_tagger, action, state};
    if (row_tagger->options.on_error == ON_ERROR_FAIL) {
        run_as_owner(&call);
        return NULL;
    }
    const ErrorData *error = try_in_subtransaction(run_as_owner, &call);
    if (error)
        warn_of_untagged_row(row_tagger->root, error, &decider->failures);
    return error;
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
    if (!decider->has_sought_model) {
        decider->has_sought_model = true;
        row_tagger_open_model(row_tagger);
    }
    Datum tags = 0;
    if (row_tagger->model && row_tagger_predict(row_tagger, prediction->row, &tags))
        prediction->decision = (Decision){
            .tags.value = tags, .author = AUTHOR_TAGGER, .model_hash = row_tagger->model_hash};
}

static void predict_step(void *argument)
{
    Prediction *prediction = argument;
    RowTagger *row_tagger = prediction->decider->table->row_tagger;
    prediction->meets_condition = row_tagger_meets_condition(row_tagger, prediction->row);
    prediction->knows_condition = true;
    if (!prediction->meets_condition || !row_tagger_has_text(row_tagger, prediction->row))
        return;
    if (row_tagger->tagger->mode == TAG_MODE_QUEUED)
        prediction->decision.is_queued = true;
    else if (prediction->known)
        prediction->decision = *prediction->known;
    else
        predict_now(prediction);
}

static void blank_step(void *argument)
{
    Prediction *prediction = argument;
    prediction->decision.tags = tag_column_blank(&prediction->decider->table->row_tagger->tags);
    prediction->decision.author = AUTHOR_NONE;
}

/* Whether the tags that a row has go, although there are no new ones. */
static bool must_go(const Prediction *prediction, const Decision *kept, bool is_outdated)
{
    const RowTagger *row_tagger = prediction->decider->table->row_tagger;
    if (kept->author == AUTHOR_NONE)
        return kept->tags.isnull && row_tagger->tags.is_not_null && prediction->meets_condition;
    if (!is_outdated)
        return false;
    bool has_text = row_tagger_has_text(row_tagger, prediction->row);
    if (kept->author == AUTHOR_TAGGER)
        return prediction->knows_condition || !has_text;
    /* A person's come here only under "overwrite", and outlast a prediction that fails. */
    return prediction->meets_condition && (prediction->decision.is_queued || !has_text);
}

/* kept is what the row has otherwise, and is_outdated whether that is for another text. */
static Decision tag_anew(Decider *decider, TupleTableSlot *row, const Decision *known,
                         Decision kept, bool is_outdated)
{
    Prediction prediction = {.decider = decider, .row = row, .known = known};
    run_step(&prediction, predict_step);
    if (prediction.decision.author == AUTHOR_TAGGER)
        return prediction.decision;

    kept.is_queued = prediction.decision.is_queued;
    prediction.decision = kept;
    if (must_go(&prediction, &kept, is_outdated))
        run_step(&prediction, blank_step);
    return prediction.decision;
}

Decision decide_insert(Decider *decider, TupleTableSlot *row)
{
    NullableDatum given = tags_in(decider->table, row);
    if (!tag_column_is_default(&decider->table->row_tagger->tags, given))
        return (Decision){.tags = given, .author = AUTHOR_PERSON};
    return tag_anew(decider, row, NULL, (Decision){.tags = given}, false);
}

/* As in SET tags = excluded.tags, where the statement itself gave none. */
static bool carries_proposed_tags(const TaggedTable *table, const RowUpdate *update)
{
    return update->proposed && update->assigns_tags && update->may_carry &&
           tag_values_equal(tags_in(table, update->after), update->for_proposed.tags);
}

static bool changes_tags(const TaggedTable *table, const RowUpdate *update)
{
    return !tag_values_equal(tags_in(table, update->before), tags_in(table, update->after));
}

/* As another trigger may do, in a statement that does not write them. */
static bool only_sorts_tags(const TaggedTable *table, const RowUpdate *update)
{
    NullableDatum before = tags_in(table, update->before), after = tags_in(table, update->after);
    return !update->assigns_tags && !before.isnull && !after.isnull &&
           fingerprint_same_labels(table->fingerprinter, before.value, after.value);
}

static bool writes_null(const TaggedTable *table, const RowUpdate *update)
{
    return tag_column_is_null(&table->row_tagger->tags, tags_in(table, update->after)) &&
           (update->assigns_tags || changes_tags(table, update));
}

bool update_matters(const Decider *decider, const RowUpdate *update)
{
    const TaggedTable *table = decider->table;
    return changes_tags(table, update) || writes_null(table, update) ||
           carries_proposed_tags(table, update) ||
           fingerprint_text_differs(table->fingerprinter, update->before, update->after) ||
           fingerprint_key_differs(table->fingerprinter, update->before, update->after);
}

/* The row may be waiting in the queue under its old key. */
static bool changes_primary_key(const TaggedTable *table, const RowUpdate *update)
{
    return table->key && !table->key->is_generated &&
           row_key_differs(table->key, update->before, update->after);
}

static bool may_replace(const TaggedTable *table, const RowUpdate *update, Author author,
                        bool changes_text, bool is_carried)
{
    Overwrite replaces = table->row_tagger->options.replaces;
    if (author == AUTHOR_PERSON)
        return replaces == OVERWRITE_ALL && changes_text;
    if (author == AUTHOR_TAGGER)
        return replaces != OVERWRITE_NONE && (changes_text || is_carried);
    return changes_text || is_carried || changes_primary_key(table, update);
}

Decision decide_update(Decider *decider, const RowUpdate *update, Authorship *old)
{
    TaggedTable *table = decider->table;
    const Fingerprinter *fingerprinter = table->fingerprinter;
    (void)take_author(table, update->before, true, old);

    bool is_carried = carries_proposed_tags(table, update);
    Decision given = {.tags = tags_in(table, update->after)};
    if (!is_carried && writes_null(table, update))
        return tag_anew(decider, update->after, NULL, given, false);
    if (!is_carried && changes_tags(table, update) && !only_sorts_tags(table, update))
        return (Decision){.tags = given.tags, .author = AUTHOR_PERSON};

    bool changes_text = fingerprint_text_differs(fingerprinter, update->before, update->after);
    Decision kept = {
        .tags = is_carried ? tags_in(table, update->before) : given.tags,
        .author = old->author,
        .model_hash = changes_text ? 0 : old->model_hash,
    };
    if (!may_replace(table, update, old->author, changes_text, is_carried))
        return kept;
    bool is_known = update->proposed && update->for_proposed.author == AUTHOR_TAGGER &&
                    !fingerprint_text_differs(fingerprinter, update->proposed, update->after);
    return tag_anew(decider, update->after, is_known ? &update->for_proposed : NULL, kept,
                    changes_text);
}
