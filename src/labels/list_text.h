/*
 * Lists that were saved as text: by JSON (["a", 1]), by Python (['a', 'b'], a tuple, a set or a
 * NumPy array), by PostgreSQL ({a,"b c"}) or for Annif (<uri> <uri>). Nested lists are flattened,
 * and nulls left out.
 */
#ifndef MLC_LABELS_LIST_TEXT_H
#define MLC_LABELS_LIST_TEXT_H

#include "base/arena.h"

/* Start it zeroed. It can be used again, with the same arena. */
typedef struct MlcParsedList {
    bool is_list;      /* only if all of the text is one well-formed list, so "[draft]" is not */
    bool may_be_label; /* a list all the same, such as "{x}" or "[0, 10]" */
    MLC_VECTOR(MlcText) items;
    size_t null_count;
    MlcBytes bytes;
} MlcParsedList;

/* It fails only for lack of memory or on an interrupt. Items need not be valid UTF-8. */
bool mlc_parse_list(MlcArena *arena, MlcText text, MlcParsedList *list);

#endif
