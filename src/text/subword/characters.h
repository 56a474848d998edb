/* Text as code points that remember their place, and the classes that subword rules refer to. */
#ifndef MLC_TEXT_SUBWORD_CHARACTERS_H
#define MLC_TEXT_SUBWORD_CHARACTERS_H

#include <utf8proc.h>

#include "base/arena.h"

#define MLC_REPLACEMENT_CHAR 0xFFFD

typedef struct MlcChar {
    uint32_t code;
    uint32_t start, end; /* the bytes of the original text that it came from */
} MlcChar;

typedef MLC_VECTOR(MlcChar) MlcCharBuffer;

/* Borrowed characters. */
typedef struct MlcChars {
    const MlcChar *items;
    size_t count;
} MlcChars;

static inline MlcChars mlc_chars_between(MlcChars chars, size_t start, size_t end)
{
    return (MlcChars){chars.items + start, end - start};
}

/* Reads the character at *at, and moves past it. An invalid byte is U+FFFD. */
static inline uint32_t mlc_next_code(MlcText text, size_t *at)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes + *at;
    int32_t code = *bytes;
    utf8proc_ssize_t width =
        code < 128 ? 1 : utf8proc_iterate(bytes, (utf8proc_ssize_t)(text.length - *at), &code);
    *at += width > 0 ? (size_t)width : 1;
    return width > 0 ? (uint32_t)code : MLC_REPLACEMENT_CHAR;
}

/* Returns the width. */
static inline size_t mlc_encode_char(uint32_t code, uint8_t bytes[4])
{
    bytes[0] = (uint8_t)code;
    return code < 128 ? 1 : (size_t)utf8proc_encode_char((int32_t)code, bytes);
}

/* The result points into buffer. */
bool mlc_decode_chars(MlcArena *arena, MlcText text, MlcCharBuffer *buffer, MlcChars *chars);

/* Whether the general category is one of those from first to last. */
static inline bool mlc_in_categories(uint32_t code, utf8proc_category_t first,
                                     utf8proc_category_t last)
{
    utf8proc_category_t category = utf8proc_category((int32_t)code);
    return category >= first && category <= last;
}

/* Unicode's White_Space. */
static inline bool mlc_is_space(uint32_t code)
{
    if (code < 128)
        return code == ' ' || code - '\t' <= '\r' - '\t';
    return code == 0x85 || mlc_in_categories(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

static inline bool mlc_is_letter(uint32_t code)
{
    return code < 128 ? (code | 0x20) - 'a' < 26
                      : mlc_in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

static inline bool mlc_is_number(uint32_t code)
{
    return code < 128 ? code - '0' < 10
                      : mlc_in_categories(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

static inline bool mlc_is_mark(uint32_t code)
{
    return code >= 128 && mlc_in_categories(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

/* As BERT has it, which takes in ASCII's symbols. */
static inline bool mlc_is_punctuation(uint32_t code)
{
    if (code < 128)
        return code > ' ' && code < 127 && !mlc_is_letter(code) && !mlc_is_number(code);
    return mlc_in_categories(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

/* What \w matches in a Unicode regular expression. */
bool mlc_is_word_char(uint32_t code);

/* The ideographs that BERT reads one by one. */
bool mlc_is_ideograph(uint32_t code);

#endif
