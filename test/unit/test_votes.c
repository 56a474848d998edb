/* The mean of several rankings. */
#include "base/candidate.h"
#include "harness.h"

static void a_voter_that_leaves_an_id_out_gives_it_nothing(void **state)
{
    MlcArena *arena = *state;
    MlcCandidate first[] = {{3, logf(0.9F)}, {1, logf(0.6F)}, {2, -200}};
    MlcCandidate second[] = {{1, logf(0.6F)}, {0, logf(0.3F)}, {2, -200}};
    MlcTally tally = {.arena = arena};
    MlcCandidates means = {0};
    /* Each round must forget the last. */
    for (uint64_t k = 5; k >= 1; k--) {
        assert_ok(arena->ctx, mlc_tally_start(&tally, 4) &&
                                  mlc_tally_add(&tally, &(MlcCandidates){first, 3, 3}) &&
                                  mlc_tally_add(&tally, &(MlcCandidates){second, 3, 3}) &&
                                  mlc_tally_add(&tally, &(MlcCandidates){0}) &&
                                  mlc_tally_finish(&tally, k, &means));
        const MlcCandidate expected[] = {
            {1, logf(0.4F)}, {3, logf(0.3F)}, {0, logf(0.1F)}, {2, logf(2.0F / 3) - 200}};
        assert_int_equal(means.count, MLC_MIN(k, 4));
        for (size_t i = 0; i < MLC_MIN(k, 4); i++) {
            assert_int_equal(means.items[i].id, expected[i].id);
            assert_near(means.items[i].log_score, expected[i].log_score, 1e-4);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_voter_that_leaves_an_id_out_gives_it_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
