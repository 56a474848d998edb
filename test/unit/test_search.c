/* Packing and searching random rankers, against a level-by-level beam search on dense weights. */
#include "random_rows.h"
#include "sparse/ranker_pack.h"
#include "sparse/search.h"
#include "sparse/search_kernels.h"

enum {
    FEATURES = 90, /* enough for two of the packer's tasks */
    QUERIES = 6
};

typedef struct Sample {
    MlcArena *arena;
    MlcRandom random;
    MlcRanker ranker;
    int8_t (*weights)[FEATURES]; /* by output */
    MlcSearcher searcher;
    MlcCandidates results;
} Sample;

static void draw_weights(Sample *sample, uint32_t node, uint32_t feature, uint8_t *bytes)
{
    const MlcTree *tree = &sample->ranker.tree;
    uint32_t width = mlc_tree_width(tree, node), first = tree->first_output[node];
    uint32_t pairs = 1 + mlc_random_below(&sample->random, MLC_MAX_THIN_WEIGHTS + 3);
    bool is_dense = pairs > MLC_MIN(width, MLC_MAX_THIN_WEIGHTS);
    uint32_t start = mlc_random_below(&sample->random, width);
    *bytes++ = (uint8_t)(is_dense ? MLC_DENSE_FORM : pairs);
    for (size_t i = 0; i < (is_dense ? width : pairs); i++) {
        size_t output = is_dense ? i : (start + i) % width;
        int8_t weight = (int8_t)((int)mlc_random_below(&sample->random, 255) - 127);
        sample->weights[first + output][feature] = weight;
        if (!is_dense)
            bytes[2 * i] = (uint8_t)output;
        bytes[is_dense ? i : 2 * i + 1] = (uint8_t)weight;
    }
}

/* Later features have weights in ever fewer nodes, and the last has none. */
static MlcNodeWeights *random_nodes(Sample *sample)
{
    MlcNodeWeights *nodes = NEW(sample->arena, MlcNodeWeights, sample->ranker.tree.node_count);
    for (uint32_t node = 0; node < sample->ranker.tree.node_count; node++) {
        MlcWeightRow *rows = NEW(sample->arena, MlcWeightRow, FEATURES);
        uint32_t room = 1 + 2 * mlc_tree_width(&sample->ranker.tree, node) + MLC_LANES;
        uint8_t *bytes = NEW(sample->arena, uint8_t, (size_t)FEATURES * room);
        nodes[node] = (MlcNodeWeights){.rows = rows, .bytes = bytes};
        for (uint32_t feature = 0; feature < FEATURES; feature++) {
            if (mlc_random_below(&sample->random, FEATURES) <= feature)
                continue;
            rows[nodes[node].count++] = (MlcWeightRow){feature, feature * room};
            draw_weights(sample, node, feature, bytes + (size_t)feature * room);
        }
    }
    return nodes;
}

static Sample *random_sample(MlcArena *arena, uint32_t label_count, uint32_t leaf_size,
                             uint32_t branching)
{
    Sample *sample = NEW(arena, Sample, 1);
    *sample = (Sample){.arena = arena, .random = {label_count}, .searcher.arena = arena};
    MlcRanker *ranker = &sample->ranker;
    assert_ok(arena->ctx, mlc_shape_tree(arena, label_count, leaf_size, branching, &ranker->tree));
    uint32_t *labels = NEW(arena, uint32_t, label_count);
    for (uint32_t label = 0; label < label_count; label++)
        labels[label] = label;
    mlc_shuffle(&sample->random, labels, label_count);

    size_t outputs = mlc_output_count(&ranker->tree), slack = MLC_IMAGE_SLACK / sizeof(float);
    float *scales = NEW(arena, float, outputs + slack);
    float *intercepts = NEW(arena, float, outputs + slack);
    for (size_t i = 0; i < outputs; i++) {
        scales[i] = random_between(&sample->random, 0.002F, 0.02F);
        intercepts[i] = random_between(&sample->random, -0.5F, 1);
    }
    ranker->tree.labels = labels;
    ranker->scales = scales;
    ranker->intercepts = intercepts;
    ranker->feature_count = FEATURES;
    sample->weights = must_allocate(arena, outputs, sizeof(*sample->weights));
    assert_ok(arena->ctx, mlc_pack_ranker(arena, random_nodes(sample), NULL, ranker));
    return sample;
}

/* The score function is borrowed, so that the two searches can be compared exactly. */
static float dense_score(const Sample *sample, MlcSparseRow query, uint32_t output, float above)
{
    const MlcRanker *ranker = &sample->ranker;
    int32_t sum = 0;
    for (const MlcEntry *entry = query.entries; entry < query.entries + query.count; entry++)
        sum +=
            (int32_t)lroundf(entry->value * MLC_HIT_ONE) * sample->weights[output][entry->column];
    float scores[MLC_SCORE_STEP];
    mlc_score_outputs_portable(&(MlcNodeSums){&sum, ranker->scales + output,
                                              ranker->intercepts + output, 1, ranker->loss, above},
                               scores);
    return scores[0];
}

static bool leads_to_eligible(const MlcTree *tree, const bool *eligible, uint32_t output)
{
    uint32_t from = output, to = output + 1;
    for (; from < tree->node_count; to = tree->first_output[to])
        from = tree->first_output[from];
    for (; eligible && from < to; from++) {
        if (eligible[tree->labels[from - tree->node_count]])
            return true;
    }
    return !eligible;
}

static MlcCandidates beam_search(const Sample *sample, MlcArena *arena, MlcSparseRow query,
                                 const MlcSearchRequest *request)
{
    const MlcTree *tree = &sample->ranker.tree;
    MlcCandidates beam = {NEW(arena, MlcCandidate, 1),
                          leads_to_eligible(tree, request->eligible, 0), 1};
    for (uint32_t level = 0; level < request->level; level++) {
        MlcCandidates next = {0};
        for (size_t i = 0; i < MLC_MIN(beam.count, request->beam); i++) {
            MlcCandidate node = beam.items[i];
            for (uint32_t output = tree->first_output[node.id];
                 output < tree->first_output[node.id + 1]; output++) {
                MlcCandidate child = {
                    output < tree->node_count ? output : tree->labels[output - tree->node_count],
                    dense_score(sample, query, output, node.log_score)};
                if (leads_to_eligible(tree, request->eligible, output))
                    assert_ok(arena->ctx, MLC_PUSH(arena, &next, child));
            }
        }
        mlc_sort_candidates(next.items, next.count);
        beam = next;
    }
    beam.count = MLC_MIN(beam.count, request->k);
    return beam;
}

static MlcCandidates search(Sample *sample, MlcSparseRow query, const MlcSearchRequest *request)
{
    assert_ok(sample->arena->ctx,
              mlc_search(&sample->searcher, &sample->ranker, query, request, &sample->results));
    return sample->results;
}

/* Compares with a search whose beam is reference_beam. Returns how many results there were. */
static size_t compare(Sample *sample, MlcSearchRequest request, uint32_t reference_beam)
{
    MLC_SCRATCH(scratch, sample->arena->ctx);
    MlcCandidates found = {0};
    for (uint32_t i = 0; i < QUERIES; i++) {
        MlcSparseRow query = random_row(&scratch, &sample->random, 1 + 4 * i, FEATURES);
        MlcSearchRequest reference = request;
        reference.beam = reference_beam;
        MlcCandidates expected = beam_search(sample, &scratch, query, &reference);
        found = search(sample, query, &request);
        assert_int_equal(found.count, expected.count);
        assert_memory_equal(found.items, expected.items, found.count * sizeof(MlcCandidate));
    }
    return found.count;
}

static MlcSearchRequest labels_request(const Sample *sample, uint64_t k, uint32_t beam)
{
    return (MlcSearchRequest){.k = k, .beam = beam, .level = sample->ranker.tree.level_count};
}

static void compare_shapes(MlcArena *arena, MlcLoss loss)
{
    const uint32_t shapes[][3] = {
        {1, 2, 2}, {256, 256, 2}, {97, 4, 2}, {400, 9, 5}, {192, 3, 64}, {700, 100, 16},
    };
    for (size_t i = 0; i < MLC_COUNT_OF(shapes); i++) {
        Sample *sample = random_sample(arena, shapes[i][0], shapes[i][1], shapes[i][2]);
        sample->ranker.loss = loss;
        /* Each beam is wide enough for its k, so it never doubles. */
        const uint32_t requests[][2] = {{1, 1}, {3, 1}, {1, 4}, {5, 3}, {30, 12}};
        for (size_t j = 0; j < MLC_COUNT_OF(requests); j++) {
            uint32_t k = requests[j][0], beam = requests[j][1];
            assert_int_equal(compare(sample, labels_request(sample, k, beam), beam),
                             MLC_MIN(k, shapes[i][0]));
        }
    }
}

static void best_first_equals_level_by_level(void **state)
{
    compare_shapes(*state, MLC_LOSS_SQUARED_HINGE);
}

static void the_same_holds_for_logistic_scores_and_portable_kernels(void **state)
{
    ((MlcArena *)*state)->ctx->use_avx2 = false;
    compare_shapes(*state, MLC_LOSS_LOGISTIC);
}

static void the_nodes_of_any_level_can_be_ranked(void **state)
{
    Sample *sample = random_sample(*state, 300, 4, 5);
    for (uint32_t level = 0; level < sample->ranker.tree.level_count; level++)
        assert_int_equal(compare(sample, (MlcSearchRequest){.k = 3, .beam = 2, .level = level}, 2),
                         level > 0 ? 3 : 1);
}

static void the_beam_widens_until_k_labels_are_found(void **state)
{
    Sample *sample = random_sample(*state, 200, 4, 3);
    assert_int_equal(compare(sample, labels_request(sample, 0, 1), 1), 0);
    assert_int_equal(compare(sample, labels_request(sample, 200, 1), UINT32_MAX), 200);
    assert_int_equal(compare(sample, labels_request(sample, UINT64_MAX, 1), UINT32_MAX), 200);
    MlcSearchRequest request = labels_request(sample, 50, 1);
    assert_int_equal(
        search(sample, random_row(*state, &sample->random, 9, FEATURES), &request).count, 50);
}

static void only_eligible_labels_come_back_wherever_they_are(void **state)
{
    Sample *sample = random_sample(*state, 200, 4, 3);
    bool eligible[200] = {0};
    MlcSearchRequest request = labels_request(sample, 5, 1);
    request.eligible = eligible;
    for (uint32_t count = 0; count <= 5; eligible[count++ * (size_t)37] = true)
        assert_int_equal(compare(sample, request, UINT32_MAX), count);
    request.level--;
    request.k = 200;
    assert_in_range(compare(sample, request, UINT32_MAX), 2, 6);
}

static void nodes_without_an_eligible_label_leave_the_beam_to_others(void **state)
{
    Sample *sample = random_sample(*state, 200, 2, 2);
    bool eligible[200];
    for (uint32_t label = 0; label < 200; label++)
        eligible[label] = label % 19 == 0;
    MlcSearchRequest request = labels_request(sample, 3, 3);
    request.eligible = eligible;
    assert_int_equal(compare(sample, request, 3), 3);
}

static void the_eligibility_cache_lasts_until_the_filter_changes(void **state)
{
    Sample *sample = random_sample(*state, 200, 4, 3);
    bool eligible[200];
    MlcSearchRequest request = labels_request(sample, 200, 1);
    request.eligible = eligible;
    request.eligibility_cache = NEW(*state, uint64_t, sample->ranker.tree.node_count);
    for (uint32_t one_in = 100; one_in >= 25; one_in /= 2) {
        for (uint32_t label = 0; label < 200; label++)
            eligible[label] = label % one_in == 7;
        request.eligible_hash = one_in;
        assert_int_equal(compare(sample, request, UINT32_MAX), 200 / one_in);
    }
    /* Under the same hash no node is scanned again, so only the same leaves are opened. */
    memset(eligible, true, sizeof(eligible));
    MlcSparseRow query = random_row(*state, &sample->random, 9, FEATURES);
    assert_in_range(search(sample, query, &request).count, 8, 8 * 4);
}

static void a_higher_margin_scores_higher_but_never_above_its_node(void **state)
{
    for (MlcLoss loss = 0; loss <= MLC_LOSS_LOGISTIC; loss++) {
        int32_t sums[MLC_SCORE_STEP] = {0};
        float scales[MLC_SCORE_STEP] = {0}, scores[MLC_SCORE_STEP];
        float margins[MLC_SCORE_STEP] = {-1e6F, -3, -0.5F, 0, 0.5F, 1, 2, 9};
        mlc_score_outputs_portable(&(MlcNodeSums){sums, scales, margins, MLC_SCORE_STEP, loss, -1},
                                   scores);
        for (int i = 0; i < MLC_SCORE_STEP; i++)
            assert_true(scores[i] > (i ? scores[i - 1] : -INFINITY) && scores[i] <= -1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(best_first_equals_level_by_level),
        TEST(the_same_holds_for_logistic_scores_and_portable_kernels),
        TEST(the_nodes_of_any_level_can_be_ranked),
        TEST(the_beam_widens_until_k_labels_are_found),
        TEST(only_eligible_labels_come_back_wherever_they_are),
        TEST(nodes_without_an_eligible_label_leave_the_beam_to_others),
        TEST(the_eligibility_cache_lasts_until_the_filter_changes),
        TEST(a_higher_margin_scores_higher_but_never_above_its_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
