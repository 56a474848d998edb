#include "methods/linear/name_rows.h"

#include <math.h>

#include "base/bits.h"
#include "base/unicode.h"
#include "text/fields.h"

#define MOST_LINES 16

/*
 * A row's values shrink with its length. Beside rows over this many times as long, a
 * name counts less, or its few large weights would have all the others pruned.
 */
#define LONGEST_RATIO 9.0F

typedef struct NameRow {
    MlcText text;
    uint32_t label;
    float weight;
} NameRow;

typedef MLC_VECTOR(NameRow) NameRows;

static bool list_lines(MlcArena *arena, NameRow whole, float row_bytes, NameRows *rows)
{
    MlcText text = whole.text;
    for (int count = 0; count < MOST_LINES && text.length > 0; count++) {
        MlcText line = mlc_take_line(&text);
        float weight = whole.weight * fminf(LONGEST_RATIO * (float)line.length / row_bytes, 1);
        if (line.length > 0 && !MLC_PUSH(arena, rows, (NameRow){line, whole.label, weight}))
            return false;
    }
    return true;
}

bool mlc_add_name_rows(MlcArena *arena, float weight, MlcDataset *data)
{
    MLC_SCRATCH(scratch, arena->ctx);
    NameRows names = {0};
    uint32_t *rows_alone = MLC_NEW(&scratch, uint32_t, data->label_count);
    uint32_t rows_with_more = 0;
    size_t bytes = 1;
    if (!rows_alone)
        return false;
    for (uint32_t row = 0; row < data->row_count; row++) {
        MlcList labels = mlc_list(&data->labels, row);
        if (labels.count == 1)
            rows_alone[labels.ids[0]]++;
        rows_with_more += labels.count > 1;
        bytes += mlc_field_lines(data->texts[row]).length;
    }
    if (rows_with_more > data->row_count / 2)
        return true;
    for (uint32_t label = 0; label < data->label_count; label++) {
        if (rows_alone[label] == 0)
            continue;
        float fraction = (float)rows_alone[label] / (float)data->support[label];
        NameRow whole = {data->label_texts[label], label, weight * fraction};
        if (!mlc_poll(arena->ctx) ||
            !list_lines(&scratch, whole, (float)bytes / (float)data->row_count, &names))
            return false;
    }
    size_t rows = data->row_count, total = rows + names.count, used = data->labels.starts[rows];
    MlcText *texts = MLC_NEW(arena, MlcText, total);
    float *weights = MLC_NEW(arena, float, total);
    size_t *starts = MLC_NEW(arena, size_t, total + 1);
    uint32_t *labels = MLC_NEW(arena, uint32_t, used + names.count);
    if (!texts || !weights || !starts || !labels)
        return false;
    memcpy(texts, data->texts, rows * sizeof(*texts));
    memcpy(weights, data->weights, rows * sizeof(*weights));
    memcpy(starts, data->labels.starts, (rows + 1) * sizeof(*starts));
    memcpy(labels, data->labels.ids, used * sizeof(*labels));
    for (size_t i = 0; i < names.count; i++) {
        texts[rows + i] = names.items[i].text;
        weights[rows + i] = names.items[i].weight;
        labels[used + i] = names.items[i].label;
        starts[rows + i + 1] = used + i + 1;
    }
    data->row_count = (uint32_t)total;
    data->texts = texts;
    data->weights = weights;
    data->labels = (MlcLists){starts, labels, (uint32_t)total};
    return true;
}
