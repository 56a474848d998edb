/* SGM's network with random weights: gradients, search and masks. Then the method as a whole. */
#include "gradient_check.h"
#include "methods/sgm/search.h"
#include "methods/sgm/ranking.h"
#include "methods/sgm/rows.h"
#include "methods/sgm/loss.h"
#include "methods/sgm/word2vec.h"
#include "topics.h"

enum {
    LABELS = 4,
    ROWS = 4
};

static const size_t word_starts[ROWS + 1] = {0, 5, 6, 13, 16};
static const uint32_t words[] = {1, 2, 3, 2, 0, 4, 5, 6, 1, 1, 3, 2, 6, 4, 4, 5};
static const size_t target_starts[ROWS + 1] = {0, 2, 2, 5, 6};
static const uint32_t targets[] = {0, 2, 1, 0, 3, 1};
static const float row_weights[ROWS] = {1, 2, 0.5F, 1};
static const uint32_t all_rows[ROWS] = {0, 1, 2, 3};

/* Label 2 is under 0, and label 3 under 1 and 2. */
static const MlcHierarchy family = {LABELS, 3, (const uint32_t[]){0, 0, 0, 1, 3},
                                    (const uint32_t[]){0, 1, 2}, (const uint8_t[]){0, 0, 1, 2}};

/* Each of the variant's four bits switches a part of the network. */
#define VARIANTS 16

static MlcSgm *make_network(MlcArena *arena, uint32_t variant)
{
    MlcSgm *sgm = NEW(arena, MlcSgm, 1);
    sgm->shape = (MlcSgmShape){.word_count = 7,
                               .node_count = LABELS,
                               .embedding_size = 3,
                               .encoder_size = 2,
                               .encoder_layers = 2,
                               .decoder_size = 5,
                               .decoder_layers = 2,
                               .attention = variant & 1,
                               .global_embedding = variant >> 1 & 1,
                               .mask = variant >> 2 & 1,
                               .constrained = variant >> 3 & 1,
                               .max_labels = 3};
    sgm->nodes = sgm->shape.constrained ? family : (MlcHierarchy){.label_count = LABELS};
    assert_ok(arena->ctx, mlc_declare_sgm(arena, sgm));
    /* Large enough for every part to matter. */
    for (size_t i = 0; i < sgm->weights.list.count; i++)
        sgm->weights.list.items[i]->stddev = 0.7F;
    assert_ok(arena->ctx, mlc_initialise_weights(&sgm->weights, variant));
    return sgm;
}

static MlcSgmLossData loss_data_for(const MlcSgm *sgm)
{
    return (MlcSgmLossData){
        sgm, {word_starts, words, ROWS}, {target_starts, targets, ROWS}, row_weights, 0.2F, LABELS};
}

static bool add_whole_loss(MlcGraph *graph, void *context)
{
    return mlc_add_sgm_loss(context, graph, &(MlcMicroBatch){all_rows, ROWS, .scale = 0.1F});
}

static void the_whole_network_has_the_right_gradients(void **state)
{
    const uint32_t variants[] = {0, 7, 14};
    for (size_t i = 0; i < MLC_COUNT_OF(variants); i++) {
        MlcSgm *sgm = make_network(*state, variants[i]);
        sgm->dropout = 0.1F;
        MlcSgmLossData loss_data = loss_data_for(sgm);
        check_gradients(&sgm->weights, add_whole_loss, &loss_data);
    }
}

/* By the training loss, which takes no part in the search. */
static double log_prob_of(MlcGraph *graph, const MlcSgm *sgm, MlcList labels)
{
    MlcSgmLossData loss_data = loss_data_for(sgm);
    loss_data.targets = (MlcLists){(size_t[]){0, labels.count}, labels.ids, 1};
    mlc_clear_graph(graph);
    assert_ok(graph->ctx,
              mlc_add_sgm_loss(&loss_data, graph, &(MlcMicroBatch){all_rows, 1, .scale = 1}));
    return -graph->loss;
}

typedef struct Sequence {
    uint32_t labels[3], length;
    double log_prob;
} Sequence;

static bool is_allowed(const MlcSgm *sgm, const Sequence *sequence)
{
    bool allowed = true;
    for (uint32_t i = 0; i < sequence->length; i++) {
        MlcList earlier = {sequence->labels, i};
        MlcList parents = mlc_parents(&sgm->nodes, sequence->labels[i]);
        bool has_path = parents.count == 0;
        for (uint32_t j = 0; j < parents.count; j++)
            has_path |= mlc_list_has(earlier, parents.ids[j]);
        allowed &= has_path && !(sgm->shape.mask && mlc_list_has(earlier, sequence->labels[i]));
    }
    return allowed;
}

static int likelier_first(const void *a, const void *b)
{
    double first = ((const Sequence *)a)->log_prob, second = ((const Sequence *)b)->log_prob;
    return (first < second) - (first > second);
}

#define MOST_SEQUENCES (1 + 4 + 16 + 64)

static size_t list_sequences(MlcGraph *graph, const MlcSgm *sgm, Sequence *all)
{
    size_t count = 0;
    for (uint32_t length = 0; length <= 3; length++) {
        for (uint32_t code = 0; code < 1U << 2 * length; code++) {
            Sequence sequence = {{code & 3, code >> 2 & 3, code >> 4}, length, 0};
            sequence.log_prob = log_prob_of(graph, sgm, (MlcList){sequence.labels, length});
            if (is_allowed(sgm, &sequence))
                all[count++] = sequence;
            else
                assert_true(sequence.log_prob < -1e20);
        }
    }
    qsort(all, count, sizeof(*all), likelier_first);
    return count;
}

static void a_wide_beam_finds_what_exhaustive_search_finds(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    MlcBeam beam = {.arena = *state};
    for (uint32_t variant = 0; variant < VARIANTS; variant++) {
        MlcSgm *sgm = make_network(*state, variant);
        Sequence all[MOST_SEQUENCES];
        size_t count = list_sequences(&graph, sgm, all);
        for (uint32_t wanted = 1; wanted <= 100; wanted *= 10) {
            MlcSgmSearch search = {.words = {words, 5}, .label_count = LABELS};
            assert_ok(graph.ctx, mlc_start_beam(&beam, 64, wanted, INFINITY) &&
                                     mlc_search_sgm(&graph, sgm, &search, &beam));
            assert_int_equal(beam.ended.count, MLC_MIN(wanted, count));
            for (size_t rank = 0; rank < beam.ended.count; rank++) {
                MlcList found;
                assert_true(mlc_hypothesis_tokens(&beam, &beam.ended.items[rank], &found));
                assert_int_equal(found.count, all[rank].length + 1);
                assert_memory_equal(found.ids, all[rank].labels,
                                    all[rank].length * sizeof(uint32_t));
                assert_near(beam.ended.items[rank].log_prob, all[rank].log_prob, 1e-5);
            }
        }
    }
}

/* Three labels that cannot repeat end by themselves, so the sequences are all the probability. */
static void a_score_is_the_chance_that_a_sequence_holds_the_label(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    MlcBeam beam = {.arena = *state};
    MlcSgm *sgm = make_network(*state, 6);
    sgm->output.bias.trained[3] = -50;
    Sequence all[MOST_SEQUENCES];
    size_t count = list_sequences(&graph, sgm, all);
    float chances[LABELS + 1] = {0};
    MlcSgmSearch search = {.words = {words, 5}, .label_count = LABELS, .label_probs = chances};
    assert_ok(graph.ctx, mlc_start_beam(&beam, 64, 100, INFINITY) &&
                             mlc_search_sgm(&graph, sgm, &search, &beam));
    for (uint32_t label = 0; label < LABELS; label++) {
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum +=
                mlc_list_has((MlcList){all[i].labels, all[i].length}, label) * exp(all[i].log_prob);
        assert_near(chances[label], sum, 1e-5);
    }
    assert_near(chances[LABELS], 1, 1e-5);
}

static void scores_of_sequences_of_one_label_add_up_to_at_most_one(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    MlcBeam beam = {.arena = *state};
    MlcSgm *sgm = make_network(*state, 6);
    sgm->shape.max_labels = 1;
    sgm->output.bias.trained[LABELS] = -50;
    float chances[LABELS + 1] = {0};
    MlcSgmSearch search = {.words = {words, 5}, .label_count = LABELS, .label_probs = chances};
    assert_ok(graph.ctx, mlc_start_beam(&beam, LABELS, LABELS, INFINITY) &&
                             mlc_search_sgm(&graph, sgm, &search, &beam));
    assert_near(chances[0] + chances[1] + chances[2] + chances[3], 1, 1e-5);
}

/* The memory of a wide search that runs to this length, since each label is far likelier than the
 * end. */
static size_t search_bytes(MlcArena *arena, uint32_t length)
{
    MlcGraph graph = mlc_graph_in(arena);
    MlcBeam beam = {.arena = arena};
    MlcSgm *sgm = make_network(arena, 2);
    sgm->shape.max_labels = length;
    sgm->output.bias.trained[LABELS] = -1000;
    MlcSgmSearch search = {.words = {words, 5}, .label_count = LABELS};
    assert_ok(graph.ctx, mlc_start_beam(&beam, 200, 1, INFINITY) &&
                             mlc_search_sgm(&graph, sgm, &search, &beam));
    assert_true(beam.past.count >= 200 * (size_t)(length - 3));
    return graph.slab_bytes;
}

static void a_longer_search_takes_little_more_memory(void **state)
{
    assert_true(search_bytes(*state, 40) < 2 * search_bytes(*state, 8));
}

static bool count_poll(void *context)
{
    ++*(size_t *)context;
    return false;
}

static void attention_polls_for_each_hypothesis(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    static const uint32_t owners[100], starts[] = {0, 3};
    MlcTensor *tokens = mlc_zeros(&graph, 3, 2), *queries = mlc_zeros(&graph, 100, 2);
    size_t polls = 0;
    graph.ctx->host = (MlcHost){.interrupted = count_poll, .context = &polls};
    assert_non_null(mlc_attend_additively(
        &graph, &(MlcAttentionMemory){tokens, tokens, {starts, 1}, NULL}, queries, owners));
    assert_true(polls >= 100);
}

/* The logits after every text has emitted label 1. */
static MlcTensor *second_logits(MlcGraph *graph, const MlcSgm *sgm, uint32_t first, uint32_t count)
{
    uint32_t *starts = MLC_TAKE(graph, uint32_t, count + 1), ones[ROWS] = {1, 1, 1, 1};
    for (uint32_t i = 0; i <= count; i++)
        starts[i] = (uint32_t)(word_starts[first + i] - word_starts[first]);
    MlcSgmState state;
    assert_ok(graph->ctx, mlc_sgm_encode(graph, sgm, words + word_starts[first],
                                         (MlcSequences){starts, count}, &state));
    for (uint32_t length = 0; length < 2; length++) {
        MlcSgmStep step = {count, length, (uint32_t *)all_rows, ones};
        assert_ok(graph->ctx, mlc_sgm_decode(graph, sgm, &step, &state));
    }
    return state.logits;
}

static void a_row_does_not_depend_on_its_batch(void **state)
{
    MlcGraph graph = mlc_graph_in(*state);
    for (uint32_t variant = 0; variant < VARIANTS; variant++) {
        MlcSgm *sgm = make_network(*state, variant);
        const MlcTensor *together = second_logits(&graph, sgm, 0, ROWS);
        for (uint32_t row = 0; row < ROWS; row++)
            assert_memory_equal(second_logits(&graph, sgm, row, 1)->values,
                                mlc_row_of(together, row), (LABELS + 1) * sizeof(float));
    }
}

static void assert_targets(MlcArena *arena, MlcLabelOrder order, const MlcHierarchy *nodes,
                           const char *expected)
{
    static const uint32_t labels[] = {2, 3, 3, 1, 3, 1};
    MlcDataset data = {.row_count = 3, .labels = {(size_t[]){0, 2, 4, 6}, labels, 3}};
    MlcSgmOptions options = {.label_order = order, .max_labels = 3};
    MlcLists ordered;
    assert_ok(arena->ctx,
              mlc_order_sgm_targets(arena, &(MlcFitRequest){.data = &data, .options = &options},
                                    nodes, &ordered));
    const char *found = "";
    for (uint32_t row = 0; row < ordered.count; row++) {
        for (size_t i = ordered.starts[row]; i < ordered.starts[row + 1]; i++)
            found = format_text(arena, "%s%u", found, ordered.ids[i]);
        found = format_text(arena, "%s;", found);
    }
    assert_string_equal(found, expected);
}

static void targets_go_by_frequency_with_parents_first(void **state)
{
    const MlcHierarchy flat = {.label_count = LABELS};
    assert_targets(*state, MLC_COMMON_FIRST, &flat, "32;31;31;");
    assert_targets(*state, MLC_RARE_FIRST, &flat, "23;13;13;");
    assert_targets(*state, MLC_COMMON_FIRST, &family, "012;012;012;");
}

static void the_best_sequence_agrees_most_with_the_others(void **state)
{
    MlcContext *ctx = ((MlcArena *)*state)->ctx;
    static const uint32_t labels[] = {0, 1, 2, 3};
    /* {0}, {1, 2}, {1}, {1, 2, 3} and {}, with expected F1s of .3, .54, .48, .49 and .05 */
    const MlcList sets[] = {
        {labels, 1}, {labels + 1, 2}, {labels + 1, 1}, {labels + 1, 3}, {labels, 0}};
    const float probs[] = {0.3F, 0.25F, 0.22F, 0.18F, 0.05F};
    MlcSequence sequences[MLC_COUNT_OF(sets)];
    for (size_t i = 0; i < MLC_COUNT_OF(sets); i++)
        sequences[i] = (MlcSequence){.nodes = sets[i], .log_prob = logf(probs[i]) - 200};
    assert_ok(ctx, mlc_rank_by_expected_f1(ctx, sequences, MLC_COUNT_OF(sets)));
    const size_t order[] = {1, 3, 2, 0, 4};
    for (size_t i = 0; i < MLC_COUNT_OF(sets); i++)
        assert_near(sequences[i].log_prob, logf(probs[order[i]]) - 200, 0);

    MlcSequence repeating[] = {{.nodes = {labels, 2}}, {.nodes = {(uint32_t[]){0, 0}, 2}}};
    repeating[1].log_prob = -1;
    assert_ok(ctx, mlc_rank_by_expected_f1(ctx, repeating, 2));
    assert_ptr_equal(repeating[0].nodes.ids, labels);
}

/* Each text draws its words from one of two subjects: the odd words, or the even ones. */
static void word2vec_puts_the_words_of_a_subject_together(void **state)
{
    enum {
        WORDS = 41,
        TEXTS = 400,
        LENGTH = 60,
        WIDTH = 20
    };
    MlcArena *arena = *state;
    MlcRandom random = {1};
    size_t *starts = NEW(arena, size_t, TEXTS + 1);
    uint32_t *ids = NEW(arena, uint32_t, (size_t)TEXTS * LENGTH);
    for (uint32_t i = 0; i < TEXTS * LENGTH; i++) {
        ids[i] = 1 + i / LENGTH % 2 + 2 * mlc_random_below(&random, WORDS / 2);
        starts[i / LENGTH + 1] = i + 1;
    }
    MlcWeights weights = {.arena = arena};
    MlcWeight table, shape = {.rows = WORDS, .columns = WIDTH, .stddev = 0.1F};
    MlcWord2vec task = {{starts, ids, TEXTS}, .epochs = 10, .span = WHOLE_SPAN};
    assert_ok(arena->ctx, mlc_declare_weight(&weights, &table, shape) &&
                              mlc_initialise_weights(&weights, 1) &&
                              mlc_fit_word2vec(arena->ctx, &task, &table));
    const float *first = table.trained + WIDTH;
    for (size_t word = 2; word < WORDS; word++) {
        float cosine =
            mlc_dot(first, table.trained + word * WIDTH, WIDTH) / mlc_dot(first, first, WIDTH);
        assert_true(word % 2 ? cosine > 0.5 : cosine < -0.5);
    }
}

static MlcTrained train_sgm(MlcArena *arena, const Topics *topics, const char *precision)
{
    return train(arena, topics,
                 format_text(arena,
                             "{\"threads\": 2, \"members\": [{\"method\": \"sgm\", \"epochs\": 12, "
                             "\"min_steps\": 0, \"batch_size\": 8, \"learning_rate\": 0.02, "
                             "\"embedding_size\": 16, \"encoder_size\": 8, \"decoder_size\": 16, "
                             "\"precision\": \"%s\"}]}",
                             precision));
}

static void the_method_learns_and_repeats_itself(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 96, 6, 1), unseen = make_topics(arena, 60, 6, 2);
    MlcTrained trained = train_sgm(arena, &topics, "f32"), again = train_sgm(arena, &topics, "f32");
    assert_true(same_image(&trained, &again));
    MlcModel *model = open_trained(arena, &trained);
    assert_true(precision_at_one(arena, model, &unseen) >= 0.85);
    assert_int_equal(predict(arena, model, "zzqx vlorp", 3, NULL).count, 0);

    MlcTrained small = train_sgm(arena, &topics, "int8");
    assert_true(small.image_bytes < trained.image_bytes * 2 / 3);
    assert_true(precision_at_one(arena, open_trained(arena, &small), &unseen) >= 0.85);
}

static bool count_each_poll(void *polls)
{
    ++*(int *)polls;
    return false;
}

/* A search polls at every operation. */
static void a_text_is_searched_once_for_all_its_scores(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 96, 6, 1);
    MlcTrained trained = train_sgm(arena, &topics, "f32");
    MlcModel *model = open_trained(arena, &trained);
    int polls = 0;
    arena->ctx->host.interrupted = count_each_poll;
    arena->ctx->host.context = &polls;
    MlcRanking first = predict(arena, model, "t0001 1x0", 2, NULL);
    int searching = polls;
    assert_memory_equal(predict(arena, model, "t0001 1x0", 2, NULL).items, first.items,
                        2 * sizeof(MlcCandidate));
    assert_int_equal(predict(arena, model, "t0001 1x0", 1, "{\"allow\": \"t0003\"}").items[0].id,
                     3);
    assert_true(polls - searching < searching / 4);

    predict(arena, model, "t0001 1x0", 2, "{\"beam\": 2}");
    assert_true(polls - searching > searching / 2);
    assert_int_equal(predict(arena, model, "t0004 4x0", 1, "{\"beam\": 2}").items[0].id, 4);
    arena->ctx->host.interrupted = NULL;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_whole_network_has_the_right_gradients),
        TEST(a_wide_beam_finds_what_exhaustive_search_finds),
        TEST(a_score_is_the_chance_that_a_sequence_holds_the_label),
        TEST(scores_of_sequences_of_one_label_add_up_to_at_most_one),
        TEST(a_longer_search_takes_little_more_memory),
        TEST(attention_polls_for_each_hypothesis),
        TEST(a_row_does_not_depend_on_its_batch),
        TEST(targets_go_by_frequency_with_parents_first),
        TEST(the_best_sequence_agrees_most_with_the_others),
        TEST(word2vec_puts_the_words_of_a_subject_together),
        TEST(the_method_learns_and_repeats_itself),
        TEST(a_text_is_searched_once_for_all_its_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
