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
    uint32_t line, label;
    float weight;
} NameRow;

typedef MLC_VECTOR(NameRow) NameRows;

bool mlc_list_name_lines(MlcArena *arena, const MlcDataset *data, MlcNameLines *lines)
{
    uint32_t rows_with_more = 0;
    for (uint32_t row = 0; row < data->row_count; row++)
        rows_with_more += mlc_list(&data->labels, row).count > 1;
    if (rows_with_more > data->row_count / 2)
        return true;
    lines->starts = MLC_NEW(arena, uint32_t, (size_t)data->label_id_count + 1);
    for (uint32_t id = 0; lines->starts && id < data->label_id_count; id++) {
        MlcText text = data->label_texts_by_id[id];
        for (int count = 0; count < MOST_LINES && text.length > 0; count++) {
            MlcText line = mlc_take_line(&text);
            if (!mlc_poll_at(arena->ctx, id) ||
                (line.length > 0 && !MLC_PUSH(arena, &lines->texts, line)))
                return false;
        }
        lines->starts[id + 1] = (uint32_t)lines->texts.count;
    }
    return lines->starts != NULL;
}

static bool weigh_lines(MlcArena *arena, const MlcNameLines *lines, const MlcDataset *data,
                        NameRows *names)
{
    uint32_t *rows_alone = MLC_NEW(arena, uint32_t, data->label_count);
    size_t bytes = 1;
    if (!rows_alone)
        return false;
    for (uint32_t row = 0; row < data->row_count; row++) {
        MlcList labels = mlc_list(&data->labels, row);
        if (labels.count == 1)
            rows_alone[labels.ids[0]]++;
        bytes += mlc_field_lines(data->texts[row]).length;
    }
    float row_bytes = (float)bytes / (float)data->row_count;
    for (uint32_t label = 0; label < data->label_count; label++) {
        const uint32_t *start = &lines->starts[data->label_ids[label]];
        for (uint32_t line = start[0]; rows_alone[label] > 0 && line < start[1]; line++) {
            float weight =
                (float)rows_alone[label] / (float)data->support[label] *
                fminf(LONGEST_RATIO * (float)lines->texts.items[line].length / row_bytes, 1);
            if (!mlc_poll_at(arena->ctx, line) ||
                !MLC_PUSH(arena, names, (NameRow){line, label, weight}))
                return false;
        }
    }
    return true;
}

bool mlc_add_name_rows(MlcArena *arena, const MlcNameLines *lines, uint32_t first_id, float weight,
                       MlcDataset *data)
{
    MLC_SCRATCH(scratch, arena->ctx);
    NameRows names = {0};
    if (!lines->starts)
        return true;
    if (!weigh_lines(&scratch, lines, data, &names))
        return false;
    size_t rows = data->row_count, total = rows + names.count, used = data->labels.starts[rows];
    MlcText *texts = MLC_NEW(arena, MlcText, total);
    float *weights = MLC_NEW(arena, float, total);
    size_t *starts = MLC_NEW(arena, size_t, total + 1);
    uint32_t *labels = MLC_NEW(arena, uint32_t, used + names.count);
    uint32_t *ids = MLC_NEW(arena, uint32_t, total);
    if (!texts || !weights || !starts || !labels || !ids)
        return false;
    memcpy(ids, data->ids, rows * sizeof(*ids));
    memcpy(texts, data->texts, rows * sizeof(*texts));
    memcpy(weights, data->weights, rows * sizeof(*weights));
    memcpy(starts, data->labels.starts, (rows + 1) * sizeof(*starts));
    memcpy(labels, data->labels.ids, used * sizeof(*labels));
    for (size_t i = 0; i < names.count; i++) {
        texts[rows + i] = lines->texts.items[names.items[i].line];
        ids[rows + i] = first_id + names.items[i].line;
        weights[rows + i] = weight * names.items[i].weight;
        labels[used + i] = names.items[i].label;
        starts[rows + i + 1] = used + i + 1;
    }
    data->row_count = (uint32_t)total;
    data->texts = texts;
    data->ids = ids;
    data->weights = weights;
    data->labels = (MlcLists){starts, labels, (uint32_t)total};
    return true;
}
