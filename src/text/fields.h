/*
 * Fields: an object (object.h) as one model reads it. model/object_input.h makes them. They are a
 * text too, and hold all that the tokenizers and TF-IDF need, so no method knows of them:
 *
 *   a mark | a line "key: value" for each value | embeddings | the source | values | a footer
 *
 * The word tokenizer reads the values in those lines, and a subword tokenizer the first lines
 * whole. The source is what the user gave, for showing, and for a model that reads it in another
 * way. Fields are never stored, but any bytes can be read as them.
 */
#ifndef MLC_TEXT_FIELDS_H
#define MLC_TEXT_FIELDS_H

#include "text/object.h"
#include "text/tokens.h"

#define MLC_FIELDS_MARK "\0:"

#define MLC_MIN_FIELD_WEIGHT 1e-3F
#define MLC_MAX_FIELD_WEIGHT 1e3F

static inline bool mlc_has_fields(MlcText text)
{
    return text.length >= MLC_MARK_BYTES &&
           memcmp(text.bytes, MLC_FIELDS_MARK, MLC_MARK_BYTES) == 0;
}

static inline bool mlc_is_plain(MlcText text)
{
    return !mlc_is_object(text) && !mlc_has_fields(text);
}

/* Only a plain text is cut. The values of an object are cut as they become fields. */
static inline MlcText mlc_cut_text(MlcText text, size_t max_chars)
{
    if (text.length > max_chars && mlc_is_plain(text))
        text.length = mlc_text_prefix(text, max_chars);
    return text;
}

/* Each of these three gives any other text back as it is. */

/* The mark and all the lines. */
MlcText mlc_field_lines(MlcText text);

/* The lines for a subword tokenizer, which cannot weigh them, and so skips the light ones. */
MlcText mlc_field_prose(MlcText text);

MlcText mlc_field_source(MlcText text);

/*
 * tokens has the words of mlc_field_lines. This keeps those of the values, makes one token of each
 * value that is not words, and sets tokens->fields.
 */
bool mlc_keep_field_tokens(MlcTokens *tokens, MlcText fields);

/* Changes the weight of each value, in place. It leaves any other text alone. */
void mlc_set_field_weights(char *fields, size_t length,
                           float (*weight_of)(const void *context, uint64_t field),
                           const void *context);

/* The value that a token is in, or NULL in a plain text. */
const MlcFieldValue *mlc_value_of_token(const MlcTokens *tokens, size_t token);

/* Start it as (MlcFieldWriter){.arena = ...}, and reuse it from text to text. */
typedef struct MlcFieldWriter {
    MlcArena *arena;
    MlcBytes bytes;
    MLC_VECTOR(float) numbers;
    MLC_VECTOR(MlcFieldValue) values;
    size_t prose_end;
} MlcFieldWriter;

bool mlc_start_fields(MlcFieldWriter *writer);

/*
 * A field's values come one after the other. text is not empty, and starts with no space. Of value,
 * the places are set here. An embedding is the last value->width of writer->numbers.
 */
bool mlc_add_field_value(MlcFieldWriter *writer, MlcText key, MlcText text, MlcFieldValue value);

/* Says that the lines so far are prose. */
static inline void mlc_extend_prose(MlcFieldWriter *writer)
{
    writer->prose_end = writer->bytes.count;
}

/* The fields are valid until the writer starts again. */
bool mlc_finish_fields(MlcFieldWriter *writer, MlcText source, MlcText *fields);

#endif
