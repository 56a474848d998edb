/*
 * Where and in what form a row's tags are stored. A list is an array of any type or jsonb, and any
 * other type is a scalar, which holds one label and may have its score in a second column. Domains
 * count as their base types. Other modules handle a TagValue without looking into it.
 *
 * A list can say "no tags" by being empty. A scalar is then blank: NULL, the column's placeholder
 * or the option "fallback".
 */
#ifndef MLC_PG_TAGGER_TAG_COLUMN_H
#define MLC_PG_TAGGER_TAG_COLUMN_H

#include "base/slice.h"
#include "pg/tagger/tagger.h"

typedef enum TagForm {
    TAG_FORM_ARRAY,
    TAG_FORM_JSONB,
    TAG_FORM_SCALAR
} TagForm;

#define NO_SCORE (-1.0F)

typedef struct Label {
    MlcText name;
    float score;
    uint32 id; /* in the model */
} Label;

/* What the tagger writes to a row. */
typedef struct TagValue {
    NullableDatum tags;
    NullableDatum score; /* of the score column's type, and NULL without one */
} TagValue;

typedef struct TagColumn {
    AttrNumber number;
    Oid type;
    TagForm form;
    bool is_domain;
    bool is_not_null;

    /* What a row has if nobody gave it tags, beside NULL. */
    NullableDatum default_value;
    bool has_variable_default;
    bool may_default_to_empty; /* an empty list, or an empty string */
    MlcText fallback;          /* its bytes are NULL if there is none */

    /* A label's own type. Its input function can fail, or run a domain's checks. */
    Oid label_type;
    bool parses_labels;
    FmgrInfo input;
    Oid input_parameter;
    int32 typmod;
    int16 label_length;
    bool label_by_value;
    char label_alignment;

    AttrNumber score_number; /* or 0 */
    Oid score_type;
    int32 score_typmod;

    void *domain_cache;
    MemoryContext context;
} TagColumn;

static inline NullableDatum row_value(TupleTableSlot *row, AttrNumber column)
{
    NullableDatum value;
    value.value = slot_getattr(row, column, &value.isnull);
    return value;
}

static inline TagValue without_score(NullableDatum tags)
{
    return (TagValue){tags, {.isnull = true}};
}

/* root is the tagger's table, of which this may be a partition. It leaves fallback unset. */
void tag_column_init(TagColumn *column, const Tagger *tagger, Relation table, Oid root);

TagValue tag_column_read(const TagColumn *column, TupleTableSlot *row);

/* Fills a virtual slot with the row as it would be. It points into the row and the value. */
void tag_column_store(const TagColumn *column, TupleTableSlot *row, TagValue value,
                      TupleTableSlot *copy);

/* The tuple of row if that has the value already, or else a changed copy. */
HeapTuple tag_column_modify(const TagColumn *column, TupleTableSlot *row, HeapTuple tuple,
                            TagValue value);

/* SQL's NULL or JSON's. */
bool tag_column_is_null(const TagColumn *column, NullableDatum value);

/* Whether the tagger can have given it as its answer. NULL is one only for a scalar. */
bool tag_column_is_answer(const TagColumn *column, NullableDatum value);

/* Whether a row that nobody has given tags could hold this. */
bool tag_column_is_placeholder(const TagColumn *column, NullableDatum value);

/* The same for a new row, where an empty list is an answer if the default is another. */
bool tag_column_is_default(const TagColumn *column, NullableDatum value);

/* Never true of a list. */
bool tag_column_is_blank(const TagColumn *column, NullableDatum value);

bool tag_values_equal(const TagColumn *column, NullableDatum a, NullableDatum b);
bool tag_scores_equal(const TagColumn *column, NullableDatum a, NullableDatum b);

/* The next three fail for what the type does not accept. */
Datum tag_column_parse(TagColumn *column, MlcText label);
void tag_column_check_domain(TagColumn *column, NullableDatum value);
NullableDatum tag_column_score(const TagColumn *column, float score);

/* A scalar takes exactly one label. The checks of the column's own domain are not run. */
TagValue tag_column_value(TagColumn *column, const Label *labels, size_t count);

/* It lasts through a dump. 0 for NULL, and for nothing else. */
int64 tag_column_hash(const TagColumn *column, NullableDatum value);

#endif
