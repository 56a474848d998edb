#include "text/subword/characters.h"

#include "base/bits.h"

typedef struct Range {
    uint32_t first, last;
} Range;

bool mlc_decode_chars(MlcArena *arena, MlcText text, MlcCharBuffer *buffer, MlcChars *chars)
{
    if (!MLC_RESERVE(arena, buffer, text.length))
        return false;
    size_t count = 0;
    for (size_t at = 0; at < text.length;) {
        uint32_t start = (uint32_t)at, code = mlc_next_code(text, &at);
        buffer->items[count++] = (MlcChar){code, start, (uint32_t)at};
    }
    *chars = (MlcChars){buffer->items, count};
    return true;
}

/* The ranges ascend. */
static bool in_ranges(uint32_t code, const Range *ranges, size_t count)
{
    for (size_t i = 0; i < count && code >= ranges[i].first; i++) {
        if (code <= ranges[i].last)
            return true;
    }
    return false;
}

bool mlc_is_word_char(uint32_t code)
{
    static const Range joiners_and_enclosed_letters[] = {
        {0x200C, 0x200D},   {0x24B6, 0x24E9},   {0x1F130, 0x1F149},
        {0x1F150, 0x1F169}, {0x1F170, 0x1F189},
    };
    return mlc_in_categories(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
           utf8proc_category((int32_t)code) == UTF8PROC_CATEGORY_PC ||
           in_ranges(code, joiners_and_enclosed_letters,
                     MLC_COUNT_OF(joiners_and_enclosed_letters));
}

bool mlc_is_ideograph(uint32_t code)
{
    /* Extension E starts at U+2B820, but the tokenizers library starts it at U+2B920. */
    static const Range ideographs[] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    return in_ranges(code, ideographs, MLC_COUNT_OF(ideographs));
}
