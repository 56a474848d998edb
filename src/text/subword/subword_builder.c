#include "text/subword/subword_builder.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/unicode.h"

/* XLM-R's 250,000 tokens take about an eighth of this. */
#define MAX_TRIE_NODES 4000000

bool mlc_start_subwords(MlcSubwordBuilder *builder, MlcImageWriter *writer, MlcArena *scratch)
{
    *builder = (MlcSubwordBuilder){.ctx = scratch->ctx, .writer = writer, .scratch = scratch};
    builder->rules = MLC_NEW(writer->arena, MlcSubwordRules, 1);
    if (!builder->rules)
        return false;
    builder->rules->unknown_id = MLC_NO_ID;
    builder->rules->marker = ' ';
    return true;
}

bool mlc_finish_subwords(MlcSubwordBuilder *builder)
{
    MlcImageWriter *writer = builder->writer;
    const MlcSubwordRules *rules = builder->rules;
    size_t score_count = rules->model == MLC_UNIGRAM ? rules->size : 0;
    return MLC_RESERVE(writer->arena, &builder->scores, score_count) &&
           mlc_add_section(writer, "subwords", 0, rules, sizeof(*rules)) &&
           mlc_add_section(writer, "subwords.entries", 0, builder->entries.items,
                           rules->size * sizeof(MlcStoredSubword)) &&
           mlc_add_section(writer, "subwords.spellings", 0, builder->spellings.items,
                           builder->spellings.count) &&
           mlc_add_section(writer, "subwords.scores", 0, builder->scores.items,
                           score_count * sizeof(double)) &&
           mlc_add_section(writer, "subwords.charmap", 0, builder->charmap.items,
                           builder->charmap.count) &&
           mlc_write_pairs(writer, "subwords.trie", &builder->trie) &&
           mlc_write_pairs(writer, "subwords.merges", &builder->merges);
}

void mlc_record_unsupported(MlcSubwordBuilder *builder, const char *format, ...)
{
    char what[sizeof(builder->ctx->error.message)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(what, sizeof(what), format, arguments);
    va_end(arguments);
    mlc_record_error(builder->ctx, MLC_UNSUPPORTED,
                     "Use a pretrained model with the tokenizer of BERT, RoBERTa, XLM-R, XLNet, "
                     "MPNet, ModernBERT or T5.",
                     "file \"%.300s\" uses %s, which is not supported", builder->file->path, what);
}

/* Adds the nodes that chars lead through from *node, and moves it to the last. */
static bool extend_trie(MlcSubwordBuilder *builder, MlcChars chars, uint32_t id, uint32_t *node)
{
    for (size_t i = 0; i < chars.count; i++) {
        MlcPair *edge = mlc_add_pair(builder->scratch, &builder->trie, *node, chars.items[i].code);
        if (!edge)
            return false;
        if (edge->number == 0)
            edge->number = MLC_ROOTS + (uint32_t)builder->trie.pairs.count;
        if (i + 1 == chars.count && id != MLC_NO_ID)
            edge->id = id;
        *node = edge->number;
    }
    return builder->trie.pairs.count <= MAX_TRIE_NODES ||
           MLC_UNSUPPORTED_RULE(builder, "a vocabulary with more than %d prefixes", MAX_TRIE_NODES);
}

static bool decode_spelling(MlcSubwordBuilder *builder, MlcText spelling, MlcChars *chars)
{
    if (spelling.length > MLC_MAX_SUBWORD_BYTES)
        return MLC_UNSUPPORTED_RULE(builder, "a token of more than %d bytes",
                                    MLC_MAX_SUBWORD_BYTES);
    if (!mlc_is_valid_text(spelling))
        return MLC_BAD_FILE(builder->ctx, builder->file,
                            "token \"%.*s\" holds a zero byte or invalid UTF-8",
                            MLC_QUOTE(spelling));
    return mlc_poll(builder->ctx) &&
           mlc_decode_chars(builder->scratch, spelling, &builder->chars, chars);
}

static bool store_spelling(MlcSubwordBuilder *builder, MlcText spelling, uint64_t id)
{
    MlcArena *arena = builder->writer->arena;
    MlcBytes *spellings = &builder->spellings;
    if (id >= MLC_MAX_SUBWORDS)
        return MLC_UNSUPPORTED_RULE(builder, "more than %d token ids", MLC_MAX_SUBWORDS);
    if (!MLC_RESERVE(arena, &builder->entries, id + 1))
        return false;
    if (builder->entries.items[id].length > 0)
        return MLC_BAD_FILE(builder->ctx, builder->file, "two tokens have id %" PRIu64, id);
    builder->entries.items[id] = (MlcStoredSubword){.spelling = (uint32_t)spellings->count,
                                                    .length = (uint16_t)spelling.length};
    builder->rules->size = MLC_MAX(builder->rules->size, (uint32_t)id + 1);
    return mlc_append_text(arena, spellings, spelling);
}

bool mlc_define_subword(MlcSubwordBuilder *builder, MlcText spelling, uint64_t id)
{
    MlcChars chars;
    uint32_t node = MLC_ROOT_VOCABULARY;
    return decode_spelling(builder, spelling, &chars) && store_spelling(builder, spelling, id) &&
           extend_trie(builder, chars, (uint32_t)id, &node);
}

static uint32_t find_under(const MlcPairBuilder *trie, uint32_t node, MlcText spelling)
{
    uint32_t id = MLC_NO_ID;
    for (size_t at = 0; at < spelling.length && trie->pairs.count > 0;) {
        uint64_t key = mlc_pair_key(node, mlc_next_code(spelling, &at));
        uint32_t place = mlc_key_table_probe(&trie->places, key)->id_plus_one;
        if (place == 0)
            return MLC_NO_ID;
        node = trie->pairs.items[place - 1].number;
        id = trie->pairs.items[place - 1].id;
    }
    return id;
}

uint32_t mlc_defined_id(const MlcSubwordBuilder *builder, MlcText spelling)
{
    uint32_t id = find_under(&builder->trie, MLC_ROOT_VOCABULARY, spelling);
    return id != MLC_NO_ID ? id : find_under(&builder->trie, MLC_ROOT_ADDED, spelling);
}

bool mlc_expect_defined(MlcSubwordBuilder *builder, MlcText spelling, uint32_t *id)
{
    *id = mlc_defined_id(builder, spelling);
    return *id != MLC_NO_ID || MLC_BAD_FILE(builder->ctx, builder->file,
                                            "its vocabulary lacks \"%.*s\"", MLC_QUOTE(spelling));
}

bool mlc_use_wordpiece(MlcSubwordBuilder *builder, MlcText unknown, MlcText prefix,
                       uint32_t max_word_chars)
{
    MlcSubwordRules *rules = builder->rules;
    rules->model = MLC_WORDPIECE;
    rules->max_word_chars = max_word_chars;
    rules->continuation = MLC_ROOT_VOCABULARY;
    MlcChars chars;
    return mlc_expect_defined(builder, unknown, &rules->unknown_id) &&
           decode_spelling(builder, prefix, &chars) &&
           extend_trie(builder, chars, MLC_NO_ID, &rules->continuation);
}

static bool normalise_added(MlcSubwordBuilder *builder, MlcChars *chars)
{
    MlcCharmap charmap;
    (void)mlc_open_charmap(builder->charmap.items, builder->charmap.count, &charmap);
    if (!mlc_normalise_chars(builder->scratch, builder->rules, &charmap, &builder->normal, chars))
        return false;
    return chars->count <= MLC_MAX_SUBWORD_BYTES ||
           MLC_UNSUPPORTED_RULE(builder, "an added token of more than %d characters",
                                MLC_MAX_SUBWORD_BYTES);
}

/* One that the vocabulary lacks gets the next id, whatever the file says, as in the library. */
bool mlc_define_added_token(MlcSubwordBuilder *builder, MlcText spelling, uint16_t flags,
                            bool normalised)
{
    MlcSubwordRules *rules = builder->rules;
    MlcChars chars;
    if (!decode_spelling(builder, spelling, &chars))
        return false;
    if (chars.count == 0)
        return true;
    uint32_t id = mlc_defined_id(builder, spelling), spelled = MLC_ROOT_ADDED;
    if (id == MLC_NO_ID) {
        id = rules->size;
        if (!store_spelling(builder, spelling, id))
            return false;
    }
    builder->entries.items[id].flags = flags;
    if (!extend_trie(builder, chars, id, &spelled) ||
        (normalised && !normalise_added(builder, &chars)))
        return false;
    if (chars.count > 0)
        rules->starts_added[chars.items[0].code & 255] = true;
    rules->longest_added = MLC_MAX(rules->longest_added, (uint32_t)chars.count);
    uint32_t sought = normalised ? MLC_ROOT_ADDED_NORMALISED : MLC_ROOT_ADDED_RAW;
    return extend_trie(builder, chars, id, &sought);
}

bool mlc_add_normal_step(MlcSubwordBuilder *builder, MlcNormalStep step)
{
    MlcSubwordRules *rules = builder->rules;
    if (rules->step_count == MLC_MAX_NORMAL_STEPS)
        return MLC_UNSUPPORTED_RULE(builder, "a normalizer of more than %d steps",
                                    MLC_MAX_NORMAL_STEPS);
    rules->steps[rules->step_count++] = step;
    return true;
}

bool mlc_add_template_token(MlcSubwordBuilder *builder, uint32_t id)
{
    MlcSubwordRules *rules = builder->rules;
    if (rules->template_count == MLC_MAX_TEMPLATE_TOKENS)
        return MLC_UNSUPPORTED_RULE(builder, "a template of more than %d tokens",
                                    MLC_MAX_TEMPLATE_TOKENS);
    if (id >= rules->size)
        return MLC_BAD_FILE(builder->ctx, builder->file,
                            "its template has id %" PRIu32 ", which its vocabulary lacks", id);
    rules->template[rules->template_count++] = id;
    return true;
}
