/*
 * The encoders against what transformers computed, which test/reference/test_encoders.py writes to
 * a case file. By default, the cases are the stored ones, of the tiny pretrained models. Otherwise
 * MLCSEQ_CASE_FOLDER holds one named by MLCSEQ_MODEL_TYPE, for the folder MLCSEQ_CHECKPOINT.
 */
#include "case_file.h"
#include "loaded_encoder.h"

typedef struct Case {
    CaseFile file;
    const uint32_t *ids;
    MlcSequences sequences;
} Case;

/* On a tape, it also adds the sum of sin(i) * values[i] to the loss. */
static void check_output(const Case *test, MlcGraph *graph, MlcTensor *output, const char *name)
{
    assert_ok(graph->ctx, output);
    size_t count;
    const float *expected = case_floats(&test->file, name, &count);
    assert_int_equal(count, mlc_value_count(output));
    print_message("%s: least cosine %.7f, relative error %.1e\n", name,
                  least_cosine(output, expected), relative_error(output->values, expected, count));
    assert_near(least_cosine(output, expected), 1, 1e-4);
    assert_near(relative_error(output->values, expected, count), 0, 1e-4);
    float *gradients = mlc_gradients_of(graph, output);
    for (size_t i = 0; gradients && i < count; i++)
        gradients[i] += (float)sin((double)i);
}

static void check_outputs(const Case *test, MlcGraph *graph, const MlcEncoder *encoder)
{
    check_output(test, graph, encode_ids(graph, encoder, test->ids, test->sequences), "states");
    if (!mlc_find_tensor(&test->file.tensors, "summaries"))
        return;
    MlcTensor *inputs = mlc_embed_tokens(graph, encoder, test->ids, test->sequences);
    check_output(test, graph, mlc_summarise(graph, encoder, inputs, test->sequences, 0),
                 "summaries");
}

static void check_backward(const Case *test, MlcEncoder *encoder, const MlcEncoder *expected)
{
    MlcArena *arena = test->file.arena;
    MlcGradients gradients;
    assert_ok(arena->ctx, tune_encoder(encoder, UINT32_MAX) &&
                              mlc_start_gradients(arena, &encoder->weights, &gradients));
    MlcGraph graph = mlc_graph_in(arena);
    graph.records = true;
    graph.gradients = &gradients;
    check_outputs(test, &graph, encoder);
    assert_ok(arena->ctx, mlc_backward(&graph));

    size_t unpooled = mlc_find_tensor(&test->file.tensors, "summaries") ? 0 : 2;
    compare_gradients(&gradients, &encoder->weights, &expected->weights,
                      encoder->weights.list.count - unpooled);
}

static void check_case(MlcArena *arena, const MlcFolder *hf, const MlcFolder *cases,
                       const char *type)
{
    const char *name = format_text(arena, "%s.safetensors", type);
    Case test = {.file = open_case_file(arena, cases, name)};
    size_t count;
    test.ids = case_counts(&test.file, "ids", &count);
    test.sequences.starts = case_counts(&test.file, "starts", &count);
    test.sequences.count = (uint32_t)count - 1;

    MlcEncoder *encoder = reopen_encoder(arena, load_encoder(arena, hf, type), MLC_PRECISION_F32);
    MlcGraph graph = mlc_graph_in(arena);
    check_outputs(&test, &graph, encoder);
    if (test.file.tensors.count <= 4)
        return;
    check_backward(&test, encoder,
                   load_encoder(arena, gradients_as_weights(arena, hf, cases, name), type));
}

static void encoders_match_transformers(void **state)
{
    MlcArena *arena = *state;
    const char *cases = case_setting("MLCSEQ_CASE_FOLDER");
    if (cases) {
        check_case(arena, &(MlcFolder){.path = case_setting("MLCSEQ_CHECKPOINT")},
                   &(MlcFolder){.path = cases}, case_setting("MLCSEQ_MODEL_TYPE"));
        return;
    }
    for (const char *const *type = tiny_model_types; *type; type++) {
        MlcFolder tiny = make_tiny_pretrained(arena, (TinyPretrained){.model_type = *type});
        for (int is_fast = 0; is_fast <= mlc_cpu_has_avx2(); is_fast++) {
            arena->ctx->use_avx2 = is_fast;
            check_case(arena, &tiny, &(MlcFolder){.path = "test/unit/encoder_cases"}, *type);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(encoders_match_transformers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
