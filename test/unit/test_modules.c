/* What sentence-transformers adds to a folder. test/reference compares with the library itself. */
#include "gradient_check.h"
#include "loaded_encoder.h"
#include "methods/pretrained/pretrained.h"
#include "nn/embed/text_encoder.h"

#define POOLING "1_Pooling/config.json"
#define DENSE "2_Dense/config.json"
#define TRANSFORMER "sentence_bert_config.json"
#define MODEL "config_sentence_transformers.json"
#define TOKENIZER "tokenizer_config.json"
#define MODULE(path, class) "{'path': '" path "', 'type': 'sentence_transformers.models." class "'}"
#define FIRST_TWO MODULE("", "Transformer") "," MODULE("1_Pooling", "Pooling")

typedef struct Opened {
    MlcImageReader reader;
    MlcEmbeddingCache cache;
} Opened;

static MlcFolder tiny(MlcArena *arena, const char *model_type)
{
    return make_tiny_pretrained(arena, (TinyPretrained){.model_type = model_type});
}

static bool try_opening(MlcArena *arena, MlcImageWriter *writer, Opened *opened)
{
    *opened = (Opened){.cache.graph = mlc_graph_in(arena)};
    if (!mlc_reopen_image(writer, arena, &opened->reader))
        return false;
    opened->reader.untrusted = true;
    return mlc_open_text_encoder(arena, &opened->reader, &opened->cache.text);
}

static Opened import(MlcArena *arena, MlcFolder folder)
{
    MlcImageWriter writer = {.arena = arena};
    Opened opened;
    assert_ok(arena->ctx,
              mlc_import_folder(&folder, &writer) && try_opening(arena, &writer, &opened));
    return opened;
}

static MlcTokens tokenize(MlcArena *arena, const Opened *opened, const char *text)
{
    MlcTokens tokens = {.arena = arena};
    assert_ok(arena->ctx, mlc_read_encoder_tokens(&opened->cache.text, mlc_text(text), &tokens));
    return tokens;
}

static const char *spell(MlcArena *arena, MlcFolder folder, const char *text)
{
    Opened opened = import(arena, folder);
    MlcTokens tokens = tokenize(arena, &opened, text);
    const char *all = "";
    for (size_t i = 1; i + 1 < tokens.list.count; i++)
        all = format_text(arena, "%s%.*s|", all,
                          MLC_QUOTE(mlc_spelling(&tokens, &tokens.list.items[i])));
    return all;
}

static const float *embed(MlcArena *arena, Opened *opened, const char *text)
{
    MlcTokens tokens = tokenize(arena, opened, text);
    const float *embedding = mlc_cached_embedding(&opened->cache, &tokens);
    assert_ok(arena->ctx, embedding);
    return embedding;
}

static void a_text_follows_the_prompt_and_is_cut_at_the_limit(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = tiny(arena, TINY_SENTENCE_TYPE);
    assert_string_equal(spell(arena, folder, "a b c d e f g h i j"), "q|##1|a|b|c|d|e|f|g|h|");
    folder =
        with_file(arena, folder, MODEL, "{'prompts': {'p': 'x y'}, 'default_prompt_name': 'p'}");
    assert_string_equal(spell(arena, folder, "a b"), "x|y|##a|b|");

    Opened opened = import(arena, folder);
    const MlcToken *tokens = tokenize(arena, &opened, "a b").list.items;
    assert_int_equal(tokens[2].end, 0);
    assert_int_equal(tokens[4].start, 2);
    assert_int_equal(tokens[4].end, 3);

    folder = with_file(arena, folder, TOKENIZER, "{'model_max_length': 5}");
    assert_int_equal(import(arena, folder).cache.text.max_tokens, TINY_LIMIT);
    assert_string_equal(spell(arena, with_file(arena, folder, "modules.json", NULL), "abcd"),
                        "a|##b|##c|");
    folder = with_file(arena, folder, TRANSFORMER, "{'max_seq_length': 9999}");
    assert_int_equal(import(arena, folder).cache.text.max_tokens, TINY_POSITIONS);
}

static void settings_override_the_tokenizer(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = tiny(arena, "roberta");
    assert_string_equal(spell(arena, folder, "Ab"), "<unk>|b|");
    assert_string_equal(
        spell(arena, with_file(arena, folder, TOKENIZER, "{'add_prefix_space': true}"), "ab"),
        "Ġa|b|");
    folder = with_file(arena, folder, "modules.json", "[" FIRST_TWO "]");
    folder = with_file(arena, folder, POOLING, "{}");
    assert_string_equal(
        spell(arena, with_file(arena, folder, TRANSFORMER, "{'do_lower_case': true}"), "Ab"),
        "a|b|");

    folder = with_file(
        arena, tiny(arena, "bert"), "tokenizer.json",
        "{'normalizer': {'type': 'BertNormalizer'}, 'pre_tokenizer': {'type': 'BertPreTokenizer'},"
        " 'post_processor': {'type': 'BertProcessing', 'cls': ['?', 0], 'sep': ['?', 0]},"
        " 'model': {'type': 'WordPiece', 'unk_token': '?', 'vocab': {'?': 0, 'a': 1, 'A': 2}}}");
    assert_string_equal(spell(arena, folder, "A"), "a|");
    assert_string_equal(
        spell(arena, with_file(arena, folder, TOKENIZER, "{'do_lower_case': false}"), "A"), "A|");
    const char *general = "{'do_lower_case': false, 'tokenizer_class': 'PreTrainedTokenizerFast'}";
    assert_string_equal(spell(arena, with_file(arena, folder, TOKENIZER, general), "A"), "a|");
}

static void nfc_composes_what_is_not_blocked(void **state)
{
    MlcFolder folder =
        with_file(*state, tiny(*state, "bert"), "tokenizer.json",
                  "{'normalizer': {'type': 'NFC'}, 'pre_tokenizer': {'type': 'WhitespaceSplit'},"
                  " 'post_processor': {'type': 'BertProcessing', 'cls': ['?', 0], 'sep': ['?', 0]},"
                  " 'model': {'type': 'WordPiece', 'unk_token': '?', 'vocab': {'?': 0, '\u1EC7': 1,"
                  " 'e\u0305\u0301': 2, '\u00E9\u0316': 3, '\uAC01': 4, '\u0915\u093C': 5}}}");
    assert_string_equal(
        spell(*state, folder,
              "e\u0302\u0323 e\u0305\u0301 e\u0316\u0301 \u1100\u1161\u11A8 \u0958"),
        "\u1EC7|e\u0305\u0301|\u00E9\u0316|\uAC01|\u0915\u093C|");
}

static void each_pooling_takes_its_states(void **state)
{
    MlcArena *arena = *state;
    static const char *const configs[] = {"{'pooling_mode_cls_token': true}",
                                          "{'pooling_mode': 'lasttoken'}",
                                          "{'pooling_mode': 'max'}"};
    MlcFolder folder = with_file(arena, tiny(arena, "bert"), "modules.json", "[" FIRST_TWO "]");
    for (size_t mode = 0; mode < MLC_COUNT_OF(configs); mode++) {
        Opened opened = import(arena, with_file(arena, folder, POOLING, configs[mode]));
        MlcGraph graph = mlc_graph_in(arena);
        const MlcTensor *states =
            encode_ids(&graph, opened.cache.text.encoder, (uint32_t[]){2, 5, 3},
                       (MlcSequences){(uint32_t[]){0, 3}, 1});
        const float *embedding = embed(arena, &opened, "a");
        for (size_t i = 0; i < TINY_WIDTH; i++) {
            float first = mlc_row_of(states, 0)[i], last = mlc_row_of(states, 2)[i];
            float expected[] = {first, last, fmaxf(mlc_row_of(states, 1)[i], fmaxf(first, last))};
            assert_near(embedding[i], expected[mode], 0);
        }
    }
}

static void the_head_is_applied_and_survives_storing(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = tiny(arena, TINY_SENTENCE_TYPE);
    Opened whole = import(arena, folder), copy;
    Opened bare = import(arena, with_file(arena, folder, "modules.json", "[" FIRST_TWO "]"));
    assert_int_equal(whole.cache.text.width, TINY_DENSE_WIDTH);
    const float *pooled = embed(arena, &bare, "ab c"), *embedding = embed(arena, &whole, "ab c");
    const MlcLinear *dense = &whole.cache.text.head->layers[0];
    float expected[TINY_DENSE_WIDTH], row[TINY_WIDTH];
    for (uint32_t i = 0; i < TINY_DENSE_WIDTH; i++) {
        mlc_copy_weight_row(&dense->matrix, i, row);
        expected[i] = tanhf(mlc_dot(row, pooled, TINY_WIDTH) + mlc_plain_values(&dense->bias)[i]);
    }
    for (uint32_t i = 0; i < TINY_DENSE_WIDTH; i++)
        assert_near(embedding[i],
                    expected[i] / sqrtf(mlc_dot(expected, expected, TINY_DENSE_WIDTH)), 1e-5);

    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_write_text_encoder(&writer, &whole.reader, &whole.cache.text,
                                                 MLC_PRECISION_F32) &&
                              try_opening(arena, &writer, &copy));
    assert_memory_equal(embed(arena, &copy, "ab c"), embedding, sizeof(expected));
    assert_int_equal(copy.cache.text.max_tokens, TINY_LIMIT);
}

static bool probe_embeddings(MlcGraph *graph, void *text)
{
    static const size_t starts[] = {0, 4, 6};
    static const uint32_t ids[] = {2, 9, 44, 3, 2, 3};
    MlcEncoderRows corpus = {.texts = {starts, ids, 2}};
    return add_probe_loss(graph, mlc_encode_picked(graph, text, &corpus, (uint32_t[]){0, 1}, 2));
}

static void gradients_pass_through_the_pooling_and_the_head(void **state)
{
    MlcTextEncoder text = import(*state, tiny(*state, TINY_SENTENCE_TYPE)).cache.text;
    MlcWeights tuned = {.arena = *state};
    assert_true(mlc_list_tuned(text.encoder, 1, &tuned) && tune_encoder(text.encoder, 1));
    for (text.pooling = 0; text.pooling < MLC_POOLING_COUNT; text.pooling++)
        check_gradients(&tuned, probe_embeddings, &text);
}

static void what_is_not_honoured_is_named(void **state)
{
    MlcArena *arena = *state;
    static const struct {
        const char *file, *contents, *phrase;
    } cases[] = {
        {POOLING, "{'pooling_mode': 'weightedmean'}", "pooling_mode \"weightedmean\""},
        {POOLING, "{'pooling_mode': ['cls', 'mean']}", "pooling_mode [\"cls\""},
        {POOLING, "{'pooling_mode_cls_token': true, 'pooling_mode_mean_tokens': true}",
         "not joined with"},
        {POOLING, "{'pooling_mode_mean_sqrt_len_tokens': true}", "sqrt_len_tokens true"},
        {POOLING, "{'include_prompt': false}", "include_prompt false"},
        {DENSE, "{'out_features': 10, 'activation_function': 'my.Own'}", "\"my.Own\""},
        {DENSE, "{'out_features': 10, 'use_residual': true}", "use_residual true"},
        {DENSE, "{'out_features': 1e9}", "from 1 to 8192"},
        {"3_Normalize/config.json", "{'module_input_name': 'token_embeddings'}",
         "module_input_name"},
        {TRANSFORMER, "{'max_seq_length': 2}", "max_seq_length 2"},
        {TRANSFORMER, "{'tokenizer_args': {'a': 1}}", "tokenizer_args"},
        {TRANSFORMER, "{'transformer_task': 'fill-mask'}", "\"fill-mask\""},
        {MODEL, "{'default_prompt_name': 'lost'}", "default_prompt_name \"lost\""},
        {MODEL, "{'prompts': {'p': '\\u0000'}, 'default_prompt_name': 'p'}", "default_prompt_name"},
        {MODEL, "{'truncate_dim': 4}", "truncate_dim 4"},
        {TOKENIZER, "{'truncation_side': 'left'}", "truncation_side"},
        {TOKENIZER, "{'split_special_tokens': true}", "split_special_tokens"},
        {"modules.json", "[" FIRST_TWO "," MODULE("2", "LayerNorm") "]", "models.LayerNorm"},
        {"modules.json",
         "[" FIRST_TWO "," MODULE("3", "Normalize") "," MODULE("2_Dense", "Dense") "]",
         "models.Dense"},
        {"modules.json", "[" FIRST_TWO "," MODULE("../2_Dense", "Dense") "]", "a subfolder"},
        {"modules.json", "[" MODULE("", "StaticEmbedding") "]", "StaticEmbedding"},
    };
    MlcFolder sound = tiny(arena, TINY_SENTENCE_TYPE);
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        MlcFolder folder = with_file(arena, sound, cases[i].file, cases[i].contents);
        assert_refused(arena->ctx, mlc_import_folder(&folder, &(MlcImageWriter){.arena = arena}),
                       MLC_UNSUPPORTED, cases[i].phrase);
    }
    MlcFolder folder = with_file(arena, sound, POOLING, NULL);
    assert_refused(arena->ctx, mlc_import_folder(&folder, &(MlcImageWriter){.arena = arena}),
                   MLC_MISSING_FILE, POOLING);
    folder = with_file(arena, sound, "2_Dense/model.safetensors", NULL);
    folder = with_file(arena, folder, "2_Dense/pytorch_model.bin", "x");
    assert_refused(arena->ctx, mlc_import_folder(&folder, &(MlcImageWriter){.arena = arena}),
                   MLC_UNSUPPORTED, "2_Dense/pytorch_model.bin");
    folder = with_file(arena, tiny(arena, "xlnet"), "modules.json", "[" FIRST_TWO "]");
    folder = with_file(arena, folder, TRANSFORMER, "{'max_seq_length': 513}");
    assert_refused(arena->ctx, mlc_import_folder(&folder, &(MlcImageWriter){.arena = arena}),
                   MLC_UNSUPPORTED, "at most 512");
}

static void a_damaged_section_is_refused(void **state)
{
    MlcArena *arena = *state;
    static const struct {
        const char *type, *section;
        size_t word;
        uint32_t value;
    } cases[] = {
        {"bert", "embedding", 0, 0},
        {"bert", "embedding", 0, TINY_POSITIONS + 1},
        {"bert", "embedding", 1, MLC_POOLING_COUNT},
        {"t5", "embedding", 1, MLC_POOL_SUMMARY},
        {TINY_SENTENCE_TYPE, "embedding.head", 0, MLC_MAX_DENSE_LAYERS + 1},
        {TINY_SENTENCE_TYPE, "embedding.head", 2, 0},
        {TINY_SENTENCE_TYPE, "embedding.head", 4, MLC_ACTIVATION_COUNT},
        {TINY_SENTENCE_TYPE, "subwords.prompt", 0, 0xFF},
        {"modernbert", "encoder.rotary", 0, 0},
        {"modernbert", "encoder.rotary", 1, 0x7FC00000},
        {"modernbert", "encoder.rotary", 3, 2},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        Opened opened = import(arena, tiny(arena, cases[i].type));
        uint32_t *words =
            (uint32_t *)mlc_read_array(&opened.reader, cases[i].section, 0, 1, &(size_t){0});
        words[cases[i].word] = cases[i].value;
        assert_refused(arena->ctx, mlc_open_text_encoder(arena, &opened.reader, &opened.cache.text),
                       MLC_BAD_IMAGE, format_text(arena, "\"%s\"", cases[i].section));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_text_follows_the_prompt_and_is_cut_at_the_limit),
        TEST(settings_override_the_tokenizer),
        TEST(nfc_composes_what_is_not_blocked),
        TEST(each_pooling_takes_its_states),
        TEST(the_head_is_applied_and_survives_storing),
        TEST(gradients_pass_through_the_pooling_and_the_head),
        TEST(what_is_not_honoured_is_named),
        TEST(a_damaged_section_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
