#include "labels/lookalikes.h"

#include <stdio.h>
#include <utf8proc.h>

#include "base/bits.h"
#include "base/unicode.h"

/* In the order in which a remedy applies them. */
typedef enum Fold {
    FOLD_WIDTH,
    FOLD_ACCENTS,
    FOLD_CASE,
    FOLD_SPACING,
    FOLD_FULL_STOP,
    FOLD_DECIMALS,
    FOLD_COUNT
} Fold;

#define ALL_FOLDS ((1U << FOLD_COUNT) - 1)

/* The longest decomposition of a character. */
#define MAX_PARTS 18

/* The SQL goes around a label. */
static const struct {
    const char *cause, *before, *after;
} folds[FOLD_COUNT] = {
    {"width", "normalize(", ", NFKC)"},
    {"accents", "regexp_replace(normalize(", ", NFD), '[\\u0300-\\u036f]', '', 'g')"},
    {"case", "lower(", ")"},
    {"the spaces around punctuation", "regexp_replace(", ", ' *([[:punct:]]) *', '\\1', 'g')"},
    {"a final full stop", "regexp_replace(", ", '(\\.|\\u3002)$', '')"},
    {"a decimal point", "regexp_replace(", ", '^(-?\\d+)\\.0+$', '\\1')"},
};

static bool has(unsigned set, Fold fold)
{
    return set >> fold & 1;
}

static MlcText without_full_stop(MlcText label)
{
    static const char *const stops[] = {".", "\u3002", "\uFF0E"};
    for (size_t i = 0; i < MLC_COUNT_OF(stops); i++) {
        size_t width = strlen(stops[i]);
        if (label.length > width &&
            memcmp(label.bytes + label.length - width, stops[i], width) == 0)
            return (MlcText){label.bytes, label.length - width};
    }
    return label;
}

/* Only a whole number loses them: 1.1 and 1.10 are different sections. */
static MlcText without_decimals(MlcText label)
{
    size_t start = label.length > 0 && label.bytes[0] == '-', point = start;
    while (point < label.length && label.bytes[point] >= '0' && label.bytes[point] <= '9')
        point++;
    if (point == start || point + 1 >= label.length || label.bytes[point] != '.')
        return label;
    for (size_t at = point + 1; at < label.length; at++) {
        if (label.bytes[at] != '0')
            return label;
    }
    return (MlcText){label.bytes, point};
}

static bool is_punctuation(int32_t c)
{
    return c > ' ' && c < 0x7F && (uint32_t)((c | 0x20) - 'a') >= 26 && (uint32_t)(c - '0') >= 10;
}

typedef struct Hasher {
    unsigned folds;
    uint64_t hash;
    int32_t previous;
    bool owes_space;
} Hasher;

static void hash_character(Hasher *hasher, int32_t c)
{
    /* The marks of other scripts, such as Hindi's vowels, make other words. */
    if (has(hasher->folds, FOLD_ACCENTS) && c >= 0x0300 && c <= 0x036F)
        return;
    if (c == ' ' && has(hasher->folds, FOLD_SPACING)) {
        hasher->owes_space = !is_punctuation(hasher->previous);
        return;
    }
    if (hasher->owes_space && !is_punctuation(c))
        hasher->hash = mlc_mix(hasher->hash + ' ');
    /* Through the capital, so that both of Greek's small sigmas come out as one. */
    if (has(hasher->folds, FOLD_CASE))
        c = c < 0x80 ? c | (c >= 'A' && c <= 'Z') << 5 : utf8proc_tolower(utf8proc_toupper(c));
    hasher->hash = mlc_mix(hasher->hash + (uint64_t)c);
    hasher->previous = c;
    hasher->owes_space = false;
}

static uint64_t folded_key(MlcText label, unsigned set)
{
    if (has(set, FOLD_FULL_STOP))
        label = without_full_stop(label);
    if (has(set, FOLD_DECIMALS))
        label = without_decimals(label);
    Hasher hasher = {.folds = set};
    for (size_t at = 0; at < label.length;) {
        int32_t c = (uint8_t)label.bytes[at], parts[MAX_PARTS];
        if (c < 0x80) {
            hash_character(&hasher, c);
            at++;
            continue;
        }
        utf8proc_ssize_t width = utf8proc_iterate((const uint8_t *)label.bytes + at,
                                                  (utf8proc_ssize_t)(label.length - at), &c);
        if (width < 0)
            break;
        at += (size_t)width;
        bool folds_width = has(set, FOLD_WIDTH) && c >= 0xFF00 && c <= 0xFFEF;
        utf8proc_ssize_t count = utf8proc_decompose_char(
            c, parts, MAX_PARTS, UTF8PROC_DECOMPOSE | (folds_width ? UTF8PROC_COMPAT : 0), NULL);
        for (utf8proc_ssize_t i = 0; i < count && i < MAX_PARTS; i++)
            hash_character(&hasher, parts[i]);
    }
    return hasher.hash;
}

uint64_t mlc_lookalike_key(MlcText label)
{
    return folded_key(label, ALL_FOLDS);
}

static unsigned needed_folds(MlcText a, MlcText b)
{
    unsigned needed = ALL_FOLDS;
    for (int fold = 0; fold < FOLD_COUNT; fold++) {
        unsigned fewer = needed & ~(1U << fold);
        if (folded_key(a, fewer) == folded_key(b, fewer))
            needed = fewer;
    }
    return needed;
}

static void append(char *buffer, size_t size, const char *text)
{
    size_t used = strlen(buffer);
    (void)snprintf(buffer + used, size - used, "%s", text);
}

MlcDifference mlc_describe_difference(MlcText a, MlcText b)
{
    MlcDifference difference = {.hint = "To merge them, select "};
    char *cause = difference.cause, *hint = difference.hint;
    unsigned needed = needed_folds(a, b);
    for (int fold = FOLD_COUNT; fold-- > 0;) {
        if (has(needed, fold))
            append(hint, sizeof(difference.hint), folds[fold].before);
    }
    append(hint, sizeof(difference.hint), "label::text");
    for (int fold = 0; fold < FOLD_COUNT; fold++) {
        if (!has(needed, fold))
            continue;
        if (cause[0])
            append(cause, sizeof(difference.cause), needed >> fold > 1 ? ", " : " and ");
        append(cause, sizeof(difference.cause), folds[fold].cause);
        /* Under the collation C, lower() changes only ASCII. */
        if (fold == FOLD_CASE && !(mlc_is_ascii(a) && mlc_is_ascii(b)))
            append(hint, sizeof(difference.hint), " COLLATE \"und-x-icu\"");
        append(hint, sizeof(difference.hint), folds[fold].after);
    }
    append(hint, sizeof(difference.hint), " in place of each label, also in a taxonomy.");
    return difference;
}

bool mlc_report_lookalikes(MlcContext *ctx, const MlcDictionary *dictionary)
{
    MLC_SCRATCH(scratch, ctx);
    MlcKeyTable seen = {0}; /* the payload is the first label with that key, plus one */
    if (!mlc_key_table_reserve(&scratch, &seen, dictionary->count))
        return false;
    unsigned reported = 0;
    for (uint32_t label = 0; label < dictionary->count; label++) {
        if (!mlc_poll_at(ctx, label))
            return false;
        MlcText text = mlc_dictionary_label(dictionary, label);
        MlcKeySlot *slot = mlc_key_table_add(&seen, mlc_lookalike_key(text));
        if (!slot->payload) {
            slot->payload = label + 1;
            continue;
        }
        MlcText earlier = mlc_dictionary_label(dictionary, slot->payload - 1);
        unsigned needed = needed_folds(earlier, text);
        if ((needed & ~reported) == 0)
            continue;
        reported |= needed;
        MlcDifference difference = mlc_describe_difference(earlier, text);
        mlc_notice(ctx, difference.hint,
                   "labels that differ only in %s stay apart, such as \"%.*s\" and \"%.*s\"",
                   difference.cause, MLC_QUOTE(earlier), MLC_QUOTE(text));
    }
    return true;
}
