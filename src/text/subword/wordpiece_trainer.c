/*
 * The vocabulary is a vocab.txt of the commonest words, as BERT's rules find them. Any other word
 * is read as [UNK]. So are those that occur once, which gives the model examples of that token.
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

typedef struct Counter {
    MlcArena *arena;
    MlcSubwords blank; /* a tokenizer with the final one's rules, but no words */
    MlcCharBuffer raw;
    MlcNormalBuffers normal;
    MlcBytes spelling;

    MlcKeyTable seen;
    MLC_VECTOR(Word) words;
    MLC_VECTOR(MlcSortItem) counts; /* the complement of its count, and its place in words */
    MlcPool pool;
} Counter;

static bool spell(Counter *counter, MlcChars chars, bool continues, MlcText *spelling)
{
    MlcBytes *bytes = &counter->spelling;
    bytes->count = 0;
    if (!mlc_append_text(counter->arena, bytes, mlc_text(continues ? CONTINUES : "")) ||
        !MLC_RESERVE(counter->arena, bytes, bytes->count + 4 * chars.count))
        return false;
    for (size_t i = 0; i < chars.count; i++)
        bytes->count += mlc_encode_char(chars.items[i].code, bytes->items + bytes->count);
    *spelling = (MlcText){(const char *)bytes->items, bytes->count};
    return true;
}

static bool count_piece(Counter *counter, Word piece, uint64_t weight)
{
    if (!mlc_key_table_reserve(counter->arena, &counter->seen, 1))
        return false;
    MlcText spelling = piece.spelling;
    uint64_t key = mlc_hash_bytes(spelling.bytes, spelling.length);
    uint32_t id = mlc_key_table_add(&counter->seen, key)->id_plus_one - 1;
    if (id == counter->words.count) {
        char *kept = mlc_pool_take(counter->arena, &counter->pool, spelling.length);
        if (!kept)
            return false;
        piece.spelling.bytes = memcpy(kept, spelling.bytes, spelling.length);
        if (!MLC_PUSH(counter->arena, &counter->words, piece) ||
            !MLC_PUSH(counter->arena, &counter->counts, (MlcSortItem){UINT64_MAX, 0, id}))
            return false;
    }
    counter->counts.items[id].minor -= weight;
    return true;
}

/* The pieces of a word are each character that stands alone, and the runs between those. */
static bool count_word(Counter *counter, MlcChars word, uint64_t weight, size_t *pieces)
{
    for (size_t from = 0, to; from < word.count; from = to, ++*pieces) {
        Word piece = {.unspaced = mlc_stands_alone(word.items[from].code)};
        for (to = from + 1; to < word.count && !piece.unspaced; to++) {
            if (mlc_stands_alone(word.items[to].code))
                break;
        }
        if (!spell(counter, mlc_chars_between(word, from, to), from > 0 && !piece.unspaced,
                   &piece.spelling) ||
            !count_piece(counter, piece, weight))
            return false;
    }
    return true;
}

static bool count_text(Counter *counter, MlcText text, size_t max_tokens, uint64_t weight)
{
    const MlcSubwords *blank = &counter->blank;
    MlcChars chars;
    if (!mlc_decode_chars(counter->arena, text, &counter->raw, &chars) ||
        !mlc_normalise_chars(counter->arena, blank->rules, &blank->charmap, &counter->normal,
                             &chars))
        return false;
    MlcCharRange range = mlc_next_word(blank->rules, chars, 0);
    for (size_t pieces = 0; pieces < max_tokens && range.start < range.end;
         range = mlc_next_word(blank->rules, chars, range.end)) {
        MlcChars word = mlc_chars_between(chars, range.start, range.end);
        if (word.count <= MLC_WORDPIECE_WORD_CHARS && !mlc_is_punctuation(word.items[0].code) &&
            !count_word(counter, word, weight, &pieces))
            return false;
    }
    return true;
}

static bool count_texts(Counter *counter, const MlcText *texts, size_t count, size_t max_tokens,
                        uint64_t weight)
{
    bool counted = true;
    for (size_t i = 0; counted && i < count; i++)
        counted =
            mlc_poll(counter->arena->ctx) && count_text(counter, texts[i], max_tokens, weight);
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
static bool list_words(const Counter *counter, const MlcWordpieceCorpus *corpus, MlcBytes *file)
{
    MlcArena *arena = counter->arena;
    bool listed = true;
    for (size_t i = 0; listed && i < MLC_MIN(counter->counts.count, corpus->most_words); i++) {
        const Word *word = &counter->words.items[counter->counts.items[i].payload];
        if (~counter->counts.items[i].minor < 2)
            break;
        if (corpus->marks && word->spelling.length == 1 &&
            strchr(corpus->marks, word->spelling.bytes[0]))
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

bool mlc_train_wordpiece(MlcArena *arena, const MlcWordpieceCorpus *corpus, MlcImageReader *image,
                         MlcSubwords *subwords)
{
    MLC_SCRATCH(scratch, arena->ctx);
    Counter counter = {.arena = &scratch};
    MlcBytes words = {0};
    if (!compile(&scratch, mlc_text(SPECIAL_TOKENS), image, &counter.blank))
        return false;
    if (!count_texts(&counter, corpus->texts, corpus->text_count, corpus->max_tokens, 1) ||
        !count_texts(&counter, corpus->names, corpus->name_count, SIZE_MAX, NAME_WEIGHT))
        return false;
    if (!mlc_sort_items(arena->ctx, counter.counts.items, counter.counts.count))
        return false;
    if (!list_marks(&scratch, corpus->marks, &words) || !list_words(&counter, corpus, &words))
        return false;
    return compile(arena, (MlcText){(const char *)words.items, words.count}, image, subwords);
}
