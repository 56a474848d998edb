/* Fitting and applying TF-IDF. */
#include "random_rows.h"
#include "sparse/term_weights.h"
#include "sparse/tfidf_fit.h"
#include "text/words.h"
#include "topics.h"

typedef struct Fitted {
    MlcTfidf tfidf;
    MlcMatrix matrix;
    MlcTokens tokens;
    MlcVectorizer vectorizer;
} Fitted;

static Fitted fit(MlcArena *arena, const MlcCorpusSource *corpus)
{
    Fitted fitted = {.tokens.arena = arena, .vectorizer.arena = arena};
    MlcTfidfFit made;
    assert_ok(arena->ctx, mlc_fit_tfidf_to_texts(corpus, WHOLE_SPAN, arena, arena, &made));
    fitted.tfidf = made.tfidf;
    fitted.matrix = made.matrix;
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
               &(MlcCorpusSource){texts, MLC_COUNT_OF(texts), spec, {min_rows, 1, 1, 1}, false});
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
    MlcCorpusSource corpus = {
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

static MlcText *topic_texts(MlcArena *arena, uint32_t count)
{
    Topics topics = make_topics(arena, count, 40, 1);
    MlcText *texts = NEW(arena, MlcText, count);
    for (uint32_t i = 0; i < count; i++)
        texts[i] = topics.rows[i].input.body;
    return texts;
}

/* The columns may be numbered differently. */
static void assert_same_values(MlcSparseRow row, MlcSparseRow expected)
{
    assert_int_equal(row.count, expected.count);
    for (uint32_t i = 0; i < row.count; i++)
        assert_near(row.entries[i].value, expected.entries[i].value, 1e-6);
}

static void a_fold_owes_nothing_to_the_texts_that_it_leaves_out(void **state)
{
    MlcArena *arena = *state;
    MlcText *texts = topic_texts(arena, 90), own[60];
    uint32_t places[60];
    for (uint32_t i = 0; i < 60; i++)
        own[i] = texts[places[i] = i + i / 2];
    MlcCorpusSource source = {texts, 90, {{1, 0.5F, 0.7F, 0.6F}, 4, 3}, {1, 2, 2, 2}, false};
    MlcCorpus corpus;
    MlcTfidfFit fold;
    assert_ok(arena->ctx, mlc_read_corpus(arena, &source, WHOLE_SPAN, &corpus) &&
                              mlc_fit_tfidf(&(MlcTfidfRequest){&corpus, .texts = {places, 60}},
                                            arena, arena, &fold));
    source.texts = own;
    source.count = 60;
    Fitted alone = fit(arena, &source), shared = alone;
    shared.tfidf = fold.tfidf;
    shared.vectorizer = (MlcVectorizer){.arena = arena};
    assert_int_equal(fold.tfidf.feature_count, alone.tfidf.feature_count);
    assert_true(fold.tfidf.feature_count < corpus.keys.count);
    for (uint32_t i = 0; i < 60; i++)
        assert_same_values(fold.matrix.rows[i], alone.matrix.rows[i]);
    for (uint32_t i = 0; i < 90; i++)
        assert_same_values(vectorize(&shared, texts[i]), vectorize(&alone, texts[i]));
}

static void segments_agree_at_any_thread_count(void **state)
{
    enum {
        ROWS = 600,
        PADDING = 60000 /* so that the texts fill three segments */
    };
    MlcArena *arena = *state;
    MlcText *texts = topic_texts(arena, ROWS);
    for (uint32_t i = 0; i < ROWS; i++)
        texts[i] = mlc_text(
            format_text(arena, "%.*s%*s", (int)texts[i].length, texts[i].bytes, PADDING, ""));
    MlcCorpusSource source = {texts, ROWS, {{1, 0, 0.7F, 0.6F}, 4, 3}, {1, 2, 2, 3}, false};
    Fitted alone = fit(arena, &source);
    arena->ctx->threads = 3;
    Fitted together = fit(arena, &source);
    for (uint32_t i = 0; i < ROWS; i++) {
        MlcSparseRow row = vectorize(&alone, texts[i]);
        assert_same_values(alone.matrix.rows[i], row);
        assert_memory_equal(together.matrix.rows[i].entries, row.entries,
                            row.count * sizeof(MlcEntry));
    }
}

/* "the" is in every text, "rye" in the three of label 0, and "loaf" in one. */
static void term_weights_equal_a_calculation_by_hand(void **state)
{
    MlcArena *arena = *state;
    MlcText texts[] = {mlc_text("the rye loaf"), mlc_text("the rye"), mlc_text("the rye"),
                       mlc_text("the"),          mlc_text("the"),     mlc_text("the")};
    const uint32_t places[] = {0, 1, 2, 3, 4, 5}, labels[] = {0, 0, 0, 1, 1, 1};
    const size_t starts[] = {0, 1, 2, 3, 4, 5, 6};
    MlcCorpus corpus;
    MlcTermWeights weights;
    assert_ok(arena->ctx,
              mlc_read_corpus(arena, &(MlcCorpusSource){texts, 6, words_only, {1}, false},
                              WHOLE_SPAN, &corpus) &&
                  mlc_fit_term_weights(arena, &corpus, places, &(MlcLists){starts, labels, 6}, 2,
                                       &weights));
    double posterior = (2 + 2 * 0.5) / (2 + 2);
    assert_near(mlc_term_weight(&weights, 0), 1, 1e-6);
    assert_near(mlc_term_weight(&weights, 1), sqrt(1 + posterior * log(posterior / 0.5)), 1e-3);
    assert_near(mlc_term_weight(&weights, 2), 1, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(values_equal_a_calculation_by_hand),
        TEST(counts_are_damped_and_stop_at_255),
        TEST(each_kind_is_scaled_to_its_weight_unless_it_is_scarce),
        TEST(rare_and_unknown_words_count_for_nothing),
        TEST(fitted_rows_equal_vectorized_ones_at_any_thread_count),
        TEST(a_fold_owes_nothing_to_the_texts_that_it_leaves_out),
        TEST(segments_agree_at_any_thread_count),
        TEST(term_weights_equal_a_calculation_by_hand),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
