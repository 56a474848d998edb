#include "model/predict/classify.h"

#include <math.h>

#include "base/hash.h"
#include "base/unicode.h"
#include "model/label_words.h"
#include "model/predict/abilities.h"
#include "model/predict/open_model.h"

/* Past this many, and twice a call's own, the embeddings are dropped: labels may vary by row. */
#define MOST_KEPT_LABELS 8192

static double dot(const float *a, const float *b, size_t width)
{
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

static void copy_as_unit(float *unit, const float *values, size_t width)
{
    double length = sqrt(dot(values, values, width));
    for (size_t i = 0; i < width; i++)
        unit[i] = length > 0 ? (float)(values[i] / length) : 0;
}

/* Valid until the next call. NULL on failure. */
static const float *embed_label(MlcModel *model, MlcText label, size_t width)
{
    MlcLabelEmbeddings *kept = &model->label_embeddings;
    uint64_t key = mlc_hash_bytes(label.bytes, label.length);
    if (!mlc_key_table_reserve(model->arena, &kept->places, 1))
        return NULL;
    uint32_t id_plus_one = mlc_key_table_probe(&kept->places, key)->id_plus_one;
    if (id_plus_one)
        return kept->vectors.items + (id_plus_one - 1) * width;

    MlcText words;
    const float *values;
    size_t at = kept->places.count * width;
    if (!mlc_label_words(model->arena, label, &kept->words, &words) ||
        !mlc_model_embed(model, words, &values, &width) ||
        !MLC_RESERVE(model->arena, &kept->vectors, at + width))
        return NULL;
    copy_as_unit(kept->vectors.items + at, values, width);
    mlc_key_table_add(&kept->places, key);
    return kept->vectors.items + at;
}

bool mlc_model_classify(MlcModel *model, MlcText body, const MlcText *labels, size_t count,
                        MlcNearestLabel *nearest)
{
    MlcLabelEmbeddings *kept = &model->label_embeddings;
    *nearest = (MlcNearestLabel){0};
    if (!mlc_member_for(model, MLC_CAN_EMBED))
        return false;
    if (count == 0 || mlc_trim(mlc_field_prose(body)).length == 0)
        return true;
    if (kept->places.count > MLC_MAX(MOST_KEPT_LABELS, 2 * count)) {
        mlc_free(model->arena, kept->places.slots);
        kept->places = (MlcKeyTable){0};
    }

    const float *values;
    size_t width;
    if (!mlc_model_embed(model, body, &values, &width) ||
        !MLC_RESERVE(model->arena, &kept->body, width))
        return false;
    copy_as_unit(kept->body.items, values, width);
    for (size_t i = 0; i < count; i++) {
        MlcText label = mlc_trim(mlc_readable_part(model, labels[i]));
        if (!mlc_poll(model->arena->ctx))
            return false;
        if (label.length == 0)
            continue;
        const float *vector = embed_label(model, label, width);
        if (!vector)
            return false;
        double cosine = dot(kept->body.items, vector, width);
        if (!nearest->is_found || cosine > nearest->cosine)
            *nearest = (MlcNearestLabel){i, cosine, true};
    }
    return true;
}
