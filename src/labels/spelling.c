#include "labels/spelling.h"

#include <strings.h>
#include <utf8proc.h>

#define ZERO_WIDTH_NON_JOINER 0x200C
#define ZERO_WIDTH_JOINER 0x200D

bool mlc_check_label_length(MlcContext *ctx, MlcText label)
{
    return label.length <= MLC_MAX_LABEL_BYTES ||
           MLC_FAIL(ctx, MLC_TOO_LARGE,
                    "The text goes in the first column and the labels in the second. If this is a "
                    "list of labels, set the option label_separator.",
                    "label \"%.*s...\" takes %zu bytes, but the limit is %d", MLC_QUOTE(label),
                    label.length, MLC_MAX_LABEL_BYTES);
}

static bool refuse_encoding(MlcContext *ctx, MlcText label)
{
    MlcText ascii = {label.bytes, 0};
    while (ascii.length < label.length && (int8_t)label.bytes[ascii.length] > 0)
        ascii.length++;
    return MLC_FAIL(ctx, MLC_BAD_DATA, "Convert the labels to UTF-8 in the query.",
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
        return mlc_check_label_length(arena->ctx, *label);
    if (!mlc_is_valid_text(*label))
        return refuse_encoding(arena->ctx, *label);
    return mlc_check_label_length(arena->ctx, *label) &&
           mlc_normalize(arena, *label, buffer, label) &&
           mlc_check_label_length(arena->ctx, *label);
}

bool mlc_is_uri(MlcText text)
{
    size_t scheme = 0;
    for (size_t at = 0; at < text.length; at++) {
        char c = text.bytes[at];
        if ((uint8_t)c <= ' ' || c == '<' || c == '>')
            return false;
        bool is_letter = mlc_is_ascii_letter(c);
        scheme += scheme == at && (is_letter || (at > 0 && strchr("0123456789+-.", c)));
    }
    if (scheme == 0 || text.length < scheme + 4)
        return false;
    return memcmp(text.bytes + scheme, "://", 3) == 0 || strncasecmp(text.bytes, "urn:", 4) == 0;
}

MlcText mlc_path_separator(const char *option_or_null)
{
    MlcText separator = mlc_text(option_or_null ? option_or_null : ""), mark = mlc_trim(separator);
    if (separator.length > MLC_MAX_LABEL_BYTES)
        return mlc_text("");
    /* The spaces in " - " keep "Wi-Fi" whole, but an arrow joins steps however it is spaced. */
    return mark.length > 0 && mark.bytes[mark.length - 1] == '>' ? mark : separator;
}

/* Reads the steps of a path. */
typedef struct Steps {
    MlcText rest;
    MlcText mark; /* the separator without the spaces around it */
    bool needs_space_before, needs_space_after;
} Steps;

typedef struct Joint {
    size_t marks; /* in a row, as in "https://"; 0 at the end of the path */
    bool space_before, space_after;
} Joint;

static Steps start_steps(MlcText separator, MlcText label)
{
    MlcText mark = mlc_trim(separator);
    if (mark.length == 0)
        return (Steps){.rest = label, .mark = separator};
    return (Steps){label, mark, mark.bytes > separator.bytes,
                   mark.bytes + mark.length < separator.bytes + separator.length};
}

static bool starts_with(MlcText text, MlcText prefix)
{
    return text.length >= prefix.length && memcmp(text.bytes, prefix.bytes, prefix.length) == 0;
}

static MlcText between(const char *start, const char *end)
{
    return (MlcText){start, (size_t)(end - start)};
}

/* The next step, trimmed and perhaps empty, and the joint after it. */
static MlcText take_step(Steps *steps, Joint *joint)
{
    MlcText rest = steps->rest, mark = steps->mark;
    const char *end = rest.bytes + rest.length;
    for (const char *at = rest.bytes; mark.length > 0 && at < end; at++) {
        const char *after = at;
        *joint = (Joint){0};
        for (; starts_with(between(after, end), mark); after += mark.length)
            joint->marks++;
        if (joint->marks == 0)
            continue;
        MlcText step = mlc_trim(between(rest.bytes, at)), next = mlc_trim(between(after, end));
        joint->space_before = step.length == 0 || step.bytes + step.length < at;
        joint->space_after = next.length == 0 || next.bytes > after;
        if ((joint->space_before || !steps->needs_space_before) &&
            (joint->space_after || !steps->needs_space_after)) {
            steps->rest = between(after, end);
            return step;
        }
        at = after - 1;
    }
    *joint = (Joint){0};
    steps->rest = between(end, end);
    return mlc_trim(rest);
}

void mlc_vote_on_style(MlcText separator, MlcText label, int64_t uses, MlcStyleVotes *votes)
{
    Steps steps = start_steps(separator, label);
    votes->is_absolute += starts_with(label, steps.mark) ? uses : -uses;
    while (steps.rest.length > 0) {
        Joint joint;
        if (take_step(&steps, &joint).length > 0 && steps.rest.length > 0) {
            votes->space_before += joint.space_before ? uses : -uses;
            votes->space_after += joint.space_after ? uses : -uses;
        }
    }
}

MlcPathStyle mlc_elect_style(MlcText separator, MlcStyleVotes votes)
{
    /* A tie goes to spaces on both sides or on neither. */
    bool is_spaced = votes.space_before + votes.space_after > 0;
    return (MlcPathStyle){separator, votes.space_before ? votes.space_before > 0 : is_spaced,
                          votes.space_after ? votes.space_after > 0 : is_spaced,
                          votes.is_absolute > 0};
}

/* Scripts whose letters join, from Arabic to Mongolian. */
static bool has_joining_forms(int32_t c)
{
    return c >= 0x0600 && c < 0x1900;
}

/* Some characters have no shape, but choose that of the one before them. */
static bool shapes_previous(int32_t c, int32_t previous, bool ends_word)
{
    utf8proc_category_t kind = utf8proc_category(previous);
    bool follows_mark = kind == UTF8PROC_CATEGORY_MN, follows_symbol = kind == UTF8PROC_CATEGORY_SO;
    if (c == ZERO_WIDTH_JOINER || c == ZERO_WIDTH_NON_JOINER) {
        if (has_joining_forms(previous))
            return !ends_word || follows_mark;
        bool follows_emoji = follows_symbol || previous == 0xFE0F || previous >= 0x1F000;
        return c == ZERO_WIDTH_JOINER && follows_emoji && !ends_word;
    }
    bool is_tag = c >= 0xE0020 && c <= 0xE007F; /* these spell the flag of a region */
    bool is_selector = utf8proc_category(c) == UTF8PROC_CATEGORY_MN || c == 0x180E;
    return (is_tag && previous >= 0x1F000) ||
           (is_selector && (previous >= 0x0600 || follows_symbol || !ends_word) &&
            (uint32_t)((previous | 0x20) - 'a') >= 26 && previous != ' ');
}

static bool is_invisible(int32_t c)
{
    const utf8proc_property_t *property = utf8proc_get_property(c);
    return property->ignorable || property->category == UTF8PROC_CATEGORY_CC;
}

static size_t first_character(MlcText text, int32_t *c)
{
    utf8proc_ssize_t width =
        utf8proc_iterate((const uint8_t *)text.bytes, (utf8proc_ssize_t)text.length, c);
    if (width > 0)
        return (size_t)width;
    *c = 0;
    return text.length > 0;
}

static bool is_space(MlcText text)
{
    int32_t c;
    text.length = first_character(text, &c);
    return c != 0xFEFF && mlc_trim(text).length == 0;
}

bool mlc_is_blank_label(MlcText given)
{
    int32_t c;
    for (const char *at = given.bytes, *end = at + given.length; at < end;) {
        MlcText rest = between(at, end);
        at += first_character(rest, &c);
        if (c == 0 || !(is_invisible(c) || is_space(rest)))
            return false;
    }
    return true;
}

/* Writes no more bytes than the step has, and returns their number. */
static size_t tidy_step(MlcText step, uint8_t *out)
{
    const char *end = step.bytes + step.length;
    size_t length = 0;
    int32_t previous = ' ';
    for (const char *at = step.bytes; at < end;) {
        int32_t c = (uint8_t)*at;
        bool is_plain = c > ' ' && c < 0x7F;
        size_t width = is_plain ? 1 : first_character(between(at, end), &c);
        if (!is_plain && is_space(between(at, end))) {
            if (previous != ' ')
                out[length++] = ' ';
            previous = ' ';
        } else if (is_plain || !is_invisible(c) ||
                   shapes_previous(c, previous, is_space(between(at + width, end)))) {
            memcpy(out + length, at, width);
            length += width;
            previous = c;
        }
        at += width;
    }
    return length - (length > 0 && previous == ' ');
}

static size_t write_joint(const MlcPathStyle *style, const Steps *steps, size_t marks,
                          bool is_first, uint8_t *out)
{
    /* Spaces would part the marks of "https://", and would join a separator that is blank. */
    bool takes_spaces = marks == 1 && mlc_trim(steps->mark).length > 0;
    size_t length = 0;
    if (!is_first && (steps->needs_space_before || (takes_spaces && style->space_before)))
        out[length++] = ' ';
    for (size_t i = 0; i < marks; i++, length += steps->mark.length)
        memcpy(out + length, steps->mark.bytes, steps->mark.length);
    if (steps->needs_space_after || (takes_spaces && style->space_after))
        out[length++] = ' ';
    return length;
}

static MlcText without_brackets(MlcText label)
{
    if (label.length < 2 || label.bytes[0] != '<' || label.bytes[label.length - 1] != '>')
        return label;
    MlcText inside = {label.bytes + 1, label.length - 2};
    return mlc_is_uri(inside) ? inside : label;
}

bool mlc_tidy_label(MlcTidier *tidier, MlcText label, MlcText *tidy)
{
    label = without_brackets(label);
    const MlcPathStyle *style = &tidier->style;
    Steps steps = start_steps(style->separator, label);
    /* Each mark may gain two spaces, and the path a mark at its start. */
    if (!MLC_RESERVE(tidier->arena, &tidier->bytes, 3 * label.length + steps.mark.length + 2))
        return false;
    uint8_t *out = tidier->bytes.items;
    size_t length = 0;
    for (size_t marks = style->is_absolute; steps.rest.length > 0;) {
        Joint joint;
        MlcText step = take_step(&steps, &joint);
        size_t start = length;
        if (marks > 0)
            start += write_joint(style, &steps, marks, length == 0, out + length);
        size_t written = tidy_step(step, out + start);
        if (written == 0)
            continue;
        length = start + written;
        marks = mlc_trim(steps.mark).length > 0 ? joint.marks : joint.marks > 0;
    }
    /* A label that is all separators, such as "/", stays a label. */
    if (length == 0)
        length = tidy_step(label, out);
    /* An invisible character may have stood between a letter and its accent. */
    return mlc_normalize(tidier->arena, (MlcText){(const char *)out, length}, &tidier->buffer,
                         tidy);
}

MlcText mlc_path_parent(MlcText separator, MlcText label, MlcText *last_step)
{
    Steps steps = start_steps(separator, label);
    MlcText parent = {label.bytes, 0};
    *last_step = label;
    for (const char *previous_end = label.bytes; steps.rest.length > 0;) {
        Joint joint;
        MlcText step = take_step(&steps, &joint);
        if (step.length == 0)
            continue;
        parent = between(label.bytes, previous_end);
        *last_step = step;
        previous_end = step.bytes + step.length;
    }
    return parent;
}
