#include "text/subword/tokenizer_json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define UNKNOWN_PENALTY 10
#define EXACT_POWERS_OF_TEN 22

static bool read_numbered_vocabulary(MlcSubwordBuilder *builder, json_t *vocabulary)
{
    if (!json_is_object(vocabulary))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its model has no vocabulary");
    const char *spelling;
    json_t *value;
    json_object_foreach(vocabulary, spelling, value)
    {
        uint64_t id;
        if (!mlc_json_whole(value, UINT64_MAX, &id))
            return MLC_BAD_FILE(builder->ctx, builder->file, "token \"%.*s\" has no valid id",
                                MLC_QUOTE(mlc_text(spelling)));
        if (!mlc_define_subword(builder, mlc_text(spelling), id))
            return false;
    }
    return true;
}

static bool read_wordpiece(MlcSubwordBuilder *builder, const json_t *model)
{
    const json_t *prefix = json_object_get(model, "continuing_subword_prefix");
    const json_t *limit = json_object_get(model, "max_input_chars_per_word");
    uint64_t max_word_chars = MLC_WORDPIECE_WORD_CHARS;
    if (limit && !mlc_json_whole(limit, UINT32_MAX, &max_word_chars))
        return MLC_BAD_FILE(builder->ctx, builder->file, "max_input_chars_per_word is invalid");
    return read_numbered_vocabulary(builder, json_object_get(model, "vocab")) &&
           mlc_use_wordpiece(builder, mlc_json_text(json_object_get(model, "unk_token")),
                             prefix ? mlc_json_text(prefix) : mlc_text(MLC_WORDPIECE_PREFIX),
                             (uint32_t)max_word_chars);
}

/* Refuses a setting that is anything but null, false, 0 or empty. */
static bool refuse_setting(MlcSubwordBuilder *builder, const json_t *model, const char *name)
{
    const json_t *value = json_object_get(model, name);
    bool is_set =
        json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0;
    return !is_set || MLC_UNSUPPORTED_RULE(builder, "the model setting \"%s\"", name);
}

/* The vocabulary spells a visible Latin-1 byte as itself, and the others from U+0100 in order. */
static void find_byte_ids(MlcSubwordBuilder *builder)
{
    uint32_t stand_in = 256;
    for (uint32_t byte = 0; byte < 256; byte++) {
        bool is_visible = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
        uint8_t spelling[4];
        size_t length = mlc_encode_char(is_visible ? byte : stand_in++, spelling);
        uint32_t id = mlc_defined_id(builder, (MlcText){(const char *)spelling, length});
        builder->rules->byte_ids[byte] = id != MLC_NO_ID ? id : builder->rules->unknown_id;
    }
}

/* A merge is "left right" in older files, and ["left", "right"] in newer ones. */
static bool read_merge(MlcSubwordBuilder *builder, const json_t *merge, uint32_t rank)
{
    MlcText left = mlc_json_text(json_array_get(merge, 0));
    MlcText right = mlc_json_text(json_array_get(merge, 1));
    MlcText line = mlc_json_text(merge);
    const char *space = memchr(line.bytes, ' ', line.length);
    if (space) {
        left = (MlcText){line.bytes, (size_t)(space - line.bytes)};
        right = (MlcText){space + 1, line.length - left.length - 1};
    }
    char joined[MLC_MAX_SUBWORD_BYTES];
    if (left.length == 0 || right.length == 0 || left.length + right.length > sizeof(joined))
        return MLC_BAD_FILE(builder->ctx, builder->file, "merge %u is not a pair of tokens", rank);
    memcpy(joined, left.bytes, left.length);
    memcpy(joined + left.length, right.bytes, right.length);

    MlcPair pair = {.number = rank};
    if (!mlc_expect_defined(builder, left, &pair.left) ||
        !mlc_expect_defined(builder, right, &pair.right) ||
        !mlc_expect_defined(builder, (MlcText){joined, left.length + right.length}, &pair.id))
        return false;
    MlcPair *stored = mlc_add_pair(builder->scratch, &builder->merges, pair.left, pair.right);
    if (stored)
        *stored = pair;
    return stored != NULL;
}

static bool read_byte_pairs(MlcSubwordBuilder *builder, const json_t *model)
{
    static const char *const refused[] = {"dropout",       "continuing_subword_prefix",
                                          "fuse_unk",      "end_of_word_suffix",
                                          "byte_fallback", "ignore_merges"};
    builder->rules->model = MLC_BYTE_PAIRS;
    for (size_t i = 0; i < MLC_COUNT_OF(refused); i++) {
        if (!refuse_setting(builder, model, refused[i]))
            return false;
    }
    if (!read_numbered_vocabulary(builder, json_object_get(model, "vocab")))
        return false;
    builder->rules->unknown_id =
        mlc_defined_id(builder, mlc_json_text(json_object_get(model, "unk_token")));
    find_byte_ids(builder);

    const json_t *merges = json_object_get(model, "merges");
    if (!json_is_array(merges))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its model has no merges");
    for (uint32_t i = 0; i < json_array_size(merges); i++) {
        if (!mlc_poll(builder->ctx) || !read_merge(builder, json_array_get(merges, i), i + 1))
            return false;
    }
    return true;
}

/*
 * The library's JSON parser rounds a number's digits to a double before it scales them, which
 * moves a quarter of T5's scores by their last bit. That bit settles ties between paths, such as
 * the two ways to cut "000", so the rounding is repeated here on the digits that were written.
 */
static double round_as_library(double score)
{
    char text[32];
    int decimals = 15;
    (void)snprintf(text, sizeof(text), "%.*e", decimals, fabs(score));
    if (strtod(text, NULL) != fabs(score))
        (void)snprintf(text, sizeof(text), "%.*e", ++decimals, fabs(score));
    uint64_t digits = 0;
    const char *at = text;
    for (; *at != 'e'; at++) {
        if (*at >= '0' && *at <= '9')
            digits = digits * 10 + (uint64_t)(*at - '0');
    }
    long places = decimals - strtol(at + 1, NULL, 10);
    if (places < 0 || places > EXACT_POWERS_OF_TEN)
        return score;
    double scale = 1;
    while (places-- > 0)
        scale *= 10;
    return copysign((double)digits / scale, score);
}

static bool read_unigram(MlcSubwordBuilder *builder, const json_t *model)
{
    const json_t *vocabulary = json_object_get(model, "vocab");
    size_t count = json_array_size(vocabulary);
    uint64_t unknown_id;
    if (count == 0 || !mlc_json_whole(json_object_get(model, "unk_id"), count - 1, &unknown_id))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its vocabulary has no unknown token");
    if (!refuse_setting(builder, model, "byte_fallback"))
        return false;
    double lowest = INFINITY;
    for (size_t id = 0; id < count; id++) {
        const json_t *spelling = json_array_get(json_array_get(vocabulary, id), 0);
        const json_t *number = json_array_get(json_array_get(vocabulary, id), 1);
        if (!json_is_string(spelling) || !json_is_number(number) ||
            fabs(json_number_value(number)) > MLC_MAX_SUBWORD_SCORE / 2)
            return MLC_BAD_FILE(builder->ctx, builder->file,
                                "token %zu has no valid spelling and score", id);
        double score = round_as_library(json_number_value(number));
        lowest = MLC_MIN(lowest, score);
        if (!mlc_define_subword(builder, mlc_json_text(spelling), id) ||
            !MLC_PUSH(builder->writer->arena, &builder->scores, score))
            return false;
    }
    builder->rules->model = MLC_UNIGRAM;
    builder->rules->unknown_id = (uint32_t)unknown_id;
    builder->rules->unknown_score = lowest - UNKNOWN_PENALTY;
    return true;
}

/* Older files leave it to be told from the members. */
static MlcText type_of(const json_t *model)
{
    if (json_object_get(model, "type"))
        return mlc_json_text(json_object_get(model, "type"));
    if (json_object_get(model, "merges"))
        return mlc_text("BPE");
    if (json_is_array(json_object_get(model, "vocab")))
        return mlc_text("Unigram");
    return mlc_text(json_object_get(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel");
}

static bool read_tokenizer_model(MlcSubwordBuilder *builder, const json_t *model)
{
    if (!json_is_object(model))
        return MLC_BAD_FILE(builder->ctx, builder->file, "it has no model");
    MlcText type = type_of(model);
    if (mlc_text_compare(type, mlc_text("WordPiece")) == 0)
        return read_wordpiece(builder, model);
    if (mlc_text_compare(type, mlc_text("BPE")) == 0)
        return read_byte_pairs(builder, model);
    if (mlc_text_compare(type, mlc_text("Unigram")) == 0)
        return read_unigram(builder, model);
    return MLC_UNSUPPORTED_RULE(builder, "the model \"%.*s\"", MLC_QUOTE(type));
}

static bool has_type(const json_t *part, const char *type)
{
    return mlc_json_is(json_object_get(part, "type"), type);
}

static bool refuse_type(MlcSubwordBuilder *builder, const char *kind, const json_t *part)
{
    MlcText type = mlc_json_text(json_object_get(part, "type"));
    return MLC_UNSUPPORTED_RULE(builder, "the %s \"%.*s\"", kind, MLC_QUOTE(type));
}

static bool add_step_if(MlcSubwordBuilder *builder, bool wanted, MlcStepKind kind)
{
    return !wanted || mlc_add_normal_step(builder, (MlcNormalStep){.kind = kind});
}

MlcBertSteps mlc_bert_steps_of(const json_t *settings)
{
    bool lowercases = mlc_json_flag(settings, "do_lower_case", true);
    return (MlcBertSteps){
        .cleans = true,
        .spaces_ideographs = mlc_json_flag(settings, "tokenize_chinese_chars", true),
        .strips_accents = mlc_json_flag(settings, "strip_accents", lowercases),
        .lowercases = lowercases,
    };
}

bool mlc_add_bert_steps(MlcSubwordBuilder *builder, MlcBertSteps steps)
{
    return add_step_if(builder, steps.cleans, MLC_STEP_CLEAN) &&
           add_step_if(builder, steps.spaces_ideographs, MLC_STEP_SPACE_IDEOGRAPHS) &&
           add_step_if(builder, steps.strips_accents, MLC_STEP_NFD) &&
           add_step_if(builder, steps.strips_accents, MLC_STEP_DROP_NONSPACING_MARKS) &&
           add_step_if(builder, steps.lowercases, MLC_STEP_LOWERCASE);
}

static bool read_bert_normalizer(MlcSubwordBuilder *builder, const json_t *part)
{
    bool lowercases = mlc_json_flag(part, "lowercase", true);
    return mlc_add_bert_steps(
        builder, (MlcBertSteps){
                     .cleans = mlc_json_flag(part, "clean_text", true),
                     .spaces_ideographs = mlc_json_flag(part, "handle_chinese_chars", true),
                     .strips_accents = mlc_json_flag(part, "strip_accents", lowercases),
                     .lowercases = lowercases,
                 });
}

static bool shorten(MlcText text, MlcShortText *codes)
{
    size_t at = 0;
    while (at < text.length && codes->count < MLC_MAX_PATTERN_CHARS)
        codes->codes[codes->count++] = mlc_next_code(text, &at);
    return at == text.length;
}

static bool read_replace(MlcSubwordBuilder *builder, const json_t *part)
{
    const json_t *pattern = json_object_get(part, "pattern");
    const json_t *regex = json_object_get(pattern, "Regex");
    MlcText sought = mlc_json_text(regex ? regex : json_object_get(pattern, "String"));
    MlcText content = mlc_json_text(json_object_get(part, "content"));
    if (regex && !mlc_json_is(regex, " {2,}"))
        return MLC_UNSUPPORTED_RULE(builder, "the regular expression \"%.*s\"", MLC_QUOTE(sought));
    MlcNormalStep step = {.kind = regex ? MLC_STEP_REPLACE_RUNS : MLC_STEP_REPLACE};
    if (sought.length == 0 || !shorten(regex ? mlc_text("  ") : sought, &step.pattern) ||
        !shorten(content, &step.replacement))
        return MLC_UNSUPPORTED_RULE(builder, "the replacement of \"%.*s\" by \"%.*s\"",
                                    MLC_QUOTE(sought), MLC_QUOTE(content));
    return mlc_add_normal_step(builder, step);
}

/* bytes has room for text.length. */
static bool decode_base64(MlcText text, MlcBytes *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (text.length > 0 && text.bytes[text.length - 1] == '=')
        text.length--;
    uint32_t bits = 0, bit_count = 0;
    for (size_t i = 0; i < text.length; i++) {
        const char *digit = memchr(digits, text.bytes[i], sizeof(digits) - 1);
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - digits);
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            bytes->items[bytes->count++] = (uint8_t)(bits >> bit_count);
        }
    }
    return true;
}

static bool read_charmap(MlcSubwordBuilder *builder, const json_t *part)
{
    MlcText text = mlc_json_text(json_object_get(part, "precompiled_charsmap"));
    MlcBytes *bytes = &builder->charmap;
    if (bytes->count > 0)
        return MLC_UNSUPPORTED_RULE(builder, "two precompiled character maps");
    if (!MLC_RESERVE(builder->writer->arena, bytes, text.length))
        return false;
    MlcCharmap charmap;
    if (!decode_base64(text, bytes) || !mlc_open_charmap(bytes->items, bytes->count, &charmap))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its character map is invalid");
    return add_step_if(builder, bytes->count > 0, MLC_STEP_CHARMAP);
}

/* jansson bounds the depth of the recursion. */
static bool read_normalizer(MlcSubwordBuilder *builder, const json_t *normalizer)
{
    static const struct {
        const char *type;
        MlcStepKind kind;
    } plain[] = {{"NFD", MLC_STEP_NFD},
                 {"NFKD", MLC_STEP_NFKD},
                 {"StripAccents", MLC_STEP_DROP_MARKS},
                 {"Lowercase", MLC_STEP_LOWERCASE}};
    if (mlc_json_is_absent(normalizer))
        return true;
    for (size_t i = 0; i < MLC_COUNT_OF(plain); i++) {
        if (has_type(normalizer, plain[i].type))
            return add_step_if(builder, true, plain[i].kind);
    }
    if (has_type(normalizer, "NFC") || has_type(normalizer, "NFKC"))
        return add_step_if(builder, true,
                           has_type(normalizer, "NFC") ? MLC_STEP_NFD : MLC_STEP_NFKD) &&
               add_step_if(builder, true, MLC_STEP_COMPOSE);
    if (has_type(normalizer, "BertNormalizer"))
        return read_bert_normalizer(builder, normalizer);
    if (has_type(normalizer, "Replace"))
        return read_replace(builder, normalizer);
    if (has_type(normalizer, "Precompiled"))
        return read_charmap(builder, normalizer);
    if (has_type(normalizer, "Strip"))
        return add_step_if(builder, mlc_json_flag(normalizer, "strip_left", false),
                           MLC_STEP_STRIP_LEFT) &&
               add_step_if(builder, mlc_json_flag(normalizer, "strip_right", false),
                           MLC_STEP_STRIP_RIGHT);
    if (!has_type(normalizer, "Sequence"))
        return refuse_type(builder, "normalizer", normalizer);
    const json_t *steps = json_object_get(normalizer, "normalizers");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        if (!read_normalizer(builder, json_array_get(steps, i)))
            return false;
    }
    return true;
}

static bool read_metaspace(MlcSubwordBuilder *builder, const json_t *part, MlcSplitter splitter)
{
    static const char *const schemes[MLC_MARKINGS] = {"never", "first", "always"};
    MlcSubwordRules *rules = builder->rules;
    MlcShortText marker = {0};
    if (!shorten(mlc_json_text(json_object_get(part, "replacement")), &marker) || marker.count != 1)
        return MLC_BAD_FILE(builder->ctx, builder->file,
                            "Metaspace's replacement is not one character");
    if (!mlc_json_flag(part, "split", true))
        return MLC_UNSUPPORTED_RULE(builder, "Metaspace without \"split\"");
    rules->splitter = splitter;
    rules->marker = marker.codes[0];

    const json_t *scheme = json_object_get(part, "prepend_scheme");
    if (mlc_json_is_absent(scheme)) {
        rules->marking =
            mlc_json_flag(part, "add_prefix_space", true) ? MLC_MARK_ALWAYS : MLC_MARK_NEVER;
        return true;
    }
    for (rules->marking = 0; rules->marking < MLC_MARKINGS; rules->marking++) {
        if (mlc_json_is(scheme, schemes[rules->marking]))
            return true;
    }
    return MLC_UNSUPPORTED_RULE(builder, "the prepend_scheme \"%.*s\"",
                                MLC_QUOTE(mlc_json_text(scheme)));
}

static bool read_one_splitter(MlcSubwordBuilder *builder, const json_t *part)
{
    MlcSubwordRules *rules = builder->rules;
    if (has_type(part, "Metaspace"))
        return read_metaspace(builder, part, MLC_SPLIT_MARKERS);
    if (has_type(part, "BertPreTokenizer")) {
        rules->splitter = MLC_SPLIT_BERT;
    } else if (has_type(part, "WhitespaceSplit")) {
        rules->splitter = MLC_SPLIT_SPACES;
    } else if (has_type(part, "ByteLevel")) {
        if (!mlc_json_flag(part, "use_regex", true))
            return MLC_UNSUPPORTED_RULE(builder, "ByteLevel without \"use_regex\"");
        rules->splitter = MLC_SPLIT_BYTE_LEVEL;
        rules->marking =
            mlc_json_flag(part, "add_prefix_space", true) ? MLC_MARK_ALWAYS : MLC_MARK_NEVER;
    } else {
        return refuse_type(builder, "pre-tokenizer", part);
    }
    return true;
}

static bool read_pre_tokenizer(MlcSubwordBuilder *builder, const json_t *pre_tokenizer)
{
    if (mlc_json_is_absent(pre_tokenizer))
        return MLC_UNSUPPORTED_RULE(builder, "a model with no pre-tokenizer");
    if (!has_type(pre_tokenizer, "Sequence"))
        return read_one_splitter(builder, pre_tokenizer);
    const json_t *parts = json_object_get(pre_tokenizer, "pretokenizers");
    size_t count = json_array_size(parts);
    if (count == 2 && has_type(json_array_get(parts, 0), "WhitespaceSplit") &&
        has_type(json_array_get(parts, 1), "Metaspace"))
        return read_metaspace(builder, json_array_get(parts, 1), MLC_SPLIT_SPACES_AND_MARKERS);
    for (size_t i = 0; i < count; i++) {
        if (!read_one_splitter(builder, json_array_get(parts, i)))
            return false;
    }
    return count == 1 || MLC_UNSUPPORTED_RULE(builder, "a sequence of pre-tokenizers other than "
                                                       "WhitespaceSplit and then Metaspace");
}

static bool read_template_number(MlcSubwordBuilder *builder, const json_t *value, uint32_t *number)
{
    uint64_t whole;
    if (!mlc_json_whole(value, MLC_MAX_SUBWORDS, &whole))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its post-processor lacks a valid id");
    *number = (uint32_t)whole;
    return true;
}

static bool read_special_piece(MlcSubwordBuilder *builder, const json_t *piece,
                               const json_t *special_tokens)
{
    MlcText name = mlc_json_text(json_object_get(piece, "id"));
    const json_t *ids = json_object_get(json_object_get(special_tokens, name.bytes), "ids");
    if (!json_is_array(ids))
        return MLC_BAD_FILE(builder->ctx, builder->file, "its template has no id for \"%.*s\"",
                            MLC_QUOTE(name));
    for (size_t i = 0; i < json_array_size(ids); i++) {
        uint32_t id;
        if (!read_template_number(builder, json_array_get(ids, i), &id) ||
            !mlc_add_template_token(builder, id))
            return false;
    }
    return true;
}

/* Type ids are passed over: a text is one segment, and XLNet knows its summary token by its place.
 */
static bool read_template(MlcSubwordBuilder *builder, const json_t *part)
{
    MlcSubwordRules *rules = builder->rules;
    const json_t *pieces = json_object_get(part, "single");
    size_t texts = 0;
    for (size_t i = 0; i < json_array_size(pieces); i++) {
        const json_t *piece = json_array_get(pieces, i);
        if (json_object_get(piece, "Sequence")) {
            texts++;
            rules->text_place = rules->template_count;
        } else if (!read_special_piece(builder, json_object_get(piece, "SpecialToken"),
                                       json_object_get(part, "special_tokens"))) {
            return false;
        }
    }
    return texts == 1 ||
           MLC_UNSUPPORTED_RULE(builder, "a template that holds the text %zu times", texts);
}

bool mlc_enclose_text(MlcSubwordBuilder *builder, uint32_t first_id, uint32_t last_id)
{
    builder->rules->text_place = 1;
    return mlc_add_template_token(builder, first_id) && mlc_add_template_token(builder, last_id);
}

static bool read_post_processor(MlcSubwordBuilder *builder, const json_t *post_processor)
{
    if (mlc_json_is_absent(post_processor) || has_type(post_processor, "ByteLevel"))
        return true;
    if (has_type(post_processor, "TemplateProcessing"))
        return read_template(builder, post_processor);
    if (!has_type(post_processor, "BertProcessing") &&
        !has_type(post_processor, "RobertaProcessing"))
        return refuse_type(builder, "post-processor", post_processor);
    const json_t *first = json_object_get(post_processor, "cls");
    const json_t *last = json_object_get(post_processor, "sep");
    uint32_t first_id, last_id;
    return read_template_number(builder, json_array_get(first, 1), &first_id) &&
           read_template_number(builder, json_array_get(last, 1), &last_id) &&
           mlc_enclose_text(builder, first_id, last_id);
}

bool mlc_read_added_token(MlcSubwordBuilder *builder, const json_t *token)
{
    const json_t *content = json_object_get(token, "content");
    if (!json_is_string(content))
        return MLC_BAD_FILE(builder->ctx, builder->file, "an added token has no content");
    bool special = mlc_json_flag(token, "special", false);
    uint16_t flags = (special ? MLC_SUBWORD_SPECIAL : 0) |
                     (mlc_json_flag(token, "lstrip", false) ? MLC_SUBWORD_STRIPS_LEFT : 0) |
                     (mlc_json_flag(token, "rstrip", false) ? MLC_SUBWORD_STRIPS_RIGHT : 0) |
                     (mlc_json_flag(token, "single_word", false) ? MLC_SUBWORD_WHOLE_WORD : 0);
    return mlc_define_added_token(builder, mlc_json_text(content), flags,
                                  mlc_json_flag(token, "normalized", !special));
}

/* Such a class builds its own normalizer and pre-tokenizer, and the general ones do not. */
static bool has_own_class(const json_t *settings)
{
    static const char *const general[] = {"PreTrainedTokenizerFast", "PreTrainedTokenizer",
                                          "TokenizersBackend"};
    for (size_t i = 0; i < MLC_COUNT_OF(general); i++) {
        if (mlc_json_is(json_object_get(settings, "tokenizer_class"), general[i]))
            return false;
    }
    return settings != NULL;
}

static bool read_steps(MlcSubwordBuilder *builder, const json_t *root, const json_t *settings)
{
    const json_t *normalizer = json_object_get(root, "normalizer");
    bool overrides = has_own_class(settings);
    if (!(overrides && has_type(normalizer, "BertNormalizer")
              ? mlc_add_bert_steps(builder, mlc_bert_steps_of(settings))
              : read_normalizer(builder, normalizer)) ||
        !read_pre_tokenizer(builder, json_object_get(root, "pre_tokenizer")))
        return false;
    MlcSubwordRules *rules = builder->rules;
    const json_t *adds_space = json_object_get(settings, "add_prefix_space");
    bool is_byte_level = rules->splitter == MLC_SPLIT_BYTE_LEVEL;
    if (overrides && (is_byte_level || json_is_boolean(adds_space)))
        rules->marking = json_is_true(adds_space) ? MLC_MARK_ALWAYS : MLC_MARK_NEVER;
    bool has_pairs = rules->model == MLC_BYTE_PAIRS;
    return has_pairs == is_byte_level ||
           MLC_UNSUPPORTED_RULE(builder, "%s",
                                has_pairs ? "BPE without ByteLevel" : "ByteLevel without BPE");
}

/* The settings' entry for a token takes the place of the tokenizer's. */
static bool read_added_tokens(MlcSubwordBuilder *builder, const json_t *added,
                              const json_t *settings)
{
    const json_t *by_id = json_object_get(settings, "added_tokens_decoder");
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *token = json_array_get(added, i);
        char id[32];
        (void)snprintf(id, sizeof(id), "%.17g", json_number_value(json_object_get(token, "id")));
        const json_t *other = json_object_get(by_id, id);
        bool is_same =
            json_equal(json_object_get(other, "content"), json_object_get(token, "content"));
        if (!mlc_read_added_token(builder, is_same ? other : token))
            return false;
    }
    return true;
}

/* The file's own padding and truncation are ignored, and so is its decoder. */
bool mlc_read_tokenizer_json(MlcSubwordBuilder *builder, const json_t *settings)
{
    json_auto_t *root = mlc_read_json_file(builder->ctx, builder->file, MLC_MAX_TOKENIZER_BYTES);
    return root && read_tokenizer_model(builder, json_object_get(root, "model")) &&
           read_steps(builder, root, settings) &&
           read_added_tokens(builder, json_object_get(root, "added_tokens"), settings) &&
           read_post_processor(builder, json_object_get(root, "post_processor"));
}
