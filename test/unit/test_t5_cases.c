/*
 * T5, from text to gradients, against what transformers and a scalar reference of the loss
 * computed, which test/reference/test_t5.py writes to a case file. By default, the cases are the
 * stored ones, of the tiny pretrained models. Otherwise MLCSEQ_CASE_FOLDER holds one for the folder
 * MLCSEQ_CHECKPOINT.
 */
#include "case_file.h"
#include "lettered_labels.h"
#include "loaded_t5.h"
#include "methods/hia_t5/decoder.h"
#include "methods/hia_t5/loss.h"
#include "methods/hia_t5/tokenize.h"

/* The released code's rho, over its padded length. */
#define PAMM_WEIGHT (100.0 / 90)

typedef struct Case {
    MlcArena *arena;
    CaseFile file;
    MlcHia hia;
    MlcHiaLossData loss_data;
} Case;

static const MlcText *read_texts(const Case *test, const char *name)
{
    MlcLists lists = case_lists(&test->file, name);
    MlcText *texts = NEW(test->arena, MlcText, lists.count);
    char *bytes = NEW(test->arena, char, lists.starts[lists.count]);
    for (size_t i = 0; i < lists.starts[lists.count]; i++)
        bytes[i] = (char)lists.ids[i];
    for (uint32_t i = 0; i < lists.count; i++)
        texts[i] = (MlcText){bytes + lists.starts[i], mlc_list(&lists, i).count};
    return texts;
}

static void check_texts(Case *test)
{
    const MlcText *texts = read_texts(test, "texts");
    MlcTokens tokens = {.arena = test->arena};
    test->loss_data.texts = case_lists(&test->file, "ids");
    for (uint32_t row = 0; row < test->loss_data.texts.count; row++) {
        MlcList expected = mlc_list(&test->loss_data.texts, row);
        assert_ok(test->arena->ctx,
                  mlc_read_subwords(&test->hia.subwords, texts[row], 300, &tokens));
        assert_int_equal(tokens.list.count, expected.count);
        for (uint32_t i = 0; i < expected.count; i++)
            assert_int_equal(tokens.list.items[i].id, expected.ids[i]);
    }
}

static void check_targets(Case *test)
{
    MlcArena *arena = test->arena;
    MlcLists parents = case_lists(&test->file, "parents"),
             expected = case_lists(&test->file, "targets");
    MlcEdge *edges = NEW(arena, MlcEdge, parents.starts[parents.count]);
    for (uint32_t label = 0; label < parents.count; label++) {
        for (size_t i = parents.starts[label]; i < parents.starts[label + 1]; i++)
            edges[i] = (MlcEdge){label, parents.ids[i]};
    }
    MlcDataset data = {
        .labels = case_lists(&test->file, "labels"),
        .label_count = parents.count,
        .nodes = build_hierarchy(arena, parents.count, edges, parents.starts[parents.count]),
        .node_names = read_texts(test, "names")};
    MlcHiaOptions options = {.max_label_tokens = 90, .hierarchical = true};
    MlcTargetSequences targets = {0};
    assert_ok(arena->ctx, mlc_build_hia_grammar(arena, &data, &options, &test->hia) &&
                              mlc_add_targets(arena, &test->hia.grammar, &data.labels, &targets));
    test->loss_data.nodes = mlc_built_lists(&targets.nodes);
    MlcLists symbols = test->loss_data.symbols = mlc_built_lists(&targets.symbols);
    assert_memory_equal(symbols.starts, expected.starts, (expected.count + 1) * sizeof(size_t));
    for (size_t i = 0; i < symbols.starts[symbols.count]; i++)
        assert_int_equal(test->hia.grammar.tokens[symbols.ids[i]], expected.ids[i]);
}

/* Appends the logits for a row's target, decoded this many tokens at a time. */
static float *decode_row(const Case *test, MlcHiaDecoder *decoder, uint32_t row, uint32_t stride,
                         float *logits)
{
    MlcList symbols = mlc_list(&test->loss_data.symbols, row);
    uint32_t slots[MLC_MAX_SEQUENCE];
    mlc_restart_hia_decoder(decoder);
    for (uint32_t i = 0; i < symbols.count; i++) {
        uint32_t id =
            i ? test->hia.grammar.tokens[symbols.ids[i - 1]] : test->hia.t5.shape.start_id;
        assert_ok(test->arena->ctx,
                  mlc_queue_hia_token(decoder, id, i ? i - 1 : MLC_NO_ID, &slots[i]));
        uint32_t queued = mlc_queued_hia_tokens(decoder);
        if (queued < stride && i + 1 < symbols.count)
            continue;
        MlcTensor *step = mlc_step_hia_decoder(decoder, (MlcList){slots + i + 1 - queued, queued});
        assert_ok(test->arena->ctx, step);
        logits = mempcpy(logits, step->values, mlc_value_count(step) * sizeof(float));
    }
    return logits;
}

static void check_logits(const Case *test)
{
    size_t count;
    const float *expected = case_floats(&test->file, "logits", &count);
    float *whole = NEW(test->arena, float, count), *stepwise = NEW(test->arena, float, count);
    float *ends[] = {whole, stepwise};
    MlcHiaDecoder decoder = {.hia = &test->hia, .graph = mlc_graph_in(test->arena)};
    for (uint32_t row = 0; row < test->loss_data.texts.count; row++) {
        assert_ok(test->arena->ctx,
                  mlc_start_hia_text(&decoder, mlc_list(&test->loss_data.texts, row)));
        ends[0] = decode_row(test, &decoder, row, UINT32_MAX, ends[0]);
        ends[1] = decode_row(test, &decoder, row, 1, ends[1]);
    }
    assert_int_equal(ends[0] - whole, count);
    assert_memory_equal(stepwise, whole, count * sizeof(float));
    print_message("logits: relative error %.1e\n", relative_error(whole, expected, count));
    assert_near(relative_error(whole, expected, count), 0, 2e-5);
}

static void check_loss(Case *test, const MlcT5 *expected)
{
    MlcArena *arena = test->arena;
    MlcHiaLossData *loss_data = &test->loss_data;
    uint32_t count = loss_data->texts.count, *rows = NEW(arena, uint32_t, count);
    float *weights = NEW(arena, float, count), tokens = (float)loss_data->symbols.starts[count];
    for (uint32_t row = 0; row < count; row++) {
        rows[row] = row;
        weights[row] = 1;
    }
    double off_path = 0;
    loss_data->weights = weights;
    loss_data->path_weight = (float)(PAMM_WEIGHT * tokens / count);
    loss_data->off_path = &off_path;

    MlcWeights tuned = tune_t5(arena, &test->hia.t5, UINT32_MAX);
    MlcGradients gradients;
    MlcGraph graph = mlc_graph_in(arena);
    graph.records = true;
    graph.gradients = &gradients;
    assert_ok(arena->ctx,
              mlc_start_gradients(arena, &tuned, &gradients) &&
                  mlc_add_hia_loss(loss_data, &graph,
                                   &(MlcMicroBatch){rows, count, .scale = 1 / tokens}) &&
                  mlc_backward(&graph));
    size_t parts;
    const float *losses = case_floats(&test->file, "losses", &parts);
    assert_near(PAMM_WEIGHT * off_path / count / losses[1], 1, 1e-4);
    assert_near(graph.loss / (losses[0] + losses[1]), 1, 1e-4);
    compare_gradients(&gradients, &tuned, &expected->weights, tuned.list.count);
}

static void check_case(MlcArena *arena, const MlcFolder *hf, const MlcFolder *cases,
                       const char *name)
{
    Case test = {arena, open_case_file(arena, cases, name), .hia.header.full_softmax = true,
                 .loss_data.hia = &test.hia};
    MlcImageWriter writer = {.arena = arena};
    MlcImageReader reader;
    assert_ok(arena->ctx, mlc_compile_subwords(&writer, hf) &&
                              mlc_reopen_image(&writer, arena, &reader) &&
                              mlc_open_subwords(&reader, &test.hia.subwords));
    reopen_t5(arena, load_t5(arena, hf), MLC_PRECISION_F32, &test.hia.t5);
    check_texts(&test);
    check_targets(&test);
    check_logits(&test);
    check_loss(&test, load_t5(arena, gradients_as_weights(arena, hf, cases, name)));
}

static void t5_matches_transformers(void **state)
{
    MlcArena *arena = *state;
    const char *cases = case_setting("MLCSEQ_CASE_FOLDER");
    if (cases) {
        check_case(arena, &(MlcFolder){.path = case_setting("MLCSEQ_CHECKPOINT")},
                   &(MlcFolder){.path = cases}, "t5.safetensors");
        return;
    }
    for (const char *const *type = tiny_t5_types; *type; type++) {
        MlcFolder tiny = make_tiny_pretrained(arena, (TinyPretrained){.model_type = *type});
        for (int is_fast = 0; is_fast <= mlc_cpu_has_avx2(); is_fast++) {
            arena->ctx->use_avx2 = is_fast;
            check_case(arena, &tiny, &(MlcFolder){.path = "test/unit/t5_cases"},
                       format_text(arena, "%s.safetensors", *type));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(t5_matches_transformers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
