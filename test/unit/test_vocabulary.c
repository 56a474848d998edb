/* The two hash tables: the key table of training and the vocabulary of a model. */
#include "base/key_table.h"
#include "harness.h"
#include "text/vocabulary.h"

static void keys_are_numbered_in_order_of_first_sight(void **state)
{
    MlcArena *arena = *state;
    MlcKeyTable table = {0};
    for (uint32_t i = 0; i < 6000; i++) {
        uint32_t id = i % 3000;
        assert_ok(arena->ctx, mlc_key_table_reserve(arena, &table, 1));
        MlcKeySlot *slot = mlc_key_table_add(&table, mlc_mix(id));
        assert_int_equal(slot->id_plus_one, id + 1);
        assert_int_equal(slot->payload++, i / 3000);
    }
    assert_int_equal(table.count, 3000);
    assert_int_equal(mlc_key_table_probe(&table, mlc_mix(3000))->id_plus_one, 0);
}

static void known_keys_are_found_and_others_passed_over(void **state)
{
    MlcArena *arena = *state;
    MlcRandom random = {1};
    const uint32_t sizes[] = {0, 1, 4, 9, 100, 20000};
    for (size_t size = 0; size < MLC_COUNT_OF(sizes); size++) {
        uint32_t count = sizes[size], asked_count = 2 * count + 1;
        uint64_t *keys = NEW(arena, uint64_t, count), *asked = NEW(arena, uint64_t, asked_count);
        for (uint32_t i = 0; i < asked_count; i++) {
            asked[i] = random_bits(&random);
            if (i % 2)
                keys[i / 2] = asked[i];
        }
        MlcVocabulary vocabulary;
        uint32_t *found = NEW(arena, uint32_t, asked_count);
        assert_ok(arena->ctx, mlc_build_vocabulary(arena, keys, count, &vocabulary));
        assert_int_equal(mlc_find_features_portable(&vocabulary, asked, asked_count, found), count);
        for (uint32_t i = 0; i < count; i++)
            assert_int_equal(found[i], i);
    }
}

static void colliding_keys_are_dropped_but_never_confused(void **state)
{
    MlcArena *arena = *state;
    uint64_t keys[1000];
    uint32_t found[1000];
    for (uint64_t i = 0; i < MLC_COUNT_OF(keys); i++)
        keys[i] = UINT64_MAX - 2 * i; /* all at home in the last bucket */
    MlcVocabulary vocabulary;
    assert_ok(arena->ctx, mlc_build_vocabulary(arena, keys, MLC_COUNT_OF(keys), &vocabulary));
    size_t known = mlc_find_features_portable(&vocabulary, keys, MLC_COUNT_OF(keys), found);
    assert_in_range(known, MLC_BUCKET_SLOTS + 1, MLC_COUNT_OF(keys) - 1);
    for (uint32_t i = 0; i < known; i++)
        assert_int_equal(found[i], i);
}

static void a_stored_feature_number_past_the_last_is_refused(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    MlcImageWriter writer = {.arena = arena};
    MlcVocabulary vocabulary;
    assert_ok(ctx, mlc_build_vocabulary(arena, (uint64_t[]){2, 4, 6}, 3, &vocabulary) &&
                       mlc_write_vocabulary(&writer, &vocabulary));
    size_t bytes;
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    MlcImageReader reader;
    assert_ok(ctx, image && mlc_open_image(ctx, image, bytes, true, &reader));
    assert_ok(ctx, mlc_read_vocabulary(&reader, 3, &vocabulary));
    assert_refused(ctx, mlc_read_vocabulary(&reader, 2, &vocabulary), MLC_BAD_IMAGE, "vocabulary");
}

/* A stored table is read in place, so where a key lives is part of the format. */
static void a_key_has_this_fixed_place(void **state)
{
    MlcArena *arena = *state;
    MlcBucket *buckets = NEW(arena, MlcBucket, 124);
    buckets[75] = (MlcBucket){.checks = {1, 0x12345679}, .features = {0, 42}};
    uint64_t key = 0x7000000012345678U;
    uint32_t feature;
    assert_int_equal(mlc_find_features_portable(&(MlcVocabulary){buckets, 124}, &key, 1, &feature),
                     1);
    assert_int_equal(feature, 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(keys_are_numbered_in_order_of_first_sight),
        TEST(known_keys_are_found_and_others_passed_over),
        TEST(colliding_keys_are_dropped_but_never_confused),
        TEST(a_stored_feature_number_past_the_last_is_refused),
        TEST(a_key_has_this_fixed_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
