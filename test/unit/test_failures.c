/* Interrupts, refused allocations and the memory limit, at every stage of a model's life. */
#include "counting_heap.h"
#include "topics.h"

/* Two trees, the matcher, label text and neighbours, so that little code is left out. */
static const char *options_for(MlcArena *arena, int threads)
{
    return format_text(arena,
                       "{\"effort\": \"fast\", \"leaf_size\": 3, \"trees\": 2, \"max_passes\": 2, "
                       "\"negatives\": \"both\", \"label_embedding\": \"blend\", \"rescore\": "
                       "true, \"neighbours\": 2, \"threads\": %d}",
                       threads);
}

static Topics small_topics(MlcArena *arena)
{
    Topics topics = make_topics(arena, 12, 5, 1);
    topics.rows[0].title = mlc_text("\u00C9t\u00E9");
    topics.rows[1].labels = &topics.rows[0].title;
    topics.rows[1].label_count = 1;
    topics.rows[11].split = MLC_SPLIT_TEST;
    add_taxonomy(arena, &topics);
    add_checkpoint(arena, &topics, "bert");
    return topics;
}

static bool use_model(MlcArena *arena, MlcModel *model, MlcText body)
{
    MlcCallOptions options;
    MlcRanking ranking;
    const MlcText *tokens;
    const MlcPath *paths;
    const MlcTerm *terms;
    const float *values;
    size_t count;
    const char *json = "{\"deny\": \"e\u0301\", \"under\": \"all\", \"ancestors\": \"none\"}";
    return mlc_model_parse_options(model, arena, json, &options) &&
           mlc_model_paths(model, body, 5, &options, &paths, &count) &&
           mlc_model_explain(model, body, mlc_text("t0002"), 5, &options, &terms, &count) &&
           mlc_model_predict(model, body, 30, &options, &ranking) &&
           mlc_model_tags(model, body, &options, &ranking) &&
           served_if_able(arena->run,
                          mlc_model_rank_clusters(model, body, 2, &options, &ranking)) &&
           served_if_able(arena->run, mlc_model_generate(model, body, 3, &options, &count)) &&
           served_if_able(arena->run, mlc_model_embed(model, body, &values, &count)) &&
           mlc_model_tokens(model, body, &tokens, &count);
}

static bool train_and_use(MlcRun *run, const Topics *topics, const char *options)
{
    MLC_SCRATCH(arena, run);
    MlcTrained trained;
    if (!try_training(&arena, topics, options, &trained) ||
        !mlc_model_verify(run, trained.image, trained.image_bytes))
        return false;
    MlcModel *model = mlc_model_open(&arena, trained.image, trained.image_bytes);
    return model && use_model(&arena, model, topics->rows[2].body);
}

/* Returns the status, having checked that it matches the result and that nothing leaked. */
static MlcStatus attempt(MlcHost host, Heap *heap, const Topics *topics, const char *options)
{
    MlcRun run;
    host.allocator = heap_allocator(heap);
    mlc_run_init(&run, &host);
    bool succeeded = train_and_use(&run, topics, options);
    assert_that(succeeded == (run.error.status == MLC_OK), "returned %d with the error \"%s\"",
                succeeded, run.error.message);
    assert_int_equal(heap->bytes, 0);
    assert_int_equal(run.memory_used, 0);
    return run.error.status;
}

static void refuse_allocations(MlcArena *arena, const char *options, size_t stride)
{
    Topics topics = small_topics(arena);
    for (size_t request = 1;; request += stride) {
        Heap heap = {.refused_request = request};
        MlcStatus status = attempt((MlcHost){0}, &heap, &topics, options);
        bool was_refused = heap.requests >= request;
        assert_int_equal(status, was_refused ? MLC_OUT_OF_MEMORY : MLC_OK);
        if (!was_refused) {
            assert_true(request > 100);
            return;
        }
    }
}

static void every_allocation_may_fail(void **state)
{
    refuse_allocations(*state, options_for(*state, 1), 1);
}

static void an_allocation_may_fail_on_any_thread(void **state)
{
    refuse_allocations(*state, options_for(*state, 3), 5);
}

static bool count_down(void *context)
{
    int *polls_left = context;
    return --*polls_left == 0;
}

static void interrupt_at_polls(MlcArena *arena, const char *options, int stride)
{
    Topics topics = small_topics(arena);
    for (int poll = 1;; poll += stride) {
        int polls_left = poll;
        MlcStatus status = attempt((MlcHost){.interrupted = count_down, .context = &polls_left},
                                   &(Heap){0}, &topics, options);
        assert_int_equal(status, polls_left > 0 ? MLC_OK : MLC_CANCELLED);
        if (polls_left > 0) {
            assert_true(poll > 50);
            return;
        }
    }
}

static void every_poll_may_be_interrupted(void **state)
{
    interrupt_at_polls(*state, options_for(*state, 1), 1);
}

static void an_interrupt_stops_all_threads(void **state)
{
    interrupt_at_polls(*state, options_for(*state, 3), 3);
}

static void a_network_may_fail_anywhere(void **state)
{
    const char *options = "{\"members\": [" TINY_SGM "], \"rescore\": false, \"threads\": 2}";
    refuse_allocations(*state, options, 2);
    interrupt_at_polls(*state, options, 7);
}

static void a_transformer_may_fail_anywhere(void **state)
{
    const char *options =
        "{\"members\": [" TINY_XTRANSFORMER "], \"rescore\": false, \"threads\": 2}";
    refuse_allocations(*state, options, 1);
    interrupt_at_polls(*state, options, 37);
    refuse_allocations(*state,
                       "{\"members\": [{\"method\": \"xtransformer\", \"width\": 32, \"layers\": "
                       "1, \"max_tokens\": 4, \"precision\": \"int8\", \"epochs\": 1, "
                       "\"min_steps\": 0}], \"rescore\": false, \"threads\": 1}",
                       7);
}

static void a_t5_may_fail_anywhere(void **state)
{
    const char *options = "{\"members\": [" TINY_HIA_T5 "], \"rescore\": false, \"threads\": 2}";
    refuse_allocations(*state, options, 5);
    interrupt_at_polls(*state, options, 101);
}

/* One attempt at this model is slow, so it fails at a sample of points. */
static void a_model_with_every_stage_may_fail_at_any_stage(void **state)
{
    enum {
        POINTS = 24
    };
    Topics topics = make_named_topics(*state);
    const char *options = "{\"effort\": \"fast\", " EVERY_STAGE ", \"threads\": 1}";
    Heap whole = {0};
    int polls_left = 0;
    MlcHost polled = {.interrupted = count_down, .context = &polls_left};
    assert_int_equal(attempt(polled, &whole, &topics, options), MLC_OK);
    int polls = -polls_left;
    for (int point = 1; point <= POINTS; point++) {
        Heap heap = {.refused_request = whole.requests * (size_t)point / POINTS};
        assert_int_equal(attempt((MlcHost){0}, &heap, &topics, options), MLC_OUT_OF_MEMORY);
        polls_left = polls * point / POINTS;
        assert_int_equal(attempt(polled, &(Heap){0}, &topics, options), MLC_CANCELLED);
    }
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

static void assert_fair_estimate(Topics topics, const char *options, double error_factor)
{
    MlcRun run;
    MlcTrained trained;
    mlc_run_init(&run, &(MlcHost){0});
    MLC_SCRATCH(scratch, &run);
    train(&scratch, &topics, options);
    mlc_arena_release(&scratch);
    size_t peak = run.memory_peak;
    assert_in_range(run.memory_estimate, (double)peak / error_factor, (double)peak * error_factor);

    mlc_run_init(&run, &(MlcHost){.memory_limit = MLC_MIN(peak, run.memory_estimate) * 3 / 4});
    assert_refused(&run, try_training(&scratch, &topics, options, &trained), MLC_OVER_MEMORY_LIMIT,
                   "needs about");
}

static void a_hopeless_limit_fails_early_with_a_fair_estimate(void **state)
{
    assert_fair_estimate(make_topics(*state, 4000, 1000, 1),
                         "{\"effort\": \"fast\", \"validation\": 0, \"threads\": 1}", 3);
    assert_fair_estimate(
        make_topics(*state, 64, 20, 1),
        "{\"members\": [{\"method\": \"sgm\", \"epochs\": 1, \"min_steps\": 0}], \"threads\": 2}",
        2);
}

static void a_model_still_works_after_a_failed_call(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_named_topics(arena);
    MlcTrained trained = train(arena, &topics, "{" EVERY_STAGE "}");
    MlcText body = topics.rows[2].body;
    MlcRanking expected, found;
    assert_ok(arena->run, mlc_model_predict(open_trained(arena, &trained), body, 5,
                                            &(MlcCallOptions){0}, &expected));
    for (size_t later = 1;; later++) {
        Heap heap = {0};
        MlcRun run;
        mlc_run_init(&run, &(MlcHost){.allocator = heap_allocator(&heap)});
        MLC_SCRATCH(scratch, &run);
        MlcModel *model = open_trained(&scratch, &trained);
        heap.refused_request = heap.requests + later;
        if (use_model(&scratch, model, body)) {
            assert_true(later > 5);
            return;
        }
        mlc_clear_error(&run);
        assert_ok(&run, mlc_model_predict(model, body, 5, &(MlcCallOptions){0}, &found));
        assert_int_equal(found.count, expected.count);
        assert_memory_equal(found.items, expected.items, found.count * sizeof(MlcCandidate));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_allocation_may_fail),
        TEST(an_allocation_may_fail_on_any_thread),
        TEST(every_poll_may_be_interrupted),
        TEST(an_interrupt_stops_all_threads),
        TEST(a_network_may_fail_anywhere),
        TEST(a_transformer_may_fail_anywhere),
        TEST(a_t5_may_fail_anywhere),
        TEST(a_model_with_every_stage_may_fail_at_any_stage),
        TEST(memory_never_passes_the_limit),
        TEST(a_hopeless_limit_fails_early_with_a_fair_estimate),
        TEST(a_model_still_works_after_a_failed_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
