#include "postgres.h"

#include "pg/column.h"
#include "pg/query.h"
#include "pg/taxonomy.h"

/* A label's text is put together in this order, whatever the order of the query's columns. */
enum {
    FIELD_LABEL,
    FIELD_NAME,
    FIELD_ALIASES,
    FIELD_DESCRIPTION,
    FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {"label", "name", "aliases", "description"};

typedef struct TaxonomyReader {
    MlcTrainer *trainer;
    CoreRun *core;
    Column *columns[FIELD_COUNT]; /* NULL for a field that the query lacks */
    int positions[FIELD_COUNT];
} TaxonomyReader;

static __attribute__((noreturn)) void report_shape(TupleDesc columns, const char *problem)
{
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("%s", problem),
            errdetail("The taxonomy returns %s.", describe_columns(columns)),
            errhint("Select a column named label, and any of name, aliases and description."));
}

static int field_of_column(TupleDesc columns, const char *name)
{
    for (int field = 0; field < FIELD_COUNT; field++) {
        if (strcmp(name, field_names[field]) == 0)
            return field;
    }
    if (strcmp(name, "parent") == 0)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a taxonomy with a column \"parent\" is not supported"),
                errhint("Leave that column out. A taxonomy supplies the text of labels."));
    report_shape(columns, psprintf("the taxonomy has an unexpected column \"%s\"", name));
}

static void check_columns(void *state, TupleDesc columns)
{
    TaxonomyReader *reader = state;
    for (int position = 0; position < columns->natts; position++) {
        const FormData_pg_attribute *column = TupleDescAttr(columns, position);
        int field = field_of_column(columns, NameStr(column->attname));
        if (reader->columns[field])
            report_shape(columns,
                         psprintf("the taxonomy has two columns named \"%s\"", field_names[field]));
        if (field == FIELD_LABEL && is_array_type(column->atttypid))
            report_shape(columns, "the taxonomy's column \"label\" must not be an array");
        reader->columns[field] = column_create(column->atttypid);
        reader->positions[field] = position;
    }
    if (!reader->columns[FIELD_LABEL])
        report_shape(columns, "the taxonomy has no column \"label\"");
}

static TextList read_field(const TaxonomyReader *reader, int field, const Datum *values,
                           const bool *nulls)
{
    int position = reader->positions[field];
    if (!reader->columns[field])
        return (TextList){.is_null = true};
    return column_read(reader->columns[field], values[position], nulls[position]);
}

static void take_row(void *state, const Datum *values, const bool *nulls)
{
    const TaxonomyReader *reader = state;
    TextList label = read_field(reader, FIELD_LABEL, values, nulls);
    if (!label.is_scalar)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("a label in the taxonomy is %s", label.is_null ? "NULL" : "a list"),
                errhint("Give each row of the taxonomy one label."));

    for (int field = FIELD_LABEL + 1; field < FIELD_COUNT; field++) {
        TextList texts = read_field(reader, field, values, nulls);
        for (size_t i = 0; i < texts.count; i++)
            core_run_check(reader->core, mlc_trainer_describe_label(reader->trainer, label.items[0],
                                                                    texts.items[i]));
    }
}

void read_taxonomy(const char *query, MlcTrainer *trainer, CoreRun *core)
{
    TaxonomyReader reader = {.trainer = trainer, .core = core};
    query_stream(query, &(QueryReader){"taxonomy", check_columns, take_row, &reader, NULL});
}
