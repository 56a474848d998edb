/* The column that a tagger fills: an array of any type, jsonb, or a domain over one of those. */
#ifndef MLC_PG_TAG_COLUMN_H
#define MLC_PG_TAG_COLUMN_H

#include "access/tupdesc.h"
#include "fmgr.h"

#include "base/slice.h"

#pragma GCC visibility push(hidden)

typedef struct TagColumn {
    AttrNumber number;
    Oid type;
    Oid element_type; /* InvalidOid for jsonb */
    bool is_domain;
    bool is_not_null;

    /* With NOT NULL or a default, an empty list is what a row has if nobody gave it tags. */
    bool empty_is_untagged;

    /* Labels go through the element's input function, which can fail, or run a domain's checks. */
    bool parses_labels;
    FmgrInfo input;
    Oid input_parameter;
    int32 typmod;
    int16 element_length;
    bool element_by_value;
    char element_alignment;

    void *domain_cache;
    MemoryContext context;
} TagColumn;

/* Fails for any other type. root is the tagger's table, of which this may be a partition. */
void tag_column_init(TagColumn *column, const FormData_pg_attribute *attribute, Oid root);

bool tag_column_is_untagged(const TagColumn *column, NullableDatum value);

/* The value for a row without tags: NULL, or an empty list where NULL is not allowed. */
NullableDatum tag_column_blank(TagColumn *column);

Datum tag_column_value(TagColumn *column, const MlcText *labels, size_t count);

#pragma GCC visibility pop

#endif
