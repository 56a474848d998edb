/* Borrowed text: UTF-8 with a length and no terminator. */
#ifndef MLC_BASE_SLICE_H
#define MLC_BASE_SLICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct MlcText {
    const char *bytes;
    size_t length;
} MlcText;

static inline MlcText mlc_text(const char *string)
{
    return (MlcText){string, strlen(string)};
}

/* In any locale, unlike isalpha. */
static inline bool mlc_is_ascii_letter(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26;
}

/* Byte order, with a prefix first. */
static inline int mlc_text_compare(MlcText a, MlcText b)
{
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = a.bytes && b.bytes ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

/* The length of the first max_chars characters. */
static inline size_t mlc_text_prefix(MlcText text, size_t max_chars)
{
    if (text.length <= max_chars)
        return text.length;
    /* The bound on bytes matters only for invalid UTF-8, such as endless continuation bytes. */
    size_t limit = text.length / 4 < max_chars ? text.length : max_chars * 4;
    for (size_t at = 0, chars = 0; at < limit; at++) {
        if ((text.bytes[at] & 0xC0) != 0x80 && chars++ == max_chars)
            return at;
    }
    return limit;
}

/* The arguments for "%.*s" that quote a user's text in a message, cut to a readable length. */
#define MLC_QUOTE(text) (int)mlc_text_prefix(text, 60), (text).bytes

#endif
