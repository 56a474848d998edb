#include "loaded_encoder.h"

#include "nn/models/encoder.h"

bool fetch_weights(const MlcWeights *weights)
{
    for (size_t i = 0; i < weights->list.count; i++) {
        if (weights->list.items[i]->source &&
            !mlc_fetch_weight(weights->arena, weights->list.items[i]))
            return false;
    }
    return true;
}

MlcEncoder *load_encoder(MlcArena *arena, const MlcFolder *folder, const char *model_type)
{
    MlcFamily family = MLC_ROBERTA;
    for (MlcFamily i = 0; i < MLC_FAMILY_COUNT; i++)
        family = strcmp(tiny_model_types[i], model_type) == 0 ? i : family;
    MlcEncoder *encoder = NEW(arena, MlcEncoder, 1);
    MlcHfFolder *hf = mlc_open_hf_folder(arena, folder);
    assert_ok(arena->ctx, hf);
    bool is_loaded = mlc_load_encoder(arena, hf, family, encoder);
    mlc_close_hf_folder(hf);
    assert_ok(arena->ctx, is_loaded && fetch_weights(&encoder->weights));
    return encoder;
}

MlcEncoder *reopen_encoder(MlcArena *arena, const MlcEncoder *encoder, MlcPrecision precision)
{
    MlcImageWriter writer = {.arena = arena};
    assert_ok(arena->ctx, mlc_write_encoder(&writer, encoder, precision));
    size_t bytes;
    const uint8_t *image = mlc_finish_image(&writer, arena, &bytes);
    MlcImageReader reader;
    MlcEncoder *copy = NEW(arena, MlcEncoder, 1);
    assert_ok(arena->ctx, image && mlc_open_image(arena->ctx, image, bytes, true, &reader) &&
                              mlc_open_encoder(arena, &reader, copy));
    return copy;
}

double least_cosine(const MlcTensor *tensor, const float *expected)
{
    double least = 1;
    size_t width = tensor->columns;
    for (size_t row = 0; row < tensor->rows; row++) {
        const float *a = mlc_row_of(tensor, row), *b = expected + row * width;
        double cosine =
            mlc_dot(a, b, width) / sqrt((double)mlc_dot(a, a, width) * mlc_dot(b, b, width));
        assert_that(!isnan(cosine), "row %zu has no cosine", row);
        least = MLC_MIN(least, cosine);
    }
    return least;
}
