/* Splits and cleans the labels of row after row, and watches for a column that is misread. */
#ifndef MLC_LABELS_READER_H
#define MLC_LABELS_READER_H

#include "labels/dictionary.h"
#include "labels/list_text.h"
#include "labels/spelling.h"

#define MLC_MAX_LABELS_PER_ROW 10000

/* Room for what MLC_QUOTE shows of a text. */
#define MLC_QUOTE_BYTES 256

typedef enum MlcLabelForm {
    MLC_LABELS_LIST,   /* an array, whose items are never read as lists */
    MLC_LABELS_VALUE,  /* one value that is not a string, such as a number or a range */
    MLC_LABELS_STRING, /* one string, which may be a list saved as text */
} MlcLabelForm;

typedef struct MlcGivenLabels {
    const MlcText *items;
    size_t count;
    MlcLabelForm form;
    MlcText body;      /* names the row in an error */
    size_t null_count; /* the NULL elements that were left out of items */
} MlcGivenLabels;

/* Start it with the arena, and any of the next three members. */
typedef struct MlcLabelReader {
    MlcArena *arena;
    const char *separator;
    MlcText path_separator;
    const MlcDictionary *known; /* a label of this is never split */

    bool has_lists; /* whether any row was a list, or was split into one */

    MlcUnicodeBuffer buffer;
    MlcParsedList list;
    char unsplit[MLC_QUOTE_BYTES]; /* the first string that looked like a list, but was not split */
    unsigned separators;           /* a bit for each kind that such strings had */
    bool has_brackets;             /* around one of them */
    bool has_split;                /* whether the separator was found */
    char key[48], key_quote;       /* of the labels, if such a string holds objects */
    bool has_flag_values;          /* as in {"billing": true}, where the keys are the labels */
    char doubtful[MLC_QUOTE_BYTES]; /* the first that was read as a list, but may be a label */
    bool has_plain_strings, has_certain_lists;
    size_t vector_rows, vector_length, other_rows; /* rows with labels: 0/1 vectors, and the rest */
    bool has_lone_flag;
    char other_row[MLC_QUOTE_BYTES]; /* how the first of the rest starts */
} MlcLabelReader;

/* label is valid during the call. */
typedef bool (*MlcLabelVisitor)(void *context, MlcText label);

/* Visits each label that is not blank, repeats included. */
bool mlc_read_labels(MlcLabelReader *reader, MlcGivenLabels given, MlcLabelVisitor visit,
                     void *context);

/* After the last row: refuses 0/1 vectors, and mentions a list that was not split. */
bool mlc_finish_reading_labels(const MlcLabelReader *reader);

/* Whether the separator parts a text into two or more labels of the dictionary. */
bool mlc_joins_labels(const MlcDictionary *dictionary, MlcText text, char separator);

/* The same for any usual separator, other than that of its paths. */
bool mlc_joins_known_labels(const MlcDictionary *dictionary, MlcText text);

void mlc_mention_spaces(MlcContext *ctx, MlcText label);

#endif
