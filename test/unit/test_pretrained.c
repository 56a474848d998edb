/* Importing pretrained model folders, and reading and embedding with them. */
#include "loaded_encoder.h"

#include "methods/pretrained/pretrained.h"
#include "nn/embed/text_encoder.h"

static bool try_import(MlcArena *arena, TinyPretrained tiny, MlcText *image)
{
    MlcFolder folder = make_tiny_pretrained(arena, tiny);
    MlcImageWriter writer = {.arena = arena};
    if (!mlc_import_folder(&folder, &writer))
        return false;
    image->bytes = (const char *)mlc_finish_image(&writer, arena, &image->length);
    return image->bytes != NULL;
}

static MlcText import(MlcArena *arena, TinyPretrained tiny)
{
    MlcText image;
    assert_ok(arena->ctx, try_import(arena, tiny, &image));
    return image;
}

static MlcView *open_view(MlcArena *arena, MlcText image)
{
    MlcImageReader reader;
    assert_ok(arena->ctx, mlc_open_image(arena->ctx, image.bytes, image.length, true, &reader));
    MlcView *view = mlc_pretrained_method.open(arena, &reader, 0);
    assert_ok(arena->ctx, view);
    return view;
}

static void every_way_of_storing_gives_the_same_image(void **state)
{
    static const TinyPretrained ways[] = {
        {.storage = "F16"},
        {.storage = "BF16", .is_sharded = true},
        {.has_prefix = true, .has_greek_norms = true},
    };
    for (const char *const *type = tiny_model_types; *type; type++) {
        MlcText plain = import(*state, (TinyPretrained){.model_type = *type});
        for (size_t i = 0; i < MLC_COUNT_OF(ways); i++) {
            TinyPretrained way = ways[i];
            way.model_type = *type;
            assert_int_equal(mlc_text_compare(import(*state, way), plain), 0);
        }
        MlcText other = import(*state, (TinyPretrained){.model_type = *type, .seed = 1});
        assert_int_not_equal(mlc_text_compare(other, plain), 0);
    }
}

static void an_embedding_is_the_mean_token_state(void **state)
{
    MlcArena *arena = *state;
    static const uint32_t ids[MLC_FAMILY_COUNT][5] = {{2, 5, 42, 7, 3}, {2, 5, 42, 7, 3},
                                                      {0, 5, 6, 43, 2}, {40, 5, 42, 1, 2},
                                                      {2, 5, 42, 7, 3}, {0, 5, 6, 43, 2}};
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        TinyPretrained tiny = {.model_type = tiny_model_types[family]};
        MlcView *view = open_view(arena, import(arena, tiny));
        MlcTokens tokens = {.arena = arena};
        const float *values;
        size_t width;
        assert_ok(arena->ctx, mlc_pretrained_method.read(view, mlc_text("ab c"), &tokens) &&
                                  mlc_pretrained_method.embed(view, &tokens, &values, &width));
        assert_int_equal(width, TINY_WIDTH);

        MlcFolder folder = make_tiny_pretrained(arena, tiny);
        MlcGraph graph = mlc_graph_in(arena);
        const MlcTensor *states = encode_ids(&graph, load_encoder(arena, &folder, tiny.model_type),
                                             ids[family], (MlcSequences){(uint32_t[]){0, 5}, 1});
        for (size_t column = 0; column < width; column++) {
            double sum = 0;
            for (size_t row = 0; row < 5; row++)
                sum += mlc_row_of(states, row)[column];
            assert_near(values[column], sum / 5, 1e-5);
        }
    }
}

static void check_batches(MlcArena *arena, const char *model_type)
{
    enum {
        TEXTS = 90
    };
    static const char words[] = "a bc 1 def g 23 h i jk 4 l m no 5 p q rs";
    MlcText image = import(arena, (TinyPretrained){.model_type = model_type}), texts[TEXTS];
    for (size_t i = 0; i < TEXTS; i++)
        texts[i] = (MlcText){words + i % 7, i % 31};
    MlcImageReader reader;
    MlcEmbeddingCache alone = {.graph = mlc_graph_in(arena)};
    assert_ok(arena->ctx, mlc_open_image(arena->ctx, image.bytes, image.length, true, &reader) &&
                              mlc_open_text_encoder(arena, &reader, &alone.text));
    const MlcTextEncoder *text = &alone.text;
    MlcEmbeddingCache batched = alone;
    MlcListBuilder ids;
    assert_ok(arena->ctx,
              mlc_start_lists(arena, &ids) &&
                  mlc_tokenize_texts(arena, &text->subwords, text->max_tokens, texts, TEXTS, &ids));
    MlcEncoderRows corpus = {.texts = mlc_built_lists(&ids)};
    float all[TEXTS][TINY_WIDTH];
    arena->ctx->threads = 3;
    assert_ok(arena->ctx, mlc_encode_corpus(arena->ctx, text, &corpus, TEXTS, WHOLE_SPAN, all[0]) &&
                              mlc_cache_batch(&batched, texts, TEXTS / 2));
    MlcTokens tokens = {.arena = arena};
    for (size_t i = TEXTS; i-- > 0;) {
        assert_ok(arena->ctx,
                  mlc_read_subwords(&text->subwords, texts[i], text->max_tokens, &tokens));
        assert_memory_equal(mlc_cached_embedding(&alone, &tokens), all[i], sizeof(all[i]));
        assert_memory_equal(mlc_cached_embedding(&batched, &tokens), all[i], sizeof(all[i]));
    }
}

static void batches_threads_and_the_cache_change_no_embedding(void **state)
{
    for (const char *const *type = tiny_model_types; *type; type++)
        check_batches(*state, *type);
    check_batches(*state, tiny_t5_types[0]);
}

static void a_long_text_is_cut_to_what_the_encoder_reads(void **state)
{
    MlcArena *arena = *state;
    static const size_t longest[] = {TINY_POSITIONS,     TINY_POSITIONS, TINY_POSITIONS - 2, 512,
                                     TINY_POSITIONS - 2, TINY_POSITIONS};
    char text[2000];
    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = i % 2 ? ' ' : 'a';
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        MlcView *view = open_view(
            arena, import(arena, (TinyPretrained){.model_type = tiny_model_types[family]}));
        MlcTokens tokens = {.arena = arena};
        const float *values;
        size_t width;
        assert_ok(arena->ctx,
                  mlc_pretrained_method.read(view, (MlcText){text, sizeof(text)}, &tokens) &&
                      mlc_pretrained_method.embed(view, &tokens, &values, &width));
        assert_int_equal(tokens.list.count, longest[family]);
    }
}

static void a_missing_pooler_gets_fresh_values(void **state)
{
    MlcFolder folder = make_tiny_pretrained(
        *state, (TinyPretrained){.model_type = "roberta", .leave_out = "pooler"});
    const float *values =
        mlc_plain_values(&load_encoder(*state, &folder, "roberta")->pooler.matrix);
    size_t count = (size_t)TINY_WIDTH * TINY_WIDTH;
    assert_near(sqrt(mlc_dot(values, values, count) / (double)count), 0.02, 0.003);
}

static void a_bad_folder_is_refused_with_its_cause(void **state)
{
    MlcArena *arena = *state;
    static const struct {
        const char *type, *settings, *leave_out;
        MlcStatus status;
        const char *phrase;
    } cases[] = {
        {"bert", "{\"model_type\": \"gpt2\"}", NULL, MLC_UNSUPPORTED, "model_type \"gpt2\""},
        {"bert", "{\"model_type\": null}", NULL, MLC_BAD_DATA, "it has no \"model_type\""},
        {"bert", "{\"hidden_act\": \"silu\"}", NULL, MLC_UNSUPPORTED,
         "\"gelu_pytorch_tanh\" or \"relu\""},
        {"bert", "{\"position_embedding_type\": \"alibi\"}", NULL, MLC_UNSUPPORTED, "\"absolute\""},
        {"bert", "{\"is_decoder\": true}", NULL, MLC_UNSUPPORTED, "is_decoder true"},
        {"bert", "{\"hidden_size\": null}", NULL, MLC_BAD_DATA, "it has no \"hidden_size\""},
        {"bert", "{\"hidden_size\": 1e9}", NULL, MLC_UNSUPPORTED, "from 1 to 8192"},
        {"bert", "{\"hidden_size\": \"16\"}", NULL, MLC_UNSUPPORTED, "hidden_size \"16\""},
        {"bert", "{\"layer_norm_eps\": 0}", NULL, MLC_UNSUPPORTED, "layer_norm_eps 0"},
        {"bert", "{\"num_attention_heads\": 3}", NULL, MLC_UNSUPPORTED, "must divide"},
        {"bert", "{\"num_hidden_layers\": 3}", NULL, MLC_BAD_DATA, "no tensor \"encoder.layer.2."},
        {"bert", "{\"intermediate_size\": 8}", NULL, MLC_BAD_DATA, "[24, 16], not [8, 16]"},
        {"bert", NULL, "value.bias", MLC_BAD_DATA, "layer.0.attention.self.value.bias"},
        {"bert", NULL, "pooler.dense.bias", MLC_BAD_DATA, "no tensor \"pooler.dense.bias\""},
        {"roberta", "{\"pad_token_id\": 63}", NULL, MLC_UNSUPPORTED, "after their padding"},
        {"xlnet", "{\"attn_type\": \"uni\"}", NULL, MLC_UNSUPPORTED, "attn_type \"uni\""},
        {"xlnet", "{\"clamp_len\": 8}", NULL, MLC_UNSUPPORTED, "clamp_len 8"},
        {"xlnet", NULL, "seg_embed", MLC_BAD_DATA, "layer.0.rel_attn.seg_embed"},
        {"mpnet", NULL, "relative_attention", MLC_BAD_DATA, "encoder.relative_attention_bias"},
        {"modernbert", "{\"mlp_bias\": true}", NULL, MLC_UNSUPPORTED, "mlp_bias true"},
        {"modernbert", "{\"num_attention_heads\": 16}", NULL, MLC_UNSUPPORTED, "must be even"},
        {"modernbert", "{\"intermediate_size\": 8}", NULL, MLC_BAD_DATA, "[48, 16], not [16, 16]"},
        {"modernbert", "{\"layer_types\": [\"full_attention\"]}", NULL, MLC_UNSUPPORTED,
         "for each layer"},
        {"modernbert", "{\"rope_parameters\": {\"full_attention\": {\"rope_type\": \"yarn\"}}}",
         NULL, MLC_UNSUPPORTED, "rope_type \"yarn\""},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++) {
        TinyPretrained tiny = {.model_type = cases[i].type,
                               .settings = cases[i].settings,
                               .leave_out = cases[i].leave_out};
        MlcText image;
        assert_refused(arena->ctx, try_import(arena, tiny, &image), cases[i].status,
                       cases[i].phrase);
    }
}

static void a_tokenizer_must_fit_the_embeddings(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = "bert"});
    MlcMemoryFile *vocabulary = (MlcMemoryFile *)&folder.files[1];
    assert_string_equal(vocabulary->name, "vocab.txt");
    vocabulary->contents =
        mlc_text(format_text(arena, "%.*saa\nbb\ncc\ndd\n", (int)vocabulary->contents.length,
                             vocabulary->contents.bytes));
    assert_refused(arena->ctx, mlc_import_folder(&folder, &(MlcImageWriter){.arena = arena}),
                   MLC_BAD_DATA, "has 81 tokens, but the model embeds only 80");
}

static void memory_is_checked_before_any_tensor_is_read(void **state)
{
    MlcArena *arena = *state;
    arena->ctx->host.memory_limit = (size_t)50 << 20;
    MlcText image;
    TinyPretrained huge = {.model_type = "bert", .settings = "{\"vocab_size\": 1048576}"};
    assert_refused(arena->ctx, try_import(arena, huge, &image), MLC_OVER_MEMORY_LIMIT,
                   "limit of 50 MB");
    assert_int_equal(arena->ctx->memory_estimate >> 20, 64);
}

static void the_estimate_of_memory_holds(void **state)
{
    for (const char *const *type = tiny_model_types; *type; type++) {
        MlcFolder folder = make_tiny_pretrained(*state, (TinyPretrained){.model_type = *type});
        MlcContext ctx;
        mlc_context_init(&ctx, &(MlcHost){0});
        MLC_SCRATCH(arena, &ctx);
        MlcImageWriter writer = {.arena = &arena};
        size_t bytes;
        assert_ok(&ctx,
                  mlc_import_folder(&folder, &writer) && mlc_finish_image(&writer, &arena, &bytes));
        assert_in_range(ctx.memory_estimate, ctx.memory_used, 2 * ctx.memory_peak);
    }
}

static void the_weights_are_held_only_in_the_image(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = "bert"});
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_import_folder(&folder, &writer));
    const MlcSection *weights = &writer.sections.items[writer.sections.count - 1];
    assert_string_equal(weights->entry.name, "weights");
    assert_non_null(weights->fill);
}

static void a_value_out_of_bounds_is_refused_in_a_table_too(void **state)
{
    MlcArena *arena = *state;
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = "bert"});
    char *file = (char *)folder.files[2].contents.bytes;
    memcpy(file + sizeof(uint64_t) + mlc_load64(file), &(float){1e7F}, sizeof(float));
    MlcImageWriter writer = {.arena = arena};
    assert_refused(arena->ctx,
                   mlc_import_folder(&folder, &writer) &&
                       mlc_finish_image(&writer, arena, &(size_t){0}),
                   MLC_BAD_DATA, "shape [80, 16]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_way_of_storing_gives_the_same_image),
        TEST(an_embedding_is_the_mean_token_state),
        TEST(batches_threads_and_the_cache_change_no_embedding),
        TEST(a_long_text_is_cut_to_what_the_encoder_reads),
        TEST(a_missing_pooler_gets_fresh_values),
        TEST(a_bad_folder_is_refused_with_its_cause),
        TEST(a_tokenizer_must_fit_the_embeddings),
        TEST(memory_is_checked_before_any_tensor_is_read),
        TEST(the_estimate_of_memory_holds),
        TEST(the_weights_are_held_only_in_the_image),
        TEST(a_value_out_of_bounds_is_refused_in_a_table_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
