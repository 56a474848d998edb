/* The column that a tagger fills: an array of any type, jsonb, or a domain over one of those. */
#ifndef MLC_PG_TAGGER_TAG_COLUMN_H
#define MLC_PG_TAGGER_TAG_COLUMN_H

#include "base/slice.h"

typedef struct TagColumn {
    AttrNumber number;
    Oid type;
    Oid element_type; /* InvalidOid for jsonb */
    bool is_domain;
    bool is_not_null;

    /* What a row has if nobody gave it tags, beside NULL. */
    Datum default_value; /* or 0 */
    bool may_default_to_empty;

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

bool type_can_hold_tags(Oid type);

/* Fails for any other type. root is the tagger's table, of which this may be a partition. */
void tag_column_init(TagColumn *column, Relation table, AttrNumber number, Oid root);

/* SQL's NULL or JSON's. */
bool tag_column_is_null(const TagColumn *column, NullableDatum value);

/* Whether a row that nobody has given tags could hold this. */
bool tag_column_is_placeholder(const TagColumn *column, NullableDatum value);

/* The same for a new row, where an empty list is an answer if the default is another. */
bool tag_column_is_default(const TagColumn *column, NullableDatum value);

bool tag_values_equal(NullableDatum a, NullableDatum b);

/* The value for a row without tags: NULL, or an empty list where NULL is not allowed. */
NullableDatum tag_column_blank(TagColumn *column);

Datum tag_column_value(TagColumn *column, const MlcText *labels, size_t count);

char *tag_column_print(const TagColumn *column, Datum value);

/* It lasts through a dump. 0 for NULL, and for nothing else. */
int64 tag_column_hash(const TagColumn *column, NullableDatum value);

#endif
