/* The columns of mlcseq.tag_provenance, for the two modules that read and write it. */
#ifndef MLC_PG_PROVENANCE_RECORD_TABLE_H
#define MLC_PG_PROVENANCE_RECORD_TABLE_H

#include "pg/catalog/direct_table.h"

enum {
    COLUMN_TAGGER = 1,
    COLUMN_CONTENT_HASH,
    COLUMN_KEY_HASH,
    COLUMN_NONCE,
    COLUMN_MODEL_HASH,
    COLUMN_KEY_LAYOUT,
    COLUMN_IS_AUTO,
    COLUMN_DISTRIBUTION /* only in the table that goes with a distributed one */
};

static inline Relation record_table_open(Oid table, LOCKMODE mode)
{
    static const Oid types[] = {INT8OID, INT8OID, INT8OID, INT8OID, INT8OID, INT4OID, BOOLOID};
    return direct_table_open(table, types, lengthof(types), mode);
}

#endif
