/* T5 with tiny weights: buckets, the cache, gradients, freezing, and what a pretrained model may
 * hold. */
#include "gradient_check.h"
#include "loaded_encoder.h"
#include "loaded_t5.h"
#include "nn/ops/losses.h"
#include "nn/ops/operations.h"

#define NONE MLC_NO_ID

static const uint32_t text_ids[] = {9, 44, 2, 17, 79, 30, 30, 61, 8, 12, 70, 23, 1, 5, 1};
static const MlcSequences texts = {(const uint32_t[]){0, 13, 15}, 2};

/* The first text has a tree of hypotheses, and the second a chain. */
enum {
    SLOTS = 11,
    FIRST_TEXTS_SLOTS = 8
};
static const uint32_t ids[SLOTS] = {0, 7, 9, 4, 33, 5, 60, 7, 0, 12, 4};
static const uint32_t previous[SLOTS] = {NONE, 0, 0, 1, 2, 1, 4, 6, NONE, 8, 9};
static const MlcSequences by_text = {(const uint32_t[]){0, FIRST_TEXTS_SLOTS, SLOTS}, 2};

static MlcT5 *tiny_t5(MlcArena *arena, const char *type)
{
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = type});
    return load_t5(arena, &folder);
}

static MlcT5Memory remember(MlcGraph *graph, const MlcT5 *t5, MlcSequences sequences)
{
    MlcT5Memory memory;
    assert_ok(graph->ctx,
              mlc_t5_project_memory(graph, t5, mlc_t5_encode(graph, t5, text_ids, sequences),
                                    sequences, &memory));
    return memory;
}

static MlcTensor *all_logits(MlcGraph *graph, const MlcT5 *t5, MlcPathLoss *path_loss)
{
    MlcT5Memory memory = remember(graph, t5, texts);
    MlcT5Tokens tokens = {ids, previous, 0, SLOTS, by_text, .path_loss = path_loss};
    MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_t5_decode(graph, t5, &memory, &tokens));
    assert_ok(graph->ctx, logits);
    return logits;
}

static void buckets_begin_where_they_do_in_transformers(void **state)
{
    static const int32_t both_ways[] = {8, 12, 16, 23, 32, 46, 64, 91};
    static const int32_t backwards[] = {16, 19, 21, 24, 27, 31, 35, 40,
                                        46, 52, 59, 67, 77, 87, 99, 113};
    MlcRelativeBias encoder = {{.rows = 32}, 128, true}, decoder = {{.rows = 32}, 128, false};
    for (int32_t distance = 0; distance < 3000; distance++) {
        uint32_t wide = (uint32_t)MLC_MIN(distance, 7), narrow = (uint32_t)MLC_MIN(distance, 15);
        for (size_t i = 0; i < 16; i++) {
            wide += i < 8 && distance >= both_ways[i];
            narrow += distance >= backwards[i];
        }
        assert_int_equal(mlc_distance_bucket(&encoder, -distance), wide);
        assert_int_equal(mlc_distance_bucket(&encoder, distance), distance ? 16 + wide : 0);
        assert_int_equal(mlc_distance_bucket(&decoder, -distance), narrow);
        assert_int_equal(mlc_distance_bucket(&decoder, distance), 0);
    }
}

static void check_steps(MlcGraph *graph, const MlcT5 *t5, const MlcTensor *uncached,
                        uint32_t stride)
{
    MlcT5Memory memory = remember(graph, t5, (MlcSequences){texts.starts, 1});
    float *cache = MLC_TAKE(graph, float, SLOTS *mlc_t5_cache_stride(&t5->shape));
    for (uint32_t first = 0; first < FIRST_TEXTS_SLOTS; first += stride) {
        uint32_t count = MLC_MIN(first + stride, FIRST_TEXTS_SLOTS);
        MlcT5Tokens tokens = {
            ids, previous, first, count, {(uint32_t[]){0, count - first}, 1}, .cache = cache};
        MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_t5_decode(graph, t5, &memory, &tokens));
        assert_ok(graph->ctx, logits);
        assert_memory_equal(logits->values, mlc_row_of(uncached, first),
                            mlc_value_count(logits) * sizeof(float));
    }
}

/* Slot 7 follows slots 0, 2, 4 and 6. */
static void check_branch_alone(MlcGraph *graph, const MlcT5 *t5, const MlcTensor *together)
{
    MlcT5Memory memory = remember(graph, t5, (MlcSequences){texts.starts, 1});
    MlcT5Tokens tokens = {(uint32_t[]){0, 9, 33, 60, 7}, (uint32_t[]){NONE, 0, 1, 2, 3}, 0, 5,
                          .by_text = {(uint32_t[]){0, 5}, 1}};
    MlcTensor *logits = mlc_t5_logits(graph, t5, mlc_t5_decode(graph, t5, &memory, &tokens));
    assert_ok(graph->ctx, logits);
    assert_memory_equal(mlc_row_of(logits, 4), mlc_row_of(together, 7),
                        logits->columns * sizeof(float));
}

static void cached_decoding_equals_uncached_to_the_bit(void **state)
{
    MlcArena *arena = *state;
    MlcGraph graph = mlc_graph_in(arena);
    for (int variant = 0; variant < 8; variant++) {
        arena->ctx->use_avx2 = (variant & 4) && mlc_cpu_has_avx2();
        const MlcT5 *loaded = tiny_t5(arena, tiny_t5_types[variant & 1]);
        MlcT5 t5;
        reopen_t5(arena, loaded, variant & 2 ? MLC_PRECISION_INT8 : MLC_PRECISION_F32, &t5);
        const MlcTensor *uncached = all_logits(&graph, &t5, NULL);
        assert_near(least_cosine(uncached, all_logits(&graph, loaded, NULL)->values), 1,
                    variant & 2 ? 0.05 : 1e-5);
        for (uint32_t stride = 1; stride <= FIRST_TEXTS_SLOTS; stride += 2)
            check_steps(&graph, &t5, uncached, stride);
        check_branch_alone(&graph, &t5, uncached);
    }
}

static void a_thin_decoder_keeps_evenly_spaced_layers(void **state)
{
    MlcArena *arena = *state;
    MlcT5Shape shape = mlc_fresh_t5_shape(80, 32, 6);
    shape.outputs = 7;
    MlcT5 whole, thin;
    assert_ok(arena->ctx,
              mlc_declare_t5(arena, shape, &whole) && mlc_initialise_weights(&whole.weights, 1));
    const char *kept[] = {"0", "05", "025", "0135", "01235", "012345", "012345"};
    for (uint32_t i = 0; i < MLC_COUNT_OF(kept); i++) {
        assert_ok(arena->ctx, mlc_thin_t5_decoder(arena, &whole, i + 1, &thin));
        assert_int_equal(thin.shape.decoder_layers, strlen(kept[i]));
        for (uint32_t j = 0; kept[i][j]; j++) {
            const MlcT5Layer *source = &whole.decoder.layers[kept[i][j] - '0'];
            assert_ptr_equal(thin.decoder.layers[j].self_norm.gain.bytes,
                             source->self_norm.gain.bytes);
            assert_ptr_equal(thin.decoder.layers[j].down.matrix.bytes, source->down.matrix.bytes);
        }
        assert_ptr_equal(thin.encoder.layers[5].up.matrix.bytes,
                         whole.encoder.layers[5].up.matrix.bytes);
        assert_ptr_equal(thin.output.matrix.bytes, whole.output.matrix.bytes);
    }
}

static bool add_loss(MlcGraph *graph, void *context)
{
    static const bool pattern[] = {true, false, true, false, false, true, false};
    static const uint32_t targets[SLOTS] = {3, 1, 4, 1, 5, 0, 2, 6, 5, 3, 5};
    static const float scales[SLOTS] = {0.1F, 0.2F, 0.1F, 0,    0.3F, 0.1F,
                                        0.1F, 0.2F, 0.1F, 0.1F, 0.2F};
    MlcPathLoss *loss = MLC_TAKE(graph, MlcPathLoss, 1);
    const bool **on_path = MLC_TAKE(graph, const bool *, SLOTS);
    assert_ok(graph->ctx, loss && on_path);
    for (size_t slot = 0; slot < SLOTS; slot++)
        on_path[slot] = pattern + slot % 3;
    *loss = (MlcPathLoss){on_path, scales, 0};
    return mlc_add_cross_entropy(graph, all_logits(graph, context, loss), targets, scales);
}

static void gradients_match_finite_differences(void **state)
{
    MlcArena *arena = *state;
    MlcT5Shape shape = {.vocabulary = 80,
                        .encoder_layers = 2,
                        .decoder_layers = 2,
                        .width = 5,
                        .heads = 2,
                        .head_width = 3,
                        .inner_width = 4,
                        .buckets = 4,
                        .farthest = 5,
                        .activation = MLC_GELU_TANH,
                        .epsilon = 1e-6F};
    for (uint32_t is_flan = 0; is_flan < 2; is_flan++) {
        MlcT5 t5;
        shape.is_gated = is_flan;
        shape.rescales = !is_flan;
        shape.outputs = is_flan ? 7 : 0;
        assert_ok(arena->ctx,
                  mlc_declare_t5(arena, shape, &t5) && mlc_initialise_weights(&t5.weights, 3));
        t5.dropout = is_flan ? 0 : 0.1F;
        check_gradients(&t5.weights, add_loss, &t5);
    }
}

static MlcGradients find_gradients(MlcArena *arena, MlcT5 *t5, const MlcWeights *tuned)
{
    MlcGradients gradients;
    MlcGraph graph = mlc_graph_in(arena);
    graph.records = true;
    graph.gradients = &gradients;
    assert_ok(arena->ctx, mlc_start_gradients(arena, tuned, &gradients) && add_loss(&graph, t5) &&
                              mlc_backward(&graph));
    return gradients;
}

static void frozen_layers_leave_the_others_gradients_alone(void **state)
{
    MlcArena *arena = *state;
    MlcT5 *whole = tiny_t5(arena, "flan-t5");
    MlcWeights all = tune_t5(arena, whole, TINY_LAYERS + 1);
    assert_int_equal(all.list.count, whole->weights.list.count);
    MlcGradients expected = find_gradients(arena, whole, &all);
    for (uint32_t top_layers = 0; top_layers <= TINY_LAYERS; top_layers++) {
        MlcT5 t5;
        reopen_t5(arena, whole, MLC_PRECISION_F32, &t5);
        MlcWeights tuned = tune_t5(arena, &t5, top_layers);
        size_t frozen = all.list.count - tuned.list.count;
        assert_int_equal(frozen, 2 + 7 * (TINY_LAYERS - top_layers));
        MlcGradients gradients = find_gradients(arena, &t5, &tuned);
        for (size_t slot = 0; slot < tuned.list.count; slot++) {
            for (size_t i = 0; i < mlc_weight_count(tuned.list.items[slot]); i++)
                assert_near(gradients.by_slot[slot].sums.items[i],
                            expected.by_slot[frozen + slot].sums.items[i], 1e-4);
        }
    }
}

static void a_narrowed_output_layer_keeps_its_tokens_logits(void **state)
{
    MlcArena *arena = *state;
    MlcGraph graph = mlc_graph_in(arena);
    const uint32_t tokens[] = {1, 79, 4, 40};
    for (const char *const *type = tiny_t5_types; *type; type++) {
        MlcT5 t5, stored;
        reopen_t5(arena, tiny_t5(arena, *type), MLC_PRECISION_F32, &t5);
        const MlcTensor *wide = all_logits(&graph, &t5, NULL);
        assert_ok(arena->ctx, mlc_narrow_t5_output(&t5, (MlcList){tokens, 4}, (MlcList){0}));
        reopen_t5(arena, &t5, MLC_PRECISION_F32, &stored);
        const MlcTensor *narrow = all_logits(&graph, &stored, NULL);
        assert_int_equal(narrow->columns, 4);
        for (size_t i = 0; i < mlc_value_count(narrow); i++)
            assert_near(narrow->values[i], mlc_row_of(wide, i / 4)[tokens[i % 4]], 1e-5);

        const uint32_t others[] = {40, 7, 1};
        assert_ok(arena->ctx,
                  mlc_narrow_t5_output(&stored, (MlcList){others, 3}, (MlcList){tokens, 4}));
        const MlcTensor *again = all_logits(&graph, &stored, NULL);
        for (size_t row = 0; row < again->rows; row++) {
            assert_near(mlc_row_of(again, row)[0], mlc_row_of(wide, row)[40], 1e-5);
            assert_near(mlc_row_of(again, row)[2], mlc_row_of(wide, row)[1], 1e-5);
            assert_true(mlc_row_of(again, row)[1] != 0);
        }
    }
}

static MlcT5 *try_variant(MlcArena *arena, const char *type, const char *settings,
                          const char *leave_out)
{
    MlcFolder folder = make_tiny_pretrained(
        arena, (TinyPretrained){.model_type = type, .settings = settings, .leave_out = leave_out});
    return try_loading_t5(arena, &folder);
}

static void a_folders_settings_are_followed_or_refused(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    const MlcT5 *t5 =
        try_variant(arena, "flan-t5",
                    "{\"tie_word_embeddings\": true, \"scale_decoder_outputs\": false}", NULL);
    assert_ok(ctx, t5);
    assert_true(t5->shape.outputs == t5->shape.vocabulary && !t5->shape.rescales);
    t5 = try_variant(arena, "t5", "{\"num_decoder_layers\": 1}", NULL);
    assert_ok(ctx, t5);
    assert_true(t5->shape.decoder_layers == 1 && t5->shape.outputs == 0 && t5->shape.rescales);

    assert_refused(ctx, try_variant(arena, "flan-t5", NULL, "lm_head"), MLC_BAD_DATA, "lm_head");
    assert_refused(ctx, try_variant(arena, "t5", NULL, "decoder"), MLC_BAD_DATA, "decoder.block.0");
    assert_refused(ctx, try_variant(arena, "t5", "{\"feed_forward_proj\": \"silu\"}", NULL),
                   MLC_UNSUPPORTED, "silu");
    assert_refused(ctx, try_variant(arena, "t5", "{\"relative_attention_max_distance\": 4}", NULL),
                   MLC_UNSUPPORTED, "8 buckets up to a distance of 4");
    assert_refused(ctx, try_variant(arena, "t5", "{\"eos_token_id\": 80}", NULL), MLC_UNSUPPORTED,
                   "the tokens 0 and 80 among 80");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(buckets_begin_where_they_do_in_transformers),
        TEST(cached_decoding_equals_uncached_to_the_bit),
        TEST(a_thin_decoder_keeps_evenly_spaced_layers),
        TEST(gradients_match_finite_differences),
        TEST(frozen_layers_leave_the_others_gradients_alone),
        TEST(a_narrowed_output_layer_keeps_its_tokens_logits),
        TEST(a_folders_settings_are_followed_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
