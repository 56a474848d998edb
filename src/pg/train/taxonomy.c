#include "pg/support/server.h"

#include "pg/support/column.h"
#include "pg/support/query.h"
#include "pg/train/header_row.h"
#include "pg/train/taxonomy.h"

enum {
    FIELD_LABEL,
    FIELD_PARENT,
    FIELD_NAME,
    FIELD_ALIASES,
    FIELD_DESCRIPTION,
    FIELD_REPLACED_BY,
    FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {"label",   "parent",      "name",
                                                     "aliases", "description", "replaced_by"};

typedef struct TaxonomyReader {
    MlcTrainer *trainer;
    Core *core;
    Column *columns[FIELD_COUNT]; /* NULL for a field that the query lacks */
    int positions[FIELD_COUNT];
    MlcParsedList lists[FIELD_COUNT];
    bool has_labels, has_mentioned_header;
} TaxonomyReader;

static __attribute__((noreturn)) void report_shape(TupleDesc columns, const char *problem)
{
    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("%s", problem),
        errdetail("The taxonomy returns %s.", describe_columns(columns)),
        errhint("Select a column named label, and any of parent, name, aliases, description and "
                "replaced_by."));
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

static TextList read_field(TaxonomyReader *reader, int field, const Datum *values,
                           const bool *nulls)
{
    int position = reader->positions[field];
    if (!reader->columns[field])
        return (TextList){.is_null = true};
    TextList given = column_read(reader->columns[field], values[position], nulls[position]);
    if (given.form != MLC_LABELS_STRING || field == FIELD_LABEL || field == FIELD_DESCRIPTION)
        return given;
    MlcParsedList *list = &reader->lists[field];
    core_check(reader->core, mlc_parse_list(&reader->core->arena, given.items[0], list));
    /* "[0, 10]" and "{x}" are likelier names than lists of them. */
    bool is_list = list->is_list && !(field == FIELD_NAME && list->may_be_label);
    return is_list ? (TextList){.items = list->items.items, .count = list->items.count} : given;
}

/* A spreadsheet saves such rows after its last. */
static bool is_empty_row(const TextList *fields)
{
    for (int field = 0; field < FIELD_COUNT; field++) {
        for (size_t i = 0; i < fields[field].count; i++) {
            if (mlc_trim(fields[field].items[i]).length > 0)
                return false;
        }
    }
    return true;
}

static void look_for_header(TaxonomyReader *reader, const TextList *fields)
{
    MlcText label = fields[FIELD_LABEL].items[0];
    if (reader->has_mentioned_header || !is_heading(label, "label", HEADING_OF_LABELS))
        return;
    for (int field = FIELD_PARENT; field < FIELD_COUNT; field++) {
        if (fields[field].count == 1 &&
            is_heading(fields[field].items[0], field_names[field], HEADING_OF_TAXONOMY)) {
            reader->has_mentioned_header = true;
            mention_header_row("taxonomy", label, fields[field].items[0]);
            return;
        }
    }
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

static MlcText item_or_empty(TextList list, size_t place)
{
    return place < list.count ? list.items[place] : mlc_text("");
}

static void take_row(void *state, const Datum *values, const bool *nulls)
{
    TaxonomyReader *reader = state;
    TextList fields[FIELD_COUNT];
    for (int field = 0; field < FIELD_COUNT; field++)
        fields[field] = read_field(reader, field, values, nulls);
    if (is_empty_row(fields))
        return;
    TextList label = fields[FIELD_LABEL];
    if (label.form == MLC_LABELS_LIST)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
                errmsg("a label in the taxonomy is %s", label.is_null ? "NULL" : "a list"),
                errhint("Give each row of the taxonomy one label."));

    look_for_header(reader, fields);
    reader->has_labels |= mlc_trim(label.items[0]).length > 0;

    TextList parents = fields[FIELD_PARENT], descriptions = fields[FIELD_DESCRIPTION];
    TextList replacements = fields[FIELD_REPLACED_BY];
    TextList names = concatenate(fields[FIELD_NAME], fields[FIELD_ALIASES]);
    MlcTaxon taxon = {
        .label = label.items[0],
        .name = item_or_empty(fields[FIELD_NAME], 0),
        .names = names.items,
        .name_count = names.count,
        .descriptions = descriptions.items,
        .description_count = descriptions.count,
    };
    core_check(reader->core, mlc_trainer_add_taxon(reader->trainer, &taxon));
    for (size_t i = 0; i < Max(parents.count, replacements.count); i++) {
        CHECK_FOR_INTERRUPTS();
        MlcTaxon link = {.label = taxon.label,
                         .parent = item_or_empty(parents, i),
                         .replaced_by = item_or_empty(replacements, i)};
        core_check(reader->core, mlc_trainer_add_taxon(reader->trainer, &link));
    }
}

void read_taxonomy(const char *query, MlcTrainer *trainer, Core *core)
{
    TaxonomyReader reader = {.trainer = trainer, .core = core};
    query_stream(query, &(QueryReader){"taxonomy", check_columns, take_row, &reader, NULL});
    if (!reader.has_labels)
        ereport(NOTICE, errmsg("the taxonomy is empty, so it gives no parents and no names"),
                errhint("Load its table, or check its WHERE clause, and train again."));
}
