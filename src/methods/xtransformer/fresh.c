/*
 * The vocabulary is a vocab.txt of the commonest words. Any other word is read as unknown, as are
 * those that occur once, from which the encoder learns what to make of that token.
 */
#include "methods/xtransformer/fresh.h"

#include <utf8proc.h>

#include "text/words.h"

#define SPECIAL_TOKENS "[UNK]\n[CLS]\n[SEP]\n"
#define CONTINUES "##"
#define WIDTH_STEP 32

typedef struct Word {
    MlcText spelling;
    bool unspaced;
} Word;

typedef struct Census {
    MlcArena *arena;
    MlcKeyTable seen;
    MLC_VECTOR(Word) words;
    MLC_VECTOR(MlcSortItem) counts; /* the complement of its count, and its place in words */
    MlcPool pool;
} Census;

/* As BERT's normaliser does. The word is decomposed already. Returns the new length. */
static size_t strip_accents(MlcText word, char *stripped)
{
    size_t length = 0;
    for (size_t at = 0, bytes; at < word.length; at += bytes) {
        int32_t c;
        utf8proc_ssize_t read = utf8proc_iterate((const uint8_t *)word.bytes + at,
                                                 (utf8proc_ssize_t)(word.length - at), &c);
        bytes = read > 0 ? (size_t)read : 1;
        if (read > 0 && utf8proc_category(c) != UTF8PROC_CATEGORY_MN) {
            memcpy(stripped + length, word.bytes + at, bytes);
            length += bytes;
        }
    }
    return length;
}

static bool count_word(Census *census, MlcText spelling, bool unspaced)
{
    char stripped[MLC_MAX_WORD_CHARS * 5];
    spelling.length = MLC_MIN(spelling.length, sizeof(stripped));
    size_t length = strip_accents(spelling, stripped);
    if (length == 0)
        return true;
    if (!mlc_key_table_reserve(census->arena, &census->seen, 1))
        return false;
    uint32_t id =
        mlc_key_table_add(&census->seen, mlc_hash_bytes(stripped, length))->id_plus_one - 1;
    if (id == census->words.count) {
        char *kept = mlc_pool_take(census->arena, &census->pool, length);
        if (!kept ||
            !MLC_PUSH(census->arena, &census->words,
                      (Word){{memcpy(kept, stripped, length), length}, unspaced}) ||
            !MLC_PUSH(census->arena, &census->counts, (MlcSortItem){UINT64_MAX, 0, id}))
            return false;
    }
    census->counts.items[id].minor--;
    return true;
}

static bool take_census(Census *census, const MlcDataset *data, size_t max_tokens)
{
    MlcTokens tokens = {.arena = census->arena};
    for (uint32_t row = 0; row < data->row_count; row++) {
        if (!mlc_poll(census->arena->run) || !mlc_read_words(&tokens, data->texts[row]))
            return false;
        for (size_t i = 0; i < MLC_MIN(tokens.list.count, max_tokens); i++) {
            const MlcToken *word = &tokens.list.items[i];
            if (!count_word(census, mlc_spelling(&tokens, word), word->unspaced))
                return false;
        }
    }
    return mlc_sort_items(census->arena->run, census->counts.items, census->counts.count);
}

/* The tokenizer takes a run of kana or Thai for one word, so those characters can continue one. */
static bool list_words(const Census *census, size_t most, MlcBytes *file)
{
    MlcArena *arena = census->arena;
    bool listed = mlc_append_text(arena, file, mlc_text(SPECIAL_TOKENS));
    for (size_t i = 0; listed && i < MLC_MIN(census->counts.count, most); i++) {
        const Word *word = &census->words.items[census->counts.items[i].payload];
        if (~census->counts.items[i].minor < 2)
            break;
        for (int form = 0; listed && form <= word->unspaced; form++)
            listed = mlc_poll_at(arena->run, i) &&
                     mlc_append_text(arena, file, mlc_text(form ? CONTINUES : "")) &&
                     mlc_append_text(arena, file, word->spelling) && MLC_PUSH(arena, file, '\n');
    }
    return listed;
}

bool mlc_make_fresh_matcher(MlcArena *arena, const MlcDataset *data, const MlcXtOptions *options,
                            MlcImageReader *tokenizer, MlcXtMatcher *matcher)
{
    MLC_SCRATCH(scratch, arena->run);
    Census census = {.arena = &scratch};
    MlcBytes words = {0};
    if (!take_census(&census, data, (size_t)options->max_tokens) ||
        !list_words(&census, (size_t)options->vocabulary_size, &words))
        return false;
    MlcMemoryFile file = {"vocab.txt", {(const char *)words.items, words.count}};
    MlcImageWriter writer = {.arena = &scratch};
    if (!mlc_compile_subwords(&writer, &(MlcFolder){"the rows", &file, 1}) ||
        !mlc_reopen_image(&writer, arena, tokenizer) ||
        !mlc_open_subwords(tokenizer, &matcher->subwords))
        return false;
    MlcEncoderShape shape = mlc_fresh_shape(
        matcher->subwords.size, (uint32_t)options->max_tokens,
        (uint32_t)mlc_round_up((size_t)options->width, WIDTH_STEP), (uint32_t)options->layers);
    return mlc_declare_encoder(arena, shape, &matcher->encoder);
}
