#include "base/unicode.h"

#include <utf8proc.h>

#define NEXT_LINE 0x85
#define BYTE_ORDER_MARK 0xFEFF

/* The width of the first character, or a negative number where it is invalid. */
static utf8proc_ssize_t decode(const char *bytes, size_t length, int32_t *c)
{
    *c = (uint8_t)*bytes;
    return *c < 128 ? 1 : utf8proc_iterate((const uint8_t *)bytes, (utf8proc_ssize_t)length, c);
}

bool mlc_is_ascii(MlcText text)
{
    uint8_t seen = 0;
    for (size_t i = 0; i < text.length; i++)
        seen |= (uint8_t)text.bytes[i];
    return seen < 128;
}

bool mlc_is_valid_text(MlcText text)
{
    for (size_t at = 0; at < text.length;) {
        int32_t c;
        utf8proc_ssize_t width = decode(text.bytes + at, text.length - at, &c);
        if (width < 0 || c == 0)
            return false;
        at += (size_t)width;
    }
    return true;
}

/* The width of the first character if it is a space, else 0. */
static size_t space_width(const char *bytes, size_t length)
{
    int32_t c;
    utf8proc_ssize_t width = decode(bytes, length, &c);
    if (width < 0)
        return 0;
    if (c < 128)
        return c == ' ' || (c >= '\t' && c <= '\r');
    utf8proc_category_t category = utf8proc_category(c);
    bool is_separator = category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
    return is_separator || c == NEXT_LINE || c == BYTE_ORDER_MARK ? (size_t)width : 0;
}

MlcText mlc_trim(MlcText text)
{
    while (text.length > 0) {
        size_t width = space_width(text.bytes, text.length);
        if (width == 0)
            break;
        text = (MlcText){text.bytes + width, text.length - width};
    }
    while (text.length > 0) {
        size_t last = text.length - 1;
        while (last > 0 && (text.bytes[last] & 0xC0) == 0x80)
            last--;
        if (space_width(text.bytes + last, text.length - last) != text.length - last)
            break;
        text.length = last;
    }
    return text;
}

bool mlc_normalize(MlcArena *arena, MlcText text, MlcUnicodeBuffer *buffer, MlcText *normalized)
{
    *normalized = text;
    if (mlc_is_ascii(text))
        return true;

    utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_COMPOSE;
    /* The buffer keeps one spare item, for the terminator that re-encoding writes. */
    utf8proc_ssize_t count = (utf8proc_ssize_t)text.length;
    do {
        if (!MLC_RESERVE(arena, buffer, (size_t)count + 1))
            return false;
        count = utf8proc_decompose((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.length,
                                   buffer->items, (utf8proc_ssize_t)buffer->capacity - 1, options);
    } while (count >= (utf8proc_ssize_t)buffer->capacity);

    utf8proc_ssize_t length = count < 0 ? count : utf8proc_reencode(buffer->items, count, options);
    if (length < 0)
        return MLC_FAIL(arena->ctx, MLC_BAD_DATA, NULL, "text cannot be normalised: %s",
                        utf8proc_errmsg(length));
    *normalized = (MlcText){(const char *)buffer->items, (size_t)length};
    return true;
}
