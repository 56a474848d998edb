/*
 * Turns an object into fields (text/fields.h), by a model's schema: it drops the keys that the
 * model does not read, orders the others, removes markup, and finds each number's quantile.
 *
 * A value of another type than its field's is still read. In a text field it is words, and
 * elsewhere a category. Only an embedding of another length cannot be.
 */
#ifndef MLC_MODEL_OBJECT_INPUT_H
#define MLC_MODEL_OBJECT_INPUT_H

#include "model/schema.h"
#include "text/fields.h"

typedef struct MlcReadValue MlcReadValue;

/* Set the first four, and zero the rest. Reuse it from text to text. */
typedef struct MlcObjectReader {
    MlcArena *arena;
    const MlcSchema *schema; /* or NULL, to read every key, by its value's own type */
    size_t max_chars;        /* of each value */
    bool is_strict;          /* it refuses what it can read nothing of, and not only skips it */

    MLC_VECTOR(MlcReadValue) values;
    MlcFieldWriter writer;
    MlcBytes visible, joined;
} MlcObjectReader;

/*
 * source is an object, or with a schema also a plain text, which stands for the main field. Either
 * result is valid until the next call.
 */
bool mlc_read_fields(MlcObjectReader *reader, MlcText source, MlcText *fields);

/*
 * Any source as the text that a model with this schema reads. For an empty schema, that is an
 * object's strings as lines of a plain text, or a plain text as it is.
 */
bool mlc_read_source(MlcObjectReader *reader, MlcText source, MlcText *text);

#endif
