/*
 * Failures that test_faults.c cannot make: on several threads, in the host's allocator and in
 * Jansson's, and at the memory limit.
 */
#include <errno.h>
#include <jansson.h>

#include "counting_heap.h"
#include "every_call.h"
#include "model/train/import.h"
#include "specimens.h"
#include "tiny_pretrained.h"

/* Two trees, the matcher, label text and neighbours, so that little code is left out. */
static const char *options_for(MlcArena *arena, int threads)
{
    return format_text(arena,
                       "{\"effort\": \"fast\", \"leaf_size\": 3, \"trees\": 2, \"max_passes\": 2, "
                       "\"negatives\": \"both\", \"label_embedding\": \"blend\", \"rescore\": "
                       "true, \"neighbours\": 2, \"threads\": %d}",
                       threads);
}

static bool train_and_use(MlcContext *ctx, const Topics *topics, const char *options)
{
    MLC_SCRATCH(arena, ctx);
    MlcTrained trained;
    if (!try_training(&arena, topics, options, &trained) ||
        !mlc_model_verify(ctx, trained.image, trained.image_bytes))
        return false;
    MlcModel *model = mlc_model_open(&arena, trained.image, trained.image_bytes);
    return model && make_every_call(&(Calls){ctx, model, topics->rows[2].input.body, .k = 30});
}

/* Returns the status, having checked that it matches the result and that nothing leaked. */
static MlcStatus attempt(MlcHost host, Heap *heap, const Topics *topics, const char *options)
{
    MlcContext ctx;
    host.allocator = heap_allocator(heap);
    mlc_context_init(&ctx, &host);
    bool succeeded = train_and_use(&ctx, topics, options);
    assert_that(succeeded == (ctx.error.status == MLC_OK), "returned %d with the error \"%s\"",
                succeeded, ctx.error.message);
    assert_int_equal(heap->bytes, 0);
    assert_int_equal(ctx.memory_used, 0);
    return ctx.error.status;
}

static bool count_down(void *context)
{
    int *polls_left = context;
    return --*polls_left == 0;
}

/* Threads make the counts vary a little, so a late point may not be reached. */
static void fail_at_points(MlcArena *arena, const char *options, int points)
{
    Topics topics = make_small_topics(arena);
    add_pretrained(arena, &topics, "bert");
    Heap whole = {0};
    int polls_left = 0, failures = 0;
    MlcHost polled = {.interrupted = count_down, .context = &polls_left};
    assert_int_equal(attempt(polled, &whole, &topics, options), MLC_OK);
    int polls = -polls_left;
    for (int point = 0; point < points; point++) {
        Heap heap = {.refused_request = 1 + whole.requests * (size_t)point / (size_t)points};
        MlcStatus status = attempt((MlcHost){0}, &heap, &topics, options);
        bool was_refused = heap.requests >= heap.refused_request;
        assert_int_equal(status, was_refused ? MLC_OUT_OF_MEMORY : MLC_OK);

        polls_left = 1 + polls * point / points;
        status = attempt(polled, &(Heap){0}, &topics, options);
        assert_int_equal(status, polls_left > 0 ? MLC_OK : MLC_CANCELLED);
        failures += was_refused + (polls_left <= 0);
    }
    assert_true(failures > points);
}

static void a_failure_on_any_thread_stops_them_all(void **state)
{
    fail_at_points(*state, options_for(*state, 3), 100);
}

static void so_does_one_in_a_network(void **state)
{
    const char *members[] = {TINY_SGM, TINY_XTRANSFORMER, TINY_HIA_T5};
    for (size_t i = 0; i < MLC_COUNT_OF(members); i++)
        fail_at_points(*state,
                       format_text(*state,
                                   "{\"members\": [%s], \"rescore\": false, \"threads\": 2}",
                                   members[i]),
                       16);
}

static long json_requests_left;

/* Memory that has run out stays out. */
static void *allocate_json(size_t bytes)
{
    if (json_requests_left-- > 0)
        return malloc(bytes);
    errno = ENOMEM;
    return NULL;
}

static void starve_jansson(MlcArena *arena, const char *options, const MlcFolder *folder)
{
    for (long allowed = 0;; allowed += 1 + allowed / 100) {
        MLC_SCRATCH(scratch, arena->ctx);
        json_requests_left = allowed;
        json_set_alloc_funcs(allocate_json, free);
        bool succeeded = folder ? mlc_pretrained_image(&scratch, folder, &(size_t){0}) != NULL
                                : mlc_trainer_create(&scratch, NULL, options) != NULL;
        json_set_alloc_funcs(malloc, free);
        if (succeeded) {
            assert_true(allowed > 20 && json_requests_left >= 0);
            return;
        }
        assert_refused(arena->ctx, false, MLC_OUT_OF_MEMORY, "out of memory");
    }
}

static void jansson_may_run_out_of_memory(void **state)
{
    starve_jansson(*state, "{" EVERY_STAGE "}", NULL);
    MlcFolder folder = make_tiny_pretrained(*state, (TinyPretrained){"bert", .is_sharded = true});
    starve_jansson(*state, NULL, &folder);
}

static void memory_never_passes_the_limit(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 120, 60, 1);
    add_taxonomy(arena, &topics);
    const char *options = options_for(arena, 2);
    int refusals = 0;
    for (size_t limit = 1000;; limit += limit / 5) {
        Heap heap = {0};
        MlcStatus status = attempt((MlcHost){.memory_limit = limit}, &heap, &topics, options);
        assert_true(heap.peak_bytes <= limit);
        if (status == MLC_OK)
            break;
        assert_int_equal(status, MLC_OVER_MEMORY_LIMIT);
        assert_in_range(++refusals, 1, 60);
    }
    assert_true(refusals > 10);
}

static void assert_advice_is_enough(Topics topics, const char *options)
{
    MlcContext ctx;
    MlcTrained trained;
    mlc_context_init(&ctx, &(MlcHost){0});
    MLC_SCRATCH(scratch, &ctx);
    train(&scratch, &topics, options);
    size_t peak = ctx.memory_peak;
    /* From a limit that the last step passes, down to one that the rows alone do. */
    for (size_t limit = peak * 3 / 4; limit > 40000; limit /= 8) {
        mlc_arena_release(&scratch);
        mlc_context_init(&ctx, &(MlcHost){.memory_limit = limit});
        assert_false(try_training(&scratch, &topics, options, &trained));
        const char *advice = strstr(ctx.error.message, ", and ");
        assert_that(advice && strstr(advice, " MB is enough"), "%s", ctx.error.message);
        assert_true(strtoull(advice + strlen(", and "), NULL, 10) << 20 >= peak);
    }
}

static void the_advice_on_memory_is_enough(void **state)
{
    assert_advice_is_enough(make_topics(*state, 4000, 1000, 1), "{\"threads\": 1}");
    assert_advice_is_enough(make_topics(*state, 2000, 300, 1),
                            "{\"threads\": 1, \"trees\": 16, \"min_weight\": 0, \"pieces\": "
                            "\"always\", \"validation\": 0}");
    assert_advice_is_enough(
        make_topics(*state, 64, 20, 1),
        "{\"members\": [{\"method\": \"sgm\", \"epochs\": 1, \"min_steps\": 0}], \"threads\": 2}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_failure_on_any_thread_stops_them_all), TEST(so_does_one_in_a_network),
        TEST(jansson_may_run_out_of_memory),          TEST(memory_never_passes_the_limit),
        TEST(the_advice_on_memory_is_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
