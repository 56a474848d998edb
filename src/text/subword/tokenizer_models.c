#include "text/subword/tokenizer_models.h"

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

bool mlc_read_tokenizer_model(MlcSubwordBuilder *builder, const json_t *model)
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
