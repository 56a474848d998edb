/*
 * The vocabulary is a vocab.txt of the commonest words. Any other word is read as unknown, as are
 * those that occur once, from which a network learns what to make of that token.
 */
#include "text/fresh_subwords.h"

#include <utf8proc.h>

#include "base/hash.h"
#include "base/order.h"
#include "text/words.h"

#define SPECIAL_TOKENS "[UNK]\n[CLS]\n[SEP]\n"
#define CONTINUES "##"

/* What a word of a name counts for. */
#define NAME_WEIGHT ((uint64_t)1 << 32)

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

static bool count_word(Census *census, MlcText spelling, bool unspaced, uint64_t weight)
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
    census->counts.items[id].minor -= weight;
    return true;
}

static bool take_census(Census *census, const MlcText *texts, size_t count, size_t max_tokens,
                        uint64_t weight)
{
    MlcTokens tokens = {.arena = census->arena};
    for (size_t text = 0; text < count; text++) {
        if (!mlc_poll(census->arena->run) || !mlc_read_words(&tokens, texts[text]))
            return false;
        for (size_t i = 0; i < MLC_MIN(tokens.list.count, max_tokens); i++) {
            const MlcToken *word = &tokens.list.items[i];
            if (!count_word(census, mlc_spelling(&tokens, word), word->unspaced, weight))
                return false;
        }
    }
    return true;
}

static bool list_marks(MlcArena *arena, const char *marks, MlcBytes *file)
{
    bool listed = mlc_append_text(arena, file, mlc_text(SPECIAL_TOKENS));
    for (; listed && marks && *marks; marks++)
        listed = MLC_PUSH(arena, file, (uint8_t)*marks) && MLC_PUSH(arena, file, '\n');
    return listed;
}

/* The tokenizer takes a run of kana or Thai for one word, so those characters can continue one. */
static bool list_words(const Census *census, const MlcFreshVocabulary *vocabulary, MlcBytes *file)
{
    MlcArena *arena = census->arena;
    bool listed = true;
    for (size_t i = 0; listed && i < MLC_MIN(census->counts.count, vocabulary->most_words); i++) {
        const Word *word = &census->words.items[census->counts.items[i].payload];
        if (~census->counts.items[i].minor < 2)
            break;
        if (vocabulary->marks && word->spelling.length == 1 &&
            strchr(vocabulary->marks, word->spelling.bytes[0]))
            continue;
        for (int form = 0; listed && form <= word->unspaced; form++)
            listed = mlc_poll_at(arena->run, i) &&
                     mlc_append_text(arena, file, mlc_text(form ? CONTINUES : "")) &&
                     mlc_append_text(arena, file, word->spelling) && MLC_PUSH(arena, file, '\n');
    }
    return listed;
}

bool mlc_make_fresh_subwords(MlcArena *arena, const MlcFreshVocabulary *vocabulary,
                             MlcImageReader *image, MlcSubwords *subwords)
{
    MLC_SCRATCH(scratch, arena->run);
    Census census = {.arena = &scratch};
    MlcBytes words = {0};
    if (!take_census(&census, vocabulary->texts, vocabulary->text_count, vocabulary->max_tokens,
                     1) ||
        !take_census(&census, vocabulary->names, vocabulary->name_count, SIZE_MAX, NAME_WEIGHT) ||
        !mlc_sort_items(arena->run, census.counts.items, census.counts.count) ||
        !list_marks(&scratch, vocabulary->marks, &words) ||
        !list_words(&census, vocabulary, &words))
        return false;
    MlcMemoryFile file = {"vocab.txt", {(const char *)words.items, words.count}};
    MlcImageWriter writer = {.arena = &scratch};
    return mlc_compile_subwords(&writer, &(MlcFolder){"the rows", &file, 1}) &&
           mlc_reopen_image(&writer, arena, image) && mlc_open_subwords(image, subwords);
}
