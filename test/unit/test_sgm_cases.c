/*
 * SGM against its PyTorch scalar reference: the logits, the loss at each step of training, and then
 * the logits and the beam search of the trained network. test/reference/test_sgm.py writes the case
 * files. The cases are the stored ones, or else the file case.safetensors in MLCSEQ_CASE_FOLDER.
 */
#include <stdatomic.h>

#include "base/cpu.h"
#include "case_file.h"
#include "methods/sgm/search.h"
#include "methods/sgm/loss.h"

#define STEPS 20
#define MOST_THREADS 3
#define TOLERANCE 1e-4

/* Adam divides a gradient by its own size, which magnifies the rounding of one that is near 0. */
#define TRAINED_TOLERANCE 1e-3

typedef struct Case {
    CaseFile file;
    MlcSgm sgm;
    MlcSgmLossData loss_data;
    MlcTrainingOptions options;

    atomic_size_t rows_seen;
    double losses[STEPS];
} Case;

static MlcSgmShape read_shape(const CaseFile *file)
{
#define SETTING(name) .name = (uint32_t)case_number(file, #name)
    return (MlcSgmShape){
        SETTING(word_count),   SETTING(embedding_size),
        SETTING(encoder_size), SETTING(encoder_layers),
        SETTING(decoder_size), SETTING(decoder_layers),
        SETTING(attention),    SETTING(global_embedding),
        SETTING(mask),         SETTING(max_labels),
        SETTING(beam),         .node_count = (uint32_t)case_number(file, "label_count"),
    };
}

static MlcTrainingOptions read_options(const CaseFile *file)
{
#define RATE(name) .name = case_number(file, #name)
    return (MlcTrainingOptions){
        SETTING(epochs), SETTING(batch_size), SETTING(schedule),           RATE(learning_rate),
        RATE(warmup),    RATE(weight_decay),  RATE(embedding_rate_factor), RATE(clip_norm),
    };
}

static Case *read_case(MlcArena *arena, const char *folder, const char *name)
{
    Case *test = NEW(arena, Case, 1);
    test->file = open_case_file(arena, &(MlcFolder){.path = folder}, name);
    test->options = read_options(&test->file);
    test->sgm.shape = read_shape(&test->file);
    size_t count, used = 0;
    test->loss_data = (MlcSgmLossData){.sgm = &test->sgm,
                                       .label_count = test->sgm.shape.node_count,
                                       .words = case_lists(&test->file, "words"),
                                       .targets = case_lists(&test->file, "labels"),
                                       .weights = case_floats(&test->file, "row_weights", &count)};
    assert_ok(arena->ctx, mlc_declare_sgm(arena, &test->sgm));
    const float *values = case_floats(&test->file, "weights", &count);
    for (size_t i = 0; i < test->sgm.weights.list.count; i++) {
        MlcWeight *weight = test->sgm.weights.list.items[i];
        assert_true(used + mlc_weight_count(weight) <= count);
        assert_ok(arena->ctx, mlc_make_trainable(arena, weight));
        memcpy(weight->trained, values + used, mlc_weight_count(weight) * sizeof(float));
        used += mlc_weight_count(weight);
    }
    assert_int_equal(used, count);
    return test;
}

/* As a prediction has it, with packed weights. */
static const MlcSgm *reopen(MlcArena *arena, const MlcSgm *sgm)
{
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_write_weights(&writer, 0, &sgm->weights, MLC_PRECISION_F32));
    size_t bytes;
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    MlcImageReader reader;
    MlcSgm *copy = NEW(arena, MlcSgm, 1);
    copy->shape = sgm->shape;
    assert_ok(arena->ctx, image && mlc_open_image(arena->ctx, image, bytes, true, &reader) &&
                              mlc_declare_sgm(arena, copy) &&
                              mlc_read_weights(&reader, 0, &copy->weights, MLC_PRECISION_F32));
    return copy;
}

/* Returns the largest difference. */
static double check_logits(const Case *test, const MlcSgm *sgm, const char *name, double tolerance)
{
    MlcGraph graph = mlc_graph_in(test->file.arena);
    size_t count, checked = 0;
    const float *expected = case_floats(&test->file, name, &count);
    double worst = 0;
    for (uint32_t row = 0; row < test->loss_data.words.count; row++) {
        MlcList words = mlc_list(&test->loss_data.words, row);
        MlcList labels = mlc_list(&test->loss_data.targets, row);
        const uint32_t starts[] = {0, words.count};
        MlcSgmState state;
        mlc_clear_graph(&graph);
        assert_ok(graph.ctx,
                  mlc_sgm_encode(&graph, sgm, words.ids, (MlcSequences){starts, 1}, &state));
        for (uint32_t length = 0, from = 0; length <= labels.count; length++) {
            MlcSgmStep step = {1, length, &from, (uint32_t *)labels.ids};
            assert_ok(graph.ctx, mlc_sgm_decode(&graph, sgm, &step, &state));
            assert_true(checked + state.logits->columns <= count);
            for (uint32_t i = 0; i < state.logits->columns; i++, checked++) {
                assert_near(state.logits->values[i], expected[checked], tolerance);
                worst = fmax(worst, fabsf(state.logits->values[i] - expected[checked]));
            }
        }
    }
    assert_int_equal(checked, count);
    return worst;
}

/* A step's micro-batches all end before the next step's begin, so the rows seen tell which it is.
 */
static bool add_and_note_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro)
{
    Case *test = context;
    size_t seen = atomic_fetch_add(&test->rows_seen, micro->count);
    size_t rows = test->loss_data.words.count, batch_size = (size_t)test->options.batch_size;
    size_t step = seen / rows * mlc_divide_up(rows, batch_size) + seen % rows / batch_size;
    if (step >= STEPS || !mlc_add_sgm_loss(&test->loss_data, graph, micro))
        return false;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    test->losses[step] += graph->loss;
    pthread_mutex_unlock(&lock);
    return true;
}

static void train(Case *test)
{
    MlcArena *arena = test->file.arena;
    const MlcSgmLossData *loss_data = &test->loss_data;
    uint32_t rows = loss_data->words.count, *costs = NEW(arena, uint32_t, rows);
    float *loss_weights = NEW(arena, float, rows);
    for (uint32_t row = 0; row < rows; row++) {
        costs[row] = mlc_list(&loss_data->words, row).count;
        loss_weights[row] =
            loss_data->weights[row] * (float)(mlc_list(&loss_data->targets, row).count + 1);
    }
    /* A micro-batch holds about three rows, so a lone thread has several to a step. */
    MlcTrainingTask task = {.weights = &test->sgm.weights,
                            .options = &test->options,
                            .row_count = rows,
                            .costs = costs,
                            .loss_weights = loss_weights,
                            .micro_batch_cost =
                                (uint32_t)(3 * loss_data->words.starts[rows] / MLC_MAX(rows, 1)),
                            .add_loss = add_and_note_loss,
                            .context = test,
                            .budget = &(MlcBudget){0},
                            .history = &(MlcHistory){.arena = arena},
                            .phase = "training",
                            .span = WHOLE_SPAN};
    assert_ok(arena->ctx, mlc_train_network(arena->ctx, &task));
}

static double check_losses(const Case *test)
{
    size_t count;
    const float *expected = case_floats(&test->file, "losses", &count);
    assert_int_equal(count, STEPS);
    double worst = 0;
    for (int step = 0; step < STEPS; step++) {
        double loss = test->losses[step];
        assert_near(loss, expected[step], TOLERANCE);
        worst = fmax(worst, fabs(loss - expected[step]));
    }
    return worst;
}

/* The benchmark compares the two searches, so they must also expand as many hypotheses. */
static void check_search(const Case *test, const MlcSgm *sgm)
{
    MlcGraph graph = mlc_graph_in(test->file.arena);
    MlcBeam beam = {.arena = test->file.arena};
    size_t count;
    MlcLists generated = case_lists(&test->file, "generated");
    const float *log_probs = case_floats(&test->file, "log_probs", &count);
    const uint32_t *expanded = case_counts(&test->file, "expanded", &count);
    assert_int_equal(count, test->loss_data.words.count);
    for (uint32_t row = 0; row < count; row++) {
        MlcSgmSearch search = {.words = mlc_list(&test->loss_data.words, row)};
        MlcList classes, expected = mlc_list(&generated, row);
        assert_ok(graph.ctx, mlc_start_beam(&beam, sgm->shape.beam, 1, INFINITY) &&
                                 mlc_search_sgm(&graph, sgm, &search, &beam) &&
                                 mlc_hypothesis_tokens(&beam, &beam.ended.items[0], &classes));
        assert_int_equal(classes.count, expected.count + 1);
        assert_memory_equal(classes.ids, expected.ids, expected.count * sizeof(uint32_t));
        assert_near(beam.ended.items[0].log_prob, log_probs[row], TRAINED_TOLERANCE);
        assert_int_equal(beam.past.count, expanded[row]);
    }
}

static void check_case(MlcArena *arena, const char *folder, const char *name)
{
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
        arena->ctx->threads = threads;
        arena->ctx->use_avx2 = threads != 2 && mlc_cpu_has_avx2();
        Case *test = read_case(arena, folder, name);
        double before = check_logits(test, reopen(arena, &test->sgm), "logits", TOLERANCE);
        train(test);
        double losses = check_losses(test);
        const MlcSgm *trained = reopen(arena, &test->sgm);
        double after = check_logits(test, trained, "trained_logits", TRAINED_TOLERANCE);
        check_search(test, trained);
        print_message("%s, threads %d: logits within %.1e, losses %.1e, trained logits %.1e\n",
                      name, threads, before, losses, after);
    }
}

static void sgm_matches_its_twin(void **state)
{
    MlcArena *arena = *state;
    const char *folder = case_setting("MLCSEQ_CASE_FOLDER");
    if (folder) {
        check_case(arena, folder, "case.safetensors");
        return;
    }
    check_case(arena, "test/unit/sgm_cases", "global.safetensors");
    check_case(arena, "test/unit/sgm_cases", "plain.safetensors");
    check_case(arena, "test/unit/sgm_cases", "bilinear.safetensors");
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(sgm_matches_its_twin)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
