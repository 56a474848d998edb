#include "loaded_t5.h"

#include "loaded_encoder.h"

MlcT5 *try_loading_t5(MlcArena *arena, const MlcFolder *folder)
{
    MlcT5 *t5 = NEW(arena, MlcT5, 1);
    MlcHfFolder *hf = mlc_open_hf_folder(arena, folder);
    assert_ok(arena->ctx, hf);
    bool is_loaded = mlc_load_t5(arena, hf, t5);
    mlc_close_hf_folder(hf);
    return is_loaded && fetch_weights(&t5->weights) ? t5 : NULL;
}

MlcT5 *load_t5(MlcArena *arena, const MlcFolder *folder)
{
    MlcT5 *t5 = try_loading_t5(arena, folder);
    assert_ok(arena->ctx, t5);
    return t5;
}

void reopen_t5(MlcArena *arena, const MlcT5 *t5, MlcPrecision precision, MlcT5 *copy)
{
    MlcImageWriter writer = {.arena = arena};
    MlcImageReader reader;
    assert_ok(arena->ctx,
              mlc_write_t5(&writer, t5, precision) && mlc_reopen_image(&writer, arena, &reader));
    reader.untrusted = true;
    assert_ok(arena->ctx, mlc_open_t5(arena, &reader, copy));
}

MlcWeights tune_t5(MlcArena *arena, MlcT5 *t5, uint32_t top_layers)
{
    MlcWeights tuned = {.arena = arena};
    assert_ok(arena->ctx, mlc_list_tuned_t5(t5, top_layers, &tuned));
    for (size_t i = 0; i < tuned.list.count; i++)
        assert_ok(arena->ctx, mlc_make_trainable(arena, tuned.list.items[i]));
    return tuned;
}
