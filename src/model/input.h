/*
 * What a model is given to read, as it came from the user: a training row's title and text, a
 * call's argument, or a tagger's text columns. All become a text in mlc_input_text, so a model sees
 * in use what it saw in training.
 */
#ifndef MLC_MODEL_INPUT_H
#define MLC_MODEL_INPUT_H

#include "base/arena.h"

/* Invalid UTF-8 is tolerated. */
typedef struct MlcInput {
    MlcText body;          /* or an object (text/object.h), which has no titles */
    const MlcText *titles; /* each is read as a line before the body, even an empty one */
    size_t title_count;
} MlcInput;

/*
 * Removes markup, joins the parts and cuts them to max_chars. An object becomes fields with all its
 * keys, as no model reads it: see object_input.h. The text may point into buffer.
 */
bool mlc_input_text(MlcArena *arena, const MlcInput *input, size_t max_chars, bool keeps_markup,
                    MlcBytes *buffer, MlcText *text);

#endif
