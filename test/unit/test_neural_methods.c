/*
 * What the model layer promises a slow or generating method. The linker sends mlc_find_method
 * here, which adds "spy": linear underneath, but it records its requests and generates to order.
 */
#include "methods/linear/linear.h"
#include "model/predict/explain.h"
#include "model/predict/generate.h"
#include "model/predict/predict.h"
#include "topics.h"

typedef struct Visit {
    MlcFitRequest request;
    uint32_t rows, held_out_rows, labels, nodes;
    double max_seconds;
    bool had_state;
} Visit;

static struct {
    Visit visits[4];
    size_t visit_count;
    bool diverges;
    void (*inspect)(const MlcFitRequest *request);
    MlcSequence sequences[2];
    atomic_size_t announced, scored;
} spy;

static MlcMethod spy_method;

static bool fit_spy(const MlcFitRequest *request, MlcImageWriter *writer)
{
    assert_in_range(spy.visit_count, 0, MLC_COUNT_OF(spy.visits) - 1);
    const MlcDataset *data = request->data;
    spy.visits[spy.visit_count++] = (Visit){*request,
                                            data->row_count,
                                            request->held_out ? request->held_out->row_count : 0,
                                            data->label_count,
                                            data->nodes.label_count,
                                            request->budget->max_seconds,
                                            request->warm_start->state != NULL};
    if (spy.inspect)
        spy.inspect(request);
    if (spy.diverges)
        return MLC_FAIL(writer->arena->ctx, MLC_BAD_DATA, NULL, "training diverged");
    MlcHistory *history = request->history;
    if (!request->warm_start->state && !MLC_PUSH(history->arena, &history->epochs, (MlcEpoch){0}))
        return false;
    return mlc_fit_linear(request, writer);
}

static bool score_spy(MlcView *view, const MlcScoreRequest *request, MlcCandidates *labels)
{
    spy.scored++;
    return mlc_linear_method.score(view, request, labels);
}

static bool generate(MlcView *view, const MlcScoreRequest *request, const MlcSequence **sequences,
                     size_t *count)
{
    *sequences = spy.sequences;
    *count = MLC_MIN(request->k, MLC_COUNT_OF(spy.sequences));
    return true;
}

static uint32_t node_count(const MlcView *view)
{
    return spy.visits[0].nodes;
}

static bool announce(MlcView *view, const MlcText *texts, size_t count)
{
    spy.announced += count;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)
const MlcMethod *__real_mlc_find_method(const char *name);
const MlcMethod *__wrap_mlc_find_method(const char *name);

const MlcMethod *__wrap_mlc_find_method(const char *name)
{
    return strcmp(name, "spy") == 0 ? &spy_method : __real_mlc_find_method(name);
}
// NOLINTEND(bugprone-reserved-identifier, cert-dcl*, readability-identifier-naming)

static void reset_spy(void)
{
    memset(&spy, 0, sizeof(spy));
    spy_method = mlc_linear_method;
    spy_method.name = "spy";
    spy_method.trains_once = true;
    spy_method.abilities |= MLC_IS_NEURAL | MLC_CAN_GENERATE;
    spy_method.fit = fit_spy;
    spy_method.score = score_spy;
    spy_method.generate = generate;
    spy_method.node_count = node_count;
    spy_method.encode_batch = announce;
}

#define SPY "\"members\": [{\"method\": \"spy\"}], \"rescore\": false"

static void check_parts(const MlcFitRequest *request)
{
    const MlcDataset *parts[] = {request->data, request->held_out};
    for (size_t part = 0; part < 2 && parts[part]; part++) {
        const MlcDataset *data = parts[part];
        assert_int_equal(data->label_count, request->data->label_count);
        for (uint32_t row = 0; row < data->row_count; row++) {
            assert_true(row == 0 || data->ids[row] > data->ids[row - 1]);
            /* A row's text starts with "The" and its first label. */
            MlcText name = data->node_names[mlc_list(&data->labels, row).ids[0]];
            assert_true(name.bytes[0] != 't' ||
                        memcmp(data->texts[row].bytes + 4, name.bytes, 5) == 0);
        }
    }
}

static void a_network_is_fitted_twice_with_the_same_labels(void **state)
{
    MlcArena *arena = *state;
    reset_spy();
    spy.inspect = check_parts;
    Topics topics = make_topics(arena, 1500, 8, 1);
    for (uint32_t i = 0; i < 40; i++) {
        topics.rows[i].labels =
            memcpy(NEW(arena, MlcText, 1), &(MlcText){format_text(arena, "once%02u", i), 6},
                   sizeof(MlcText));
        topics.rows[i].label_count = 1;
    }
    MlcTrained trained =
        train(arena, &topics,
              "{" SPY ", \"validation\": 0.5, \"validation_rows\": 400, \"max_seconds\": 100}");
    const Visit *first = &spy.visits[0], *second = &spy.visits[1];
    assert_int_equal(spy.visit_count, 2);
    assert_in_range(first->held_out_rows, 300, 450);
    assert_int_equal(first->rows + first->held_out_rows, 1500);
    assert_int_equal(second->rows, 1500);
    assert_int_equal(first->labels, 48);
    assert_int_equal(second->labels, 48);
    assert_true(!first->had_state && second->had_state && !second->request.held_out);
    assert_true(first->request.span.to > 0.9);
    assert_true(first->max_seconds > 90 && first->max_seconds < 100);
    /* A repeated text is predicted once. */
    assert_in_range(spy.announced, first->held_out_rows - 10, first->held_out_rows);
    assert_int_equal(spy.scored, spy.announced);
    assert_int_equal(trained.histories[0]->epochs.count, 1);
}

static void held_out_rows_are_skipped_once_the_time_is_up(void **state)
{
    reset_spy();
    Topics topics = make_topics(*state, 1500, 8, 1);
    MlcTrained trained =
        train(*state, &topics,
              "{" SPY ", \"validation\": 0.5, \"validation_rows\": 400, \"max_seconds\": 1e-6}");
    assert_true(spy.visits[0].held_out_rows > 300);
    assert_int_equal(spy.scored, 128);
    assert_non_null(trained.measured_on);
}

static void few_rows_give_a_larger_share_to_calibrate_on(void **state)
{
    reset_spy();
    Topics topics = make_topics(*state, 900, 8, 1);
    assert_non_null(train(*state, &topics, "{" SPY "}").measured_on);
    assert_in_range(spy.visits[0].held_out_rows, 200, 300);
}

static void a_label_of_validation_rows_alone_is_learnt(void **state)
{
    reset_spy();
    Topics topics = make_topics(*state, 40, 4, 1);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        topics.rows[i].label_count = 1;
        topics.rows[i].split = i % 4 == 0 ? MLC_SPLIT_VALIDATION : MLC_SPLIT_TRAIN;
    }
    train(*state, &topics, "{" SPY "}");
    assert_int_equal(spy.visits[0].labels, 4);
    assert_int_equal(spy.visits[0].held_out_rows, 9);
}

static void a_failed_network_is_not_tried_again(void **state)
{
    MlcArena *arena = *state;
    reset_spy();
    spy.diverges = true;
    Topics topics = make_named_topics(arena);
    MlcTrained trained;
    assert_refused(arena->ctx, try_training(arena, &topics, "{" SPY "}", &trained), MLC_BAD_DATA,
                   "diverged");
    assert_int_equal(spy.visit_count, 1);
}

static uint64_t fingerprint(MlcArena *arena, const Topics *topics, const char *member)
{
    reset_spy();
    train(arena, topics, format_text(arena, "{\"members\": [{\"method\": \"spy\"%s}]}", member));
    return spy.visits[0].request.fingerprint;
}

static void the_fingerprint_follows_rows_and_options(void **state)
{
    Topics topics = make_topics(*state, 20, 4, 1);
    uint64_t plain = fingerprint(*state, &topics, "");
    assert_true(fingerprint(*state, &topics, "") == plain);
    assert_true(fingerprint(*state, &topics, ", \"cost\": 2") != plain);
    assert_true(fingerprint(*state, &topics, ", \"seed\": 2") != plain);
    topics.rows[19].input.body.length--;
    topics.rows[19].input.body.bytes++;
    assert_true(fingerprint(*state, &topics, "") != plain);
}

/* Labels t0000 to t0003 are nodes 0 to 3. Then come "all", "f0" and "odd", but not "unused". */
static void check_nodes(const MlcFitRequest *request)
{
    const MlcDataset *data = request->data;
    assert_int_equal(data->nodes.label_count, 7);
    assert_text_equal(data->node_names[1], "name1");
    assert_text_equal(data->node_names[5], "f0");
    MlcList parents = mlc_parents(&data->nodes, 3);
    assert_true(parents.count == 2 && parents.ids[0] == 5 && parents.ids[1] == 6);
    assert_int_equal(data->nodes.depths[3], 2);
}

static MlcModel *train_generator(MlcArena *arena, const char *options)
{
    static const uint32_t nodes[] = {4, 5, 1, 3, 1};
    reset_spy();
    spy.inspect = check_nodes;
    spy.sequences[0] = (MlcSequence){.nodes = {nodes, 5}, .log_prob = log(0.6)};
    spy.sequences[1] =
        (MlcSequence){.nodes = {nodes, 2}, .text = mlc_text("all / f0"), .log_prob = log(0.1)};
    Topics topics = make_topics(arena, 20, 4, 1);
    add_taxonomy(arena, &topics);
    MlcTrained trained = train(arena, &topics, options);
    return open_trained(arena, &trained);
}

/* Each sequence as "label label (text)". */
static const char *show_sequences(MlcArena *arena, MlcModel *model, const char *json)
{
    MlcCallOptions options;
    size_t count;
    assert_ok(arena->ctx, mlc_model_parse_options(model, arena, json, &options) &&
                              mlc_model_generate(model, mlc_text("t0001"), 9, &options, &count));
    const char *shown = "";
    for (size_t rank = 0; rank < count; rank++) {
        MlcGenerated one;
        assert_ok(arena->ctx, mlc_model_generated(model, rank, &options, &one));
        for (uint32_t i = 0; i < one.labels.count; i++)
            shown = format_text(arena, "%s%.*s ", shown,
                                MLC_QUOTE(mlc_model_label(model, one.labels.ids[i])));
        shown = format_text(arena, "%s(%.*s)", shown, MLC_QUOTE(one.text));
    }
    return shown;
}

#define SPELT "(all, f0, t0001, t0003, t0001)"

static void sequences_come_back_as_labels(void **state)
{
    MlcModel *model = train_generator(*state, "{\"members\": [{}, {\"method\": \"spy\"}]}");
    assert_string_equal(show_sequences(*state, model, NULL), "t0001 t0003 " SPELT "f0 (all / f0)");
    assert_string_equal(
        show_sequences(*state, model, "{\"ancestors\": \"add\", \"min_score\": 0.5}"),
        "all f0 t0001 t0003 odd " SPELT);
    assert_string_equal(show_sequences(*state, model, "{\"deny\": [\"t0001\", \"f0\"]}"),
                        "t0003 " SPELT "all (all / f0)");
}

static void a_method_may_say_which_nodes_a_row_would_carry(void **state)
{
    static const uint32_t carried[] = {5, 1};
    MlcModel *model = train_generator(*state, "{" SPY "}");
    spy.sequences[0].labels = (MlcList){carried, 2};
    assert_string_equal(show_sequences(*state, model, "{\"min_score\": 0.5}"), "f0 t0001 " SPELT);
}

static void the_paper_tags_with_the_best_sequence(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_generator(arena, "{" SPY ", \"preset\": \"paper\"}");
    MlcRanking tags;
    assert_ok(arena->ctx, mlc_model_tags(model, mlc_text("t0002"), &(MlcCallOptions){0}, &tags));
    assert_int_equal(tags.count, 2);
    assert_text_equal(mlc_model_label(model, tags.items[1].id), "t0003");
}

static bool check_deletions(MlcView *view, const MlcText *texts, size_t count)
{
    assert_int_equal(count, 3);
    assert_text_equal(texts[0], "t0001, caf\u00E9");
    assert_text_equal(texts[1], "The , the caf\u00E9");
    assert_text_equal(texts[2], "The t0001, the");
    return announce(view, texts, count);
}

static void explanations_delete_whole_words_and_try_few(void **state)
{
    MlcArena *arena = *state;
    MlcModel *model = train_generator(arena, "{" SPY "}");
    const char *long_text = "";
    for (int i = 0; i < 300; i++)
        long_text = format_text(arena, "%s w%d", long_text, i);
    const char *texts[] = {long_text, "The t0001, the caf\u00E9"};
    for (size_t i = 0; i < MLC_COUNT_OF(texts); i++) {
        const MlcWordWeight *terms;
        size_t count;
        assert_ok(arena->ctx, mlc_model_explain(model, mlc_text(texts[i]), mlc_text("t0001"), 1,
                                                &(MlcCallOptions){0}, &terms, &count));
        spy_method.encode_batch = check_deletions;
    }
    assert_int_equal(spy.announced, 200 + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_network_is_fitted_twice_with_the_same_labels),
        TEST(held_out_rows_are_skipped_once_the_time_is_up),
        TEST(few_rows_give_a_larger_share_to_calibrate_on),
        TEST(a_label_of_validation_rows_alone_is_learnt),
        TEST(a_failed_network_is_not_tried_again),
        TEST(the_fingerprint_follows_rows_and_options),
        TEST(sequences_come_back_as_labels),
        TEST(a_method_may_say_which_nodes_a_row_would_carry),
        TEST(the_paper_tags_with_the_best_sequence),
        TEST(explanations_delete_whole_words_and_try_few),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
