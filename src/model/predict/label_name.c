#include "model/predict/label_name.h"

#include "labels/finder.h"
#include "model/predict/open_model.h"
#include "model/predict/overlay.h"

/* It is kept between calls, because a finder indexes all the labels at its first miss. */
typedef struct MlcNameFinder {
    MlcArena *arena;
    MlcLabelFinder finder;
    uint64_t numbering;
    bool is_ready; /* a failure may leave the index half made */
} MlcNameFinder;

static bool find_label(MlcModel *model, MlcText label, uint32_t *id)
{
    if (!model->name_finder)
        model->name_finder = MLC_NEW(model->arena, MlcNameFinder, 1);
    MlcNameFinder *kept = model->name_finder;
    if (kept && !kept->arena)
        kept->arena = mlc_child_arena(model->arena);
    if (!kept || !kept->arena)
        return false;
    if (!kept->is_ready || kept->numbering != mlc_model_numbering(model)) {
        mlc_arena_release(kept->arena);
        kept->finder = mlc_label_finder(kept->arena, &model->dictionary);
        kept->numbering = mlc_model_numbering(model);
    }
    MlcFoundLabel found;
    kept->is_ready = mlc_find_label(&kept->finder, label, &found);
    *id = found.label;
    return kept->is_ready;
}

bool mlc_model_label_name(MlcModel *model, MlcText given, MlcText *name)
{
    const MlcDictionary *dictionary = &model->dictionary;
    MlcText label = mlc_trim(given);
    uint32_t id;
    *name = (MlcText){0};
    if (!mlc_model_check_labels(model, model->arena->ctx))
        return false;
    if (label.length == 0 || label.length > MLC_MAX_LABEL_BYTES || !mlc_is_valid_text(label))
        return true;
    if (!mlc_normalize(model->arena, label, &model->unicode, &label) ||
        !find_label(model, label, &id))
        return false;
    /* Rows may still carry a label that has been retired since. */
    if (id == MLC_NO_ID) {
        dictionary = &model->stored.dictionary;
        id = mlc_dictionary_find(dictionary, label);
    }
    if (id == MLC_NO_ID)
        return true;
    *name = mlc_dictionary_name(dictionary, id);
    if (name->length == 0)
        (void)mlc_path_parent(dictionary->path_separator, mlc_dictionary_label(dictionary, id),
                              name);
    return true;
}
