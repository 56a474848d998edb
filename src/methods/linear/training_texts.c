#include "methods/linear/training_texts.h"

#include "text/fields.h"

static uint32_t unlabelled_count(const MlcDataset *data, const MlcLinearOptions *options)
{
    return options->pretrained ? data->unlabelled_count : 0;
}

bool mlc_list_fit_texts(MlcArena *arena, const MlcFitRequest *request,
                        const MlcLinearOptions *options, MlcTrainingTexts *all, MlcFitTexts *own)
{
    MlcDataset *data = &own->data;
    *data = *request->data;
    if (!all->arena) {
        MlcArena *lasting = request->warm_start->arena;
        all->arena = mlc_child_arena(lasting);
        if (!all->arena ||
            (options->name_weight > 0 && !mlc_list_name_lines(lasting, data, &all->lines)))
            return false;
    }
    if (!mlc_add_name_rows(arena, &all->lines, data->id_count, (float)options->name_weight, data))
        return false;
    own->texts = data->texts;
    own->places = (MlcList){data->ids, data->row_count};
    uint32_t more = unlabelled_count(data, options), count = data->row_count + more;
    if (more == 0)
        return true;
    MlcText *texts = MLC_NEW(arena, MlcText, count);
    uint32_t *places = MLC_NEW(arena, uint32_t, count);
    if (!texts || !places)
        return false;
    memcpy(texts, data->texts, data->row_count * sizeof(*texts));
    memcpy(places, data->ids, data->row_count * sizeof(*places));
    for (uint32_t i = 0; i < more; i++) {
        texts[data->row_count + i] = data->unlabelled[i];
        places[data->row_count + i] = data->id_count + (uint32_t)all->lines.texts.count + i;
    }
    own->texts = texts;
    own->places = (MlcList){places, count};
    return true;
}

bool mlc_read_training_texts(const MlcFitRequest *request, const MlcLinearOptions *options,
                             MlcSpan span, MlcTrainingTexts *all)
{
    const MlcDataset *data = request->data;
    /* Each fold weighs the fields for itself, and may leave some out. */
    if (all->corpus.rows && !mlc_has_fields(data->texts[0]))
        return true;
    all->corpus.rows = NULL;
    mlc_arena_release(all->arena);
    size_t lines = all->lines.texts.count, more = unlabelled_count(data, options);
    size_t labels = all->has_label_texts ? data->label_id_count : 0;
    size_t count = data->id_count + lines + more + labels;
    if (count > UINT32_MAX)
        return MLC_FAIL(all->arena->ctx, MLC_TOO_LARGE, "Set name_weight to 0.",
                        "there are over %u rows and names", UINT32_MAX);
    MlcText *texts = MLC_NEW(all->arena, MlcText, count);
    if (!texts)
        return false;
    memcpy(texts, data->texts_by_id, data->id_count * sizeof(*texts));
    for (size_t i = 0; i < lines; i++)
        texts[data->id_count + i] = all->lines.texts.items[i];
    for (size_t i = 0; i < more; i++)
        texts[data->id_count + lines + i] = data->unlabelled[i];
    memcpy(texts + count - labels, data->label_texts_by_id, labels * sizeof(*texts));
    MlcCorpusSource source = mlc_corpus_source(texts, (uint32_t)count, &options->features);
    return mlc_read_corpus(all->arena, &source, span, &all->corpus);
}
