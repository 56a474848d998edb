#include "model/label_words.h"

static bool is_between(MlcText text, size_t at, char first, char last)
{
    return at < text.length && text.bytes[at] >= first && text.bytes[at] <= last;
}

static bool is_lower(MlcText text, size_t at)
{
    return is_between(text, at, 'a', 'z');
}

static bool is_upper(MlcText text, size_t at)
{
    return is_between(text, at, 'A', 'Z');
}

static bool is_letter(MlcText text, size_t at)
{
    return is_lower(text, at) || is_upper(text, at) ||
           (at < text.length && (uint8_t)text.bytes[at] >= 0x80);
}

/* The marks in ".NET" and "3.5" are no separators. */
static bool is_separator(MlcText label, size_t at)
{
    char c = label.bytes[at];
    return c == '_' || ((c == '-' || c == '.' || c == '/') && at > 0 && is_letter(label, at - 1) &&
                        is_letter(label, at + 1));
}

/* "iPhone" and "URLs" are one word each. */
static bool starts_word(MlcText label, size_t at)
{
    if (at < 2 || !is_upper(label, at))
        return false;
    return is_lower(label, at - 1) ||
           (is_upper(label, at - 1) && is_lower(label, at + 1) && is_lower(label, at + 2));
}

bool mlc_label_words(MlcArena *arena, MlcText label, MlcBytes *buffer, MlcText *words)
{
    *words = label;
    if (label.length == 0 || memchr(label.bytes, ' ', label.length))
        return true;
    if (!MLC_RESERVE(arena, buffer, 2 * label.length))
        return false;
    size_t length = 0;
    bool needs_space = false;
    for (size_t at = 0; at < label.length; at++) {
        if (is_separator(label, at)) {
            needs_space = true;
            continue;
        }
        if (length > 0 && (needs_space || starts_word(label, at)))
            buffer->items[length++] = ' ';
        buffer->items[length++] = (uint8_t)label.bytes[at];
        needs_space = false;
    }
    if (length > 0)
        *words = (MlcText){(const char *)buffer->items, length};
    return true;
}
