#include "model/sample.h"

#include <math.h>

/*
 * Only their proportions count: their scale would otherwise act as the cost of an error.
 * The mean is the geometric one, which a single huge weight hardly moves.
 */
static void scale_to_mean_one(float *weights, uint32_t count)
{
    double log_total = 0;
    for (uint32_t i = 0; i < count; i++)
        log_total += log((double)weights[i]);
    double mean = exp(log_total / count);
    for (uint32_t i = 0; i < count; i++)
        weights[i] = (float)fmin(fmax(weights[i] / mean, MLC_MIN_WEIGHT), MLC_MAX_WEIGHT);
}

static bool draw_rows(MlcArena *arena, const MlcRowStore *store, uint8_t fold, MlcSample *sample)
{
    MlcText *texts = MLC_NEW(arena, MlcText, store->rows.count);
    float *weights = MLC_NEW(arena, float, store->rows.count);
    size_t *starts = MLC_NEW(arena, size_t, store->rows.count + 1);
    uint32_t *labels = MLC_NEW(arena, uint32_t, store->labels.ids.count), count = 0;
    uint32_t *support = MLC_NEW(arena, uint32_t, sample->space->dictionary.count);
    if (!texts || !weights || !starts || !labels || !support)
        return false;
    for (size_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (!mlc_poll_at(arena->run, i))
            return false;
        if (!mlc_is_learnt(row, fold))
            continue;
        MlcList list = mlc_stored_labels(store, i);
        for (uint32_t j = 0; j < list.count; j++) {
            uint32_t label = sample->space->renumbered[list.ids[j]];
            labels[starts[count] + j] = label;
            support[label]++;
        }
        texts[count] = row->text;
        weights[count] = row->weight;
        starts[count + 1] = starts[count] + list.count;
        count++;
    }
    scale_to_mean_one(weights, count);
    sample->labels = (MlcLists){starts, labels, count};
    sample->support = support;
    sample->data = (MlcDataset){
        .row_count = count, .texts = texts, .weights = weights, .labels = sample->labels};
    return true;
}

static bool number_trained_labels(MlcArena *arena, MlcSample *sample)
{
    uint32_t all = sample->space->dictionary.count, count = 0;
    uint32_t *trained = MLC_NEW(arena, uint32_t, all), *numbers = MLC_NEW(arena, uint32_t, all);
    uint32_t *support = MLC_NEW(arena, uint32_t, all);
    MlcText *texts = MLC_NEW(arena, MlcText, all);
    if (!trained || !numbers || !support || !texts)
        return false;
    for (uint32_t label = 0; label < all; label++) {
        if (sample->support[label] > 0) {
            numbers[label] = count;
            trained[count] = label;
            support[count] = sample->support[label];
            texts[count++] = sample->space->texts[label];
        }
    }
    sample->trained = trained;
    sample->data.label_count = count;
    sample->data.support = support;
    sample->data.label_texts = texts;
    if (count == all)
        return true;

    size_t total = sample->labels.starts[sample->labels.count];
    uint32_t *labels = MLC_NEW(arena, uint32_t, total);
    for (size_t i = 0; labels && i < total; i++)
        labels[i] = numbers[sample->labels.ids[i]];
    sample->data.labels.ids = labels;
    return labels != NULL;
}

bool mlc_draw_sample(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                     uint8_t fold, MlcSample *sample)
{
    sample->space = space;
    return draw_rows(arena, store, fold, sample) && number_trained_labels(arena, sample);
}
