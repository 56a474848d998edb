/*
 * tokens->spellings starts as a lower-cased copy of the text, so a short ASCII word is spelt in
 * place. Any other run is normalised character by character and spelt after that copy.
 */
#include "text/words.h"

#include <utf8proc.h>

#include "base/cpu.h"
#include "text/folding.h"
#include "text/fields.h"

#define MAX_SUFFIX 2
#define MAX_DECOMPOSITION 24 /* the longest in Unicode has 18 characters */
#define IDEOGRAPH_BYTES 3
#define ZERO_WIDTH_SPACE 0x200B
#define DOTLESS_I 0x131
#define DOT_ABOVE 0x307
#define END_OF_LATIN 0x300

typedef enum CharClass {
    CHAR_SEPARATOR,
    CHAR_LETTER,
    CHAR_MARK,
    CHAR_UNSPACED,
    CHAR_PICTOGRAPH,
} CharClass;

typedef struct OpenWord {
    CharClass kind; /* CHAR_SEPARATOR where no word is open */
    uint32_t start, end;
    int count;
    uint64_t accents; /* a sum, so that the order of marks on one letter does not matter */
    int32_t chars[MLC_MAX_WORD_CHARS];
} OpenWord;

size_t mlc_find_word_edges_portable(uint8_t *text, size_t length, uint32_t *edges)
{
    size_t count = 0;
    bool was_in_word = false;
    for (size_t at = 0; at < length; at++) {
        uint8_t byte = text[at];
        bool is_letter = mlc_is_ascii_letter(byte);
        bool in_word = is_letter | ((uint8_t)(byte - '0') < 10) | (byte > 127);
        text[at] = (uint8_t)(byte | is_letter << 5);
        edges[count] = (uint32_t)at;
        count += in_word != was_in_word;
        was_in_word = in_word;
    }
    return count;
}

#if MLC_HAVE_AVX2
#include <immintrin.h>

MLC_AVX2 MLC_INLINE __m256i in_range(__m256i bytes, char first, char last)
{
    return _mm256_and_si256(_mm256_cmpgt_epi8(bytes, _mm256_set1_epi8((char)(first - 1))),
                            _mm256_cmpgt_epi8(_mm256_set1_epi8((char)(last + 1)), bytes));
}

/* Lower-cases 32 bytes, and returns a bit for each that belongs to a run. */
MLC_AVX2 MLC_INLINE uint64_t mark_runs(uint8_t *text)
{
    __m256i case_bit = _mm256_set1_epi8(0x20);
    __m256i bytes = _mm256_loadu_si256((const __m256i *)text);
    __m256i letters = in_range(_mm256_or_si256(bytes, case_bit), 'a', 'z');
    _mm256_storeu_si256((__m256i *)text,
                        _mm256_or_si256(bytes, _mm256_and_si256(letters, case_bit)));
    __m256i in_word = _mm256_or_si256(_mm256_or_si256(letters, in_range(bytes, '0', '9')), bytes);
    return (uint32_t)_mm256_movemask_epi8(in_word);
}

MLC_AVX2 size_t mlc_find_word_edges_avx2(uint8_t *text, size_t length, uint32_t *edges)
{
    /* Enough for most blocks of prose. Writing them all, needed or not, saves a wrong branch. */
    enum {
        USUAL_EDGES = 26
    };
    size_t count = 0;
    uint64_t carry = 0;
    for (size_t at = 0; at < length; at += MLC_EDGE_BLOCK) {
        uint64_t in_word = mark_runs(text + at) | mark_runs(text + at + 32) << 32;
        uint64_t changes = in_word ^ (in_word << 1 | carry);
        carry = in_word >> 63;

        uint32_t *next = edges + count;
        count += (size_t)_mm_popcnt_u64(changes);
#pragma GCC unroll 26
        for (int i = 0; i < USUAL_EDGES; i++, changes = _blsr_u64(changes))
            *next++ = (uint32_t)(at + _tzcnt_u64(changes));
        for (; changes; changes = _blsr_u64(changes))
            *next++ = (uint32_t)(at + _tzcnt_u64(changes));
    }
    return count;
}
#endif

static bool is_ascii_alphanumeric(int32_t c)
{
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
}

static bool is_plain_ideograph(int32_t c)
{
    return c >= 0x4E00 && c <= 0x9FFF;
}

static bool is_unspaced(int32_t c)
{
    static const int32_t ranges[][2] = {
        {0x0E00, 0x0EFF},   /* Thai, Lao */
        {0x1000, 0x109F},   /* Myanmar */
        {0x1780, 0x17FF},   /* Khmer */
        {0x1950, 0x1B7F},   /* Tai scripts, Buginese, Balinese */
        {0x3005, 0x312F},   /* ideographic marks, kana, Bopomofo */
        {0x31A0, 0xA4CF},   /* more kana, ideographs, Yi */
        {0xA980, 0xA9FF},   /* Javanese */
        {0xF900, 0xFAFF},   /* compatibility ideographs */
        {0x20000, 0x3FFFF}, /* the ideographic planes */
    };
    for (size_t i = 0; i < MLC_COUNT_OF(ranges) && c >= ranges[i][0]; i++) {
        if (c <= ranges[i][1])
            return true;
    }
    return false;
}

static CharClass classify(int32_t c)
{
    utf8proc_category_t category = utf8proc_category(c);
    if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME)
        return CHAR_MARK;
    if (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO)
        return is_unspaced(c) ? CHAR_UNSPACED : CHAR_LETTER;
    return category == UTF8PROC_CATEGORY_SO ? CHAR_PICTOGRAPH : CHAR_SEPARATOR;
}

bool mlc_stands_alone(uint32_t code)
{
    return code >= 128 && classify((int32_t)code) >= CHAR_UNSPACED;
}

/* At least four bytes can be read. A script without spaces starts a word of its own anyway. */
static bool starts_word(const uint8_t *bytes)
{
    int32_t c = *bytes;
    if (c < 128)
        return is_ascii_alphanumeric(c);
    return utf8proc_iterate(bytes, 4, &c) > 0 && classify(c) == CHAR_LETTER;
}

/* How many of the bytes after a word belong to it, as in "c++", "c#" and "gtk+", but not "a+b". */
static inline uint32_t suffix_length(const uint8_t *after)
{
    if (after[0] != '+' && after[0] != '#')
        return 0;
    if (after[0] == '+' && after[1] == '+')
        return 2;
    return !starts_word(after + 1);
}

static bool close_word(MlcTokens *tokens, OpenWord *word)
{
    CharClass kind = word->kind;
    word->kind = CHAR_SEPARATOR;
    if (kind == CHAR_SEPARATOR)
        return true;
    MlcBytes *spellings = &tokens->spellings;
    size_t most_bytes = (size_t)word->count * 4 + MAX_SUFFIX + MLC_SHORT_WORD;
    if (!MLC_RESERVE(tokens->arena, spellings, spellings->count + most_bytes))
        return false;

    uint8_t *spelling = spellings->items + spellings->count;
    size_t length = 0;
    for (int i = 0; i < word->count; i++) {
        if (word->chars[i] < 128)
            spelling[length++] = (uint8_t)word->chars[i];
        else
            length += (size_t)utf8proc_encode_char(word->chars[i], spelling + length);
    }
    const uint8_t *after = spellings->items + word->end;
    uint32_t suffix = kind == CHAR_LETTER ? suffix_length(after) : 0;
    memcpy(spelling + length, after, MAX_SUFFIX);
    length += suffix;

    MlcToken token = {
        .id = mlc_hash_word(spelling, length),
        .start = word->start,
        .end = word->end + suffix,
        .spelling = (uint32_t)spellings->count,
        .spelling_length = (uint16_t)length,
        .unspaced = kind == CHAR_UNSPACED,
        .accents = (uint8_t)(word->accents ? 1 + word->accents % UINT8_MAX : 0),
    };
    spellings->count += length;
    return MLC_PUSH(tokens->arena, &tokens->list, token);
}

/* Keeps marks in canonical order, so that equivalent spellings hash alike. */
static void insert_mark(OpenWord *word, int32_t mark)
{
    int order = utf8proc_get_property(mark)->combining_class;
    int at = word->count++;
    for (; order > 0 && at > 0 && word->chars[at - 1] >= 128 &&
           utf8proc_get_property(word->chars[at - 1])->combining_class > order;
         at--)
        word->chars[at] = word->chars[at - 1];
    word->chars[at] = mark;
}

/* Takes one normalised character, which came from the bytes from start to end. */
MLC_INLINE bool add_char(MlcTokens *tokens, OpenWord *word, int32_t c, CharClass kind,
                         uint32_t start, uint32_t end)
{
    bool continues = kind == CHAR_MARK || (kind == CHAR_LETTER && word->kind == CHAR_LETTER);
    if (!continues) {
        if (!close_word(tokens, word))
            return false;
        word->kind = kind;
        word->start = start;
        word->count = 0;
        word->accents = 0;
    }
    word->end = end;
    if (word->count == MLC_MAX_WORD_CHARS)
        return true;
    if (kind == CHAR_MARK)
        insert_mark(word, c);
    else
        word->chars[word->count++] = c;
    return true;
}

/* Accents tell some words apart, as in Vietnamese. Those of Turkish i only tell of its case. */
static void note_accent(OpenWord *word, uint32_t letter, uint32_t accent)
{
    if (letter < END_OF_LATIN && accent != DOTLESS_I && !(letter == 'i' && accent == DOT_ABOVE))
        word->accents += mlc_mix((uint64_t)word->count << 32 | accent);
}

static bool add_folded_char(MlcTokens *tokens, OpenWord *word, uint32_t c, uint32_t start,
                            uint32_t end)
{
    bool is_open = word->kind != CHAR_SEPARATOR;
    uint32_t letter = is_open ? (uint32_t)word->chars[word->count - 1] : 0;
    if (mlc_is_optional(c, letter)) {
        if (is_open) {
            note_accent(word, letter, c);
            word->end = end;
        }
        return true;
    }
    MlcFolded folded = mlc_fold_letter(c);
    int32_t first = (int32_t)folded.first, second = (int32_t)folded.second;
    if (!add_char(tokens, word, first, classify(first), start, end))
        return false;
    if (folded.first != c)
        note_accent(word, c, c);
    return !second || add_char(tokens, word, second, CHAR_LETTER, start, end);
}

static bool add_unicode_char(MlcTokens *tokens, OpenWord *word, int32_t c, uint32_t start,
                             uint32_t end)
{
    if (is_plain_ideograph(c))
        return add_char(tokens, word, c, CHAR_UNSPACED, start, end);
    if (c == ZERO_WIDTH_SPACE)
        return close_word(tokens, word);
    /* A sign such as the trade mark decomposes into letters, which must not join its neighbours. */
    bool stands_alone = utf8proc_category(c) == UTF8PROC_CATEGORY_SO;
    if (stands_alone && !close_word(tokens, word))
        return false;

    int32_t parts[MAX_DECOMPOSITION];
    utf8proc_ssize_t count = utf8proc_decompose_char(
        c, parts, MAX_DECOMPOSITION,
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE, NULL);
    for (utf8proc_ssize_t i = 0; i < MLC_MIN(count, MAX_DECOMPOSITION); i++) {
        if (tokens->unfolded ? !add_char(tokens, word, parts[i], classify(parts[i]), start, end)
                             : !add_folded_char(tokens, word, (uint32_t)parts[i], start, end))
            return false;
    }
    return !stands_alone || word->kind != CHAR_LETTER || close_word(tokens, word);
}

/* An ideograph is three bytes, and its own spelling. At least three bytes can be read. */
static inline bool starts_with_ideograph(const uint8_t *bytes)
{
    bool is_valid =
        (bytes[0] & 0xF0) == 0xE0 && (bytes[1] & 0xC0) == 0x80 && (bytes[2] & 0xC0) == 0x80;
    return is_valid && is_plain_ideograph((bytes[0] & 0x0F) << 12 | (bytes[1] & 0x3F) << 6);
}

/* Reads ideographs from *at while another follows, since a mark may belong to the last. */
static bool read_ideographs(MlcTokens *tokens, uint32_t *at)
{
    const uint8_t *text = tokens->spellings.items;
    for (; starts_with_ideograph(text + *at + IDEOGRAPH_BYTES); *at += IDEOGRAPH_BYTES) {
        MlcToken token = {mlc_hash_word(text + *at, IDEOGRAPH_BYTES),
                          *at,
                          *at + IDEOGRAPH_BYTES,
                          *at,
                          IDEOGRAPH_BYTES,
                          true,
                          0};
        if (!MLC_PUSH(tokens->arena, &tokens->list, token))
            return false;
    }
    return true;
}

static bool read_long_or_unicode_run(MlcTokens *tokens, uint32_t start, uint32_t end)
{
    OpenWord word;
    word.kind = CHAR_SEPARATOR;
    word.count = 0;
    for (uint32_t at = start, next; at < end; at = next) {
        if (starts_with_ideograph(tokens->spellings.items + at) &&
            (!close_word(tokens, &word) || !read_ideographs(tokens, &at)))
            return false;
        /* Closing a word may move the spellings, so the address is taken afresh. */
        const uint8_t *bytes = tokens->spellings.items + at;
        int32_t c = *bytes;
        utf8proc_ssize_t width = c < 128 ? 1 : utf8proc_iterate(bytes, end - at, &c);
        next = at + (width > 0 ? (uint32_t)width : 1);

        bool added;
        if (width < 0)
            added = close_word(tokens, &word);
        else if (c < 128)
            added = add_char(tokens, &word, c, CHAR_LETTER, at, next);
        else
            added = add_unicode_char(tokens, &word, c, at, next);
        if (!added)
            return false;
    }
    return close_word(tokens, &word);
}

/* Reads runs until one is not a short ASCII word, and returns that one's edge. */
static size_t read_short_ascii_runs(MlcTokens *tokens, size_t edge)
{
    const uint8_t *text = tokens->spellings.items;
    const uint32_t *edges = tokens->edges.items;
    size_t edge_count = tokens->edges.count;
    MlcToken *token = tokens->list.items + tokens->list.count;
    for (; edge < edge_count; edge += 2) {
        uint32_t start = edges[edge];
        uint32_t end = edges[edge + 1] + suffix_length(text + edges[edge + 1]);
        if (end - start > MLC_SHORT_WORD)
            break;
        MlcShortWord word = mlc_load_short_word(text + start, end - start);
        if (!mlc_is_ascii_word(word))
            break;
        *token++ = (MlcToken){mlc_hash_short_word(word), start, end, start,
                              (uint16_t)(end - start),   false, 0};
    }
    tokens->list.count = (size_t)(token - tokens->list.items);
    return edge;
}

static bool read_all_words(MlcTokens *tokens, MlcText text)
{
    MlcArena *arena = tokens->arena;
    tokens->list.count = 0;
    if (text.length == 0)
        return true;
    size_t padded = mlc_round_up(text.length + MLC_SHORT_WORD, MLC_EDGE_BLOCK);
    if (!MLC_RESERVE(arena, &tokens->spellings, padded) ||
        !MLC_RESERVE(arena, &tokens->edges, padded))
        return false;
    memset(tokens->spellings.items + text.length, 0, padded - text.length);
    memcpy(tokens->spellings.items, text.bytes, text.length);
    tokens->spellings.count = padded;

    uint32_t *edges = tokens->edges.items;
    size_t edge_count =
        MLC_PICK_KERNEL(arena->ctx, mlc_find_word_edges_avx2,
                        mlc_find_word_edges_portable)(tokens->spellings.items, padded, edges);
    tokens->edges.count = edge_count;
    for (size_t edge = 0; edge < edge_count; edge += 2) {
        if (!MLC_RESERVE(arena, &tokens->list, tokens->list.count + (edge_count - edge) / 2))
            return false;
        edge = read_short_ascii_runs(tokens, edge);
        if (edge < edge_count && !read_long_or_unicode_run(tokens, edges[edge], edges[edge + 1]))
            return false;
    }
    return true;
}

bool mlc_read_words(MlcTokens *tokens, MlcText text)
{
    bool has_fields = mlc_has_fields(text);
    tokens->fields.count = tokens->field_hash = 0;
    return read_all_words(tokens, has_fields ? mlc_field_lines(text) : text) &&
           (!has_fields || mlc_keep_field_tokens(tokens, text));
}
