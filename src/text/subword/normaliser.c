#include "text/subword/normaliser.h"

#include <stdlib.h>

#include "base/bits.h"
#include "text/folding.h"

#define LABEL_MASK 0x800000FFU
#define HAS_LEAF 0x100U
#define VALUE_MASK 0x7FFFFFFFU

bool mlc_open_charmap(const void *bytes, size_t length, MlcCharmap *map)
{
    *map = (MlcCharmap){0};
    if (length < sizeof(uint32_t))
        return length == 0;
    size_t trie_bytes = mlc_load32(bytes), rest = length - sizeof(uint32_t);
    if (trie_bytes % sizeof(uint32_t) != 0 || trie_bytes > rest)
        return false;
    map->units = (const uint32_t *)bytes + 1;
    map->unit_count = trie_bytes / sizeof(uint32_t);
    map->replacements = (MlcText){(const char *)map->units + trie_bytes, rest - trie_bytes};
    return true;
}

static uint32_t offset_of(uint32_t unit)
{
    return unit >> 10 << ((unit & 0x200) >> 6);
}

static bool read_leaf(const MlcCharmap *map, uint32_t place, MlcText *replacement)
{
    size_t start = place < map->unit_count ? map->units[place] & VALUE_MASK : SIZE_MAX;
    if (start > map->replacements.length)
        return false;
    const char *bytes = map->replacements.bytes + start;
    *replacement = (MlcText){bytes, strnlen(bytes, map->replacements.length - start)};
    return true;
}

/* The replacement of the shortest start of key that has one. */
static bool find_in_charmap(const MlcCharmap *map, const uint8_t *key, size_t length,
                            MlcText *replacement)
{
    if (map->unit_count == 0)
        return false;
    uint32_t place = offset_of(map->units[0]);
    for (size_t i = 0; i < length && key[i] != 0; i++) {
        place ^= key[i];
        if (place >= map->unit_count || (map->units[place] & LABEL_MASK) != key[i])
            return false;
        uint32_t unit = map->units[place];
        place ^= offset_of(unit);
        if (unit & HAS_LEAF)
            return read_leaf(map, place, replacement);
    }
    return false;
}

#define LONGEST_DECOMPOSITION 18 /* of U+FDFA */
/* More than any real normaliser needs. It stops a chain of steps that each multiply the text. */
#define MAX_GROWTH 24
#define MAX_MAPPED_CLUSTER_BYTES 5
#define CAPITAL_I_WITH_DOT 0x130
#define DOT_ABOVE 0x307
#define FIRST_COMBINING 0x300
#define BEFORE_FINAL_JAMO 0x11A7 /* which utf8proc wrongly joins to a Hangul syllable */
#define CODE_BITS 21

/* One step, from input to output. */
typedef struct Pass {
    MlcArena *arena;
    const MlcNormalStep *step;
    const MlcCharmap *charmap;
    MlcNormalBuffers *buffers;
    MlcChars input;
    MlcCharBuffer *output;
    size_t limit; /* of the output */
    size_t room;  /* how many may be put before make_room is needed */
} Pass;

/* Its short stretches are what makes a step cancellable. */
static bool make_room(Pass *pass)
{
    MlcContext *ctx = pass->arena->ctx;
    if (pass->output->count == pass->limit)
        return MLC_FAIL(ctx, MLC_TOO_LARGE, "Use another pretrained model.",
                        "the tokenizer makes a text more than %d times as long", MAX_GROWTH);
    pass->room = MLC_MIN(pass->limit, pass->output->count + 2048);
    return (pass->output->count == 0 || mlc_poll(ctx)) &&
           MLC_RESERVE(pass->arena, pass->output, pass->room);
}

static inline bool put(Pass *pass, uint32_t code, MlcChar origin)
{
    if (pass->output->count == pass->room && !make_room(pass))
        return false;
    pass->output->items[pass->output->count++] = (MlcChar){code, origin.start, origin.end};
    return true;
}

static bool is_unwanted(uint32_t code)
{
    if (code < 128)
        return (code < ' ' && code != '\t' && code != '\n' && code != '\r') || code == 127;
    return code == MLC_REPLACEMENT_CHAR ||
           mlc_in_categories(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO);
}

static bool clean(Pass *pass)
{
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        if (!is_unwanted(c.code) && !put(pass, mlc_is_space(c.code) ? ' ' : c.code, c))
            return false;
    }
    return true;
}

static bool space_ideographs(Pass *pass)
{
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        bool spaced = c.code >= 128 && mlc_is_ideograph(c.code);
        if ((spaced && !put(pass, ' ', c)) || !put(pass, c.code, c) ||
            (spaced && !put(pass, ' ', c)))
            return false;
    }
    return true;
}

static uint32_t combining_class(uint32_t code)
{
    return code < 128 ? 0 : (uint32_t)utf8proc_get_property((int32_t)code)->combining_class;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = mlc_load64(left), b = mlc_load64(right);
    return (a > b) - (a < b);
}

/* Stable, by combining class. utf8proc's own ordering takes quadratic time. */
static bool sort_marks(Pass *pass, MlcChar *marks, size_t count)
{
    if (!MLC_RESERVE(pass->arena, &pass->buffers->marks, count))
        return false;
    uint64_t *keys = pass->buffers->marks.items;
    for (size_t i = 0; i < count; i++)
        keys[i] = ((uint64_t)combining_class(marks[i].code) << 32 | i) << CODE_BITS | marks[i].code;
    qsort(keys, count, sizeof(*keys), compare_keys);
    for (size_t i = 0; i < count; i++)
        marks[i].code = keys[i] & ((1U << CODE_BITS) - 1);
    return true;
}

static bool order_marks(Pass *pass)
{
    MlcChar *chars = pass->output->items;
    for (size_t start = 0, end; start < pass->output->count; start = end + 1) {
        for (end = start; end < pass->output->count && combining_class(chars[end].code);)
            end++;
        if (end - start > 1 && !sort_marks(pass, chars + start, end - start))
            return false;
    }
    return true;
}

static bool decompose(Pass *pass)
{
    utf8proc_option_t options =
        UTF8PROC_DECOMPOSE | (pass->step->kind == MLC_STEP_NFKD ? UTF8PROC_COMPAT : 0);
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        int32_t parts[LONGEST_DECOMPOSITION];
        parts[0] = (int32_t)c.code;
        utf8proc_ssize_t count =
            c.code < 128
                ? 1
                : utf8proc_decompose_char(parts[0], parts, LONGEST_DECOMPOSITION, options, NULL);
        for (utf8proc_ssize_t part = 0; part < MLC_MIN(count, LONGEST_DECOMPOSITION); part++) {
            if (!put(pass, (uint32_t)parts[part], c))
                return false;
        }
    }
    return order_marks(pass);
}

/* The character that the two make, or 0. */
static uint32_t composite_of(uint32_t starter, uint32_t code)
{
    int32_t pair[] = {(int32_t)starter, (int32_t)code};
    if (code < FIRST_COMBINING || code == BEFORE_FINAL_JAMO)
        return 0;
    return utf8proc_normalize_utf32(pair, 2, UTF8PROC_COMPOSE | UTF8PROC_STABLE) == 1
               ? (uint32_t)pair[0]
               : 0;
}

/* Unicode's canonical composition. A mark is blocked by an earlier one of no lower class. */
static bool compose(Pass *pass)
{
    MlcCharBuffer *output = pass->output;
    size_t starter = SIZE_MAX;
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        uint32_t class = combining_class(c.code), composite = 0;
        if (starter != SIZE_MAX && (starter + 1 == output->count ||
                                    combining_class(output->items[output->count - 1].code) < class))
            composite = composite_of(output->items[starter].code, c.code);
        if (composite) {
            output->items[starter].code = composite;
            output->items[output->count - 1].end = c.end;
            continue;
        }
        starter = class == 0 ? output->count : starter;
        if (!put(pass, c.code, c))
            return false;
    }
    return true;
}

static bool drop_marks(Pass *pass)
{
    utf8proc_category_t last =
        pass->step->kind == MLC_STEP_DROP_MARKS ? UTF8PROC_CATEGORY_ME : UTF8PROC_CATEGORY_MN;
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        bool dropped = c.code >= 128 && mlc_in_categories(c.code, UTF8PROC_CATEGORY_MN, last);
        if (!dropped && !put(pass, c.code, c))
            return false;
    }
    return true;
}

/* Each character on its own, so a final sigma is not special. */
static bool lowercase(Pass *pass)
{
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        uint32_t lower = c.code < 128 ? c.code | (uint32_t)(c.code - 'A' < 26) << 5
                                      : (uint32_t)utf8proc_tolower((int32_t)c.code);
        if (!put(pass, lower, c) || (c.code == CAPITAL_I_WITH_DOT && !put(pass, DOT_ABOVE, c)))
            return false;
    }
    return true;
}

static bool strip(Pass *pass)
{
    const MlcChar *first = pass->input.items, *end = first + pass->input.count;
    while (pass->step->kind == MLC_STEP_STRIP_LEFT && first < end && mlc_is_space(first->code))
        first++;
    while (pass->step->kind == MLC_STEP_STRIP_RIGHT && first < end && mlc_is_space(end[-1].code))
        end--;
    for (; first < end; first++) {
        if (!put(pass, first->code, *first))
            return false;
    }
    return true;
}

/* The end of the step's match at start, or start if there is none. */
static size_t match_pattern(const MlcNormalStep *step, MlcChars chars, size_t start)
{
    size_t end = start;
    for (uint32_t i = 0; i < step->pattern.count; i++, end++) {
        if (end == chars.count || chars.items[end].code != step->pattern.codes[i])
            return start;
    }
    while (step->kind == MLC_STEP_REPLACE_RUNS && end > start && end < chars.count &&
           chars.items[end].code == chars.items[end - 1].code)
        end++;
    return end;
}

static MlcChar origin_of(MlcChars chars)
{
    return (MlcChar){.start = chars.items[0].start, .end = chars.items[chars.count - 1].end};
}

static bool replace(Pass *pass)
{
    const MlcShortText *replacement = &pass->step->replacement;
    for (size_t at = 0; at < pass->input.count;) {
        size_t end = match_pattern(pass->step, pass->input, at);
        if (end == at) {
            MlcChar c = pass->input.items[at++];
            if (!put(pass, c.code, c))
                return false;
            continue;
        }
        MlcChar origin = origin_of(mlc_chars_between(pass->input, at, end));
        for (uint32_t i = 0; i < replacement->count; i++) {
            if (!put(pass, replacement->codes[i], origin))
                return false;
        }
        at = end;
    }
    return true;
}

static size_t end_of_grapheme(MlcChars chars, size_t start)
{
    int32_t state = 0;
    size_t end = start + 1;
    for (; end < chars.count; end++) {
        uint32_t before = chars.items[end - 1].code, after = chars.items[end].code;
        if (((before | after) < 128 && before != '\r') ||
            utf8proc_grapheme_break_stateful((int32_t)before, (int32_t)after, &state))
            break;
    }
    return end;
}

static bool find_mapping(const MlcCharmap *charmap, MlcChars chars, MlcText *replacement)
{
    uint8_t key[MAX_MAPPED_CLUSTER_BYTES + 4];
    size_t length = 0;
    for (size_t i = 0; i < chars.count; i++) {
        length += mlc_encode_char(chars.items[i].code, key + length);
        if (length > MAX_MAPPED_CLUSTER_BYTES)
            return false;
    }
    return find_in_charmap(charmap, key, length, replacement);
}

static bool put_text(Pass *pass, MlcText text, MlcChar origin)
{
    for (size_t at = 0; at < text.length;) {
        if (!put(pass, mlc_next_code(text, &at), origin))
            return false;
    }
    return true;
}

/*
 * As the tokenizers library does it, which is not quite SentencePiece's way: a short grapheme is
 * replaced whole if any start of it is in the map, and otherwise character by character.
 */
static bool map_characters(Pass *pass)
{
    for (size_t start = 0, end; start < pass->input.count; start = end) {
        end = end_of_grapheme(pass->input, start);
        MlcChars grapheme = mlc_chars_between(pass->input, start, end);
        MlcText replacement;
        if (grapheme.count > 1 && find_mapping(pass->charmap, grapheme, &replacement)) {
            if (!put_text(pass, replacement, origin_of(grapheme)))
                return false;
            continue;
        }
        for (const MlcChar *c = grapheme.items; c < grapheme.items + grapheme.count; c++) {
            bool mapped = find_mapping(pass->charmap, (MlcChars){c, 1}, &replacement);
            if (!(mapped ? put_text(pass, replacement, *c) : put(pass, c->code, *c)))
                return false;
        }
    }
    /* To the library, what follows dropped characters still starts the text, for MLC_MARK_FIRST. */
    if (pass->output->count > 0)
        pass->output->items[0].start = pass->input.items[0].start;
    return true;
}

static bool put_folded(Pass *pass, uint32_t code, MlcChar origin)
{
    const MlcCharBuffer *output = pass->output;
    if (mlc_is_optional(code, output->count > 0 ? output->items[output->count - 1].code : 0))
        return true;
    MlcFolded folded = mlc_fold_letter(code);
    return put(pass, folded.first, origin) && (!folded.second || put(pass, folded.second, origin));
}

/* Other characters than letters and digits stay, or they could passes into a sequence's marks. */
static bool fold(Pass *pass)
{
    for (size_t i = 0; i < pass->input.count; i++) {
        MlcChar c = pass->input.items[i];
        int32_t parts[LONGEST_DECOMPOSITION] = {(int32_t)c.code};
        utf8proc_ssize_t count = 1;
        if (mlc_in_categories(c.code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_ND))
            count = utf8proc_decompose_char(
                parts[0], parts, LONGEST_DECOMPOSITION,
                UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE, NULL);
        for (utf8proc_ssize_t part = 0; part < MLC_MIN(count, LONGEST_DECOMPOSITION); part++) {
            if (!put_folded(pass, (uint32_t)parts[part], c))
                return false;
        }
    }
    return true;
}

static const struct {
    bool (*apply)(Pass *pass);
    bool keeps_ascii;
} kinds[MLC_STEP_KINDS] = {
    [MLC_STEP_CLEAN] = {clean, false},
    [MLC_STEP_SPACE_IDEOGRAPHS] = {space_ideographs, true},
    [MLC_STEP_NFD] = {decompose, true},
    [MLC_STEP_NFKD] = {decompose, true},
    [MLC_STEP_DROP_NONSPACING_MARKS] = {drop_marks, true},
    [MLC_STEP_DROP_MARKS] = {drop_marks, true},
    [MLC_STEP_LOWERCASE] = {lowercase, false},
    [MLC_STEP_STRIP_LEFT] = {strip, false},
    [MLC_STEP_STRIP_RIGHT] = {strip, false},
    [MLC_STEP_REPLACE] = {replace, false},
    [MLC_STEP_REPLACE_RUNS] = {replace, false},
    [MLC_STEP_CHARMAP] = {map_characters, false},
    [MLC_STEP_FOLD] = {fold, true},
    [MLC_STEP_COMPOSE] = {compose, true},
};

static bool is_ascii(MlcChars chars)
{
    uint32_t seen = 0;
    for (size_t i = 0; i < chars.count; i++)
        seen |= chars.items[i].code;
    return seen < 128;
}

bool mlc_normalise_chars(MlcArena *arena, const MlcSubwordRules *rules, const MlcCharmap *charmap,
                         MlcNormalBuffers *buffers, MlcChars *chars)
{
    size_t limit = chars->count * MAX_GROWTH, passes = 0;
    for (uint32_t i = 0; i < rules->step_count && chars->count > 0; i++) {
        const MlcNormalStep *step = &rules->steps[i];
        if (kinds[step->kind].keeps_ascii && is_ascii(*chars))
            continue;
        MlcCharBuffer *output = &buffers->outputs[passes++ % 2];
        output->count = 0;
        Pass pass = {arena, step, charmap, buffers, *chars, output, limit, 0};
        if (!make_room(&pass) || !kinds[step->kind].apply(&pass))
            return false;
        *chars = (MlcChars){output->items, output->count};
    }
    return true;
}
