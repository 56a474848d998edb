#include "case_file.h"

CaseFile open_case_file(MlcArena *arena, const MlcFolder *folder, const char *name)
{
    CaseFile file = {.arena = arena};
    assert_ok(arena->run, mlc_open_safetensors_file(arena, folder, name, &file.tensors));
    return file;
}

const float *case_floats(const CaseFile *file, const char *name, size_t *count)
{
    const MlcFileTensor *tensor = mlc_find_tensor(&file->tensors, name);
    assert_that(tensor, "the case has no %s", name);
    *count = tensor->count;
    const float *values = mlc_load_tensor(file->arena, &file->tensors, name, tensor->shape);
    assert_ok(file->arena->run, values);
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
