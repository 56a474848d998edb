/*
 * Damaged images. Each is either refused, or safe to predict with. The sanitizers judge that, so
 * every copy has a heap block of exactly its own size.
 */
#include "base/image.h"
#include "model/predict/generate.h"
#include "model/predict/paths.h"
#include "model/predict/predict.h"
#include "topics.h"

typedef struct Specimen {
    MlcArena *arena;
    MlcTrained trained;
    MlcImageReader directory;
    MlcText every_word; /* reaches the records of every feature */
    int refused, accepted;
} Specimen;

static Specimen train_specimen(MlcArena *arena, const char *options)
{
    Topics topics = make_named_topics(arena);
    add_pretrained(arena, &topics, "bert");
    Specimen specimen = {.arena = arena, .trained = train(arena, &topics, options)};
    assert_ok(arena->ctx, mlc_open_image(arena->ctx, specimen.trained.image,
                                         specimen.trained.image_bytes, true, &specimen.directory));
    /* Later rows repeat these rows' words. */
    const char *words = "quince";
    for (uint32_t i = 0; i < 4 * topics.label_count; i++)
        words = format_text(arena, "%s %s", words, topics.rows[i].input.body.bytes);
    specimen.every_word = mlc_text(words);
    return specimen;
}

static Specimen make_specimen(MlcArena *arena)
{
    Specimen specimen = train_specimen(arena, "{\"effort\": \"fast\", " EVERY_STAGE
                                              ", \"min_weight\": 0.3, \"leading_weight\": 0}");
    const char *sections[] = {"parent.ids",    "evidence.rows",     "network",
                              "probabilities", "familiarity.words", "learnt.texts"};
    for (size_t i = 0; i < MLC_COUNT_OF(sections); i++)
        assert_that(mlc_has_section(&specimen.directory, sections[i]), "no %s", sections[i]);
    return specimen;
}

static uint8_t *copy_image(const Specimen *specimen, size_t bytes)
{
    void *copy;
    assert_that(posix_memalign(&copy, MLC_CACHE_LINE, bytes) == 0, "out of memory");
    return memcpy(copy, specimen->trained.image, bytes);
}

static void assert_predicts_sanely(MlcArena *arena, MlcModel *model, MlcText body)
{
    MlcRanking ranking;
    assert_ok(arena->ctx, mlc_model_predict(model, body, 1000, &(MlcCallOptions){0}, &ranking));
    for (size_t i = 0; i < ranking.count; i++) {
        assert_true(isfinite(ranking.items[i].log_score) && ranking.items[i].log_score <= 0);
        assert_true(ranking.items[i].id < mlc_model_label_count(model));
        assert_true(mlc_is_valid_text(mlc_model_label(model, ranking.items[i].id)));
    }
    ranking.count = 0;
    assert_ok(arena->ctx,
              served_if_able(arena->ctx, mlc_model_rank_clusters(model, body, 9,
                                                                 &(MlcCallOptions){0}, &ranking)));
    for (size_t i = 0; i < ranking.count; i++) {
        MlcList labels;
        assert_ok(arena->ctx, mlc_model_cluster_labels(model, ranking.items[i].id,
                                                       &(MlcCallOptions){0}, &labels));
        assert_true(labels.ids[labels.count - 1] < mlc_model_label_count(model));
    }
}

static void assert_generates_sanely(MlcContext *ctx, MlcModel *model, MlcText body)
{
    const MlcCallOptions options = {0};
    size_t count = 0;
    assert_ok(ctx, served_if_able(ctx, mlc_model_generate(model, body, 4, &options, &count)));
    for (size_t rank = 0; rank < count; rank++) {
        MlcGenerated generated;
        assert_ok(ctx, mlc_model_generated(model, rank, &options, &generated));
        assert_true(isfinite(generated.log_prob) && generated.log_prob <= 0);
        for (uint32_t i = 0; i < generated.labels.count; i++)
            assert_true(generated.labels.ids[i] < mlc_model_label_count(model));
    }
}

static void assert_follows_hierarchy_sanely(MlcArena *arena, MlcModel *model)
{
    MlcText body = mlc_text("t0003 name6");
    MlcRanking tags;
    MlcCallOptions options = {.min_precision = 0.5, .ancestors = MLC_ANCESTORS_NONE};
    assert_ok(arena->ctx, mlc_model_tags(model, body, &options, &tags));
    const MlcPath *paths;
    size_t count;
    assert_ok(arena->ctx, mlc_model_paths(model, body, 99, &(MlcCallOptions){0}, &paths, &count));
    for (size_t i = 0; i < count; i++) {
        assert_near(paths[i].score, 0.5, 0.5);
        assert_int_equal(mlc_model_label_parents(model, paths[i].labels.ids[0]).count, 0);
    }
}

/* Frees the image. */
static void judge(Specimen *specimen, uint8_t *image, size_t bytes)
{
    MlcContext *ctx = specimen->arena->ctx;
    MLC_SCRATCH(scratch, ctx);
    if (mlc_model_verify(ctx, image, bytes)) {
        MlcModel *model = mlc_model_open(&scratch, image, bytes);
        assert_ok(ctx, model);
        bool has_avx2 = ctx->use_avx2;
        ctx->use_avx2 &= specimen->accepted++ % 2;
        assert_predicts_sanely(&scratch, model, specimen->every_word);
        assert_generates_sanely(ctx, model, specimen->every_word);
        assert_follows_hierarchy_sanely(&scratch, model);
        ctx->use_avx2 = has_avx2;
    } else {
        assert_true(ctx->error.status == MLC_BAD_IMAGE || ctx->error.status == MLC_UNSUPPORTED);
        assert_true(mlc_is_valid_text(mlc_text(ctx->error.message)));
        mlc_clear_error(ctx);
        specimen->refused++;
    }
    free(image);
}

/* Where the header keeps them. */
enum {
    VERSION_AT = 8,
    LENGTH_AT = 16,
    DIRECTORY_AT = 24
};

static void a_cut_image_is_refused_even_if_its_header_agrees(void **state)
{
    Specimen specimen = make_specimen(*state);
    for (uint64_t bytes = 0; bytes < specimen.trained.image_bytes; bytes += bytes < 1000 ? 1 : 7) {
        uint8_t *image = copy_image(&specimen, bytes);
        if (bytes >= DIRECTORY_AT && bytes % 4)
            memcpy(image + LENGTH_AT, &bytes, sizeof(bytes));
        judge(&specimen, image, bytes);
    }
    assert_int_equal(specimen.accepted, 0);
    judge(&specimen, copy_image(&specimen, specimen.trained.image_bytes),
          specimen.trained.image_bytes);
    assert_int_equal(specimen.accepted, 1);
}

static void a_newer_format_asks_for_a_newer_release(void **state)
{
    Specimen specimen = make_specimen(*state);
    MlcContext *ctx = specimen.arena->ctx;
    uint8_t *image = copy_image(&specimen, specimen.trained.image_bytes);
    image[VERSION_AT]++;
    bool verified = mlc_model_verify(ctx, image, specimen.trained.image_bytes);
    free(image);
    assert_refused(ctx, verified, MLC_UNSUPPORTED, "newer release");
}

static void a_float_that_could_overflow_a_score_is_refused(void **state)
{
    Specimen specimen = make_specimen(*state);
    const float values[] = {NAN, INFINITY, 1e30F, -1e30F};
    for (uint32_t i = 0; i < specimen.directory.section_count; i++) {
        const MlcSectionEntry *section = &specimen.directory.sections[i];
        if (!strstr("idf ranker.scales ranker.intercepts network calibration", section->name))
            continue;
        for (size_t value = 0; value < MLC_COUNT_OF(values); value++) {
            uint8_t *image = copy_image(&specimen, specimen.trained.image_bytes);
            memcpy(image + section->offset + section->bytes - sizeof(float), &values[value],
                   sizeof(float));
            judge(&specimen, image, specimen.trained.image_bytes);
        }
    }
    assert_int_equal(specimen.accepted, 0);
    assert_true(specimen.refused >= 20);
}

static void damage(MlcRandom *random, uint8_t *bytes, size_t length)
{
    /* The edges of integers, and as floats a NaN, an infinity and the largest finite value. */
    const uint32_t edges[] = {0, 1, 255, 256, UINT32_MAX, 0x80000000, 0x7F800000, 0x7F7FFFFF};
    size_t at = mlc_random_below(random, (uint32_t)length), word = at - at % sizeof(uint32_t);
    switch (mlc_random_below(random, 4)) {
    case 0:
        bytes[at] ^= (uint8_t)(1U << mlc_random_below(random, 8));
        break;
    case 1:
        bytes[at] = (uint8_t)random_bits(random);
        break;
    case 2:
        bytes[word] += mlc_random_below(random, 2) ? 1 : UINT8_MAX;
        break;
    default:
        memcpy(bytes + word, &edges[mlc_random_below(random, MLC_COUNT_OF(edges))],
               sizeof(uint32_t));
    }
}

static void damage_stretch(Specimen *specimen, size_t from, size_t length, int rounds)
{
    MlcRandom random = {from};
    for (int round = 0; round < rounds; round++) {
        uint8_t *image = copy_image(specimen, specimen->trained.image_bytes);
        for (int i = 0; i <= round % 3; i++)
            damage(&random, image + from, length);
        judge(specimen, image, specimen->trained.image_bytes);
    }
}

static void damage_to_the_directory_is_refused_or_harmless(void **state)
{
    Specimen specimen = make_specimen(*state);
    size_t length = DIRECTORY_AT + specimen.directory.section_count * sizeof(MlcSectionEntry);
    damage_stretch(&specimen, 0, length, 4000);
    assert_true(specimen.refused > 2000 && specimen.accepted > 100);
}

static void damage_to_any_section_is_refused_or_harmless(void **state)
{
    Specimen specimen = make_specimen(*state);
    for (uint32_t i = 0; i < specimen.directory.section_count; i++) {
        const MlcSectionEntry *section = &specimen.directory.sections[i];
        if (section->bytes > 0)
            damage_stretch(&specimen, section->offset, section->bytes, 100);
    }
    assert_true(specimen.refused > 1000 && specimen.accepted > 500);
}

static void damage_to_a_network_is_refused_or_harmless(void **state)
{
    Specimen specimen = train_specimen(*state, "{\"members\": [" TINY_SGM "], \"rescore\": false}");
    for (uint32_t i = 0; i < specimen.directory.section_count; i++) {
        const MlcSectionEntry *section = &specimen.directory.sections[i];
        if (section->bytes > 0)
            damage_stretch(&specimen, section->offset, section->bytes, section->member ? 150 : 20);
    }
    assert_true(specimen.refused > 300 && specimen.accepted > 200);
}

static void damage_member(MlcArena *arena, const char *member, int rounds)
{
    Specimen specimen = train_specimen(
        arena,
        format_text(arena, "{\"members\": [%s], \"rescore\": false, \"validation\": 0}", member));
    for (uint32_t i = 0; i < specimen.directory.section_count; i++) {
        const MlcSectionEntry *section = &specimen.directory.sections[i];
        if (section->bytes > 0 && section->member)
            damage_stretch(&specimen, section->offset, section->bytes, rounds);
    }
    assert_true(specimen.refused > 3 * rounds && specimen.accepted > 3 * rounds);
}

static void damage_to_a_transformer_is_refused_or_harmless(void **state)
{
    damage_member(*state, TINY_XTRANSFORMER, 60);
}

static void damage_to_a_t5_is_refused_or_harmless(void **state)
{
    damage_member(*state, TINY_HIA_T5, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_cut_image_is_refused_even_if_its_header_agrees),
        TEST(a_newer_format_asks_for_a_newer_release),
        TEST(a_float_that_could_overflow_a_score_is_refused),
        TEST(damage_to_the_directory_is_refused_or_harmless),
        TEST(damage_to_any_section_is_refused_or_harmless),
        TEST(damage_to_a_network_is_refused_or_harmless),
        TEST(damage_to_a_transformer_is_refused_or_harmless),
        TEST(damage_to_a_t5_is_refused_or_harmless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
