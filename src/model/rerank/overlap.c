#include "model/rerank/overlap.h"

#include "base/bits.h"
#include "base/key_table.h"
#include "base/unicode.h"
#include "model/label_words.h"
#include "text/fields.h"
#include "text/names.h"
#include "text/words.h"

/* From this many rows on, the idf and held-out rows know the common words. */
#define ENOUGH_ROWS 50

/* Only this many of a text's first words count. */
#define MOST_WORDS MLC_SEARCHED_WORDS

/* A fuller filter errs towards overlap, which leaves the scores as they were. */
#define BYTES_PER_BLOCK 8
#define FEWEST_BLOCKS 64
#define MOST_BLOCKS (1 << 20)

/* A word matches by its start, as an inflected one does, or by its end, as a compound does. */
#define STEM_CHARS 4
#define ENDING_CHARS 5

/* A name or row of up to this many words overlaps fully with any text that holds it. */
#define PHRASE_WORDS 3

/* One character of a script without spaces weighs as a word of this length. */
#define UNSPACED_CHARS 4

/* What is left of the weight of a word that several labels have. */
#define COMMON_WEIGHT 0.33F

/* A word counts this many times for a label that has it in two texts. */
#define REPEATED_WEIGHT 2.0F

/* A text weighs no more than one long word, so such a word is enough in a text of any length. */
#define FULL_WEIGHT 40.0F

/* Between these fractions of the text's weight, a label regains its score. */
#define SMALL_OVERLAP 0.1F
#define AMPLE_OVERLAP 0.4F

/* A log score keeps at least this fraction of its lead over an unlikely one, and so its order. */
#define LEAST_KEPT 0.15F
#define UNLIKELY_LOG_SCORE (-2.3F)

/* Stands for a label in the keys of the words that several labels have. */
#define SEVERAL_LABELS MLC_NO_ID

typedef struct Word {
    uint64_t stem, ending;
    float weight;
    bool is_value; /* of a field that is not words, which may speak for any label */
} Word;

static Word describe_word(const MlcTokens *words, size_t index)
{
    const MlcToken *token = &words->list.items[index];
    MlcText spelling = mlc_spelling(words, token);
    const uint8_t *bytes = (const uint8_t *)spelling.bytes;
    size_t chars = 0, ending = 0;
    for (size_t at = spelling.length; at-- > 0;) {
        if ((bytes[at] & 0xC0) != 0x80 && ++chars <= ENDING_CHARS)
            ending = at;
    }
    /* As in text/names.c, a word that is all stem loses a plural's "s". */
    bool is_plural = chars == STEM_CHARS && bytes[spelling.length - 1] == 's';
    size_t stem_bytes = mlc_text_prefix(spelling, STEM_CHARS - is_plural);
    float length = (float)(token->unspaced ? UNSPACED_CHARS : chars) - 1;
    return (Word){mlc_hash_word(bytes, stem_bytes),
                  ~mlc_hash_word(bytes + ending, spelling.length - ending),
                  MLC_MAX(length * length, 1), false};
}

/* A phrase is hashed from its last word to its first, starting from 0. */
static uint64_t extend_phrase(uint64_t phrase, const Word *word)
{
    return mlc_mix(phrase + word->stem + 1);
}

typedef struct Bits {
    size_t block;
    uint64_t mask;
} Bits;

static Bits bits_of(size_t block_count, uint32_t label, uint64_t hash)
{
    uint64_t key = mlc_mix(hash + mlc_mix(label)), mask = 0;
    for (int i = 0; i < 4; i++, key >>= 6)
        mask |= (uint64_t)1 << (key & 63);
    return (Bits){(size_t)key & (block_count - 1), mask};
}

static uint64_t repeated(uint64_t stem)
{
    return mlc_mix(stem);
}

static bool has(const MlcOverlap *overlap, uint32_t label, uint64_t hash)
{
    Bits bits = bits_of(overlap->block_count, label, hash);
    return (overlap->blocks[bits.block] & bits.mask) == bits.mask;
}

typedef struct Fitting {
    MlcArena *scratch;
    MlcTokens *tokens;
    uint64_t *blocks;
    size_t block_count;
    MlcKeyTable owners; /* by stem: 1 + the label of the first text that had it */
    MlcBytes buffer;
} Fitting;

static void add(Fitting *fitting, uint32_t label, uint64_t hash)
{
    Bits bits = bits_of(fitting->block_count, label, hash);
    fitting->blocks[bits.block] |= bits.mask;
}

/* Adds fitting->tokens. owner is one label for the whole text, however many it has. */
static bool add_words(Fitting *fitting, uint32_t label, uint32_t owner)
{
    size_t count = MLC_MIN(fitting->tokens->list.count, MOST_WORDS);
    uint64_t phrase = 0;
    if (!mlc_poll(fitting->scratch->ctx) ||
        !mlc_key_table_reserve(fitting->scratch, &fitting->owners, count))
        return false;
    MlcOverlap earlier = {.blocks = fitting->blocks, .block_count = fitting->block_count};
    Word words[MOST_WORDS];
    for (size_t i = 0; i < count; i++) {
        words[i] = describe_word(fitting->tokens, i);
        if (has(&earlier, label, words[i].stem))
            add(fitting, label, repeated(words[i].stem));
    }
    for (size_t i = count; i-- > 0;) {
        Word word = words[i];
        add(fitting, label, word.stem);
        add(fitting, label, word.ending);
        phrase = extend_phrase(phrase, &word);
        MlcKeySlot *first = mlc_key_table_add(&fitting->owners, word.stem);
        if (first->payload == 0)
            first->payload = owner + 1;
        else if (first->payload != owner + 1)
            add(fitting, SEVERAL_LABELS, word.stem);
    }
    if (count <= PHRASE_WORDS)
        add(fitting, label, phrase);
    return true;
}

static bool add_names(Fitting *fitting, uint32_t label, MlcText lines)
{
    while (lines.length > 0) {
        MlcText name;
        if (!mlc_label_words(fitting->scratch, mlc_take_line(&lines), &fitting->buffer, &name) ||
            !mlc_read_words(fitting->tokens, name) || !add_words(fitting, label, label))
            return false;
    }
    return true;
}

static bool add_row(Fitting *fitting, MlcText text, MlcList labels, const uint32_t *renumbered)
{
    if (!mlc_read_words(fitting->tokens, text))
        return false;
    for (uint32_t i = 0; i < labels.count; i++) {
        if (!add_words(fitting, renumbered[labels.ids[i]], renumbered[labels.ids[0]]))
            return false;
    }
    return true;
}

static bool is_example(const MlcStoredRow *row)
{
    return mlc_is_learnt(row, MLC_NO_FOLD) && row->origin != MLC_FROM_NAME;
}

static size_t count_examples(const MlcRowStore *store)
{
    size_t count = 0;
    for (size_t i = 0; i < store->rows.count && count < ENOUGH_ROWS; i++)
        count += is_example(&store->rows.items[i]);
    return count;
}

static size_t count_blocks(const MlcRowStore *store, const MlcLabelSpace *space)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (is_example(row))
            bytes += (uint64_t)row->text.length * mlc_stored_labels(store, i).count;
    }
    for (uint32_t label = 0; label < space->dictionary.count; label++)
        bytes += space->texts[label].length;
    size_t count = FEWEST_BLOCKS;
    while (count < MLC_MIN(bytes / BYTES_PER_BLOCK, MOST_BLOCKS))
        count *= 2;
    return count;
}

bool mlc_fit_overlap(MlcArena *arena, MlcRowStore *store, const MlcLabelSpace *space,
                     MlcOverlap *overlap)
{
    size_t rows = count_examples(store);
    if (rows == ENOUGH_ROWS)
        return true;
    MLC_SCRATCH(scratch, arena->ctx);
    Fitting fitting = {
        .scratch = &scratch, .tokens = &store->tokens, .block_count = count_blocks(store, space)};
    float *trust = MLC_NEW(arena, float, 1);
    fitting.blocks = MLC_NEW(arena, uint64_t, fitting.block_count);
    if (!trust || !fitting.blocks)
        return false;
    *trust = (float)rows / ENOUGH_ROWS;
    *overlap = (MlcOverlap){trust, fitting.blocks, fitting.block_count};
    for (uint32_t label = 0; label < space->dictionary.count; label++) {
        if (!add_names(&fitting, label, space->texts[label]))
            return false;
    }
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (is_example(row) &&
            !add_row(&fitting, row->text, mlc_stored_labels(store, i), space->renumbered))
            return false;
    }
    return true;
}

bool mlc_write_overlap(MlcImageWriter *writer, const MlcOverlap *overlap)
{
    return overlap->block_count == 0 ||
           (mlc_add_section(writer, "overlap", 0, overlap->trust, sizeof(float)) &&
            mlc_add_section(writer, "overlap.words", 0, overlap->blocks,
                            overlap->block_count * sizeof(uint64_t)));
}

bool mlc_read_overlap(const MlcImageReader *reader, MlcOverlap *overlap)
{
    if (!mlc_has_section(reader, "overlap"))
        return true;
    size_t count = 0;
    overlap->trust = mlc_read_exact(reader, "overlap", 0, sizeof(float), 1);
    overlap->blocks = mlc_read_array(reader, "overlap.words", 0, sizeof(uint64_t), &count);
    overlap->block_count = count;
    if (!overlap->trust || !overlap->blocks)
        return false;
    return (count > 0 && (count & (count - 1)) == 0 && mlc_all_within(overlap->trust, 1, 0, 1)) ||
           MLC_DAMAGED(reader->ctx, "overlap");
}

/* A text's words are weighed only as far as some label needs them. */
typedef struct WeighedText {
    const MlcOverlap *overlap;
    const MlcTokens *tokens;
    size_t count, weighed;
    float weight; /* of the weighed words */
    Word words[MOST_WORDS];
} WeighedText;

static void weigh_next_word(WeighedText *text)
{
    const MlcFieldValue *value = mlc_value_of_token(text->tokens, text->weighed);
    Word word = {.weight = FULL_WEIGHT, .is_value = true};
    if (!value || value->kind == MLC_VALUE_WORDS) {
        word = describe_word(text->tokens, text->weighed);
        word.weight *= has(text->overlap, SEVERAL_LABELS, word.stem) ? COMMON_WEIGHT : 1;
    }
    word.weight *= value ? value->weight : 1;
    text->weight += word.weight;
    text->words[text->weighed++] = word;
}

static bool ends_phrase(const MlcOverlap *overlap, uint32_t label, const Word *words, size_t last)
{
    uint64_t phrase = 0;
    for (size_t back = 0; back < PHRASE_WORDS && back <= last; back++) {
        phrase = extend_phrase(phrase, &words[last - back]);
        if (has(overlap, label, phrase))
            return true;
    }
    return false;
}

/* The fraction of its lead that a label keeps. */
static float kept_by(WeighedText *text, uint32_t label)
{
    const MlcOverlap *overlap = text->overlap;
    float shared = 0, weight = MLC_MIN(text->weight, FULL_WEIGHT), ample = AMPLE_OVERLAP * weight;
    for (size_t i = 0; i < text->count && shared < ample; i++) {
        if (i == text->weighed)
            weigh_next_word(text);
        const Word *word = &text->words[i];
        bool has_stem = has(overlap, label, word->stem);
        if (has_stem && ends_phrase(overlap, label, text->words, i))
            return 1;
        if (has_stem && has(overlap, label, repeated(word->stem)))
            shared += REPEATED_WEIGHT * word->weight;
        else if (has_stem || word->is_value || has(overlap, label, word->ending))
            shared += word->weight;
    }
    if (shared >= ample)
        return 1;
    float small = SMALL_OVERLAP * weight;
    float least = MLC_MAX(*overlap->trust, LEAST_KEPT);
    return least + (1 - least) * MLC_MAX(shared - small, 0) / (ample - small);
}

void mlc_weigh_in_overlap(const MlcOverlap *overlap, const MlcTokens *words, MlcCandidates *labels)
{
    size_t likely = 0;
    while (overlap->block_count > 0 && likely < labels->count &&
           labels->items[likely].log_score > UNLIKELY_LOG_SCORE)
        likely++;
    if (likely == 0)
        return;
    WeighedText text;
    text.overlap = overlap;
    text.tokens = words;
    text.count = MLC_MIN(words->list.count, MOST_WORDS);
    text.weighed = 0;
    text.weight = 0;
    while (text.weighed < text.count && text.weight < FULL_WEIGHT)
        weigh_next_word(&text);
    for (size_t i = 0; i < likely; i++) {
        MlcCandidate *label = &labels->items[i];
        label->log_score -=
            (1 - kept_by(&text, label->id)) * (label->log_score - UNLIKELY_LOG_SCORE);
    }
    mlc_sort_candidates(labels->items, likely);
}
