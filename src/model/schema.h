/*
 * The fields of a model that was trained on objects: what each one's values are, and its weight.
 * model/train/schema_fit.h decides that, and object_input.h reads an object by it.
 */
#ifndef MLC_MODEL_SCHEMA_H
#define MLC_MODEL_SCHEMA_H

#include "base/image.h"

#define MLC_MAX_FIELDS 1000
#define MLC_QUANTILES 64

/* These numbers are part of the format. */
typedef enum MlcFieldType {
    MLC_FIELD_TEXT,
    MLC_FIELD_CATEGORIES,
    MLC_FIELD_QUANTITY,
    MLC_FIELD_CODE, /* a quantity whose values repeat, and so count as categories too */
    MLC_FIELD_EMBEDDING,
} MlcFieldType;

/* An item of the section "fields". */
typedef struct MlcField {
    uint64_t id; /* by mlc_field_id */
    uint32_t name, name_length;
    /* In numbers: ascending quantiles, or an embedding's centre and then its scale. */
    uint32_t first_number, number_count;
    float weight;     /* 0 for one that is known but not read */
    uint16_t rank;    /* fields are read in this order */
    uint8_t type;     /* an MlcFieldType */
    uint8_t is_prose; /* see mlc_field_prose */
} MlcField;

/* That of a model of plain texts is zeroed. */
typedef struct MlcSchema {
    const MlcField *fields; /* by ascending id */
    size_t count;
    MlcText names;
    const double *numbers;
    size_t number_count;
} MlcSchema;

bool mlc_write_schema(MlcImageWriter *writer, const MlcSchema *schema);
bool mlc_read_schema(const MlcImageReader *reader, MlcSchema *schema);

/* Or NULL. */
const MlcField *mlc_find_field(const MlcSchema *schema, uint64_t id);

/* The heaviest text field, which a plain text stands for. Or NULL. */
const MlcField *mlc_main_field(const MlcSchema *schema);

static inline MlcText mlc_field_name(const MlcSchema *schema, const MlcField *field)
{
    return (MlcText){schema->names.bytes + field->name, field->name_length};
}

/* A hint that names the first few fields that are read. */
typedef struct MlcFieldHint {
    char text[400];
} MlcFieldHint;

MlcFieldHint mlc_field_hint(const MlcSchema *schema);

#endif
