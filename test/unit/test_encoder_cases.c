/*
 * The encoders against what transformers computed, which test/reference/test_encoders.py writes to
 * a case file. By default, the cases are the stored ones, of the tiny checkpoints. Otherwise
 * MLCSEQ_CASE_FOLDER holds one named by MLCSEQ_MODEL_TYPE, for the folder MLCSEQ_CHECKPOINT.
 */
#include "case_file.h"
#include "loaded_encoder.h"

typedef struct Case {
    CaseFile file;
    const uint32_t *ids;
    MlcSequences sequences;
} Case;

/* The length of the difference, as a share of the expected length. */
static double relative_error(const float *actual, const float *expected, size_t count)
{
    double error = 0, length = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(actual[i] - expected[i], 2);
        length += pow(expected[i], 2);
    }
    return sqrt(error / length);
}

/* On a tape, it also adds the sum of sin(i) * values[i] to the loss. */
static void check_output(const Case *test, MlcGraph *graph, MlcTensor *output, const char *name)
{
    assert_ok(graph->run, output);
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
    check_output(test, graph, mlc_encode(graph, encoder, test->ids, test->sequences), "states");
    if (!mlc_find_tensor(&test->file.tensors, "summaries"))
        return;
    MlcTensor *inputs = mlc_embed_tokens(graph, encoder, test->ids, test->sequences);
    check_output(test, graph, mlc_summarise(graph, encoder, inputs, test->sequences, 0),
                 "summaries");
}

static MlcText read_file(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    MlcFile file;
    MlcText contents;
    assert_ok(arena->run, mlc_find_file(arena, folder, name, &file) &&
                              mlc_read_whole_file(arena, &file, SIZE_MAX, &contents));
    return contents;
}

/* The case holds the gradients under the weights' names, so they load as a checkpoint does. */
static void check_backward(const Case *test, MlcEncoder *encoder, const MlcEncoder *expected)
{
    MlcArena *arena = test->file.arena;
    MlcGradients gradients;
    assert_ok(arena->run, mlc_tune_encoder(encoder, UINT32_MAX) &&
                              mlc_start_gradients(arena, &encoder->weights, &gradients));
    MlcGraph graph = mlc_graph_in(arena);
    graph.records = true;
    graph.gradients = &gradients;
    check_outputs(test, &graph, encoder);
    assert_ok(arena->run, mlc_backward(&graph));

    size_t unpooled = mlc_find_tensor(&test->file.tensors, "summaries") ? 0 : 2;
    double worst = 0;
    for (size_t i = 0; i < encoder->weights.list.count - unpooled; i++) {
        const MlcWeight *weight = encoder->weights.list.items[i];
        float *sums = NEW(arena, float, mlc_weight_count(weight));
        for (uint32_t row = 0; row < weight->rows; row++)
            memcpy(sums + (size_t)row * weight->columns, mlc_row_gradients(&gradients, weight, row),
                   weight->columns * sizeof(float));
        double error = relative_error(sums, mlc_plain_values(expected->weights.list.items[i]),
                                      mlc_weight_count(weight));
        /* Stored gradients are rounded to F16. */
        assert_that(error < 1e-3, "the gradients of weight %zu are off by %g", i, error);
        worst = MLC_MAX(worst, error);
    }
    print_message("gradients: worst relative error %.1e\n", worst);
}

static void check_case(MlcArena *arena, const MlcFolder *checkpoint, const MlcFolder *cases,
                       const char *type)
{
    const char *name = format_text(arena, "%s.safetensors", type);
    Case test = {.file = open_case_file(arena, cases, name)};
    size_t count;
    test.ids = case_counts(&test.file, "ids", &count);
    test.sequences.starts = case_counts(&test.file, "starts", &count);
    test.sequences.count = (uint32_t)count - 1;

    MlcEncoder *encoder =
        reopen_encoder(arena, load_encoder(arena, checkpoint, type), MLC_PRECISION_F32);
    MlcGraph graph = mlc_graph_in(arena);
    check_outputs(&test, &graph, encoder);
    if (test.file.tensors.count <= 4)
        return;
    MlcMemoryFile files[] = {{"config.json", read_file(arena, checkpoint, "config.json")},
                             {"model.safetensors", read_file(arena, cases, name)}};
    check_backward(&test, encoder, load_encoder(arena, &(MlcFolder){name, files, 2}, type));
}

static const char *setting(const char *name)
{
    return getenv(name); // NOLINT(concurrency-mt-unsafe): this program has one thread
}

static void encoders_match_transformers(void **state)
{
    MlcArena *arena = *state;
    const char *cases = setting("MLCSEQ_CASE_FOLDER");
    if (cases) {
        check_case(arena, &(MlcFolder){.path = setting("MLCSEQ_CHECKPOINT")},
                   &(MlcFolder){.path = cases}, setting("MLCSEQ_MODEL_TYPE"));
        return;
    }
    for (const char *const *type = tiny_model_types; *type; type++) {
        MlcFolder tiny = make_tiny_checkpoint(arena, (TinyCheckpoint){.model_type = *type});
        for (int is_fast = 0; is_fast <= mlc_cpu_has_avx2(); is_fast++) {
            arena->run->use_avx2 = is_fast;
            check_case(arena, &tiny, &(MlcFolder){.path = "test/unit/encoder_cases"}, *type);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(encoders_match_transformers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
