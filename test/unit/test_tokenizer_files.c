/* What is made of a folder's tokenizer files, and what is refused. */
#include "base/json_file.h"
#include "harness.h"
#include "tiny_tokenizers.h"

#define VOCABULARY "[UNK]\n[CLS]\r\n[SEP]\ncafe\nCafé\n\n##s\ncafé\n<u>"

/* Compiles a tiny tokenizer with changes merged into it. They are JSON, with ' for ". */
static bool compile_changed(MlcArena *arena, const char *name, const char *changes, MlcText *image)
{
    char *quoted = format_text(arena, "%s", changes);
    for (char *at = quoted; (at = strchr(at, '\''));)
        *at = '"';
    json_auto_t *root = json_loads(read_tokenizer_file(arena, name).bytes, 0, NULL);
    json_auto_t *patch = json_loads(quoted, 0, NULL);
    assert_that(json_object_update_recursive(root, patch) == 0, "cannot apply %s", changes);
    char *json = json_dumps(root, 0);
    bool compiled = compile_tokenizer_json(arena, mlc_text(json), image);
    free(json);
    return compiled;
}

typedef struct Refusal {
    const char *name, *changes, *phrase;
} Refusal;

static void check_refusals(MlcArena *arena, const Refusal *refusals, size_t count, MlcStatus status)
{
    MlcText image;
    for (const Refusal *each = refusals; each < refusals + count; each++)
        assert_refused(arena->ctx, compile_changed(arena, each->name, each->changes, &image),
                       status, each->phrase);
}

static void what_is_not_supported_is_named(void **state)
{
    static const Refusal refusals[] = {
        {"wordpiece", "{'model': {'type': 'WordLevel'}}", "the model \"WordLevel\""},
        {"wordpiece", "{'model': {'vocab': {'far': 2000000}}}", "2000000 token ids"},
        {"wordpiece", "{'normalizer': {'type': 'Nmt'}}", "the normalizer \"Nmt\""},
        {"wordpiece", "{'normalizer': {'type': 'Replace', 'pattern': {'Regex': 'a+'}}}", "\"a+\""},
        {"wordpiece", "{'normalizer': {'type': 'Replace', 'pattern': {'String': ''}}}",
         "replacement"},
        {"wordpiece", "{'pre_tokenizer': null}", "no pre-tokenizer"},
        {"wordpiece", "{'pre_tokenizer': {'type': 'ByteLevel'}}", "ByteLevel without BPE"},
        {"wordpiece", "{'post_processor': {'type': 'Sequence'}}", "post-processor \"Sequence\""},
        {"wordpiece", "{'post_processor': {'single': []}}", "the text 0 times"},
        {"byte_pairs", "{'model': {'dropout': 0.1}}", "\"dropout\""},
        {"byte_pairs", "{'model': {'end_of_word_suffix': '</w>'}}", "\"end_of_word_suffix\""},
        {"byte_pairs", "{'pre_tokenizer': {'use_regex': false}}", "\"use_regex\""},
        {"unigram", "{'model': {'byte_fallback': true}}", "\"byte_fallback\""},
        {"unigram", "{'pre_tokenizer': {'pretokenizers': [{'type': 'Digits'}]}}", "\"Digits\""},
        {"xlnet", "{'pre_tokenizer': {'split': false}}", "\"split\""},
        {"xlnet", "{'pre_tokenizer': {'prepend_scheme': 'last'}}", "\"last\""},
    };
    check_refusals(*state, refusals, MLC_COUNT_OF(refusals), MLC_UNSUPPORTED);
}

static void damage_is_named(void **state)
{
    static const Refusal refusals[] = {
        {"wordpiece", "{'model': null}", "\"tiny/tokenizer.json\" is damaged: it has no model"},
        {"wordpiece", "{'model': {'unk_token': '?!'}}", "lacks \"?!\""},
        {"wordpiece", "{'model': {'vocab': {'twin': 1}}}", "two tokens have id 1"},
        {"wordpiece", "{'model': {'vocab': {'half': 0.5}}}", "\"half\" has no valid id"},
        {"wordpiece", "{'added_tokens': [{}]}", "no content"},
        {"byte_pairs", "{'model': {'merges': ['r e', 'q']}}", "merge 2"},
        {"byte_pairs", "{'model': {'merges': [['q', 'x']]}}", "lacks \"qx\""},
        {"byte_pairs", "{'post_processor': {'sep': ['</s>', 9999]}}", "id 9999"},
        {"unigram", "{'model': {'unk_id': null}}", "no unknown token"},
        {"unigram", "{'model': {'unk_id': 0, 'vocab': [['a', -1e308]]}}", "token 0"},
        {"unigram", "{'normalizer': {'precompiled_charsmap': 'AAEAAA=='}}", "character map"},
    };
    check_refusals(*state, refusals, MLC_COUNT_OF(refusals), MLC_BAD_DATA);
}

/* The spellings, or NULL on failure. */
static const char *spell(MlcArena *arena, MlcText image, const char *text)
{
    MlcSubwords subwords;
    MlcTokens tokens = {.arena = arena};
    if (!open_tokenizer(arena->ctx, image, &subwords) ||
        !mlc_read_subwords(&subwords, mlc_text(text), 100, &tokens))
        return NULL;
    const char *all = "";
    for (size_t i = 0; i < tokens.list.count; i++)
        all = format_text(arena, "%s%s%.*s", all, i ? " " : "",
                          MLC_QUOTE(mlc_spelling(&tokens, &tokens.list.items[i])));
    return all;
}

static void a_normalizer_cannot_multiply_a_text_without_end(void **state)
{
    MlcArena *arena = *state;
    const char *step = "{'type': 'Replace', 'pattern': {'String': 'z'}, 'content': 'zzzzzzzz'}";
    const char *changes =
        format_text(arena, "{'normalizer': {'normalizers': [%s, %s]}}", step, step);
    MlcText image;
    assert_ok(arena->ctx, compile_changed(arena, "xlnet", changes, &image));
    assert_refused(arena->ctx, spell(arena, image, "z"), MLC_TOO_LARGE, "times as long");
}

/* The value on the right is what the library writes back after reading the one on the left. */
static void scores_are_rounded_as_the_library_rounds_them(void **state)
{
    MlcArena *arena = *state;
    const char *changes =
        "{'model': {'vocab': [['a', -2.0122928619384766], ['b', -0.5], ['c', 0]]}}";
    MlcText image;
    MlcSubwords subwords;
    assert_ok(arena->ctx, compile_changed(arena, "unigram", changes, &image) &&
                              open_tokenizer(arena->ctx, image, &subwords));
    assert_near(subwords.scores[0], -2.012292861938477, 0);
    assert_near(subwords.scores[1], -0.5, 0);
}

static const char *spell_with(MlcArena *arena, const char *settings, const char *text)
{
    MlcMemoryFile files[] = {{"vocab.txt", mlc_text(VOCABULARY)},
                             {"tokenizer_config.json", mlc_text(settings ? settings : "")}};
    MlcText image;
    return compile_tokenizer(arena, &(MlcFolder){"old", files, settings ? 2 : 1}, &image)
               ? spell(arena, image, text)
               : NULL;
}

static void a_bare_vocabulary_follows_its_settings(void **state)
{
    static const char *const cases[][2] = {
        {NULL, "[CLS] cafe ##s [SEP] [UNK] [SEP]"},
        {"{\"do_lower_case\": false, \"model_max_length\": 1000000000000000019884624838656}",
         "[CLS] Café ##s [SEP] [UNK] [SEP]"},
        {"{\"strip_accents\": false, \"unk_token\": {\"content\": \"<u>\"}}",
         "[CLS] café ##s [SEP] <u> [SEP]"},
        {"{\"added_tokens_decoder\": {\"9\": {\"content\": \"new\"}}}",
         "[CLS] cafe ##s [SEP] new [SEP]"},
    };
    MlcArena *arena = *state;
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        const char *spelled = spell_with(arena, cases[i][0], "Cafés[SEP]New");
        assert_ok(arena->ctx, spelled);
        assert_string_equal(spelled, cases[i][1]);
    }
    assert_refused(arena->ctx,
                   spell_with(arena, "{\"tokenizer_class\": \"BertJapaneseTokenizer\"}", ""),
                   MLC_UNSUPPORTED, "BertJapaneseTokenizer");
}

static void a_folder_without_a_tokenizer_is_told_how_to_get_one(void **state)
{
    MlcArena *arena = *state;
    MlcMemoryFile file = {"spiece.model", mlc_text("")};
    MlcText image;
    assert_refused(arena->ctx, compile_tokenizer(arena, &(MlcFolder){"old", &file, 1}, &image),
                   MLC_MISSING_FILE, "\"old\" has no tokenizer.json");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_is_not_supported_is_named),
        TEST(damage_is_named),
        TEST(a_normalizer_cannot_multiply_a_text_without_end),
        TEST(scores_are_rounded_as_the_library_rounds_them),
        TEST(a_bare_vocabulary_follows_its_settings),
        TEST(a_folder_without_a_tokenizer_is_told_how_to_get_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
