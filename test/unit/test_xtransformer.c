/* X-Transformer's stages, on tiny pretrained models. test_failures and test_image cover it too. */
#include <unistd.h>

#include "methods/xtransformer/head_fit.h"
#include "methods/xtransformer/loss.h"
#include "find_metric.h"
#include "gradient_check.h"
#include "loaded_encoder.h"
#include "model/predict/abilities.h"
#include "model/predict/predict.h"
#include "tiny_pretrained.h"
#include "topics.h"

static const char *options_with(MlcArena *arena, const char *shared, const char *own)
{
    return format_text(arena,
                       "{\"rescore\": false, \"validation\": 0, \"threads\": 2%s, \"members\": "
                       "[{\"method\": \"xtransformer\", \"pretrained\": \"tiny\", \"max_tokens\": "
                       "12, \"tuned_layers\": 1, \"epochs\": 1, \"min_steps\": 0, "
                       "\"min_clusters\": 3%s}]}",
                       shared, own);
}

static Topics tiny_topics(MlcArena *arena, uint32_t rows, uint32_t labels, const char *model_type)
{
    Topics topics = make_topics(arena, rows, labels, 1);
    add_pretrained(arena, &topics, model_type);
    return topics;
}

static MlcModel *train_model(MlcArena *arena, const Topics *topics, const char *own)
{
    MlcTrained trained = train(arena, topics, options_with(arena, "", own));
    return open_trained(arena, &trained);
}

static void every_family_and_setting_learns(void **state)
{
    const char *settings[] = {
        ", \"label_embedding\": \"pifa\", \"pooling\": \"summary\", \"warm_start\": false",
        ", \"label_embedding\": \"text\", \"negatives\": \"matcher\", \"precision\": \"int8\"",
        ", \"label_embedding\": \"pifa_neural\", \"tuned_layers\": 9, \"centre\": false",
        ", \"tuned_layers\": 0, \"precision\": \"int8\", \"label_rows\": true",
        ", \"min_clusters\": 99, \"negatives\": \"teacher\", \"label_text_weight\": 1",
        ", \"min_clusters\": 1, \"tuned_layers\": 2",
    };
    for (size_t i = 0; i < MLC_COUNT_OF(settings); i++) {
        Topics topics = tiny_topics(*state, 48, 12, tiny_model_types[i % MLC_FAMILY_COUNT]);
        Topics fresh = make_topics(*state, 24, 12, 2);
        assert_near(precision_at_one(*state, train_model(*state, &topics, settings[i]), &fresh), 1,
                    0.1);
    }
}

/* The matcher's head takes the place of the Dense layer, so the embedding is as wide as a state. */
static void a_sentence_model_gives_its_prompt_and_pooling(void **state)
{
    MlcArena *arena = *state;
    Topics topics = tiny_topics(arena, 48, 12, TINY_SENTENCE_TYPE);
    MlcTrained trained = train(arena, &topics, options_with(arena, "", ""));
    MlcImageReader reader;
    MlcTextEncoder text;
    assert_ok(arena->ctx,
              mlc_open_image(arena->ctx, trained.image, trained.image_bytes, true, &reader));
    reader.member = 1;
    assert_ok(arena->ctx, mlc_open_text_encoder(arena, &reader, &text));
    assert_int_equal(text.pooling, MLC_POOL_MAX);
    assert_int_equal(text.width, TINY_WIDTH);
    assert_text_equal(text.subwords.prompt, "q1 ");
    Topics fresh = make_topics(arena, 24, 12, 2);
    MlcModel *model = mlc_model_open(arena, trained.image, trained.image_bytes);
    assert_near(precision_at_one(arena, model, &fresh), 1, 0.1);
}

/* The share of rows whose best cluster holds their first label. */
static double matcher_precision(MlcArena *arena, MlcModel *model, const Topics *topics)
{
    double true_positives = 0;
    for (const MlcRow *row = topics->rows; row < topics->rows + topics->row_count; row++) {
        MlcRanking clusters;
        MlcList labels;
        assert_ok(arena->ctx, mlc_model_rank_clusters(model, row->input.body, 1,
                                                      &(MlcCallOptions){0}, &clusters) &&
                                  mlc_model_cluster_labels(model, clusters.items[0].id,
                                                           &(MlcCallOptions){0}, &labels));
        for (uint32_t i = 0; i < labels.count; i++)
            true_positives += labels.ids[i] == mlc_model_find_label(model, row->labels[0]);
    }
    return true_positives / topics->row_count;
}

static void tuning_teaches_the_matcher_and_can_be_built_on(void **state)
{
    Topics topics = tiny_topics(*state, 32, 4, "bert");
    for (uint32_t i = 0; i < topics.row_count; i++)
        topics.rows[i].label_count = 1;
    const char *cold = ", \"warm_start\": false, \"dropout\": 0, \"batch_size\": 8";
    const char *taught = format_text(*state, "%s, \"epochs\": 25, \"learning_rate\": 0.02", cold);
    MlcTrained tuned = train(*state, &topics, options_with(*state, "", taught));
    MlcModel *model = open_trained(*state, &tuned);
    assert_true(matcher_precision(*state, train_model(*state, &topics, cold), &topics) < 0.6);
    assert_true(matcher_precision(*state, model, &topics) > 0.95);

    topics.pretrained = (MlcStartingPoint){tuned.image, tuned.image_bytes, 1};
    MlcModel *frozen = train_model(*state, &topics, ", \"tuned_layers\": 0");
    assert_true(matcher_precision(*state, frozen, &topics) > 0.95);
    const float *expected, *found;
    size_t width;
    assert_ok(((MlcArena *)*state)->ctx,
              mlc_model_embed(model, topics.rows[0].input.body, &expected, &width) &&
                  mlc_model_embed(frozen, topics.rows[0].input.body, &found, &width));
    assert_memory_equal(found, expected, width * sizeof(float));
}

/* From a limit that leaves nothing spare up to one that holds every row's states. */
static void the_memory_limit_changes_no_result(void **state)
{
    Topics topics = tiny_topics(*state, 60, 6, "bert");
    const char *options = options_with(*state, "", ", \"epochs\": 2");
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){0});
    MLC_SCRATCH(arena, &ctx);
    MlcTrained trained, unlimited = train(*state, &topics, options);
    train(&arena, &topics, options);
    size_t peak = ctx.memory_peak, estimate = ctx.memory_estimate;
    assert_in_range(estimate, peak / 2, peak * 3);

    for (size_t spare = 0; spare <= 20000; spare += 10000) {
        mlc_arena_release(&arena);
        mlc_context_init(&ctx, &(MlcHost){.memory_limit = estimate + spare});
        trained = train(&arena, &topics, options);
        assert_true(same_image(&trained, &unlimited));
    }
}

static bool has_begun(void *context)
{
    const MlcContext *ctx = context;
    return ctx->phase && strcmp(ctx->phase, "encoding the rows") == 0;
}

static void an_ensemble_is_estimated_whole_before_it_trains(void **state)
{
    Topics topics = tiny_topics(*state, 12, 3, "bert");
    const char *member = "{\"method\": \"xtransformer\", \"pretrained\": \"tiny\", "
                         "\"tuned_layers\": 0, \"max_tokens\": 4, \"precision\": \"f32\"}";
    const char *members = member;
    for (int i = 1; i < MLC_MAX_MEMBERS; i++)
        members = format_text(*state, "%s, %s", members, member);
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.interrupted = has_begun, .context = &ctx});
    MLC_SCRATCH(arena, &ctx);
    MlcTrained trained;
    const char *options = format_text(*state, "{\"threads\": 1, \"members\": [%s]}", members);
    assert_refused(&ctx, try_training(&arena, &topics, options, &trained), MLC_CANCELLED, "");
    /* Two copies of each member's weights, which are most of the pretrained model. */
    assert_true(ctx.memory_estimate > ctx.memory_used + MLC_MAX_MEMBERS * topics.pretrained.bytes);
}

static bool file_exists(void *path)
{
    return access(path, F_OK) == 0;
}

static void note_resuming(void *has_resumed, const char *message, const char *hint)
{
    *(bool *)has_resumed |= strstr(message, "resuming") != NULL;
}

static void an_interrupted_run_resumes_to_the_same_model(void **state)
{
    Topics topics = tiny_topics(*state, 24, 6, "bert");
    const char *options = options_with(*state, "", ", \"batch_size\": 4, \"label_text_weight\": 1");
    MlcTrained resumed, whole = train(*state, &topics, options);
    char folder[] = "/tmp/mlcseq-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    char *path = format_text(*state, "%s/state", folder);
    topics.checkpoint_path = path;

    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.interrupted = file_exists, .context = path});
    MLC_SCRATCH(arena, &ctx);
    assert_false(try_training(&arena, &topics, options, &resumed));
    mlc_arena_release(&arena);
    bool has_resumed = false;
    mlc_context_init(&ctx, &(MlcHost){.notice = note_resuming, .context = &has_resumed});
    resumed = train(&arena, &topics, options);
    assert_true(unlink(path) == 0 && rmdir(folder) == 0);
    assert_true(has_resumed && same_image(&resumed, &whole));
}

static void a_label_that_is_held_out_whole_is_hidden_and_then_learnt(void **state)
{
    Topics topics = tiny_topics(*state, 48, 12, "bert");
    for (uint32_t i = 0; i < topics.row_count; i++) {
        topics.rows[i].label_count = 1;
        topics.rows[i].split = i % 12 == 5 ? MLC_SPLIT_VALIDATION : MLC_SPLIT_TRAIN;
    }
    const char *options = options_with(*state, ", \"validation\": 0.1", ", \"label_rows\": true");
    MlcTrained trained = train(*state, &topics, options);
    assert_near(metric(&trained.metrics, "r@5"), 0, 0);
    assert_string_equal(trained.measured_on, "validation");
    MlcModel *model = open_trained(*state, &trained);
    assert_int_equal(predict(*state, model, "t0005 5x1", 1, NULL).items[0].id, 5);
}

static void the_matcher_weight_multiplies_in_the_clusters_score(void **state)
{
    Topics topics = tiny_topics(*state, 48, 12, "bert");
    const char *body = topics.rows[0].input.body.bytes;
    /* The preset leaves the scores raw. */
    const char *raw = ", \"preset\": \"paper\"";
    MlcTrained both = train(*state, &topics, options_with(*state, raw, ", \"matcher_weight\": 1"));
    MlcTrained one = train(*state, &topics, options_with(*state, raw, ", \"matcher_weight\": 0"));
    MlcModel *product = open_trained(*state, &both), *ranker = open_trained(*state, &one);
    MlcRanking with = predict(*state, product, body, 99, NULL), clusters;
    MlcRanking without = predict(*state, ranker, body, 99, NULL);
    float differences[12] = {0};
    assert_int_equal(with.count, 12);
    for (size_t i = 0; i < 12; i++) {
        differences[with.items[i].id] += with.items[i].log_score;
        differences[without.items[i].id] -= without.items[i].log_score;
    }
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    assert_ok(ctx,
              mlc_model_rank_clusters(product, mlc_text(body), 9, &(MlcCallOptions){0}, &clusters));
    assert_int_equal(clusters.count, 3);
    for (size_t i = 0; i < clusters.count; i++) {
        MlcList labels;
        assert_ok(ctx, mlc_model_cluster_labels(product, clusters.items[i].id, &(MlcCallOptions){0},
                                                &labels));
        for (uint32_t j = 0; j < labels.count; j++)
            assert_near(differences[labels.ids[j]], clusters.items[i].log_score, 1e-4);
    }
}

static bool count_poll(void *context)
{
    ++*(int *)context;
    return false;
}

static void announced_and_repeated_texts_are_encoded_once(void **state)
{
    Topics topics = tiny_topics(*state, 48, 12, "roberta");
    MlcTrained trained = train(*state, &topics, options_with(*state, "", ", \"max_tokens\": 40"));
    MlcModel *plain = open_trained(*state, &trained);
    int polls = 0;
    MlcContext ctx;
    mlc_context_init(&ctx, &(MlcHost){.interrupted = count_poll, .context = &polls});
    MLC_SCRATCH(arena, &ctx);
    MlcModel *model = open_trained(&arena, &trained);
    MlcText texts[MLC_BATCH_TEXTS];
    for (size_t i = 0; i < MLC_BATCH_TEXTS; i++)
        texts[i] = i == 3 ? mlc_text("") : topics.rows[i].input.body;
    assert_ok(&ctx, mlc_model_encode_batch(model, texts, MLC_BATCH_TEXTS));

    /* Each operation polls, so polls count them. Rows from 32 on were not announced. */
    const struct {
        int row;
        bool encodes;
    } calls[] = {{31, false}, {40, true}, {40, false}, {0, false}, {41, true}, {17, false}};
    for (size_t i = 0; i < MLC_COUNT_OF(calls); i++) {
        const char *body = topics.rows[calls[i].row].input.body.bytes;
        polls = 0;
        MlcRanking found = predict(&arena, model, body, 5, NULL);
        assert_int_equal(polls > 10, calls[i].encodes);
        assert_memory_equal(found.items, predict(*state, plain, body, 5, NULL).items,
                            5 * sizeof(MlcCandidate));
    }
}

static void only_a_text_with_a_known_word_gets_labels(void **state)
{
    Topics topics = tiny_topics(*state, 48, 12, "bert");
    MlcModel *model = train_model(*state, &topics, "");
    const char *unknown[] = {"", " ", "?!,", "\u4E2D\u6587", "\xFF"};
    for (size_t i = 0; i < MLC_COUNT_OF(unknown); i++)
        assert_int_equal(predict(*state, model, unknown[i], 5, NULL).count, 0);
    /* No row has this word, but the pretrained model spells it. */
    assert_int_equal(predict(*state, model, "?! zebra", 5, NULL).count, 5);
}

enum {
    ROWS = 6,
    CLUSTERS = MLC_LANES + 2
};

static const size_t one_each[ROWS + 1] = {0, 1, 2, 3, 4, 5, 5};
static const float row_weights[ROWS] = {1, 2, 0.5F, 1, 3, 1};

static float *random_values(MlcArena *arena, size_t count, float centre)
{
    MlcRandom random = {count};
    float *values = NEW(arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = centre + random_between(&random, -0.3F, 0.3F);
    return values;
}

static void a_fitted_head_separates_rows_far_from_the_origin(void **state)
{
    MlcArena *arena = *state;
    const uint32_t targets[] = {0, 3, 15, 16, 17};
    float mean[TINY_WIDTH];
    for (size_t i = 0; i < TINY_WIDTH; i++)
        mean[i] = 50;
    MlcHeadProblem problem = {{random_values(arena, (size_t)ROWS * TINY_WIDTH, 50), TINY_WIDTH},
                              mean,
                              (float[ROWS]){99, 99, 99, 99, 99, 99},
                              {one_each, targets, ROWS},
                              {.tolerance = 0.01F, .max_passes = 100, .bias = 0.3F, .prior = -1},
                              1};
    MlcXtMatcher matcher = {.text.width = TINY_WIDTH};
    assert_ok(arena->ctx, mlc_declare_xt_head(arena, CLUSTERS, &matcher) &&
                              mlc_fit_head(arena, &problem, WHOLE_SPAN, &matcher.head));
    MlcGraph graph = mlc_graph_in(arena);
    const MlcTensor *margins = mlc_linear(
        &graph, &matcher.head, mlc_constant(&graph, problem.embeddings.values, ROWS, TINY_WIDTH));
    assert_ok(arena->ctx, margins);
    for (uint32_t row = 0; row < ROWS; row++) {
        for (uint32_t cluster = 0; cluster < CLUSTERS; cluster++) {
            float sign = row < ROWS - 1 && targets[row] == cluster ? 1 : -1;
            assert_true(sign * mlc_row_of(margins, row)[cluster] > 0.9F);
        }
    }
}

static bool add_loss(MlcGraph *graph, void *loss_data)
{
    static const uint32_t rows[] = {4, 0, 5, 2};
    return mlc_add_xt_loss(loss_data, graph, &(MlcMicroBatch){rows, 4, 0.5F, NULL});
}

/* The second number of labels is too many for one softmax. It is slow, so few weights are tuned. */
static void both_losses_have_the_right_gradients(void **state)
{
    MlcArena *arena = *state;
    Topics topics = tiny_topics(arena, ROWS, 2, "bert");
    MlcImageReader reader;
    assert_ok(arena->ctx, mlc_open_image(arena->ctx, topics.pretrained.image,
                                         topics.pretrained.bytes, false, &reader));
    reader.member = 1;
    MlcText texts[ROWS];
    for (uint32_t i = 0; i < ROWS; i++)
        texts[i] = topics.rows[i].input.body;
    for (uint32_t labels = 7; labels < 3 * MLC_XT_SOFTMAX_LABELS;
         labels += 2 * MLC_XT_SOFTMAX_LABELS) {
        const uint32_t ids[ROWS] = {0, labels / 3, labels / 2, 1, labels - 1};
        MlcDataset data = {ROWS, texts, row_weights, {one_each, ids, ROWS}, ids, .label_count = 0};
        MlcFitRequest request = {.data = &data};
        MlcXtMatcher matcher;
        uint32_t layers = labels < MLC_XT_SOFTMAX_LABELS;
        MlcListBuilder lists;
        assert_ok(arena->ctx, mlc_open_xt_encoder(arena, &reader, &matcher) &&
                                  mlc_declare_xt_head(arena, 3, &matcher) &&
                                  mlc_start_lists(arena, &lists) &&
                                  mlc_tokenize_texts(arena, &matcher.text.subwords, 9, data.texts,
                                                     ROWS, &lists));
        matcher.text.pooling = layers ? MLC_POOL_MEAN : MLC_POOL_SUMMARY;
        MlcXtCorpus corpus = {.tokens.texts = mlc_built_lists(&lists)};
        assert_ok(arena->ctx, mlc_start_state_cache(arena, &corpus.tokens.texts, 1, TINY_WIDTH,
                                                    1000, &corpus.tokens.states) &&
                                  tune_encoder(matcher.text.encoder, layers));
        assert_in_range(corpus.tokens.states.text_count, 1, 4);
        data.label_count = labels;
        MlcXtLossData loss_data = {
            &request,
            &matcher,
            &corpus,
            {one_each, (uint32_t[]){0, 1, 2, 0, 1}, ROWS},
            0.3F,
            {random_values(arena, (size_t)labels * TINY_WIDTH, 0), TINY_WIDTH},
            random_values(arena, TINY_WIDTH, 0)};
        MlcWeights *tuned = &matcher.head_weights;
        assert_ok(arena->ctx, mlc_list_tuned(matcher.text.encoder, layers, tuned));
        check_gradients(tuned, add_loss, &loss_data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_family_and_setting_learns),
        TEST(a_sentence_model_gives_its_prompt_and_pooling),
        TEST(tuning_teaches_the_matcher_and_can_be_built_on),
        TEST(the_memory_limit_changes_no_result),
        TEST(an_ensemble_is_estimated_whole_before_it_trains),
        TEST(an_interrupted_run_resumes_to_the_same_model),
        TEST(a_label_that_is_held_out_whole_is_hidden_and_then_learnt),
        TEST(the_matcher_weight_multiplies_in_the_clusters_score),
        TEST(announced_and_repeated_texts_are_encoded_once),
        TEST(only_a_text_with_a_known_word_gets_labels),
        TEST(a_fitted_head_separates_rows_far_from_the_origin),
        TEST(both_losses_have_the_right_gradients),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
