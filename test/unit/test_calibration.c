/* Calibration and cut-offs, on verdicts that are drawn from a known curve. */
#include "harness.h"
#include "model/calibration.h"

enum {
    VERDICTS = 20000
};

static double sigmoid(double odds)
{
    return 1 / (1 + exp(-odds));
}

/* A score with the log odds x is right with the log odds slope * x + offset. */
static MlcVerdict *draw_verdicts(MlcArena *arena, uint64_t seed, double slope, double offset)
{
    MlcRandom random = {seed};
    MlcVerdict *verdicts = NEW(arena, MlcVerdict, VERDICTS);
    for (int i = 0; i < VERDICTS; i++) {
        float odds = random_between(&random, -6, 6);
        verdicts[i] = (MlcVerdict){mlc_log_score_of_odds(odds),
                                   random_between(&random, 0, 1) < sigmoid(slope * odds + offset)};
    }
    return verdicts;
}

static void a_known_curve_is_recovered(void **state)
{
    MlcArena *arena = *state;
    const double curves[][2] = {{1, 0}, {0.4, -1}, {2.5, 2}};
    for (size_t i = 0; i < 2 * MLC_COUNT_OF(curves); i++) {
        double slope = curves[i / 2][0], offset = curves[i / 2][1];
        MlcCalibration fitted = {0};
        assert_ok(arena->run,
                  mlc_fit_calibration(arena->run, draw_verdicts(arena, i, slope, offset), VERDICTS,
                                      i % 2, &fitted));
        for (int odds = -5; odds <= 5; odds++)
            assert_near(expf(mlc_calibrate(&fitted, mlc_log_score_of_odds((float)odds))),
                        sigmoid(slope * odds + offset), 0.03);
    }
}

static void hopeless_verdicts_give_a_valid_curve_that_never_falls(void **state)
{
    MlcArena *arena = *state;
    const double curves[][2] = {{-1, 0}, {0, 99}, {0, -99}, {1e6, 0}};
    for (size_t i = 0; i < MLC_COUNT_OF(curves); i++) {
        const MlcVerdict *verdicts = draw_verdicts(arena, i, curves[i][0], curves[i][1]);
        MlcCalibration fitted = {0};
        assert_ok(arena->run, mlc_fit_calibration(arena->run, verdicts, 500, true, &fitted) &&
                                  mlc_fit_cut_offs(arena->run, verdicts, 500, 500, &fitted));
        assert_true(mlc_calibration_is_valid(&fitted));
        for (int step = -100; step < 0; step++)
            assert_true(mlc_calibrate(&fitted, (float)step) <=
                        mlc_calibrate(&fitted, (float)step + 1));
    }
}

static void a_cut_off_holds_its_precision_on_new_verdicts_with_little_to_spare(void **state)
{
    MlcArena *arena = *state;
    MlcCalibration fitted = {0};
    assert_ok(arena->run, mlc_fit_cut_offs(arena->run, draw_verdicts(arena, 1, 1, 0), VERDICTS,
                                           VERDICTS / 2, &fitted));
    const MlcVerdict *fresh = draw_verdicts(arena, 2, 1, 0);
    for (int step = 70; step <= 95; step += 5) {
        double tags = 0, hits = 0;
        for (int i = 0; i < VERDICTS; i++) {
            bool is_tag = expf(fresh[i].log_score) >= fitted.precision_cut_offs[step];
            tags += is_tag;
            hits += is_tag && fresh[i].is_right;
        }
        assert_near(hits / tags, (double)step / MLC_PRECISION_STEPS + 0.01, 0.02);
    }
}

static void a_precision_that_chance_could_explain_is_not_promised(void **state)
{
    MlcArena *arena = *state;
    MlcCalibration fitted = {0};
    assert_ok(arena->run,
              mlc_fit_cut_offs(arena->run, draw_verdicts(arena, 1, 0, 99), 5, 5, &fitted));
    assert_near(mlc_highest_precision(&fitted), 0.6, 0.2);
    assert_true(fitted.precision_cut_offs[90] > 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_known_curve_is_recovered),
        TEST(hopeless_verdicts_give_a_valid_curve_that_never_falls),
        TEST(a_cut_off_holds_its_precision_on_new_verdicts_with_little_to_spare),
        TEST(a_precision_that_chance_could_explain_is_not_promised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
