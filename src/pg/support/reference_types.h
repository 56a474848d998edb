/* The type mlcseq.table_column: a table's OID and a column's number in one 64-bit value. */
#ifndef MLC_PG_SUPPORT_REFERENCE_TYPES_H
#define MLC_PG_SUPPORT_REFERENCE_TYPES_H

#include "access/attnum.h"

typedef struct TableColumn {
    Oid table;
    AttrNumber column;
} TableColumn;

static inline Datum table_column_datum(Oid table, AttrNumber column)
{
    return Int64GetDatum((int64)table << 16 | (uint16)column);
}

static inline TableColumn table_column_from_datum(Datum value)
{
    int64 bits = DatumGetInt64(value);
    return (TableColumn){(Oid)(bits >> 16), (AttrNumber)(bits & PG_UINT16_MAX)};
}

#endif
