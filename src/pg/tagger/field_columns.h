/*
 * A tagger's text columns as an object, for a model with fields. Each is read as to_jsonb gives it,
 * under its name. A JSON column whose name the model does not know brings its own keys instead, as
 * it does in "SELECT doc, labels".
 */
#ifndef MLC_PG_TAGGER_FIELD_COLUMNS_H
#define MLC_PG_TAGGER_FIELD_COLUMNS_H

#include "model/schema.h"
#include "pg/tagger/tagger.h"

typedef struct FieldColumns FieldColumns;

/* They live in the current memory context. */
FieldColumns *field_columns_create(const Tagger *tagger, TupleDesc columns);

/* If not, they cannot be joined into a plain text, and reading them may run a user's cast. */
bool field_columns_are_strings(const FieldColumns *columns);

/* Takes a value for each. Its bytes are NULL if all are NULL. */
MlcText field_columns_read(FieldColumns *columns, const MlcSchema *schema,
                           const NullableDatum *values, size_t max_chars);

/* For a new tagger: refuses columns that the model cannot read, and names any that it misses. */
void field_columns_check(const FieldColumns *columns, const MlcSchema *schema);

/* Warns if a column is unknown and a field has no column, as after ALTER TABLE RENAME. */
void field_columns_warn_of_rename(const FieldColumns *columns, const MlcSchema *schema);

#endif
