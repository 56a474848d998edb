/*
 * What a tagger is, and how it finds the tags for one row. The folders trigger and batch decide
 * when that happens, and provenance records who wrote the tags.
 *
 * A Tagger is the stored definition. row_tagger.h makes one ready for a statement: it parses the
 * options (options.h says how to add one), opens the model as the table's owner, and turns a row's
 * text columns into labels. tag_column.h knows how they are stored, and choose.h makes them into a
 * value that the column's type and its constraints.h accept.
 *
 * The definition is all in one BEFORE ROW trigger, so it is dumped and dropped with its table:
 *
 *   WHEN (true OR ROW(new.tags, new.title, new.body) IS NULL OR (condition) IS TRUE
 *         OR new.score IS NULL)
 *   EXECUTE FUNCTION mlcseq_internal.tag_row(model, mode, options, id, search_path)
 *
 * The server stops at "true", so the rest of WHEN is only storage. Unlike an argument it follows a
 * renamed column, is dumped by name, and is renumbered for each partition. UPDATE OF would do that
 * too, but would miss a text that another trigger changes.
 *
 * With the option "into" it is a constraint trigger, AFTER the write and FROM the junction table.
 * Its WHEN has only the texts and the condition, and link_columns.h has the rest. companions.h
 * lists the further triggers that this and the option "learn" take.
 *
 * The triggers of 1.0.0 have one more argument, before the last: 'added' if the tagger added its
 * column, or else 'existing'.
 */
#ifndef MLC_PG_TAGGER_TAGGER_H
#define MLC_PG_TAGGER_TAGGER_H

#include "nodes/primnodes.h"
#include "utils/reltrigger.h"

#include "pg/support/input.h"
#include "pg/tagger/link_columns.h"

typedef enum TagMode {
    TAG_MODE_IMMEDIATE,
    TAG_MODE_QUEUED
} TagMode;

extern const char *const tag_mode_names[];

typedef struct Tagger {
    Oid table;
    Oid trigger;       /* InvalidOid once it has been stopped */
    bool is_inherited; /* a partition's copy of its parent's */
    Oid stopped_root;  /* for a stopped one, in place of the parent's trigger */

    const char *model; /* a name, or name@version */
    TagMode mode;
    const char *options;     /* a JSON object, without mode and when */
    int64 id;                /* marks its rows in the extension's tables, which outlive OIDs */
    bool has_legacy_tags;    /* see provenance/legacy.h */
    const char *search_path; /* for the code that runs as the table's owner */

    const LinkColumns *links; /* with the option "into", for which the next two are 0 */
    AttrNumber tag_column;
    AttrNumber score_column; /* or 0 */
    AttrNumber text_columns[MAX_TEXT_COLUMNS];
    int text_column_count;
    Expr *condition; /* or NULL */
} Tagger;

/* NULL if the trigger is not as create_tagger_trigger makes them. It copies what it keeps. */
Tagger *tagger_from_trigger(Oid table, const Trigger *trigger);

/* Those that fire for its rows, inherited ones too. */
List *taggers_of(Relation table);

/* The tagger that fills a column, which may be an inherited one, or NULL. */
Tagger *tagger_of_column(Relation table, AttrNumber column);

/* Of its tag column, which may be a junction table's. NULL if that has just been dropped. */
const char *tagger_column_name(const Tagger *tagger);

/* The tagger that has that tag_column in mlc_taggers, or NULL. */
Tagger *tagger_named(Relation table, const char *tag_column);

/* Every Tagger in the database that is not inherited. It locks none of their tables. */
List *list_taggers(void);

typedef struct TaggerId {
    int64 id;
    Oid table;
} TaggerId;

/* A cheaper list of the same taggers. Two share an id if a table has been restored twice. */
List *list_tagger_ids(void);

/* NULL if the table has no such tagger, of its own or inherited. */
Tagger *tagger_with_id(Relation table, int64 id);

bool reads_same_text(const Tagger *a, const Tagger *b);

/* The table that mlc_auto_tag was given. */
Oid tagger_root_table(const Tagger *tagger);

/*
 * Creates the trigger as the current role, or replaces the one that tagger->trigger names.
 * condition is the text of the option "when", or NULL.
 */
void create_tagger_trigger(const Tagger *tagger, const char *condition);
void drop_tagger_trigger(const Tagger *tagger);

char *unused_trigger_name(Oid table, const char *prefix, const char *column);

/* Its options as JSON, with the names that its columns have now. */
const char *tagger_current_options(const Tagger *tagger);

#endif
