/* The training loop, on a network of one table and one layer that tells words apart. */
#include <unistd.h>

#include "gradient_check.h"
#include "nn/ops/losses.h"
#include "nn/ops/operations.h"
#include "nn/train/training.h"

enum {
    ROWS = 40,
    HELD_OUT = 10,
    WORDS = 6, /* the last is in no row */
    CLASSES = 5
};

typedef struct Toy {
    MlcWeights weights;
    MlcWeight table;
    MlcLinear layer;
    uint32_t costs[ROWS + HELD_OUT];
    float loss_weights[ROWS + HELD_OUT];

    MlcTrainingOptions options;
    MlcBudget budget;
    MlcHistory history;
    MlcTrainingTask task;
    bool held_out_rows_lie;
    atomic_int rows_learnt;
    int rows_before_failure, rows_before_nan, microseconds_a_micro_batch;
} Toy;

static void count_matches(const MlcTensor *logits, const uint32_t *classes, MlcF1Sums *f1)
{
    for (size_t row = 0; row < logits->rows; row++) {
        bool is_best = true;
        for (size_t j = 0; j < CLASSES; j++)
            is_best &= mlc_row_of(logits, row)[j] <= mlc_row_of(logits, row)[classes[row]];
        *f1 = (MlcF1Sums){f1->true_positives + is_best, f1->predicted + 1, f1->actual + 1};
    }
}

static bool add_toy_loss(void *context, MlcGraph *graph, const MlcMicroBatch *micro)
{
    Toy *toy = context;
    uint32_t *words = MLC_TAKE(graph, uint32_t, micro->count);
    uint32_t *classes = MLC_TAKE(graph, uint32_t, micro->count);
    float *scales = MLC_TAKE(graph, float, micro->count);
    int learnt =
        micro->f1 ? 0 : atomic_fetch_add(&toy->rows_learnt, (int)micro->count) + (int)micro->count;
    if (learnt > toy->rows_before_failure)
        return MLC_FAIL(graph->ctx, MLC_CANCELLED, NULL, "the work was interrupted");
    for (uint32_t i = 0; i < micro->count; i++) {
        words[i] = micro->rows[i] % CLASSES;
        classes[i] = (words[i] + (micro->f1 && toy->held_out_rows_lie)) % CLASSES;
        scales[i] = learnt > toy->rows_before_nan ? NAN : micro->scale;
    }
    if (toy->microseconds_a_micro_batch)
        usleep((useconds_t)toy->microseconds_a_micro_batch);
    MlcTensor *embedded = mlc_embed(graph, &toy->table, words, micro->count);
    MlcTensor *logits =
        mlc_linear(graph, &toy->layer, mlc_dropout(graph, embedded, (float)toy->options.dropout));
    if (logits && micro->f1)
        count_matches(logits, classes, micro->f1);
    return mlc_add_cross_entropy(graph, logits, classes, scales);
}

static Toy *make_toy(MlcArena *arena)
{
    Toy *toy = NEW(arena, Toy, 1);
    toy->weights.arena = toy->history.arena = arena;
    MlcWeight table = {.role = MLC_ROLE_TABLE, .rows = WORDS, .columns = 8, .stddev = 0.1F};
    assert_ok(arena->ctx, mlc_declare_weight(&toy->weights, &toy->table, table) &&
                              mlc_declare_linear(&toy->weights, &toy->layer, 8, CLASSES, true, 0) &&
                              mlc_initialise_weights(&toy->weights, 1));
    for (uint32_t row = 0; row < ROWS + HELD_OUT; row++) {
        toy->costs[row] = 1 + row % 7;
        toy->loss_weights[row] = 1;
    }
    toy->options = (MlcTrainingOptions){.epochs = 6,
                                        .batch_size = 12,
                                        .learning_rate = 0.1,
                                        .embedding_rate_factor = 1,
                                        .warmup = 0.1,
                                        .weight_decay = 0.1,
                                        .clip_norm = 1,
                                        .dropout = 0.1};
    toy->task = (MlcTrainingTask){&toy->weights,
                                  &toy->options,
                                  ROWS,
                                  HELD_OUT,
                                  toy->costs,
                                  toy->loss_weights,
                                  10,
                                  .add_loss = add_toy_loss,
                                  toy,
                                  .budget = &toy->budget,
                                  .history = &toy->history,
                                  .phase = "training",
                                  .span = WHOLE_SPAN};
    toy->rows_before_failure = toy->rows_before_nan = INT32_MAX;
    arena->ctx->threads = 2;
    return toy;
}

static bool train_toy(Toy *toy)
{
    return mlc_train_network(toy->weights.arena->ctx, &toy->task);
}

static Toy *trained_toy(Toy *toy)
{
    assert_ok(toy->weights.arena->ctx, train_toy(toy));
    return toy;
}

static double distance(const Toy *a, const Toy *b)
{
    float furthest = 0;
    for (size_t slot = 0; slot < a->weights.list.count; slot++) {
        const MlcWeight *own = a->weights.list.items[slot], *other = b->weights.list.items[slot];
        for (size_t i = 0; i < mlc_weight_count(own); i++)
            furthest = fmaxf(furthest, fabsf(own->trained[i] - other->trained[i]));
    }
    return furthest;
}

static void every_schedule_learns_and_unused_rows_stay(void **state)
{
    const Toy *fresh = make_toy(*state), *earlier = fresh;
    for (int schedule = 0; mlc_schedule_names[schedule]; schedule++) {
        Toy *toy = make_toy(*state);
        toy->options.schedule = schedule;
        const MlcEpoch *epochs = trained_toy(toy)->history.epochs.items;
        assert_int_equal(toy->history.epochs.count, 6);
        assert_int_equal(toy->rows_learnt, 6 * ROWS);
        assert_true(epochs[5].loss < epochs[0].loss / 2 && epochs[5].is_kept);
        assert_near(epochs[5].validation_score, 1, 0);
        size_t unused = (size_t)CLASSES * 8;
        assert_memory_equal(toy->table.trained + unused, fresh->table.trained + unused,
                            8 * sizeof(float));
        assert_true(distance(toy, earlier) > 0.01);
        earlier = toy;
    }
}

static void threads_and_micro_batches_change_only_the_rounding(void **state)
{
    Toy *whole = make_toy(*state), *split = make_toy(*state);
    whole->options.dropout = split->options.dropout = 0;
    whole->task.micro_batch_cost = 1000;
    whole->weights.arena->ctx->threads = 1;
    trained_toy(whole);
    split->weights.arena->ctx->threads = 3;
    assert_true(distance(whole, trained_toy(split)) < 1e-4);
}

static void training_stops_early_and_keeps_the_best_epoch(void **state)
{
    Toy *toy = make_toy(*state), *brief = make_toy(*state);
    toy->held_out_rows_lie = true;
    toy->options.schedule = brief->options.schedule = MLC_SCHEDULE_CONSTANT;
    toy->options.warmup = brief->options.warmup = 0;
    toy->options.patience = 2;
    brief->options.epochs = 1;
    assert_int_equal(trained_toy(toy)->history.epochs.count, 3);
    assert_true(toy->history.epochs.items[0].is_kept);
    assert_near(distance(toy, trained_toy(brief)), 0, 0);
}

static void few_rows_get_more_epochs_up_to_a_limit(void **state)
{
    Toy *toy = make_toy(*state), *capped = make_toy(*state);
    toy->options.min_steps = 33;
    capped->options.min_steps = 100000;
    capped->task.held_out_count = 0;
    assert_int_equal(trained_toy(toy)->history.epochs.count, 9);
    assert_int_equal(trained_toy(capped)->history.epochs.count, 60);
    const MlcEpoch *last = &capped->history.epochs.items[59];
    assert_true(last->is_kept && isnan(last->validation_score));
}

static void a_time_limit_ends_training_with_a_model(void **state)
{
    Toy *toy = make_toy(*state);
    toy->options.epochs = 1000;
    toy->microseconds_a_micro_batch = 1000;
    toy->budget.max_seconds = 0.05;
    assert_in_range(trained_toy(toy)->history.epochs.count, 1, 20);
    assert_true(distance(toy, make_toy(*state)) > 0);
}

static void no_step_starts_once_the_time_is_up(void **state)
{
    Toy *toy = make_toy(*state);
    toy->microseconds_a_micro_batch = 100;
    toy->budget.max_seconds = 1e-6;
    assert_int_equal(trained_toy(toy)->rows_learnt, toy->options.batch_size);
}

/* Adam's first step is the whole rate, in the direction of the gradient's sign. */
static void a_relative_step_goes_by_the_size_of_its_row(void **state)
{
    Toy *toy = make_toy(*state), *fresh = make_toy(*state);
    toy->options = (MlcTrainingOptions){.epochs = 1,
                                        .batch_size = ROWS,
                                        .learning_rate = 0.01,
                                        .embedding_rate_factor = 1,
                                        .relative_steps = true};
    for (size_t i = 0; i < 8; i++) {
        toy->table.trained[i] = fresh->table.trained[i] = 0.5F;
        toy->table.trained[8 + i] = fresh->table.trained[8 + i] = -3;
        toy->table.trained[16 + i] = fresh->table.trained[16 + i] = 0;
    }
    trained_toy(toy);
    const double steps[] = {0.005, 0.03, 0.0001};
    for (size_t i = 0; i < 24; i++)
        assert_near(fabsf(toy->table.trained[i] - fresh->table.trained[i]) / steps[i / 8], 1, 0.01);
}

static void divergence_is_an_error(void **state)
{
    Toy *toy = make_toy(*state);
    toy->rows_before_nan = ROWS + 5;
    assert_refused(toy->weights.arena->ctx, train_toy(toy), MLC_BAD_OPTION, "diverged in epoch 2");
}

static const char *interrupt_toy(MlcArena *arena, int rows)
{
    char *path = format_text(arena, "%s/mlcseq-resume-XXXXXX", P_tmpdir);
    close(mkstemp(path));
    Toy *toy = make_toy(arena);
    toy->budget.checkpoint_path = path;
    toy->rows_before_failure = rows;
    assert_refused(arena->ctx, train_toy(toy), MLC_CANCELLED, "interrupted");
    return path;
}

/* Returns how many rows were learnt from, having checked that the result is the usual one. */
static int resume_toy(MlcArena *arena, const char *path, uint64_t fingerprint)
{
    Toy *toy = make_toy(arena);
    toy->budget.checkpoint_path = path;
    toy->task.fingerprint = fingerprint;
    const Toy *unbroken = trained_toy(make_toy(arena));
    assert_near(distance(trained_toy(toy), unbroken), 0, 0);
    assert_int_equal(toy->history.epochs.count, 6);
    for (size_t i = 0; i < 6; i++)
        assert_near(toy->history.epochs.items[i].loss, unbroken->history.epochs.items[i].loss, 0);
    return toy->rows_learnt;
}

static void a_resumed_run_ends_as_an_unbroken_one(void **state)
{
    /* The first step is saved at once, and the later ones as time allows. */
    const char *path = interrupt_toy(*state, 3 * ROWS + 20);
    assert_in_range(resume_toy(*state, path, 0), 3 * ROWS - 12, 6 * ROWS - 12);
    assert_int_equal(resume_toy(*state, path, 0), 0);
    unlink(path);
}

static void count_restart(void *context, const char *message, const char *hint)
{
    (void)hint;
    *(int *)context += strstr(message, "training starts again") != NULL;
}

static void a_file_that_does_not_fit_is_passed_over(void **state)
{
    MlcHost *host = &((MlcArena *)*state)->ctx->host;
    const char *path = interrupt_toy(*state, ROWS);
    int restarts = 0;
    host->notice = count_restart;
    host->context = &restarts;
    assert_int_equal(resume_toy(*state, path, 1), 6 * ROWS);
    FILE *file = fopen(path, "r+");
    assert_true(file && fseek(file, 500, SEEK_SET) == 0 && fputs("damage", file) >= 0);
    fclose(file);
    assert_int_equal(resume_toy(*state, path, 1), 6 * ROWS);
    assert_int_equal(truncate(path, 700), 0);
    assert_int_equal(resume_toy(*state, path, 1), 6 * ROWS);
    assert_int_equal(resume_toy(*state, format_text(*state, "%s/unwritable", path), 1), 6 * ROWS);
    assert_int_equal(restarts, 3);
    unlink(path);
}

/* The fingerprint, the sizes and the checksum all agree, but the schedule has no such step. */
static void a_position_outside_the_schedule_is_refused(void **state)
{
    MlcArena *arena = *state;
    const char *path = interrupt_toy(arena, ROWS);
    Toy *toy = make_toy(arena);
    toy->budget.checkpoint_path = path;
    toy->options.batch_size = ROWS;
    bool trained = train_toy(toy);
    unlink(path);
    assert_refused(arena->ctx, trained, MLC_BAD_IMAGE, "does not fit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_schedule_learns_and_unused_rows_stay),
        TEST(threads_and_micro_batches_change_only_the_rounding),
        TEST(training_stops_early_and_keeps_the_best_epoch),
        TEST(few_rows_get_more_epochs_up_to_a_limit),
        TEST(a_time_limit_ends_training_with_a_model),
        TEST(no_step_starts_once_the_time_is_up),
        TEST(a_relative_step_goes_by_the_size_of_its_row),
        TEST(divergence_is_an_error),
        TEST(a_resumed_run_ends_as_an_unbroken_one),
        TEST(a_file_that_does_not_fit_is_passed_over),
        TEST(a_position_outside_the_schedule_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
