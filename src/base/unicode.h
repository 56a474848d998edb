/* Whole-string Unicode operations, for labels and other short text. */
#ifndef MLC_BASE_UNICODE_H
#define MLC_BASE_UNICODE_H

#include "base/arena.h"

bool mlc_is_ascii(MlcText text);

/* Valid UTF-8 with no zero byte. */
bool mlc_is_valid_text(MlcText text);

/* Drops white space and byte order marks from both ends. */
MlcText mlc_trim(MlcText text);

typedef MLC_VECTOR(int32_t) MlcUnicodeBuffer;

/*
 * To NFC. text is valid, and short: sorting a run of marks takes quadratic time.
 * The result points into text or into buffer.
 */
bool mlc_normalize(MlcArena *arena, MlcText text, MlcUnicodeBuffer *buffer, MlcText *normalized);

/* Takes the first line off a text that is not empty, and returns it without its newline. */
static inline MlcText mlc_take_line(MlcText *text)
{
    const char *end = memchr(text->bytes, '\n', text->length);
    MlcText line = {text->bytes, end ? (size_t)(end - text->bytes) : text->length};
    size_t taken = line.length + (end != NULL);
    *text = (MlcText){text->bytes + taken, text->length - taken};
    return line;
}

#endif
