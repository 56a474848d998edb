/* A table or a partition as one tagger sees it: all that it takes to find its rows' records. */
#ifndef MLC_PG_PROVENANCE_TAGGED_TABLE_H
#define MLC_PG_PROVENANCE_TAGGED_TABLE_H

#include "pg/provenance/provenance.h"
#include "pg/tagger/row_tagger.h"

typedef enum Author {
    AUTHOR_NONE,
    AUTHOR_TAGGER,
    AUTHOR_PERSON
} Author;

/* Like RowTagger, it holds nothing open. */
typedef struct TaggedTable {
    RowTagger *row_tagger;
    const RowKey *key; /* or NULL */
    const Fingerprinter *fingerprinter;
    Provenance provenance;

    List *legacy_versions;
    bool knows_legacy_versions;
    struct Orphans *orphans; /* of a stopped tagger, once a row has lacked a record */
    MemoryContext context;
} TaggedTable;

/* It lives in the current memory context. */
TaggedTable *tagged_table_create(const Tagger *tagger, Relation table);

/* The same for the tagger's own table, which must be locked. */
TaggedTable *tagged_table_open(const Tagger *tagger);

static inline NullableDatum tags_in(const TaggedTable *table, TupleTableSlot *row)
{
    return row_value(row, table->row_tagger->tags.number);
}

static inline TagValue value_in(const TaggedTable *table, TupleTableSlot *row)
{
    return tag_column_read(&table->row_tagger->tags, row);
}

#endif
