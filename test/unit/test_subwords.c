/* Reading text with each kind of tokenizer. The expected ids are the tokenizers library's. */
#include "base/json_file.h"
#include "counting_heap.h"
#include "harness.h"
#include "tiny_tokenizers.h"

#define NO_LIMIT UINT32_MAX

static MlcText image_of(MlcArena *arena, const char *name)
{
    MlcText image;
    assert_ok(arena->ctx, compile_tokenizer_json(arena, read_tokenizer_file(arena, name), &image));
    return image;
}

static MlcSubwords load(MlcArena *arena, const char *name)
{
    MlcSubwords subwords;
    assert_ok(arena->ctx, open_tokenizer(arena->ctx, image_of(arena, name), &subwords));
    return subwords;
}

static MlcTokens read_all(MlcArena *arena, const MlcSubwords *subwords, MlcText text)
{
    MlcTokens tokens = {.arena = arena};
    assert_ok(arena->ctx, mlc_read_subwords(subwords, text, NO_LIMIT, &tokens));
    return tokens;
}

/* Each token as its spelling, "=", and the text that it covers. */
static const char *describe(MlcArena *arena, const char *name, const char *text, uint32_t limit)
{
    MlcSubwords subwords = load(arena, name);
    MlcTokens tokens = {.arena = arena};
    assert_ok(arena->ctx, mlc_read_subwords(&subwords, mlc_text(text), limit, &tokens));
    const char *all = "";
    for (size_t i = 0; i < tokens.list.count; i++) {
        const MlcToken *token = &tokens.list.items[i];
        all = format_text(arena, "%s%s%.*s=%.*s", all, i ? "|" : "",
                          MLC_QUOTE(mlc_spelling(&tokens, token)), (int)(token->end - token->start),
                          text + token->start);
    }
    return all;
}

static json_t *read_expected(MlcArena *arena)
{
    return json_loads(read_tokenizer_file(arena, "expected").bytes, 0, NULL);
}

static void ids_are_the_librarys(void **state)
{
    json_auto_t *expected = read_expected(*state);
    const json_t *texts = json_object_get(expected, "texts");
    assert_true(json_array_size(texts) > 10);
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        const char *name = tiny_tokenizer_names[kind];
        MlcSubwords subwords = load(*state, name);
        for (size_t i = 0; i < json_array_size(texts); i++) {
            const json_t *ids =
                json_array_get(json_object_get(json_object_get(expected, "ids"), name), i);
            MlcTokens tokens = read_all(*state, &subwords, mlc_json_text(json_array_get(texts, i)));
            bool same = tokens.list.count == json_array_size(ids);
            for (size_t at = 0; same && at < tokens.list.count; at++)
                same = (json_int_t)tokens.list.items[at].id ==
                       json_integer_value(json_array_get(ids, at));
            assert_that(same, "%s differs on text %zu", name, i);
        }
    }
}

static void tokens_know_their_spelling_and_place(void **state)
{
    assert_string_equal(describe(*state, "wordpiece", " THÉ\u200B reads ☃", NO_LIMIT),
                        "[CLS]=|the=THÉ|reads=reads|[UNK]=☃|[SEP]=");
    assert_string_equal(describe(*state, "byte_pairs", "☃ the <mask>", NO_LIMIT),
                        "<s>=|â=☃|ĺ=☃|ĥ=☃|Ġthe= the|<mask>=<mask>|</s>=");
    assert_string_equal(describe(*state, "unigram", "the  ☃☃", NO_LIMIT),
                        "▁the=the|▁=|<unk>=☃☃|</s>=");
}

static void the_limit_leaves_room_for_the_template(void **state)
{
    assert_string_equal(describe(*state, "wordpiece", "the reads", 3), "[CLS]=|the=the|[SEP]=");
    assert_string_equal(describe(*state, "xlnet", "the reads", 1), "<sep>=|<cls>=");
}

/* Jumbles of the stored texts, with long stretches that yield no token, so that windows grow. */
static MlcText jumble(MlcArena *arena, const json_t *texts, MlcRandom *random)
{
    const char *text = "";
    for (int part = 0; part < 30; part++) {
        uint32_t choice = mlc_random_below(random, (uint32_t)json_array_size(texts));
        MlcText source = mlc_json_text(json_array_get(texts, choice));
        int gap = mlc_random_below(random, 3) ? 0 : (int)mlc_random_below(random, 150);
        text = format_text(arena, "%s%*s%.*s", text, gap, "", (int)mlc_random_below(random, 12),
                           source.bytes + mlc_random_below(random, (uint32_t)source.length + 1));
    }
    return mlc_text(text);
}

static void a_limit_gives_the_first_tokens(void **state)
{
    MlcArena *arena = *state;
    json_auto_t *expected = read_expected(arena);
    MlcRandom random = {1};
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcSubwords subwords = load(arena, tiny_tokenizer_names[kind]);
        MlcTokens all = {.arena = arena}, first = {.arena = arena};
        for (int round = 0; round < 40; round++) {
            MlcText text = jumble(arena, json_object_get(expected, "texts"), &random);
            assert_ok(arena->ctx, mlc_read_bare_subwords(&subwords, text, NO_LIMIT, &all));
            for (uint32_t limit = 1; limit < 50; limit++) {
                assert_ok(arena->ctx, mlc_read_bare_subwords(&subwords, text, limit, &first));
                assert_int_equal(first.list.count, MLC_MIN(limit, all.list.count));
                for (size_t i = 0; i < first.list.count; i++)
                    assert_memory_equal(&first.list.items[i], &all.list.items[i],
                                        offsetof(MlcToken, spelling));
            }
        }
    }
}

static MlcText repeat(MlcArena *arena, const char *part, size_t times)
{
    size_t length = strlen(part);
    char *bytes = NEW(arena, char, times *length);
    for (size_t i = 0; i < length * times; i++)
        bytes[i] = part[i % length];
    return (MlcText){bytes, length * times};
}

/* Only the start of the text exists, so the sanitizer reports any read of the rest. */
static void a_long_texts_tail_is_not_read(void **state)
{
    MlcArena *arena = *state;
    MlcText text = {repeat(arena, "the rain ", 200).bytes, MLC_MAX_CHARS};
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcSubwords subwords = load(arena, tiny_tokenizer_names[kind]);
        MlcTokens tokens = {.arena = arena};
        assert_ok(arena->ctx, mlc_read_subwords(&subwords, text, 128, &tokens));
        assert_int_equal(tokens.list.count, 128);
    }
}

/* Quadratic work would outlast the suite's time limit. */
static void endless_words_and_runs_are_read(void **state)
{
    static const char *const parts[] = {"re", "\u0301\u0323", "  ", "\xFF\xE2"};
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MLC_SCRATCH(arena, ((MlcArena *)*state)->ctx);
        MlcSubwords subwords = load(&arena, tiny_tokenizer_names[kind]);
        MlcTokens tokens = {.arena = &arena};
        for (size_t i = 0; i < MLC_COUNT_OF(parts); i++) {
            MlcText text = repeat(&arena, parts[i], MLC_MAX_CHARS / (i == 0 ? 2 : 10));
            assert_ok(arena.ctx, mlc_read_subwords(&subwords, text, 16, &tokens));
            assert_in_range(tokens.list.count, subwords.template_tokens + (i == 0), 16);
        }
    }
}

static void invalid_bytes_read_as_replacement_characters(void **state)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcSubwords subwords = load(*state, tiny_tokenizer_names[kind]);
        MlcTokens broken = read_all(*state, &subwords, mlc_text("th\xFFy \xC0\x80 in\xE2"));
        MlcTokens mended = read_all(*state, &subwords, mlc_text("th\uFFFDy \uFFFD\uFFFD in\uFFFD"));
        assert_int_equal(broken.list.count, mended.list.count);
        for (size_t i = 0; i < broken.list.count; i++)
            assert_int_equal(broken.list.items[i].id, mended.list.items[i].id);
    }
}

static void the_vocabulary_can_be_looked_up(void **state)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcSubwords subwords = load(*state, tiny_tokenizer_names[kind]);
        for (uint32_t id = 0; id < subwords.size; id++)
            assert_int_equal(mlc_find_subword(&subwords, mlc_subword_spelling(&subwords, id)), id);
        assert_text_equal(mlc_subword_spelling(&subwords, subwords.size), "");
        assert_int_equal(mlc_find_subword(&subwords, mlc_text("<mas")), MLC_NO_ID);
        assert_true(
            mlc_is_special_subword(&subwords, mlc_find_subword(&subwords, mlc_text("<mask>"))));
        assert_false(
            mlc_is_special_subword(&subwords, mlc_find_subword(&subwords, mlc_text("<eat>"))));
    }
    assert_int_equal(load(*state, "wordpiece").unknown_id, 1);
    assert_int_equal(load(*state, "byte_pairs").unknown_id, MLC_NO_ID);
}

static void unigram_ids_decode_to_their_text(void **state)
{
    MlcArena *arena = *state;
    MlcSubwords subwords = load(arena, "unigram");
    MlcTokens tokens = read_all(arena, &subwords, mlc_text("naïve readers  中文"));
    uint32_t *ids = NEW(arena, uint32_t, tokens.list.count);
    for (size_t i = 0; i < tokens.list.count; i++)
        ids[i] = (uint32_t)tokens.list.items[i].id;
    MlcBytes text = {0};
    assert_ok(arena->ctx, mlc_decode_subwords(&subwords, ids, tokens.list.count, arena, &text));
    assert_text_equal(((MlcText){(const char *)text.items, text.count}), "naïve readers 中文</s>");
}

static void a_copy_has_every_section(void **state)
{
    MlcArena *arena = *state;
    MlcText image = image_of(arena, "unigram");
    MlcImageReader reader;
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_open_image(arena->ctx, image.bytes, image.length, false, &reader) &&
                              mlc_copy_subwords(&reader, &writer));
    size_t length;
    const uint8_t *copy = mlc_finish_image(&writer, arena, &length);
    assert_int_equal(length, image.length);
    assert_memory_equal(copy, image.bytes, length);
}

static void damaged_sections_are_refused(void **state)
{
    static const struct {
        const char *section;
        size_t offset;
    } places[] = {
        {"subwords", offsetof(MlcSubwordRules, unknown_id)},
        {"subwords", offsetof(MlcSubwordRules, steps)},
        {"subwords", offsetof(MlcSubwordRules, template)},
        {"subwords.entries", 0},
        {"subwords.spellings", 0},
        {"subwords.scores", 4},
        {"subwords.charmap", 0},
        {"subwords.trie", offsetof(MlcPair, id)},
    };
    MlcArena *arena = *state;
    for (size_t i = 0; i < MLC_COUNT_OF(places); i++) {
        MlcText image = image_of(arena, "unigram");
        MlcImageReader reader;
        assert_ok(arena->ctx, mlc_open_image(arena->ctx, image.bytes, image.length, true, &reader));
        size_t length;
        char *bytes = (char *)mlc_read_array(&reader, places[i].section, 0, 1, &length);
        memset(bytes + places[i].offset, 0xFE, 4);
        MlcSubwords subwords;
        assert_refused(arena->ctx, mlc_open_subwords(&reader, &subwords), MLC_BAD_IMAGE,
                       format_text(arena, "\"%s\"", places[i].section));
    }
}

static bool compile_and_read(MlcContext *ctx, MlcText json)
{
    MLC_SCRATCH(arena, ctx);
    MlcText image;
    MlcSubwords subwords;
    MlcTokens tokens = {.arena = &arena};
    return compile_tokenizer_json(&arena, json, &image) && open_tokenizer(ctx, image, &subwords) &&
           mlc_read_subwords(&subwords, mlc_text("<mask>é\u0323 the rain"), 99, &tokens);
}

static void every_refused_allocation_is_an_error(void **state)
{
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcText json = read_tokenizer_file(*state, tiny_tokenizer_names[kind]);
        for (size_t refused = 1, requests = 1; refused <= requests; refused++) {
            Heap heap = {.refused_request = refused};
            MlcContext ctx;
            mlc_context_init(&ctx, &(MlcHost){.allocator = heap_allocator(&heap)});
            bool done = compile_and_read(&ctx, json);
            assert_int_equal(done, heap.requests < refused);
            assert_int_equal(ctx.error.status, done ? MLC_OK : MLC_OUT_OF_MEMORY);
            assert_int_equal(heap.bytes, 0);
            requests = heap.requests + 1;
        }
    }
}

static bool after_five_polls(void *context)
{
    return ++*(int *)context > 5;
}

static void a_long_word_can_be_interrupted(void **state)
{
    MlcText text = repeat(*state, "re", 10000);
    for (int kind = 0; kind < TINY_TOKENIZERS; kind++) {
        MlcSubwords subwords = load(*state, tiny_tokenizer_names[kind]);
        int polls = 0;
        MlcContext ctx;
        mlc_context_init(&ctx, &(MlcHost){.interrupted = after_five_polls, .context = &polls});
        MLC_SCRATCH(arena, &ctx);
        MlcTokens tokens = {.arena = &arena};
        assert_refused(&ctx, mlc_read_subwords(&subwords, text, NO_LIMIT, &tokens), MLC_CANCELLED,
                       "interrupted");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ids_are_the_librarys),
        TEST(tokens_know_their_spelling_and_place),
        TEST(the_limit_leaves_room_for_the_template),
        TEST(a_limit_gives_the_first_tokens),
        TEST(a_long_texts_tail_is_not_read),
        TEST(endless_words_and_runs_are_read),
        TEST(invalid_bytes_read_as_replacement_characters),
        TEST(the_vocabulary_can_be_looked_up),
        TEST(unigram_ids_decode_to_their_text),
        TEST(a_copy_has_every_section),
        TEST(damaged_sections_are_refused),
        TEST(every_refused_allocation_is_an_error),
        TEST(a_long_word_can_be_interrupted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
