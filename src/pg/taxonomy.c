#include "postgres.h"

#include "miscadmin.h"

#include "pg/column.h"
#include "pg/query.h"
#include "pg/taxonomy.h"

enum {
    FIELD_LABEL,
    FIELD_PARENT,
    FIELD_NAME,
    FIELD_ALIASES,
    FIELD_DESCRIPTION,
    FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {"label", "parent", "name", "aliases",
                                                     "description"};

typedef struct TaxonomyReader {
    MlcTrainer *trainer;
    CoreRun *core;
    Column *columns[FIELD_COUNT]; /* NULL for a field that the query lacks */
    int positions[FIELD_COUNT];
} TaxonomyReader;

static __attribute__((noreturn)) void report_shape(TupleDesc columns, const char *problem)
{
    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("%s", problem),
        errdetail("The taxonomy returns %s.", describe_columns(columns)),
        errhint("Select a column named label, and any of parent, name, aliases and description."));
}

static int field_of_column(TupleDesc columns, const char *name)
{
    for (int field = 0; field < FIELD_COUNT; field++) {
        if (strcmp(name, field_names[field]) == 0)
            return field;
    }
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
        if (field == FIELD_LABEL && holds_ltree(column->atttypid))
            mlc_trainer_read_labels_as_paths(reader->trainer, LTREE_SEPARATOR);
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

static TextList concatenate(TextList first, TextList second)
{
    MlcText *items = palloc((first.count + second.count) * sizeof(MlcText));
    for (size_t i = 0; i < first.count; i++)
        items[i] = first.items[i];
    for (size_t i = 0; i < second.count; i++)
        items[first.count + i] = second.items[i];
    return (TextList){.items = items, .count = first.count + second.count};
}

static void take_row(void *state, const Datum *values, const bool *nulls)
{
    const TaxonomyReader *reader = state;
    TextList label = read_field(reader, FIELD_LABEL, values, nulls);
    if (!label.is_scalar)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("a label in the taxonomy is %s", label.is_null ? "NULL" : "a list"),
                errhint("Give each row of the taxonomy one label."));

    TextList parents = read_field(reader, FIELD_PARENT, values, nulls);
    TextList names = concatenate(read_field(reader, FIELD_NAME, values, nulls),
                                 read_field(reader, FIELD_ALIASES, values, nulls));
    TextList descriptions = read_field(reader, FIELD_DESCRIPTION, values, nulls);
    MlcTaxon taxon = {
        .label = label.items[0],
        .parent = parents.count > 0 ? parents.items[0] : mlc_text(""),
        .names = names.items,
        .name_count = names.count,
        .descriptions = descriptions.items,
        .description_count = descriptions.count,
    };
    core_run_check(reader->core, mlc_trainer_add_taxon(reader->trainer, &taxon));
    for (size_t i = 1; i < parents.count; i++) {
        CHECK_FOR_INTERRUPTS();
        MlcTaxon link = {.label = taxon.label, .parent = parents.items[i]};
        core_run_check(reader->core, mlc_trainer_add_taxon(reader->trainer, &link));
    }
}

void read_taxonomy(const char *query, MlcTrainer *trainer, CoreRun *core)
{
    TaxonomyReader reader = {.trainer = trainer, .core = core};
    query_stream(query, &(QueryReader){"taxonomy", check_columns, take_row, &reader, NULL});
}
