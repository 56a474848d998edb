#include "base/bits.h"
#include "case_file.h"

#define ENTRY(name, type, shape, begin, end)                                                       \
    "\"" name "\": {\"dtype\": \"" type "\", \"shape\": [" shape "], \"data_offsets\": [" #begin   \
    ", " #end "]}"

static const float floats[] = {1, -2.5F, 0, 1e30F, 5, INFINITY};

static MlcText make_file(MlcArena *arena, const char *entries, const void *data, size_t data_bytes)
{
    MlcText header = mlc_text(format_text(arena, "{%s}", entries));
    uint64_t length = header.length;
    char *bytes = NEW(arena, char, sizeof(length) + length + data_bytes);
    memcpy(bytes, &length, sizeof(length));
    memcpy(bytes + sizeof(length), header.bytes, length);
    memcpy(bytes + sizeof(length) + length, data, data_bytes);
    return (MlcText){bytes, sizeof(length) + length + data_bytes};
}

static bool open_file(MlcArena *arena, const char *name, MlcText contents, MlcSafetensors *tensors)
{
    MlcMemoryFile *file = NEW(arena, MlcMemoryFile, 1);
    *file = (MlcMemoryFile){name, contents};
    return mlc_open_safetensors(arena, &(MlcFolder){"tiny", file, 1}, tensors);
}

static bool open_floats(MlcArena *arena, const char *entries, MlcSafetensors *tensors)
{
    return open_file(arena, "model.safetensors", make_file(arena, entries, floats, sizeof(floats)),
                     tensors);
}

static void tensors_are_found_by_name_and_shape(void **state)
{
    MlcArena *arena = *state;
    const char *entries =
        format_text(arena, "\"__metadata__\": {}, %s, %s, %s, %s", ENTRY("z", "F32", "2, 2", 0, 16),
                    ENTRY("scalar", "F32", "", 16, 20), ENTRY("empty", "F32", "0, 7", 16, 16),
                    ENTRY("ids", "I32", "1", 20, 24));
    MlcSafetensors tensors;
    assert_ok(arena->ctx, open_floats(arena, entries, &tensors));
    assert_memory_equal(load_tensor(arena, &tensors, "z", MLC_SHAPE(2, 2)), floats, 16);
    assert_near(*load_tensor(arena, &tensors, "scalar", (MlcShape){0}), 5, 0);
    assert_non_null(load_tensor(arena, &tensors, "empty", MLC_SHAPE(0, 7)));
    assert_null(mlc_find_tensor(&tensors, "y"));
    assert_refused(arena->ctx, mlc_expect_tensor(&tensors, "y", MLC_SHAPE(1)), MLC_BAD_DATA,
                   "has no tensor \"y\"");
    assert_refused(arena->ctx, mlc_expect_tensor(&tensors, "z", MLC_SHAPE(4)), MLC_BAD_DATA,
                   "has shape [2, 2], not [4]");
    assert_refused(arena->ctx, load_tensor(arena, &tensors, "ids", MLC_SHAPE(1)), MLC_UNSUPPORTED,
                   "has type I32");
}

static float *load_halves(MlcArena *arena, const char *type, const uint16_t *halves, size_t count)
{
    const char *entry = format_text(
        arena, "\"h\": {\"dtype\": \"%s\", \"shape\": [%zu], \"data_offsets\": [0, %zu]}", type,
        count, count * 2);
    MlcSafetensors tensors;
    assert_ok(arena->ctx, open_file(arena, "model.safetensors",
                                    make_file(arena, entry, halves, count * 2), &tensors));
    return load_tensor(arena, &tensors, "h", MLC_SHAPE(count));
}

/* There are enough of them to take more than one step. */
static void check_halves(MlcArena *arena, const char *type, int fraction_bits)
{
    size_t count = 300000;
    int one = 1 << fraction_bits, infinity = 0x8000 - one, bias = infinity / one / 2;
    uint16_t *halves = NEW(arena, uint16_t, count);
    for (size_t i = 0; i < count; i++)
        halves[i] = (uint16_t)(i / 2 % (size_t)infinity | i % 2 << 15);
    const float *values = load_halves(arena, type, halves, count);
    assert_ok(arena->ctx, values);
    for (size_t i = 0; i < count; i++) {
        int exponent = (halves[i] & 0x7FFF) / one, fraction = halves[i] % one;
        double size =
            ldexp(fraction + (exponent ? one : 0), MLC_MAX(exponent, 1) - bias - fraction_bits);
        assert_near(values[i], i % 2 ? -size : size, 0);
    }
    for (int beyond = 0; beyond < 2; beyond++) {
        halves[count - 1] = (uint16_t)(infinity + beyond);
        assert_refused(arena->ctx, load_halves(arena, type, halves, count), MLC_BAD_DATA,
                       "not finite");
    }
}

static void every_finite_half_is_widened_exactly(void **state)
{
    check_halves(*state, "F16", 10);
    check_halves(*state, "BF16", 7);
}

static void bad_headers_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {ENTRY("a", "F32", "1", 0, 4) "," ENTRY("a", "F32", "1", 4, 8), "duplicate"},
        {ENTRY("a", "F32", "2", 0, 8) "," ENTRY("b", "F32", "1", 4, 8), "overlap"},
        {ENTRY("a", "F32", "7", 0, 28), "ends before tensor \"a\""},
        {ENTRY("a", "F32", "3", 0, 8), "disagrees"},
        {ENTRY("a", "F32", "2147483648, 2147483648", 0, 0), "disagrees"},
        {ENTRY("a", "F32", "4294967296, 4294967296", 0, 0), "no valid"},
        {ENTRY("a", "F32", "-1", 0, 4), "no valid"},
        {ENTRY("a", "F32", "1", 8, 4), "no valid"},
        {ENTRY("a", "F32", "1,1,1,1,1,1,1,1,1", 0, 4), "no valid"},
        {"\"a\": 1", "no valid"},
    };
    MlcArena *arena = *state;
    MlcSafetensors tensors;
    for (size_t i = 0; i < MLC_COUNT_OF(cases); i++)
        assert_refused(arena->ctx, open_floats(arena, cases[i][0], &tensors), MLC_BAD_DATA,
                       cases[i][1]);
    MlcText file = make_file(arena, ENTRY("a", "F32", "6", 0, 24), floats, sizeof(floats));
    assert_ok(arena->ctx, open_file(arena, "model.safetensors", file, &tensors));
    assert_refused(arena->ctx, load_tensor(arena, &tensors, "a", MLC_SHAPE(6)), MLC_BAD_DATA,
                   "not finite");
    while (file.length-- > 0)
        assert_refused(arena->ctx, open_file(arena, "model.safetensors", file, &tensors),
                       MLC_BAD_DATA, "\"tiny/model.safetensors\" is damaged");
}

static bool open_shards(MlcArena *arena, const char *second, MlcSafetensors *tensors)
{
    MlcMemoryFile *files = NEW(arena, MlcMemoryFile, 4);
    const char *index =
        format_text(arena, "{\"weight_map\": {\"a\": \"one\", \"b\": \"%s\"}}", second);
    files[0] = (MlcMemoryFile){"model.safetensors.index.json", mlc_text(index)};
    files[1] = (MlcMemoryFile){"one", make_file(arena, ENTRY("a", "F32", "", 0, 4), floats, 4)};
    files[2] = (MlcMemoryFile){"two", make_file(arena, ENTRY("b", "F32", "", 0, 4), floats + 1, 4)};
    files[3] = (MlcMemoryFile){"twin", files[1].contents};
    return mlc_open_safetensors(arena, &(MlcFolder){"tiny", files, 4}, tensors);
}

static void shards_are_joined_and_stay_in_their_folder(void **state)
{
    MlcArena *arena = *state;
    MlcContext *ctx = arena->ctx;
    MlcSafetensors tensors;
    assert_ok(ctx, open_shards(arena, "two", &tensors));
    assert_near(*load_tensor(arena, &tensors, "a", (MlcShape){0}), floats[0], 0);
    assert_near(*load_tensor(arena, &tensors, "b", (MlcShape){0}), floats[1], 0);
    assert_refused(ctx, open_shards(arena, "twin", &tensors), MLC_BAD_DATA, "two shards hold");
    assert_refused(ctx, open_shards(arena, "three", &tensors), MLC_MISSING_FILE, "tiny/three");
    static const char *const escapes[] = {"../two", "/two", "two\\u0000", ""};
    for (size_t i = 0; i < MLC_COUNT_OF(escapes); i++)
        assert_refused(ctx, open_shards(arena, escapes[i], &tensors), MLC_BAD_DATA, "own folder");
}

static void a_pickle_is_never_opened(void **state)
{
    MlcArena *arena = *state;
    MlcSafetensors tensors;
    assert_refused(arena->ctx, open_file(arena, "pytorch_model.bin", mlc_text(""), &tensors),
                   MLC_UNSUPPORTED, "pytorch_model.bin");
    assert_refused(arena->ctx, open_file(arena, "README.md", mlc_text(""), &tensors),
                   MLC_MISSING_FILE, "has no model.safetensors");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tensors_are_found_by_name_and_shape),
        TEST(every_finite_half_is_widened_exactly),
        TEST(bad_headers_are_refused),
        TEST(shards_are_joined_and_stay_in_their_folder),
        TEST(a_pickle_is_never_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
