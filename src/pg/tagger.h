/*
 * A tagger is one BEFORE ROW trigger, and all that defines it is in that trigger:
 *
 *   WHEN (true OR ROW(new.tags, new.title, new.body) IS NULL OR (condition) IS TRUE)
 *   EXECUTE FUNCTION mlcseq_internal.tag_row(
 *       model, mode, options, id, 'added' or 'existing', search_path)
 *
 * The server stops at "true", so the rest of WHEN is only storage. Unlike an argument it follows a
 * renamed column, is dumped by name, and is renumbered for each partition. UPDATE OF would do that
 * too, but would miss a text that another trigger changes.
 */
#ifndef MLC_PG_TAGGER_H
#define MLC_PG_TAGGER_H

#include "nodes/primnodes.h"
#include "utils/relcache.h"
#include "utils/reltrigger.h"

#pragma GCC visibility push(hidden)

#define MAX_TEXT_COLUMNS 32

typedef enum TagMode {
    TAG_MODE_IMMEDIATE,
    TAG_MODE_QUEUED
} TagMode;

extern const char *const tag_mode_names[];

typedef struct Tagger {
    Oid table, trigger;
    bool is_inherited; /* a partition's copy of its parent's */

    const char *model; /* a name, or name@version */
    TagMode mode;
    const char *options; /* a JSON object, without mode and when */
    int64 id;            /* marks its rows in the queue, which outlive OIDs */
    bool added_column;
    const char *search_path; /* for the code that runs as the table's owner */

    AttrNumber tag_column;
    AttrNumber text_columns[MAX_TEXT_COLUMNS];
    int text_column_count;
    Expr *condition; /* or NULL */
} Tagger;

/* NULL if the trigger is not as create_tagger_trigger makes them. It copies what it keeps. */
Tagger *tagger_from_trigger(Oid table, const Trigger *trigger);

/* The tagger that fills a column, which may be an inherited one, or NULL. */
Tagger *tagger_of_column(Relation table, AttrNumber column);

/* Every Tagger in the database that is not inherited. It locks none of their tables. */
List *list_taggers(void);

/* The table that mlc_auto_tag was given. */
Oid tagger_root_table(const Tagger *tagger);

/*
 * Creates the trigger as the current role, or replaces the one that tagger->trigger names.
 * condition is the text of the option "when", or NULL.
 */
void create_tagger_trigger(const Tagger *tagger, const char *condition);
void drop_tagger_trigger(const Tagger *tagger);

/* The function mlcseq_internal.tag_row. */
Oid tagger_function(void);

#pragma GCC visibility pop

#endif
