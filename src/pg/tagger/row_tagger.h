/* Finds the tags for rows of one table or partition, with one version of the tagger's model. */
#ifndef MLC_PG_TAGGER_ROW_TAGGER_H
#define MLC_PG_TAGGER_ROW_TAGGER_H

#include "model/predict/call_options.h"
#include "pg/cache/open_model.h"
#include "pg/support/input.h"
#include "pg/support/role.h"
#include "pg/support/values.h"
#include "pg/tagger/constraints.h"
#include "pg/tagger/options.h"
#include "pg/tagger/field_columns.h"

typedef struct Labels {
    Label *items; /* best first */
    size_t count;
} Labels;

/* It holds no relation and no buffer, so it stays usable after a subtransaction's abort. */
typedef struct RowTagger {
    const Tagger *tagger;
    Oid root;
    Oid owner; /* of root */
    TagOptions options;
    TagColumn tags;           /* in the junction table, if there is one */
    Constraints *constraints; /* or NULL */
    bool may_refuse;          /* whether there can be a label that the column does not take */
    InputReader *input;       /* for a model of plain texts; NULL unless the columns are strings */
    FieldColumns *fields;
    Core *core;

    /* False if nothing but opening the model can fail or run a user's code, for any row. */
    bool needs_guard;
    bool is_in_trigger; /* where the owner could run any code as the writer anyway */
    bool is_new;        /* it is being installed */
    uint64 failures;

    ExprContext *condition_context;
    ExprState *condition; /* NULL until it is first used, and after it has failed */
    MemoryContext condition_memory;

    OpenModel *model; /* NULL until row_tagger_open_model succeeds */
    HeldModel *held;
    int64 model_hash; /* of the version, its overlay and the options; never 0 */
} RowTagger;

/* Checks the options and the columns' types. It lives in the current memory context. */
RowTagger *row_tagger_create(const Tagger *tagger, Relation table);

/* Resolves the name with the owner's rights, under the active snapshot, unless that is done. */
void row_tagger_open_model(RowTagger *row_tagger);

/* Uses that version. False, with the error in core, if the options do not fit it. */
bool row_tagger_use_image(RowTagger *row_tagger, const StoredImage *stored);

/* These need the model. A later version may reach min_precision, so failing to is no error. */
bool reaches_min_precision(const RowTagger *row_tagger);
void warn_of_unreachable_precision(const RowTagger *row_tagger);

/* For a partition: it uses the version that its parent has opened. */
void row_tagger_share_model(RowTagger *row_tagger, const RowTagger *other);

/* Until restore_caller. Where needs_guard is set, the condition must be asked in between. */
Caller row_tagger_become_owner(const RowTagger *row_tagger);

/*
 * Runs an action as the owner that may fail for one row, as on_error says. Returns its error, or
 * NULL. verb is for the warning, as in "could not tag a row".
 */
const ErrorData *row_tagger_attempt(RowTagger *row_tagger, const char *verb,
                                    void (*action)(void *state), void *state);

bool row_tagger_meets_condition(RowTagger *row_tagger, TupleTableSlot *row);

/* As input_read does, for a model with this schema. */
bool row_tagger_read_input(const RowTagger *row_tagger, TupleTableSlot *row,
                           const MlcSchema *schema, size_t max_chars, MlcInput *input);

/*
 * The model must be open. The text is good until the next is read, and may point into the row. Its
 * bytes are NULL if every text column is.
 */
MlcText row_tagger_read_text(const RowTagger *row_tagger, TupleTableSlot *row);

/* For rows that are then predicted one after the other. */
void row_tagger_encode_batch(const RowTagger *row_tagger, const MlcText *texts, size_t count);

/* At most one for a scalar column. refused is a List of MlcText, the labels to leave out. */
Labels row_tagger_labels_of(const RowTagger *row_tagger, MlcText text, const List *refused);

/* Its bytes are NULL past the model's last label. */
MlcText row_tagger_label(const RowTagger *row_tagger, uint32 id);

bool row_tagger_has_text(const RowTagger *row_tagger, TupleTableSlot *row);

/* Counts a row that was not tagged in failures, and warns of the first few. */
void warn_of_untagged_row(Oid table, const ErrorData *error, uint64 *failures);

#endif
