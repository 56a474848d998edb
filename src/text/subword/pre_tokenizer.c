#include "text/subword/pre_tokenizer.h"

static bool is_whole_word(MlcChars chars, MlcCharRange range)
{
    return (range.start == 0 || !mlc_is_word_char(chars.items[range.start - 1].code)) &&
           (range.end == chars.count || !mlc_is_word_char(chars.items[range.end].code));
}

static size_t skip_spaces(MlcChars chars, size_t at)
{
    while (at < chars.count && mlc_is_space(chars.items[at].code))
        at++;
    return at;
}

bool mlc_find_added_token(MlcContext *ctx, const MlcSubwords *subwords, MlcTrieRoot root,
                          MlcChars chars, MlcCharRange starts, MlcAddedMatch *match)
{
    size_t walks = 0;
    for (size_t at = starts.start; at < starts.end; at++) {
        if (!subwords->rules->starts_added[chars.items[at].code & 255])
            continue;
        if (!mlc_poll_at(ctx, walks++))
            return false;
        uint32_t id;
        size_t length =
            mlc_longest_subword(subwords, root, mlc_chars_between(chars, at, chars.count), &id);
        if (length == 0)
            continue;
        MlcCharRange token = {at, at + length}, taken = token;
        uint16_t flags = subwords->entries[id].flags;
        if (flags & MLC_SUBWORD_WHOLE_WORD && !is_whole_word(chars, token)) {
            at = token.end - 1;
            continue;
        }
        while (flags & MLC_SUBWORD_STRIPS_LEFT && taken.start > starts.start &&
               mlc_is_space(chars.items[taken.start - 1].code))
            taken.start--;
        if (flags & MLC_SUBWORD_STRIPS_RIGHT)
            taken.end = skip_spaces(chars, taken.end);
        *match = (MlcAddedMatch){id, token, taken};
        return true;
    }
    return false;
}

static MlcCharRange next_bert_word(MlcChars chars, size_t from)
{
    size_t start = skip_spaces(chars, from), end = start;
    while (end < chars.count && !mlc_is_space(chars.items[end].code) &&
           !mlc_is_punctuation(chars.items[end].code))
        end++;
    return (MlcCharRange){start, end + (end == start && end < chars.count)};
}

static MlcCharRange next_spaced_word(const MlcSubwordRules *rules, MlcChars chars, size_t from)
{
    bool drops_spaces = rules->splitter != MLC_SPLIT_MARKERS;
    uint32_t marker = rules->splitter == MLC_SPLIT_SPACES ? ' ' : rules->marker;
    size_t start = drops_spaces ? skip_spaces(chars, from) : from;
    size_t end = MLC_MIN(start + 1, chars.count);
    for (; end < chars.count; end++) {
        uint32_t code = chars.items[end].code;
        if (code == marker || (drops_spaces ? mlc_is_space(code) : code == ' '))
            break;
    }
    return (MlcCharRange){start, end};
}

typedef enum CharClass {
    LETTER,
    NUMBER,
    SPACE,
    OTHER
} CharClass;

static CharClass class_of(MlcChar c)
{
    if (mlc_is_letter(c.code))
        return LETTER;
    if (mlc_is_space(c.code))
        return SPACE;
    return mlc_is_number(c.code) ? NUMBER : OTHER;
}

/* The length of the "'s", "'t", "'m", "'d", "'re", "'ve" or "'ll" at from, or 0. */
static size_t contraction_length(MlcChars chars, size_t from)
{
    if (chars.items[from].code != '\'' || from + 1 == chars.count)
        return 0;
    uint32_t first = chars.items[from + 1].code;
    uint32_t second = from + 2 < chars.count ? chars.items[from + 2].code : 0;
    if (first == 's' || first == 't' || first == 'm' || first == 'd')
        return 2;
    return ((first == 'r' || first == 'v') && second == 'e') || (first == 'l' && second == 'l') ? 3
                                                                                                : 0;
}

/* GPT-2's pattern: a contraction, or a run of one class, which may follow one space. */
static MlcCharRange next_byte_level_word(MlcChars chars, size_t from)
{
    if (from == chars.count)
        return (MlcCharRange){from, from};
    size_t end = from + contraction_length(chars, from);
    if (end > from)
        return (MlcCharRange){from, end};
    end += chars.items[from].code == ' ' && from + 1 < chars.count;
    CharClass class = class_of(chars.items[end]);
    while (end < chars.count && class_of(chars.items[end]) == class)
        end++;
    /* A run of white space leaves its last character for the word that follows. */
    return (MlcCharRange){from, end - (class == SPACE && end < chars.count && end - from > 1)};
}

MlcCharRange mlc_next_word(const MlcSubwordRules *rules, MlcChars chars, size_t from)
{
    if (rules->splitter == MLC_SPLIT_BERT)
        return next_bert_word(chars, from);
    if (rules->splitter == MLC_SPLIT_BYTE_LEVEL)
        return next_byte_level_word(chars, from);
    return next_spaced_word(rules, chars, from);
}
