/*
 * Takes a text through a tokenizer's stages: added tokens are split out, what lies between them is
 * normalised, split again, and divided into words, and each word is cut into subwords.
 *
 * Only a window at the text's start is read. What follows could change the window's last words,
 * so those are left out. If too few tokens remain, a larger window is read afresh.
 */
#include "text/subword/subwords.h"

#include "text/subword/normaliser.h"
#include "text/subword/pre_tokenizer.h"
#include "text/subword/subword_models.h"
#include "text/fields.h"

#define WINDOW_BYTES_A_TOKEN 8
#define WINDOW_SLACK 128
#define WINDOW_GROWTH 4
/* How far a pattern, a contraction or a broken character reaches, beyond any added token. */
#define LOOK_AHEAD (MLC_MAX_PATTERN_CHARS + 4)

struct MlcSubwordBuffers {
    MlcBytes prompted;
    MlcCharBuffer raw, marked;
    MlcNormalBuffers normal;
    MlcModelBuffers model;
};

typedef struct Reading {
    const MlcSubwords *subwords;
    const MlcSubwordRules *rules;
    MlcContext *ctx;
    MlcTokens *tokens;
    MlcSubwordBuffers *buffers;
    size_t wanted; /* tokens */
    size_t steps;
} Reading;

static bool is_full(const Reading *reading)
{
    return reading->tokens->list.count >= reading->wanted;
}

/* Makes *chars start with the marker: in place of a space, or in front if the rules say so. */
static bool mark(Reading *reading, MlcChars *chars)
{
    const MlcSubwordRules *rules = reading->rules;
    MlcChar first = chars->items[0];
    bool replaces = first.code == ' ';
    bool adds =
        rules->marking == MLC_MARK_ALWAYS || (rules->marking == MLC_MARK_FIRST && first.start == 0);
    if (first.code == rules->marker || !(replaces || adds))
        return true;
    MlcCharBuffer *marked = &reading->buffers->marked;
    size_t kept = chars->count - replaces;
    if (!MLC_RESERVE(reading->tokens->arena, marked, kept + 1))
        return false;
    marked->items[0] = (MlcChar){rules->marker, first.start, replaces ? first.end : first.start};
    memcpy(marked->items + 1, chars->items + replaces, kept * sizeof(MlcChar));
    *chars = (MlcChars){marked->items, kept + 1};
    return true;
}

/* Leaves out any word that reaches into the last unsure characters. */
static bool read_words(Reading *reading, MlcChars chars, size_t unsure)
{
    uint32_t splitter = reading->rules->splitter;
    bool marks_words = splitter == MLC_SPLIT_MARKERS || splitter == MLC_SPLIT_SPACES_AND_MARKERS;
    if (splitter == MLC_SPLIT_BYTE_LEVEL && chars.count > 0 && !mark(reading, &chars))
        return false;
    for (MlcCharRange range = {0}; !is_full(reading);) {
        range = mlc_next_word(reading->rules, chars, range.end);
        if (range.start == range.end || range.end + unsure > chars.count)
            break;
        MlcChars word = mlc_chars_between(chars, range.start, range.end);
        if (!mlc_poll_at(reading->ctx, reading->steps++) ||
            (marks_words && !mark(reading, &word)) ||
            !mlc_cut_word(reading->subwords, word, &reading->buffers->model, reading->tokens))
            return false;
    }
    return true;
}

static bool find_added(Reading *reading, MlcTrieRoot root, MlcChars chars, MlcCharRange starts,
                       MlcAddedMatch *match)
{
    return !is_full(reading) &&
           mlc_find_added_token(reading->ctx, reading->subwords, root, chars, starts, match);
}

static bool push_added(Reading *reading, MlcChars chars, const MlcAddedMatch *match)
{
    return mlc_poll_at(reading->ctx, reading->steps++) &&
           mlc_push_subword(reading->tokens, match->id,
                            mlc_chars_between(chars, match->token.start, match->token.end));
}

/*
 * How many of the last characters the rest of the text could still affect. White space and marks
 * do not count towards the distance, since a run of any length may be stripped or reordered.
 */
static size_t count_unsure(const MlcSubwordRules *rules, MlcChars chars)
{
    size_t at = chars.count;
    for (size_t solid = 0; at > 0 && solid < rules->longest_added + LOOK_AHEAD;) {
        uint32_t code = chars.items[--at].code;
        solid += !mlc_is_space(code) && !mlc_is_mark(code) && code != rules->marker;
    }
    return chars.count - at;
}

/* A segment with no raw added token in it. An open one goes on past the window. */
static bool read_segment(Reading *reading, MlcChars chars, bool is_open)
{
    if (!mlc_normalise_chars(reading->tokens->arena, reading->rules, &reading->subwords->charmap,
                             &reading->buffers->normal, &chars))
        return false;
    size_t unsure = is_open ? count_unsure(reading->rules, chars) : 0;
    if (unsure == chars.count)
        return true;
    /* The first unsure character is known well enough, and may strip the spaces before it. */
    MlcCharRange starts = {0, chars.count - unsure + is_open};
    for (MlcAddedMatch match; find_added(reading, MLC_ROOT_ADDED_NORMALISED, chars, starts, &match);
         starts.start = match.taken.end) {
        if (!read_words(reading, mlc_chars_between(chars, starts.start, match.taken.start), 0) ||
            !push_added(reading, chars, &match))
            return false;
    }
    return read_words(reading, mlc_chars_between(chars, starts.start, chars.count), unsure);
}

static bool read_window(Reading *reading, MlcText window, bool is_open)
{
    MlcChars chars;
    if (!mlc_decode_chars(reading->tokens->arena, window, &reading->buffers->raw, &chars))
        return false;
    size_t unsure = is_open ? MLC_MIN(chars.count, reading->rules->longest_added + LOOK_AHEAD) : 0;
    MlcCharRange starts = {0, chars.count - unsure};
    for (MlcAddedMatch match; find_added(reading, MLC_ROOT_ADDED_RAW, chars, starts, &match);
         starts.start = match.taken.end) {
        if (!read_segment(reading, mlc_chars_between(chars, starts.start, match.taken.start),
                          false) ||
            !push_added(reading, chars, &match))
            return false;
    }
    return is_full(reading) || starts.start >= starts.end ||
           read_segment(reading, mlc_chars_between(chars, starts.start, starts.end), is_open);
}

/* The prompt is joined to the text before tokenizing, since a token may span the two. */
static bool read_prompted(Reading *reading, MlcText prompt, MlcText window, bool is_open)
{
    if (prompt.length == 0)
        return read_window(reading, window, is_open);
    MlcTokens *tokens = reading->tokens;
    MlcBytes *joined = &reading->buffers->prompted;
    size_t first = tokens->list.count;
    joined->count = 0;
    if (!mlc_append_text(tokens->arena, joined, prompt) ||
        !mlc_append_text(tokens->arena, joined, window) ||
        !read_window(reading, (MlcText){(const char *)joined->items, joined->count}, is_open))
        return false;
    for (size_t i = first; i < tokens->list.count; i++) {
        MlcToken *token = &tokens->list.items[i];
        token->start -= MLC_MIN(token->start, (uint32_t)prompt.length);
        token->end -= MLC_MIN(token->end, (uint32_t)prompt.length);
    }
    return true;
}

static bool append_text(const MlcSubwords *subwords, MlcText prompt, MlcText text,
                        size_t max_tokens, MlcTokens *tokens)
{
    if (!tokens->subword_buffers)
        tokens->subword_buffers = MLC_NEW(tokens->arena, MlcSubwordBuffers, 1);
    if (!tokens->subword_buffers)
        return false;
    size_t first = tokens->list.count;
    Reading reading = {
        .subwords = subwords,
        .rules = subwords->rules,
        .ctx = tokens->arena->ctx,
        .tokens = tokens,
        .buffers = tokens->subword_buffers,
        .wanted = first + max_tokens,
    };
    size_t bytes = max_tokens * WINDOW_BYTES_A_TOKEN + WINDOW_SLACK;
    for (bool is_open = true; is_open && !is_full(&reading); bytes *= WINDOW_GROWTH) {
        is_open = bytes < text.length;
        tokens->list.count = first;
        /* The poll also tells a search for added tokens that was cancelled from one that ended. */
        if (!read_prompted(&reading, prompt, (MlcText){text.bytes, MLC_MIN(bytes, text.length)},
                           is_open) ||
            !mlc_poll(reading.ctx))
            return false;
    }
    tokens->list.count = MLC_MIN(tokens->list.count, reading.wanted);
    return true;
}

static bool append_template(const MlcSubwordRules *rules, uint32_t from, uint32_t to,
                            MlcTokens *tokens)
{
    uint32_t place = tokens->list.count ? tokens->list.items[tokens->list.count - 1].end : 0;
    for (uint32_t i = from; i < to; i++) {
        MlcToken token = {.id = rules->template[i], .start = place, .end = place};
        if (!MLC_PUSH(tokens->arena, &tokens->list, token))
            return false;
    }
    return true;
}

static bool spell_tokens(const MlcSubwords *subwords, MlcTokens *tokens)
{
    MlcBytes *spellings = &tokens->spellings;
    spellings->count = 0;
    for (size_t i = 0; i < tokens->list.count; i++) {
        MlcToken *token = &tokens->list.items[i];
        MlcText spelling = mlc_subword_spelling(subwords, (uint32_t)token->id);
        if (!MLC_RESERVE(tokens->arena, spellings, spellings->count + spelling.length))
            return false;
        memcpy(spellings->items + spellings->count, spelling.bytes, spelling.length);
        token->spelling = (uint32_t)spellings->count;
        token->spelling_length = (uint16_t)spelling.length;
        spellings->count += spelling.length;
    }
    return true;
}

bool mlc_read_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                       MlcTokens *tokens)
{
    const MlcSubwordRules *rules = subwords->rules;
    tokens->list.count = 0;
    uint32_t room = max_tokens - MLC_MIN(max_tokens, rules->template_count);
    if (!append_template(rules, 0, rules->text_place, tokens) ||
        !append_text(subwords, subwords->prompt, mlc_field_prose(text), room, tokens) ||
        !append_template(rules, rules->text_place, rules->template_count, tokens))
        return false;
    return spell_tokens(subwords, tokens);
}

bool mlc_read_bare_subwords(const MlcSubwords *subwords, MlcText text, uint32_t max_tokens,
                            MlcTokens *tokens)
{
    tokens->list.count = 0;
    return append_text(subwords, (MlcText){0}, text, max_tokens, tokens) &&
           spell_tokens(subwords, tokens);
}
