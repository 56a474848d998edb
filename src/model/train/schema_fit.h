/*
 * Finds the fields of some objects. A field has the type of most of its values: text, categories, a
 * quantity (numbers or dates) or an embedding. Quantiles and centres come from a sample of them.
 */
#ifndef MLC_MODEL_TRAIN_SCHEMA_FIT_H
#define MLC_MODEL_TRAIN_SCHEMA_FIT_H

#include "model/schema.h"

/* What was seen of a field. */
typedef struct MlcFieldCensus {
    uint32_t rows; /* that have a value */
    uint64_t values, bytes, spaces;
    uint64_t numbers, dates, items, lists; /* the other values are strings */
    uint64_t not_finite;                   /* strings such as "NaN" */
    uint64_t distinct;                     /* an estimate; 0 for an embedding */
    uint64_t integers, hexadecimals;       /* of any type */
    double least, most;                    /* of the numbers */
    bool gives_label_away;                 /* set by field_checks.h */
} MlcFieldCensus;

/* A schema that is still being decided. Every field with a value starts with a weight of 1. */
typedef struct MlcSchemaDraft {
    MlcSchema schema;
    MlcField *fields;       /* the schema's */
    MlcFieldCensus *census; /* by field */
} MlcSchemaDraft;

/* Plain texts are passed over. The draft lives in arena. */
bool mlc_draft_schema(MlcArena *arena, const MlcText *texts, size_t count, MlcSchemaDraft *draft);

/* Whether a row is in the sample of a few thousand that stands for a field's rows. */
bool mlc_is_sampled(const MlcFieldCensus *census, size_t row);

/* Once the weights are set: ranks the fields, and says which are prose. */
void mlc_rank_fields(MlcSchemaDraft *draft);

#endif
