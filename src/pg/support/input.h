/*
 * Makes the core's MlcInput from SQL values. Training, evaluation, the prediction calls and the
 * taggers all read their input here.
 */
#ifndef MLC_PG_SUPPORT_INPUT_H
#define MLC_PG_SUPPORT_INPUT_H

#include "model/input.h"
#include "pg/support/column.h"

#define MAX_TEXT_COLUMNS 32

/* The columns of one input, in order. Start it zeroed. */
typedef struct InputReader {
    /*
     * For a query's title and text: an empty title is no line, and a NULL text is an empty one.
     * Otherwise, as for a tagger, the columns are joined as by concat_ws.
     */
    bool has_title;

    /* For a query's text: its type if that is JSON, and whether a string may spell an object. */
    Oid json_type;
    bool parses_objects;

    int count;
    Column *columns[MAX_TEXT_COLUMNS];
    MlcText parts[MAX_TEXT_COLUMNS];
} InputReader;

/* type is a string type, or for a query's text also JSON. */
void input_add_column(InputReader *reader, Oid type);

/*
 * Takes a value for each column, and fetches enough of it for max_chars visible characters. False
 * if all are NULL. The input may point into the values, and is good until the next read.
 */
bool input_read(InputReader *reader, const NullableDatum *values, size_t max_chars,
                MlcInput *input);

/*
 * The same for a call's argument, which is text or jsonb, and not NULL. For a model with fields, a
 * text that spells a JSON object is that object, since an untyped literal or parameter is text.
 */
MlcInput input_from_argument(FunctionCallInfo fcinfo, int position, size_t max_chars,
                             bool has_fields);

bool is_jsonb_argument(FunctionCallInfo fcinfo, int position);

#endif
