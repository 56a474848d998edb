#include "model/data/sample.h"

#include <math.h>

#include "labels/spelling.h"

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

/* The labels keep the model's numbers. */
static bool draw_rows(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                      uint8_t fold, bool held_out, MlcDataset *data)
{
    MlcText *texts = MLC_NEW(arena, MlcText, store->rows.count);
    float *weights = MLC_NEW(arena, float, store->rows.count);
    uint32_t *ids = MLC_NEW(arena, uint32_t, store->rows.count);
    size_t *starts = MLC_NEW(arena, size_t, store->rows.count + 1);
    uint32_t *labels = MLC_NEW(arena, uint32_t, store->labels.ids.count), count = 0;
    uint32_t *support = MLC_NEW(arena, uint32_t, space->dictionary.count);
    if (!texts || !weights || !ids || !starts || !labels || !support)
        return false;
    for (uint32_t i = 0; i < store->rows.count; i++) {
        const MlcStoredRow *row = &store->rows.items[i];
        if (!mlc_poll_at(arena->ctx, i))
            return false;
        if (held_out ? row->fold != fold || row->origin != MLC_FROM_QUERY
                     : !mlc_is_learnt(row, fold))
            continue;
        MlcList list = mlc_stored_labels(store, i);
        for (uint32_t j = 0; j < list.count; j++) {
            uint32_t label = space->renumbered[list.ids[j]];
            labels[starts[count] + j] = label;
            support[label]++;
        }
        texts[count] = row->text;
        weights[count] = row->weight;
        ids[count] = i;
        starts[count + 1] = starts[count] + list.count;
        count++;
    }
    scale_to_mean_one(weights, count);
    data->row_count = count;
    data->texts = texts;
    data->weights = weights;
    data->ids = ids;
    data->labels = (MlcLists){starts, labels, count};
    data->support = support;
    return true;
}

static bool number_trained_labels(MlcArena *arena, MlcSample *sample)
{
    uint32_t all = sample->space->dictionary.count, count = 0;
    sample->trained = MLC_NEW(arena, uint32_t, all);
    sample->numbers = MLC_NEW(arena, uint32_t, all);
    MlcText *texts = MLC_NEW(arena, MlcText, all);
    if (!sample->trained || !sample->numbers || !texts)
        return false;
    for (uint32_t label = 0; label < all; label++) {
        if (sample->support[label] > 0 ||
            (sample->held_out && sample->held_out->support[label] > 0)) {
            sample->numbers[label] = count;
            sample->trained[count] = label;
            texts[count++] = sample->space->texts[label];
        }
    }
    sample->data.label_count = count;
    sample->data.label_texts = texts;
    sample->data.label_ids = sample->trained;
    sample->data.label_texts_by_id = sample->space->texts;
    sample->data.label_id_count = all;
    return true;
}

static bool list_texts_by_id(MlcArena *arena, const MlcRowStore *store, MlcDataset *data)
{
    MlcText *texts = MLC_NEW(arena, MlcText, store->rows.count);
    for (size_t i = 0; texts && i < store->rows.count; i++) {
        if (mlc_is_learnt(&store->rows.items[i], MLC_NO_FOLD))
            texts[i] = store->rows.items[i].text;
    }
    data->texts_by_id = texts;
    data->id_count = (uint32_t)store->rows.count;
    return texts != NULL;
}

/* From the model's numbers to the methods'. */
static bool renumber_rows(MlcArena *arena, const MlcSample *sample, MlcDataset *data)
{
    if (data->label_count == sample->space->dictionary.count)
        return true;
    size_t total = data->labels.starts[data->labels.count];
    uint32_t *labels = MLC_NEW(arena, uint32_t, total);
    uint32_t *support = MLC_NEW(arena, uint32_t, data->label_count);
    if (!labels || !support)
        return false;
    for (size_t i = 0; i < total; i++) {
        labels[i] = sample->numbers[data->labels.ids[i]];
        support[labels[i]]++;
    }
    data->labels.ids = labels;
    data->support = support;
    return true;
}

bool mlc_draw_sample(MlcArena *arena, const MlcRowStore *store, const MlcLabelSpace *space,
                     uint8_t fold, bool adds_held_out, MlcSample *sample)
{
    MlcDataset *held_out = adds_held_out ? MLC_NEW(arena, MlcDataset, 1) : NULL;
    *sample = (MlcSample){.space = space, .held_out = held_out};
    if (!draw_rows(arena, store, space, fold, false, &sample->data) ||
        !list_texts_by_id(arena, store, &sample->data) ||
        (adds_held_out && (!held_out || !draw_rows(arena, store, space, fold, true, held_out))))
        return false;
    sample->data.unlabelled = store->unlabelled;
    sample->data.unlabelled_count = store->unlabelled_count;
    sample->given_count = sample->data.row_count;
    while (sample->given_count > 0 &&
           sample->data.ids[sample->given_count - 1] >= mlc_given_rows(store))
        sample->given_count--;
    sample->labels = sample->data.labels;
    sample->support = sample->data.support;
    if (!number_trained_labels(arena, sample) || !renumber_rows(arena, sample, &sample->data))
        return false;
    if (!held_out)
        return true;
    held_out->label_count = sample->data.label_count;
    held_out->label_texts = sample->data.label_texts;
    return renumber_rows(arena, sample, held_out);
}

static bool number_headings(MlcContext *ctx, MlcSample *sample, uint32_t *node_count)
{
    MLC_SCRATCH(scratch, ctx);
    MlcLineage lineage = {.arena = &scratch};
    *node_count = sample->data.label_count;
    if (!mlc_lineage_start(&lineage, &sample->space->hierarchy) ||
        !mlc_lineage_add(&lineage, (MlcList){sample->trained, *node_count}))
        return false;
    for (uint32_t label = 0; label < sample->space->dictionary.count; label++) {
        if (sample->support[label] == 0 && mlc_lineage_has(&lineage, label)) {
            sample->numbers[label] = *node_count;
            sample->trained[(*node_count)++] = label;
        }
    }
    return true;
}

static MlcText first_name(const MlcLabelSpace *space, uint32_t label)
{
    MlcText name = space->names[label];
    const char *end = memchr(name.bytes, '\n', name.length);
    name = mlc_trim((MlcText){name.bytes, end ? (size_t)(end - name.bytes) : name.length});
    return name.length > 0 ? name : mlc_dictionary_label(&space->dictionary, label);
}

bool mlc_add_nodes(MlcArena *arena, MlcSample *sample)
{
    MLC_SCRATCH(scratch, arena->ctx);
    const MlcLabelSpace *space = sample->space;
    /* Only an error would read its labels, and part of a valid hierarchy has none. */
    MlcDictionary nodes = {0};
    if (!number_headings(arena->ctx, sample, &nodes.count))
        return false;
    MlcText *names = MLC_NEW(arena, MlcText, nodes.count);
    MlcEdge *edges = MLC_NEW(&scratch, MlcEdge, space->hierarchy.edge_count);
    if (!names || !edges)
        return false;
    size_t edge_count = 0;
    for (uint32_t node = 0; node < nodes.count; node++) {
        names[node] = first_name(space, sample->trained[node]);
        MlcList parents = mlc_parents(&space->hierarchy, sample->trained[node]);
        for (uint32_t i = 0; i < parents.count; i++)
            edges[edge_count++] = (MlcEdge){node, sample->numbers[parents.ids[i]]};
    }
    sample->data.node_names = names;
    sample->data.rows_carry_ancestors = space->rows_carry_ancestors;
    if (!mlc_build_hierarchy(arena, &nodes, edges, edge_count, &sample->data.nodes))
        return false;
    if (sample->held_out) {
        sample->held_out->nodes = sample->data.nodes;
        sample->held_out->node_names = names;
    }
    return true;
}
