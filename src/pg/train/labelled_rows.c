#include "pg/support/server.h"

#include "parser/parse_coerce.h"

#include "pg/provenance/mask.h"
#include "pg/provenance/mask_condition.h"
#include "pg/support/column.h"
#include "pg/support/input.h"
#include "pg/support/query.h"
#include "pg/support/values.h"
#include "pg/train/header_row.h"
#include "pg/train/labelled_rows.h"
#include "pg/support/object.h"

enum {
    BODY_POSITION,
    LABELS_POSITION,
    FIRST_NAMED_POSITION
};

#define ABSENT (-1)

typedef struct RowReader {
    const RowConsumer *consumer;
    InputReader input; /* any title, and then the text */
    Column *labels, *split;
    int title_position, weight_position, split_position, id_position;
    Oid weight_type, id_type;
    const char *body_name, *labels_name;
    bool has_mentioned_header, has_mentioned_blank;
} RowReader;

static __attribute__((noreturn)) void report_shape(TupleDesc columns, const char *problem)
{
    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("%s", problem),
        errdetail("The query returns %s.", describe_columns(columns)),
        errhint(
            "Select the text, then the labels, then any of title, weight, split and id: "
            "SELECT body, labels FROM docs. To learn from several columns, make them one object "
            "with to_jsonb or jsonb_build_object."));
}

static const char *column_name(TupleDesc columns, int position)
{
    return NameStr(TupleDescAttr(columns, position)->attname);
}

static Oid column_type(TupleDesc columns, int position)
{
    return TupleDescAttr(columns, position)->atttypid;
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/* Where both columns are strings, only their names can show that they are the wrong way round. */
static bool names_are_swapped(TupleDesc columns)
{
    static const char *const for_labels[] = {"label", "labels", "tag", "tags", "category", NULL};
    static const char *const for_text[] = {"body", "text", "content", NULL};
    return is_one_of(column_name(columns, BODY_POSITION), for_labels) &&
           is_one_of(column_name(columns, LABELS_POSITION), for_text) &&
           is_string_type(column_type(columns, LABELS_POSITION));
}

static bool is_number_type(Oid type)
{
    return type == FLOAT8OID || type == FLOAT4OID || type == NUMERICOID || type == INT8OID ||
           type == INT4OID || type == INT2OID;
}

static void claim_column(TupleDesc columns, int position, int *claimed, bool type_fits,
                         const char *wanted)
{
    const char *name = column_name(columns, position);
    if (*claimed != ABSENT)
        report_shape(columns, psprintf("the query has two columns named \"%s\"", name));
    if (!type_fits)
        report_shape(columns, psprintf("column \"%s\" must be %s, but is %s", name, wanted,
                                       format_type_be(column_type(columns, position))));
    *claimed = position;
}

static bool is_flag_type(Oid type)
{
    return getBaseType(type) == BOOLOID || is_number_type(getBaseType(type));
}

static __attribute__((noreturn)) void report_flag_columns(TupleDesc columns, int position)
{
    const char *first = column_name(columns, LABELS_POSITION),
               *other = column_name(columns, position);
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the query has an unexpected column \"%s\"", other),
            errdetail("The query returns %s.", describe_columns(columns)),
            errhint("If each label has a 0/1 column, select the text and then "
                    "ARRAY[CASE WHEN %s::int = 1 THEN %s END, CASE WHEN %s::int = 1 THEN %s END], "
                    "with a CASE for each. If not, leave the column out, or make it a field of the "
                    "text with to_jsonb.",
                    quote_identifier(first), quote_literal_cstr(first), quote_identifier(other),
                    quote_literal_cstr(other)));
}

static void check_named_column(RowReader *reader, TupleDesc columns, int position)
{
    const char *name = column_name(columns, position);
    Oid type = getBaseType(column_type(columns, position));
    if (strcmp(name, "title") == 0) {
        claim_column(columns, position, &reader->title_position, is_string_type(type), "text");
        input_add_column(&reader->input, type);
        reader->input.has_title = true;
    } else if (strcmp(name, "weight") == 0) {
        claim_column(columns, position, &reader->weight_position, is_number_type(type), "a number");
        reader->weight_type = type;
    } else if (strcmp(name, "split") == 0) {
        claim_column(columns, position, &reader->split_position,
                     is_string_type(type) || type_is_enum(type), "text");
        reader->split = column_create(type);
    } else if (strcmp(name, "id") == 0) {
        claim_column(columns, position, &reader->id_position, true, "of any type");
        reader->id_type = type;
    } else if (is_flag_type(type) && is_flag_type(column_type(columns, LABELS_POSITION))) {
        report_flag_columns(columns, position);
    } else {
        report_shape(columns, psprintf("the query has an unexpected column \"%s\"", name));
    }
}

static void check_columns(void *state, TupleDesc columns)
{
    RowReader *reader = state;
    if (columns->natts < FIRST_NAMED_POSITION)
        report_shape(columns, "the query must return text and labels");
    Oid body_type = column_type(columns, BODY_POSITION);
    if (!is_string_type(body_type) && !is_json_type(body_type))
        report_shape(columns, psprintf("the query's first column must be text or jsonb, but is %s",
                                       format_type_be(body_type)));
    if (names_are_swapped(columns))
        report_shape(columns, "the query's text and labels seem to be swapped");

    reader->body_name = core_string(pstrdup(column_name(columns, BODY_POSITION)));
    reader->labels_name = core_string(pstrdup(column_name(columns, LABELS_POSITION)));
    reader->labels = column_create(column_type(columns, LABELS_POSITION));
    for (int position = FIRST_NAMED_POSITION; position < columns->natts; position++)
        check_named_column(reader, columns, position);
    input_add_column(&reader->input, body_type);

    const RowConsumer *consumer = reader->consumer;
    if (consumer->use_paths && holds_ltree(column_type(columns, LABELS_POSITION)))
        consumer->use_paths(consumer->state, LTREE_SEPARATOR);
}

static char *quotable(MlcText text)
{
    return server_string(pnstrdup(text.bytes, mlc_text_prefix(text, 60)));
}

static void look_for_header(RowReader *reader, const MlcRow *row)
{
    if (reader->has_mentioned_header || row->label_count != 1 ||
        !is_heading(row->input.body, reader->body_name, HEADING_OF_TEXT) ||
        !is_heading(row->labels[0], reader->labels_name, HEADING_OF_LABELS))
        return;
    reader->has_mentioned_header = true;
    mention_header_row("query", row->input.body, row->labels[0]);
}

static double read_weight(Oid type, Datum value)
{
    switch (type) {
    case FLOAT8OID:
        return DatumGetFloat8(value);
    case FLOAT4OID:
        return DatumGetFloat4(value);
    case INT8OID:
        return (double)DatumGetInt64(value);
    case INT4OID:
        return DatumGetInt32(value);
    case INT2OID:
        return DatumGetInt16(value);
    default:
        return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
    }
}

static bool spells(MlcText text, const char *word)
{
    return text.length == strlen(word) && pg_strncasecmp(text.bytes, word, text.length) == 0;
}

static MlcSplit read_split(Column *column, Datum value)
{
    MlcText name = mlc_trim(column_read(column, value, false).items[0]);
    if (name.length == 0 || spells(name, "train"))
        return MLC_SPLIT_TRAIN;
    if (spells(name, "validation"))
        return MLC_SPLIT_VALIDATION;
    if (spells(name, "test"))
        return MLC_SPLIT_TEST;
    const char *quoted = quotable(name);
    ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("invalid split \"%s\"", quoted),
            errhint("A row's split is \"train\", \"validation\" or \"test\"."));
}

static bool has_value(int position, const bool *nulls)
{
    return position != ABSENT && !nulls[position];
}

static bool read_input(RowReader *reader, const Datum *values, const bool *nulls, MlcInput *input)
{
    NullableDatum parts[2];
    int count = 0, title = reader->title_position;
    if (title != ABSENT)
        parts[count++] = (NullableDatum){values[title], nulls[title]};
    parts[count] = (NullableDatum){values[BODY_POSITION], nulls[BODY_POSITION]};
    return input_read(&reader->input, parts, reader->consumer->max_chars, input);
}

static MlcText read_id(const RowReader *reader, const Datum *values, const bool *nulls)
{
    if (!has_value(reader->id_position, nulls))
        return (MlcText){0};
    return mlc_text(core_string(value_to_string(reader->id_type, values[reader->id_position])));
}

/* 1.0.0 read it as "no label fits". */
static bool is_blank_cell(RowReader *reader, TextList labels)
{
    if (!is_blank_scalar(labels))
        return false;
    if (!reader->has_mentioned_blank && !reader->consumer->take_unlabelled)
        ereport(NOTICE, errmsg("rows with a blank label are skipped, as not yet labelled"),
                errhint("If no label fits them, put [] in place of the blank."));
    reader->has_mentioned_blank = true;
    return true;
}

static void take_row(void *state, const Datum *values, const bool *nulls)
{
    RowReader *reader = state;
    const RowConsumer *consumer = reader->consumer;
    TextList labels = column_read(reader->labels, values[LABELS_POSITION], nulls[LABELS_POSITION]);
    MlcRow row = {
        .labels = labels.items,
        .label_count = labels.count,
        .weight = 1,
        .split = MLC_SPLIT_TRAIN,
        .label_form = labels.form,
        .null_labels = labels.null_count,
    };
    bool is_unlabelled = labels.is_null || is_blank_cell(reader, labels);
    if ((is_unlabelled && !consumer->take_unlabelled) ||
        !read_input(reader, values, nulls, &row.input)) {
        consumer->take(consumer->state, NULL);
        return;
    }

    look_for_header(reader, &row);
    row.has_known_header = reader->has_mentioned_header;
    if (has_value(reader->weight_position, nulls))
        row.weight = read_weight(reader->weight_type, values[reader->weight_position]);
    if (has_value(reader->split_position, nulls))
        row.split = read_split(reader->split, values[reader->split_position]);
    if (consumer->id)
        *consumer->id = read_id(reader, values, nulls);
    if (is_unlabelled)
        consumer->take_unlabelled(consumer->state, &row);
    else
        consumer->take(consumer->state, &row);
}

static void mask_labels(Query *query)
{
    mask_auto_tags(query, LABELS_POSITION + 1);
}

void read_labelled_rows(const char *query, const RowConsumer *consumer)
{
    RowReader reader = {
        .consumer = consumer,
        .input.parses_objects = consumer->has_fields,
        .title_position = ABSENT,
        .weight_position = ABSENT,
        .split_position = ABSENT,
        .id_position = ABSENT,
    };
    query_stream(query, &(QueryReader){"query", check_columns, take_row, &reader, mask_labels});
    mask_report_hidden_rows();
}
