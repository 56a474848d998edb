/*
 * The vocabulary is a vocab.txt of the commonest words, as BERT's rules find them. Any
 * other is read as unknown, as are those that occur once, from which a network learns what to make
 * of that token.
 */
#include "text/subword/wordpiece_trainer.h"

#include "base/hash.h"
#include "base/order.h"
#include "text/subword/normaliser.h"
#include "text/subword/pre_tokenizer.h"
#include "text/subword/tokenizer_json.h"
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
    MlcSubwords blank; /* a tokenizer with the final one's rules, but no words */
    MlcCharBuffer raw;
    MlcNormalBuffers normal;
    MlcBytes spelling;

    MlcKeyTable seen;
    MLC_VECTOR(Word) words;
    MLC_VECTOR(MlcSortItem) counts; /* the complement of its count, and its place in words */
    MlcPool pool;
} Census;

static bool spell(Census *census, MlcChars chars, bool continues, MlcText *spelling)
{
    MlcBytes *bytes = &census->spelling;
    bytes->count = 0;
    if (!mlc_append_text(census->arena, bytes, mlc_text(continues ? CONTINUES : "")) ||
        !MLC_RESERVE(census->arena, bytes, bytes->count + 4 * chars.count))
        return false;
    for (size_t i = 0; i < chars.count; i++)
        bytes->count += mlc_encode_char(chars.items[i].code, bytes->items + bytes->count);
    *spelling = (MlcText){(const char *)bytes->items, bytes->count};
    return true;
}

static bool count_piece(Census *census, Word piece, uint64_t weight)
{
    if (!mlc_key_table_reserve(census->arena, &census->seen, 1))
        return false;
    MlcText spelling = piece.spelling;
    uint64_t key = mlc_hash_bytes(spelling.bytes, spelling.length);
    uint32_t id = mlc_key_table_add(&census->seen, key)->id_plus_one - 1;
    if (id == census->words.count) {
        char *kept = mlc_pool_take(census->arena, &census->pool, spelling.length);
        if (!kept)
            return false;
        piece.spelling.bytes = memcpy(kept, spelling.bytes, spelling.length);
        if (!MLC_PUSH(census->arena, &census->words, piece) ||
            !MLC_PUSH(census->arena, &census->counts, (MlcSortItem){UINT64_MAX, 0, id}))
            return false;
    }
    census->counts.items[id].minor -= weight;
    return true;
}

/* The pieces of a word are each character that stands alone, and the runs between those. */
static bool count_word(Census *census, MlcChars word, uint64_t weight, size_t *pieces)
{
    for (size_t from = 0, to; from < word.count; from = to, ++*pieces) {
        Word piece = {.unspaced = mlc_stands_alone(word.items[from].code)};
        for (to = from + 1; to < word.count && !piece.unspaced; to++) {
            if (mlc_stands_alone(word.items[to].code))
                break;
        }
        if (!spell(census, mlc_chars_between(word, from, to), from > 0 && !piece.unspaced,
                   &piece.spelling) ||
            !count_piece(census, piece, weight))
            return false;
    }
    return true;
}

static bool count_text(Census *census, MlcText text, size_t max_tokens, uint64_t weight)
{
    const MlcSubwords *blank = &census->blank;
    MlcChars chars;
    if (!mlc_decode_chars(census->arena, text, &census->raw, &chars) ||
        !mlc_normalise_chars(census->arena, blank->rules, &blank->charmap, &census->normal, &chars))
        return false;
    MlcCharRange range = mlc_next_word(blank->rules, chars, 0);
    for (size_t pieces = 0; pieces < max_tokens && range.start < range.end;
         range = mlc_next_word(blank->rules, chars, range.end)) {
        MlcChars word = mlc_chars_between(chars, range.start, range.end);
        if (word.count <= MLC_WORDPIECE_WORD_CHARS && !mlc_is_punctuation(word.items[0].code) &&
            !count_word(census, word, weight, &pieces))
            return false;
    }
    return true;
}

static bool take_census(Census *census, const MlcText *texts, size_t count, size_t max_tokens,
                        uint64_t weight)
{
    bool counted = true;
    for (size_t i = 0; counted && i < count; i++)
        counted = mlc_poll(census->arena->ctx) && count_text(census, texts[i], max_tokens, weight);
    return counted;
}

static bool list_marks(MlcArena *arena, const char *marks, MlcBytes *file)
{
    bool listed = mlc_append_text(arena, file, mlc_text(SPECIAL_TOKENS));
    for (; listed && marks && *marks; marks++)
        listed = MLC_PUSH(arena, file, (uint8_t)*marks) && MLC_PUSH(arena, file, '\n');
    return listed;
}

/* The tokenizer takes a run of kana or Thai for one word, so those characters can continue one. */
static bool list_words(const Census *census, const MlcWordpieceCorpus *vocabulary, MlcBytes *file)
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
            listed = mlc_poll_at(arena->ctx, i) &&
                     mlc_append_text(arena, file, mlc_text(form ? CONTINUES : "")) &&
                     mlc_append_text(arena, file, word->spelling) && MLC_PUSH(arena, file, '\n');
    }
    return listed;
}

static bool compile(MlcArena *arena, MlcText words, MlcImageReader *image, MlcSubwords *subwords)
{
    MLC_SCRATCH(scratch, arena->ctx);
    MlcImageWriter writer = {.arena = &scratch};
    return mlc_compile_word_list(&writer, words) && mlc_reopen_image(&writer, arena, image) &&
           mlc_open_subwords(image, subwords);
}

bool mlc_train_wordpiece(MlcArena *arena, const MlcWordpieceCorpus *vocabulary,
                         MlcImageReader *image, MlcSubwords *subwords)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Census census = {.arena = &scratch};
    MlcBytes words = {0};
    return compile(&scratch, mlc_text(SPECIAL_TOKENS), image, &census.blank) &&
           take_census(&census, vocabulary->texts, vocabulary->text_count, vocabulary->max_tokens,
                       1) &&
           take_census(&census, vocabulary->names, vocabulary->name_count, SIZE_MAX, NAME_WEIGHT) &&
           mlc_sort_items(arena->ctx, census.counts.items, census.counts.count) &&
           list_marks(&scratch, vocabulary->marks, &words) &&
           list_words(&census, vocabulary, &words) &&
           compile(arena, (MlcText){(const char *)words.items, words.count}, image, subwords);
}
