/* Fitting and applying TF-IDF. */
#include "random_rows.h"
#include "sparse/tfidf_fit.h"
#include "text/words.h"
#include "topics.h"

typedef struct Fitted {
    MlcTfidf tfidf;
    MlcMatrix matrix;
    MlcTokens tokens;
    MlcVectorizer vectorizer;
} Fitted;

static Fitted fit(MlcArena *arena, const MlcTfidfCorpus *corpus)
{
    Fitted fitted = {.tokens.arena = arena, .vectorizer.arena = arena};
    assert_ok(arena->ctx,
              mlc_fit_tfidf(corpus, WHOLE_SPAN, arena, &fitted.tfidf, arena, &fitted.matrix));
    return fitted;
}

static MlcSparseRow vectorize(Fitted *fitted, MlcText text)
{
    MlcSparseRow row;
    assert_ok(fitted->tokens.arena->ctx,
              mlc_read_words(&fitted->tokens, text) &&
                  mlc_vectorize(&fitted->vectorizer, &fitted->tfidf, &fitted->tokens, &row));
    return row;
}

/* "the" is in three texts, "rye" in two and "loaf" in one, so they are features 0, 1 and 2. */
static Fitted fit_bakery(MlcArena *arena, MlcFeatureSpec spec, uint32_t min_rows)
{
    MlcText texts[] = {mlc_text("loaf the rye rye rye"), mlc_text("the rye"), mlc_text("the the"),
                       mlc_text("?")};
    return fit(arena,
               &(MlcTfidfCorpus){texts, MLC_COUNT_OF(texts), spec, {min_rows, 1, 1, 1}, false});
}

static double idf(int texts_with_it)
{
    return 0.5 + log((1.0 + 4) / (1.0 + texts_with_it));
}

static const MlcFeatureSpec words_only = {{1}, 1, 1};

static void values_equal_a_calculation_by_hand(void **state)
{
    Fitted fitted = fit_bakery(*state, words_only, 1);
    assert_int_equal(fitted.matrix.column_count, 3);
    double values[] = {idf(3), (1 + log(3)) * idf(2), idf(1)};
    double length = hypot(hypot(values[0], values[1]), values[2]);
    for (uint32_t feature = 0; feature < 3; feature++)
        assert_near(value_at(fitted.matrix.rows[0], feature), values[feature] / length, 1e-6);
    assert_near(value_at(fitted.matrix.rows[2], 0), 1, 1e-6);
    assert_int_equal(fitted.matrix.rows[3].count, 0);
}

static void counts_are_damped_and_stop_at_255(void **state)
{
    Fitted fitted = fit_bakery(*state, words_only, 1);
    char text[1300] = "loaf", *end = text + strlen(text);
    for (int count = 1; count <= 300; count++) {
        end = stpcpy(end, " rye");
        MlcSparseRow row = vectorize(&fitted, mlc_text(text));
        assert_near(value_at(row, 1) / value_at(row, 2),
                    (1 + log(MLC_MIN(count, 255))) * idf(2) / idf(1), 1e-5);
    }
}

static void each_kind_is_scaled_to_its_weight_unless_it_is_scarce(void **state)
{
    MlcFeatureSpec spec = {{1, 0.5F, 0.7F, 2}, .prefix_chars = 4, .leading_words = 1};
    MlcSparseRow row = fit_bakery(*state, spec, 1).matrix.rows[0];
    const uint32_t kind_ends[] = {3, 6, 7, 8};
    assert_int_equal(row.count, 8);
    double words = hypot(hypot(idf(1), idf(3)), (1 + log(3)) * idf(2));
    double pairs = hypot(hypot(idf(1), idf(2)), (1 + log(2)) * idf(1));
    assert_true(pairs > words && idf(1) < words);
    /* The one prefix falls short of its weight, and the one leading word does not. */
    const double lengths[] = {1, 0.5, 0.7 * idf(1) / words, 2};
    for (uint32_t kind = 0, at = 0; kind < MLC_FEATURE_KINDS; kind++) {
        double length = 0;
        for (; at < kind_ends[kind]; at++)
            length = hypot(length, row.entries[at].value);
        assert_near(length, lengths[kind] / sqrt(1 + 0.25 + lengths[2] * lengths[2] + 4), 1e-6);
    }
}

static void rare_and_unknown_words_count_for_nothing(void **state)
{
    Fitted fitted = fit_bakery(*state, words_only, 2);
    assert_int_equal(fitted.matrix.column_count, 2);
    assert_int_equal(vectorize(&fitted, mlc_text("loaf zzqx")).count, 0);
    MlcSparseRow row = vectorize(&fitted, mlc_text("loaf rye zzqx"));
    assert_int_equal(row.count, 1);
    assert_near(value_at(row, 1), 1, 1e-6);
}

static void fitted_rows_equal_vectorized_ones_at_any_thread_count(void **state)
{
    MlcArena *arena = *state;
    Topics topics = make_topics(arena, 1500, 200, 1);
    MlcText *texts = NEW(arena, MlcText, topics.row_count);
    for (uint32_t i = 0; i < topics.row_count; i++)
        texts[i] = i % 50 ? topics.rows[i].input.body : mlc_text("我喜欢烤面包");
    MlcTfidfCorpus corpus = {
        texts, topics.row_count, {{1, 0.5F, 0.7F, 0.6F}, 4, 3}, {2, 3, 1, 2}, false};
    Fitted alone = fit(arena, &corpus);
    arena->ctx->threads = 3;
    Fitted together = fit(arena, &corpus);
    for (uint32_t i = 0; i < topics.row_count; i++) {
        MlcSparseRow row = vectorize(&alone, texts[i]);
        assert_true(row.count > 0);
        assert_int_equal(alone.matrix.rows[i].count, row.count);
        assert_int_equal(together.matrix.rows[i].count, row.count);
        size_t bytes = row.count * sizeof(MlcEntry);
        assert_memory_equal(alone.matrix.rows[i].entries, row.entries, bytes);
        assert_memory_equal(together.matrix.rows[i].entries, row.entries, bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(values_equal_a_calculation_by_hand),
        TEST(counts_are_damped_and_stop_at_255),
        TEST(each_kind_is_scaled_to_its_weight_unless_it_is_scarce),
        TEST(rare_and_unknown_words_count_for_nothing),
        TEST(fitted_rows_equal_vectorized_ones_at_any_thread_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
