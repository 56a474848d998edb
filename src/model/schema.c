#include "model/schema.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/order.h"
#include "text/fields.h"

#define MOST_NAMED_FIELDS 8
#define MOST_NAME_CHARS 30

bool mlc_write_schema(MlcImageWriter *writer, const MlcSchema *schema)
{
    return schema->count == 0 ||
           (mlc_add_section(writer, "fields", 0, schema->fields,
                            schema->count * sizeof(MlcField)) &&
            mlc_add_section(writer, "fields.names", 0, schema->names.bytes, schema->names.length) &&
            mlc_add_section(writer, "fields.numbers", 0, schema->numbers,
                            schema->number_count * sizeof(double)));
}

static bool is_sound(const MlcSchema *schema, const MlcField *field)
{
    bool is_weighed =
        field->weight >= MLC_MIN_FIELD_WEIGHT && field->weight <= MLC_MAX_FIELD_WEIGHT;
    bool needs_numbers = is_weighed && field->type >= MLC_FIELD_QUANTITY;
    return (size_t)field->name + field->name_length <= schema->names.length &&
           (size_t)field->first_number + field->number_count <= schema->number_count &&
           field->number_count <= MLC_MAX_EMBEDDING_WIDTH + 1 &&
           (!needs_numbers || field->number_count > 0) && (is_weighed || field->weight == 0) &&
           field->type <= MLC_FIELD_EMBEDDING &&
           (field == schema->fields || field[-1].id < field->id);
}

bool mlc_read_schema(const MlcImageReader *reader, MlcSchema *schema)
{
    if (!mlc_has_section(reader, "fields"))
        return true;
    schema->fields = mlc_read_array(reader, "fields", 0, sizeof(MlcField), &schema->count);
    schema->names.bytes = mlc_read_array(reader, "fields.names", 0, 1, &schema->names.length);
    schema->numbers =
        mlc_read_array(reader, "fields.numbers", 0, sizeof(double), &schema->number_count);
    if (!schema->fields || !schema->names.bytes || !schema->numbers)
        return false;
    bool is_valid = schema->count >= 1 && schema->count <= MLC_MAX_FIELDS &&
                    (!reader->untrusted || !memchr(schema->names.bytes, 0, schema->names.length));
    for (size_t i = 0; reader->untrusted && i < schema->count; i++)
        is_valid &= is_sound(schema, &schema->fields[i]);
    for (size_t i = 0; reader->untrusted && i < schema->number_count; i++)
        is_valid &= isfinite(schema->numbers[i]) != 0;
    return is_valid || MLC_DAMAGED(reader->ctx, "fields");
}

const MlcField *mlc_find_field(const MlcSchema *schema, uint64_t id)
{
    _Static_assert(offsetof(MlcField, id) == 0, "a field compares as its id");
    return schema->count == 0
               ? NULL
               : bsearch(&id, schema->fields, schema->count, sizeof(MlcField), mlc_compare_u64);
}

const MlcField *mlc_main_field(const MlcSchema *schema)
{
    const MlcField *found = NULL;
    for (size_t i = 0; i < schema->count; i++) {
        const MlcField *field = &schema->fields[i];
        if (field->type == MLC_FIELD_TEXT && field->weight > 0 &&
            (!found || field->weight > found->weight))
            found = field;
    }
    return found;
}

MlcFieldHint mlc_field_hint(const MlcSchema *schema)
{
    MlcFieldHint hint = {"The model reads"};
    const char *end = ".";
    size_t at = strlen(hint.text), named = 0;
    for (uint16_t rank = 0; rank <= MOST_NAMED_FIELDS; rank++) {
        for (size_t i = 0; i < schema->count; i++) {
            if (schema->fields[i].rank != rank || schema->fields[i].weight == 0)
                continue;
            MlcText name = mlc_field_name(schema, &schema->fields[i]);
            name.length = mlc_text_prefix(name, MOST_NAME_CHARS);
            if (rank == MOST_NAMED_FIELDS || at + name.length + 20 > sizeof(hint.text))
                end = " and more.";
            else
                at += (size_t)snprintf(hint.text + at, sizeof(hint.text) - at, "%s \"%.*s\"",
                                       named++ ? "," : "", (int)name.length, name.bytes);
        }
    }
    (void)snprintf(hint.text + at, sizeof(hint.text) - at, "%s", end);
    return hint;
}
