#include "model/train/teacher.h"

#include "model/data/derived_rows.h"
#include "model/eval/batches.h"
#include "model/predict/open_model.h"
#include "model/predict/predict.h"
#include "text/words.h"

typedef struct Answers {
    bool needs_one_label;
    MlcRanking *tags; /* by unlabelled text */
} Answers;

/* Where some of its rows had no label, as with a spam filter, no tag is an answer too. */
static bool every_row_had_one_label(const MlcModel *teacher)
{
    uint64_t labels = 0;
    for (uint32_t label = 0; label < mlc_model_label_count(teacher); label++)
        labels += mlc_model_label_support(teacher, label);
    return labels == mlc_model_training_rows(teacher) &&
           (!teacher->calibration || teacher->calibration->is_single_label);
}

static bool answer_text(void *context, MlcRunner *runner, size_t place, MlcText text)
{
    const Answers *answers = context;
    const MlcCallOptions options = {.k = answers->needs_one_label};
    MlcRanking *tags = &answers->tags[place];
    /* A raw score does not show that no label fits. */
    bool answered = answers->needs_one_label && !runner->model->calibration
                        ? mlc_model_predict(runner->model, text, 1, &options, tags)
                        : mlc_model_tags(runner->model, text, &options, tags);
    return answered && mlc_keep_ranking(runner, tags);
}

static bool mark_known_rows(MlcRowStore *store, MlcModel *teacher)
{
    for (size_t i = 0; i < store->rows.count; i++) {
        MlcStoredRow *row = &store->rows.items[i];
        MlcText text = mlc_readable_part(teacher, row->text);
        bool is_read = mlc_is_plain(text) && teacher->schema.count == 0;
        if (!mlc_poll(store->arena->ctx) ||
            (!is_read && !mlc_model_stored_text(teacher, row->text, &text)) ||
            !mlc_read_words(&teacher->own_words, text))
            return false;
        /* A model of 1.0.0 does not list its texts, so it may have learnt any training row. */
        row->is_known_to_teacher = teacher->learnt.hashes
                                       ? mlc_has_learnt(&teacher->learnt, text, &teacher->own_words)
                                       : row->split == MLC_SPLIT_TRAIN;
    }
    return true;
}

static bool store_answers(MlcArena *scratch, MlcRowStore *store, const MlcModel *teacher,
                          const Answers *answers)
{
    uint32_t *ids = MLC_NEW(scratch, uint32_t, MLC_MAX_LABELS_PER_ROW);
    if (!ids)
        return false;
    for (uint32_t i = 0; i < store->unlabelled_count; i++) {
        MlcRanking tags = answers->tags[i];
        MlcList labels = {ids, (uint32_t)MLC_MIN(tags.count, MLC_MAX_LABELS_PER_ROW)};
        if (!mlc_poll_at(scratch->ctx, i))
            return false;
        for (uint32_t j = 0; j < labels.count; j++) {
            MlcText label = mlc_model_label(teacher, tags.items[j].id);
            if (!mlc_label_set_add(&store->label_set, label, &ids[j]))
                return false;
        }
        if (labels.count == 0 && answers->needs_one_label)
            store->skipped++;
        else if (!mlc_append_row(store, MLC_FROM_TEACHER, store->unlabelled[i], labels))
            return false;
    }
    return true;
}

bool mlc_teach(MlcRowStore *store, const MlcTeacher *given, MlcSpan span)
{
    MLC_SCRATCH(scratch, store->arena->ctx);
    MlcModel *teacher = mlc_model_open_overlaid(&scratch, given->image, given->bytes,
                                                given->relabellings, given->examples);
    if (!teacher || !mark_known_rows(store, teacher))
        return false;
    Answers answers = {every_row_had_one_label(teacher),
                       MLC_NEW(&scratch, MlcRanking, store->unlabelled_count)};
    MlcBatches batches = {.texts = store->unlabelled,
                          .rows.count = store->unlabelled_count,
                          .image = given->image,
                          .image_bytes = given->bytes,
                          .relabellings = given->relabellings,
                          .examples = given->examples,
                          .rereads = true,
                          .run_row = answer_text,
                          .context = &answers,
                          .phase = "labelling rows with the teacher",
                          .span = span};
    if (!answers.tags || !mlc_run_batches(&scratch, &batches) ||
        !store_answers(&scratch, store, teacher, &answers))
        return false;
    store->unlabelled = NULL;
    store->unlabelled_count = 0;
    return true;
}
