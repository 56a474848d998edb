#include "labels/spelling.h"

static bool check_length(MlcRun *run, MlcText label)
{
    return label.length <= MLC_MAX_LABEL_BYTES ||
           MLC_FAIL(run, MLC_TOO_LARGE,
                    "The text goes in the first column and the labels in the second. If this is a "
                    "list of labels, set the option label_separator.",
                    "label \"%.*s...\" takes %zu bytes, but the limit is %d", MLC_QUOTE(label),
                    label.length, MLC_MAX_LABEL_BYTES);
}

static bool refuse_encoding(MlcRun *run, MlcText label)
{
    MlcText ascii = {label.bytes, 0};
    while (ascii.length < label.length && (int8_t)label.bytes[ascii.length] > 0)
        ascii.length++;
    return MLC_FAIL(run, MLC_BAD_DATA, "Convert the labels to UTF-8 in the query.",
                    "the label that starts \"%.*s\" is not valid UTF-8", MLC_QUOTE(ascii));
}

static bool is_printable_ascii(MlcText text)
{
    bool printable = true;
    for (size_t i = 0; i < text.length; i++)
        printable &= (int8_t)text.bytes[i] >= ' ';
    return printable;
}

bool mlc_clean_label(MlcArena *arena, MlcText given, MlcUnicodeBuffer *buffer, MlcText *label)
{
    *label = mlc_trim(given);
    if (is_printable_ascii(*label))
        return check_length(arena->run, *label);
    if (!mlc_is_valid_text(*label))
        return refuse_encoding(arena->run, *label);
    return check_length(arena->run, *label) &&
           mlc_normalize(arena, *label, MLC_FORM_NFC, buffer, label) &&
           check_length(arena->run, *label);
}
