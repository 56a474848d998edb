/* What a method relies on in an encoder, besides the right states. */
#include "gradient_check.h"
#include "loaded_encoder.h"

#define ROWS 6
#define TOKENS 122

static const uint32_t starts[ROWS + 1] = {0, 7, 8, 27, 29, 91, TOKENS};
static const MlcSequences rows = {starts, ROWS};

static const uint32_t *random_ids(MlcArena *arena)
{
    MlcRandom random = {1};
    uint32_t *ids = NEW(arena, uint32_t, TOKENS);
    for (size_t i = 0; i < TOKENS; i++)
        ids[i] = mlc_random_below(&random, 80);
    return ids;
}

static MlcEncoder *open_tiny(MlcArena *arena, MlcFamily family, MlcPrecision precision)
{
    const char *type = tiny_model_types[family];
    MlcFolder folder = make_tiny_pretrained(arena, (TinyPretrained){.model_type = type});
    return reopen_encoder(arena, load_encoder(arena, &folder, type), precision);
}

static void assert_same_rows(const MlcTensor *part, const MlcTensor *whole, size_t first_row)
{
    assert_that(part && whole, "a pass failed");
    assert_memory_equal(part->values, mlc_row_of(whole, first_row),
                        mlc_value_count(part) * sizeof(float));
}

static void a_row_does_not_depend_on_its_batch(void **state)
{
    MlcArena *arena = *state;
    const uint32_t *ids = random_ids(arena);
    for (int variant = 0; variant < 4 * MLC_FAMILY_COUNT; variant++) {
        const MlcEncoder *encoder = open_tiny(arena, variant / 4, variant & 1);
        arena->ctx->use_avx2 = (variant & 2) && mlc_cpu_has_avx2();
        MlcGraph graph = mlc_graph_in(arena);
        const MlcTensor *batch = encode_ids(&graph, encoder, ids, rows);
        for (uint32_t i = 0; i < ROWS; i++) {
            MlcSequences alone = {(uint32_t[]){0, mlc_sequence_length(rows, i)}, 1};
            assert_same_rows(encode_ids(&graph, encoder, ids + starts[i], alone), batch, starts[i]);
        }
    }
}

static void a_pass_can_resume_at_any_layer(void **state)
{
    MlcArena *arena = *state;
    const uint32_t *ids = random_ids(arena);
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        const MlcEncoder *encoder = open_tiny(arena, family, MLC_PRECISION_F32);
        MlcGraph graph = mlc_graph_in(arena);
        MlcTensor *states = encode_ids(&graph, encoder, ids, rows);
        MlcTensor *summaries = mlc_summarise(&graph, encoder, states, rows, TINY_LAYERS);
        MlcTensor *inputs = mlc_embed_tokens(&graph, encoder, ids, rows);
        for (uint32_t layer = 0; layer <= TINY_LAYERS; layer++) {
            MlcTensor *cached = mlc_run_layers(&graph, encoder, inputs, rows, 0, layer);
            assert_same_rows(mlc_run_layers(&graph, encoder, cached, rows, layer, TINY_LAYERS),
                             states, 0);
            assert_same_rows(mlc_summarise(&graph, encoder, cached, rows, layer), summaries, 0);
        }
    }
}

static void int8_stays_close(void **state)
{
    MlcArena *arena = *state;
    const uint32_t *ids = random_ids(arena);
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        const MlcEncoder *exact = open_tiny(arena, family, MLC_PRECISION_F32);
        const MlcEncoder *small = reopen_encoder(arena, exact, MLC_PRECISION_INT8);
        MlcGraph graph = mlc_graph_in(arena);
        double cosine = least_cosine(encode_ids(&graph, small, ids, rows),
                                     encode_ids(&graph, exact, ids, rows)->values);
        /* A gate multiplies two rounded values. */
        double least = family == MLC_MODERNBERT ? 0.97 : 0.99;
        assert_that(cosine > least && cosine < 1 - 1e-6, "family %d has cosine %g", family, cosine);
    }
}

typedef struct Tuning {
    MlcEncoder *encoder;
    const uint32_t *ids;
    MlcSequences rows;
} Tuning;

static bool probe_summaries(MlcGraph *graph, void *context)
{
    const Tuning *tuning = context;
    MlcTensor *inputs = mlc_embed_tokens(graph, tuning->encoder, tuning->ids, tuning->rows);
    return add_probe_loss(graph, mlc_summarise(graph, tuning->encoder, inputs, tuning->rows, 0));
}

static MlcWeights tune(MlcArena *arena, MlcEncoder *encoder, uint32_t top_layers)
{
    MlcWeights tuned = {.arena = arena};
    assert_ok(arena->ctx,
              mlc_list_tuned(encoder, top_layers, &tuned) && tune_encoder(encoder, top_layers));
    encoder->dropout = 0.1F;
    return tuned;
}

static void only_the_top_layers_are_tuned(void **state)
{
    MlcArena *arena = *state;
    /* The pooler has 2 weights, a layer 14 and the embeddings 5. */
    static const size_t counts[] = {2, 16, 30, 35};
    for (uint32_t top = 0; top < MLC_COUNT_OF(counts); top++) {
        MlcEncoder *encoder = open_tiny(arena, MLC_BERT, MLC_PRECISION_F32);
        MlcWeights tuned = tune(arena, encoder, top);
        assert_int_equal(tuned.list.count, counts[top]);
        size_t frozen = encoder->weights.list.count - counts[top];
        for (size_t i = 0; i < encoder->weights.list.count; i++)
            assert_int_equal(encoder->weights.list.items[i]->trained != NULL, i >= frozen);
        assert_ptr_equal(tuned.list.items[0], encoder->weights.list.items[frozen]);
    }
}

static void gradients_hold_under_dropout_and_over_frozen_layers(void **state)
{
    MlcArena *arena = *state;
    static const uint32_t tops[] = {[MLC_BERT] = 3,  [MLC_DISTILBERT] = 0, [MLC_ROBERTA] = 1,
                                    [MLC_XLNET] = 3, [MLC_MPNET] = 3,      [MLC_MODERNBERT] = 3};
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        Tuning tuning = {
            open_tiny(arena, family, MLC_PRECISION_F32), random_ids(arena), {starts, 2}};
        MlcWeights tuned = tune(arena, tuning.encoder, tops[family]);
        check_gradients(&tuned, probe_summaries, &tuning);
    }
}

static void gradients_hold_in_the_top_layer_alone(void **state)
{
    for (MlcFamily family = MLC_MPNET; family <= MLC_MODERNBERT; family++) {
        Tuning tuning = {
            open_tiny(*state, family, MLC_PRECISION_F32), random_ids(*state), {starts, 2}};
        MlcWeights tuned = tune(*state, tuning.encoder, 1);
        check_gradients(&tuned, probe_summaries, &tuning);
    }
}

static MlcEncoder *new_encoder(MlcArena *arena, MlcFamily family)
{
    MlcEncoderShape shape = mlc_fresh_shape(80, TINY_POSITIONS, 64, 2);
    shape.family = family;
    MlcEncoder *encoder = NEW(arena, MlcEncoder, 1);
    assert_ok(arena->ctx, mlc_declare_encoder(arena, shape, encoder) &&
                              mlc_initialise_weights(&encoder->weights, 1));
    encoder->rotary = (MlcRotaryShape){.reach = 8, .thetas = {100, 10}, .is_local = {0, 1}};
    return encoder;
}

static void the_bound_on_a_graph_holds(void **state)
{
    MlcArena *arena = *state;
    for (uint32_t variant = 0; variant < 4 * MLC_FAMILY_COUNT; variant++) {
        uint32_t top = variant % 4;
        MlcEncoder *encoder = reopen_encoder(arena, new_encoder(arena, variant / 4), 0);
        MlcWeights tuned = tune(arena, encoder, top);
        MlcGradients gradients;
        assert_ok(arena->ctx, mlc_start_gradients(arena, &tuned, &gradients));
        const uint32_t *ids = random_ids(arena);

        MlcGraph graph = mlc_graph_in(arena);
        graph.records = top > 0;
        graph.gradients = &gradients;
        size_t bound = TOKENS * mlc_graph_bytes_per_token(&encoder->shape, top, 62);
        graph.slab_bytes = 2 * bound;
        assert_ok(arena->ctx, add_probe_loss(&graph, encode_ids(&graph, encoder, ids, rows)) &&
                                  mlc_backward(&graph));
        assert_int_equal(graph.slab_bytes, mlc_round_up(2 * bound, MLC_CACHE_LINE));
        assert_in_range(graph.next.used, top ? bound / 3 : 0, bound);
    }
}

static void impossible_input_is_refused(void **state)
{
    MlcArena *arena = *state;
    const MlcEncoder *encoder = open_tiny(arena, MLC_ROBERTA, MLC_PRECISION_F32);
    const uint32_t *ids = random_ids(arena);
    MlcGraph graph = mlc_graph_in(arena);
    assert_refused(arena->ctx,
                   encode_ids(&graph, encoder, ids, (MlcSequences){(uint32_t[]){0, 63}, 1}),
                   MLC_BAD_DATA, "from 1 to 62 tokens, not 63");
    assert_refused(arena->ctx,
                   encode_ids(&graph, encoder, ids, (MlcSequences){(uint32_t[]){0, 0}, 1}),
                   MLC_BAD_DATA, "not 0");
    assert_refused(
        arena->ctx,
        encode_ids(&graph, encoder, (uint32_t[]){80}, (MlcSequences){(uint32_t[]){0, 1}, 1}),
        MLC_BAD_DATA, "no token 80");
}

/* With any field of its shape changed, an image is refused or else runs within bounds. */
static void a_damaged_shape_is_safe(void **state)
{
    MlcArena *arena = *state;
    static const uint32_t values[] = {0, 1, 2, 3, 4, 15, 63, 64, 1 << 13, 0x7FC00000, UINT32_MAX};
    size_t refusals = 0, trials = 0;
    for (MlcFamily family = 0; family < MLC_FAMILY_COUNT; family++) {
        MlcImageWriter writer = {.arena = arena};
        assert_ok(arena->ctx, mlc_write_encoder(&writer, open_tiny(arena, family, 0), 0));
        size_t bytes;
        uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
        uint32_t *fields = (uint32_t *)(image + writer.sections.items[0].entry.offset);
        for (size_t i = 0; i < sizeof(MlcEncoderShape) / 4 * MLC_COUNT_OF(values); i++, trials++) {
            MLC_SCRATCH(scratch, arena->ctx);
            uint32_t *field = &fields[i / MLC_COUNT_OF(values)], original = *field;
            *field = values[i % MLC_COUNT_OF(values)];
            MlcImageReader reader;
            MlcEncoder encoder;
            assert_ok(arena->ctx, mlc_open_image(arena->ctx, image, bytes, true, &reader));
            if (mlc_open_encoder(&scratch, &reader, &encoder)) {
                MlcGraph graph = mlc_graph_in(&scratch);
                uint32_t length = MLC_MIN(mlc_longest_sequence(&encoder.shape), TINY_POSITIONS);
                assert_ok(arena->ctx, encode_ids(&graph, &encoder, random_ids(&scratch),
                                                 (MlcSequences){(uint32_t[]){0, length}, 1}));
            } else {
                assert_refused(arena->ctx, false, MLC_BAD_IMAGE, "damaged");
                refusals++;
            }
            *field = original;
        }
    }
    assert_in_range(refusals, trials / 2, trials - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_row_does_not_depend_on_its_batch),
        TEST(a_pass_can_resume_at_any_layer),
        TEST(int8_stays_close),
        TEST(only_the_top_layers_are_tuned),
        TEST(gradients_hold_under_dropout_and_over_frozen_layers),
        TEST(gradients_hold_in_the_top_layer_alone),
        TEST(the_bound_on_a_graph_holds),
        TEST(impossible_input_is_refused),
        TEST(a_damaged_shape_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
