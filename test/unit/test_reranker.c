/* The rescoring network's kernels and training. */
#include "base/cpu.h"
#include "harness.h"
#include "model/rerank/reranker.h"

static MlcFeatureRow *random_features(MlcArena *arena, MlcRandom *random, size_t count)
{
    MlcFeatureRow *features = NEW(arena, MlcFeatureRow, count);
    for (size_t i = 0; i < count; i++) {
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
            features[i].of[feature] = random_between(random, -1, 1);
    }
    return features;
}

static double plain_odds(const MlcRerankerHalf *half, const MlcFeatureRow *features)
{
    double odds = half->output_bias + (double)half->margin_weight * features->of[MLC_RERANK_MARGIN];
    for (int unit = 0; unit < MLC_HIDDEN_UNITS; unit++) {
        double input = half->biases[unit];
        for (int feature = 0; feature < MLC_RERANK_FEATURES; feature++)
            input += (double)half->weights[feature][unit] * features->of[feature];
        odds += fmax(input, 0) * half->outputs[unit];
    }
    return odds;
}

static void both_kernels_follow_the_equation_and_round_alike(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    MlcRerankerHalf *half = NEW(arena, MlcRerankerHalf, 1);
    for (size_t i = 0; i < sizeof(*half) / sizeof(float); i++)
        ((float *)half)[i] = random_between(&random, -1, 1);
    for (size_t count = 1; count <= 7; count++) {
        const MlcFeatureRow *features = random_features(arena, &random, count);
        float *portable = NEW(arena, float, count), *chosen = NEW(arena, float, count);
        portable[0] = chosen[0] = 3;
        mlc_add_odds_portable(half, features, count, 0.5F, portable);
        MLC_PICK_KERNEL(arena->ctx, mlc_add_odds_avx2, mlc_add_odds_portable)
        (half, features, count, 0.5F, chosen);
        assert_memory_equal(portable, chosen, count * sizeof(float));
        for (size_t i = 0; i < count; i++)
            assert_near(portable[i], (i == 0) * 3 + plain_odds(half, &features[i]) / 2, 1e-4);
    }
}

/* No linear model can learn it. One input is off centre and on another scale; one is constant.
 */
static bool apply_rule(MlcFeatureRow *features)
{
    bool is_right = features->of[0] * features->of[1] > 0;
    features->of[1] = features->of[1] * 10 + 20;
    features->of[2] = 1;
    return is_right;
}

static void training_learns_a_rule_with_either_kernel(void **state)
{
    enum {
        LEARNT = 4000,
        TESTED = 500
    };
    MlcArena *arena = *state;
    MlcRandom random = {2};
    MlcFeatureRow *features = random_features(arena, &random, LEARNT + TESTED);
    MlcRerankerRow *examples = NEW(arena, MlcRerankerRow, LEARNT + TESTED);
    for (int i = 0; i < LEARNT + TESTED; i++)
        examples[i] = (MlcRerankerRow){&features[i], apply_rule(&features[i])};
    MlcRerankerHalf *half = NEW(arena, MlcRerankerHalf, 1);
    for (int kernel = 0; kernel < 2; kernel++) {
        mlc_begin_phase(arena->ctx, "fitting", WHOLE_SPAN, 1000);
        assert_ok(arena->ctx, mlc_fit_reranker_half(arena->ctx, examples, LEARNT, 14, 3, half));
        int agreed = 0;
        for (int i = LEARNT; i < LEARNT + TESTED; i++)
            agreed += (plain_odds(half, &features[i]) > 0) == examples[i].is_right;
        assert_in_range(agreed, TESTED * 9 / 10, TESTED);
        arena->ctx->use_avx2 = false;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(both_kernels_follow_the_equation_and_round_alike),
        TEST(training_learns_a_rule_with_either_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
