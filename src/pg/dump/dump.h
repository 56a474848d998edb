/*
 * Dumps, by any role that may see all that is in them.
 *
 * No role has a grant on the extension's tables, and row-level security would make pg_dump fail. So
 * it dumps two empty tables instead, whose filters add the rows of the real ones (dump.c), and
 * whose triggers put them back (restore.c). A row travels as an array: its table's name, and its
 * columns as text. Columns that a later release appends get their defaults.
 *
 * All the model tables share one COPY, so even a parallel restore is atomic and has their rows in
 * the order that its checks need. The dumps of 1.0.0 copy straight into the real tables.
 *
 * A filter first checks that the role may see every row. A trigger gives an ordinary role only what
 * the extension's functions would.
 */
#ifndef MLC_PG_DUMP_DUMP_H
#define MLC_PG_DUMP_DUMP_H

typedef enum DumpedTable {
    DUMPED_MODELS,
    DUMPED_CHUNKS,
    DUMPED_VERSIONS, /* after its chunks, against which its digest is checked */
    DUMPED_HIERARCHY,
    DUMPED_EXAMPLES,
    DUMPED_DEFAULT_MODEL,
    DUMPED_STOPPED_TAGGERS, /* the first of the taggers' tables, which all start with the id */
    DUMPED_TAG_QUEUE,
    DUMPED_TAG_PROVENANCE,
    DUMPED_TABLE_COUNT
} DumpedTable;

extern const char *const dumped_table_names[DUMPED_TABLE_COUNT];

/* A TaggerId for each tagger, also a stopped one. Copies of a trigger share its id. */
List *list_tagged_tables(void);

#endif
