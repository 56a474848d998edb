#include "case_file.h"

float *load_tensor(MlcArena *arena, const MlcSafetensors *tensors, const char *name, MlcShape shape)
{
    const MlcFileTensor *tensor = mlc_expect_tensor(tensors, name, shape);
    float *values = tensor ? MLC_NEW(arena, float, tensor->count) : NULL;
    return values && mlc_read_tensor(arena->ctx, tensor, values) ? values : NULL;
}

CaseFile open_case_file(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    CaseFile file = {.arena = arena};
    assert_ok(arena->ctx, mlc_open_safetensors_file(arena, folder, name, &file.tensors));
    return file;
}

const float *case_floats(const CaseFile *file, const char *name, size_t *count)
{
    const MlcFileTensor *tensor = mlc_find_tensor(&file->tensors, name);
    assert_that(tensor, "the case has no %s", name);
    *count = tensor->count;
    const float *values = load_tensor(file->arena, &file->tensors, name, tensor->shape);
    assert_ok(file->arena->ctx, values);
    return values;
}

float case_number(const CaseFile *file, const char *name)
{
    size_t count;
    const float *values = case_floats(file, name, &count);
    assert_int_equal(count, 1);
    return values[0];
}

const uint32_t *case_counts(const CaseFile *file, const char *name, size_t *count)
{
    const float *values = case_floats(file, name, count);
    uint32_t *counts = NEW(file->arena, uint32_t, *count);
    for (size_t i = 0; i < *count; i++)
        counts[i] = (uint32_t)values[i];
    return counts;
}

MlcLists case_lists(const CaseFile *file, const char *name)
{
    size_t id_count, start_count;
    const uint32_t *ids = case_counts(file, name, &id_count);
    const float *stored =
        case_floats(file, format_text(file->arena, "%s.starts", name), &start_count);
    size_t *starts = NEW(file->arena, size_t, start_count);
    for (size_t i = 0; i < start_count; i++)
        starts[i] = (size_t)stored[i];
    return (MlcLists){starts, ids, (uint32_t)start_count - 1};
}

const char *case_setting(const char *name)
{
    return getenv(name); // NOLINT(concurrency-mt-unsafe): this program has one thread
}

double relative_error(const float *actual, const float *expected, size_t count)
{
    double error = 0, length = 0;
    for (size_t i = 0; i < count; i++) {
        error += pow(actual[i] - expected[i], 2);
        length += pow(expected[i], 2);
    }
    return sqrt(error / length);
}

static MlcText read_file(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    MlcFile file;
    MlcText contents;
    assert_ok(arena->ctx, mlc_find_file(arena, folder, name, &file) &&
                              mlc_read_whole_file(arena, &file, SIZE_MAX, &contents));
    return contents;
}

const MlcFolder *gradients_as_weights(MlcArena *arena, const MlcFolder *hf, const MlcFolder *cases,
                                      const char *name)
{
    MlcMemoryFile *files = NEW(arena, MlcMemoryFile, 2);
    MlcFolder *folder = NEW(arena, MlcFolder, 1);
    files[0] = (MlcMemoryFile){"config.json", read_file(arena, hf, "config.json")};
    files[1] = (MlcMemoryFile){"model.safetensors", read_file(arena, cases, name)};
    *folder = (MlcFolder){name, files, 2};
    return folder;
}

void compare_gradients(MlcGradients *gradients, const MlcWeights *weights,
                       const MlcWeights *expected, size_t count)
{
    double worst = 0;
    for (size_t i = 0; i < count; i++) {
        const MlcWeight *weight = weights->list.items[i];
        float *sums = NEW(gradients->arena, float, mlc_weight_count(weight));
        for (uint32_t row = 0; row < weight->rows; row++)
            memcpy(sums + (size_t)row * weight->columns, mlc_row_gradients(gradients, weight, row),
                   weight->columns * sizeof(float));
        double error = relative_error(sums, mlc_plain_values(expected->list.items[i]),
                                      mlc_weight_count(weight));
        /* Stored gradients are rounded to F16. */
        assert_that(error < 1e-3, "the gradients of weight %zu are off by %g", i, error);
        worst = MLC_MAX(worst, error);
    }
    print_message("gradients: worst relative error %.1e\n", worst);
}
